"""DC motors behind PID controllers, as MuJoCo defines them.

    demand = kp (position - l) + kd (velocity - v) + ki integral + feedforward
    V = clip(R demand / K + K v) + voltage        the controller makes up for the back-EMF
    L di/dt = V - K v - R i,   torque = K i       or with no inductance, i follows at once
    C dT/dt = R i^2 - T / R_thermal               and R grows with T

Cogging and LuGre friction act beside that torque. A plain PID servo is a motor with R = K = 1.
"""

from typing import NamedTuple

import jax.numpy as jnp
import numpy as np
from jax import Array

from ..core import safe
from .activations import Rates
from .model import RigidModel
from .sites import column


class Output(NamedTuple):
    torque: Array  # of the current, which the force range bounds
    rates: Rates  # (5, motors), in the order of `MotorSpec.states`


def nearest(target: Array, to: Array, period: Array) -> Array:
    """`target`, less the whole periods that bring it nearest `to`. A period of 0 leaves it."""
    return target - period * jnp.round(safe.divide(target - to, period))


def _picked(values: Array | None, rows: np.ndarray, like: Array) -> Array:
    """(k, motors), with 0 where a motor has no such row."""
    if values is None or not len(values):
        return jnp.zeros(rows.T.shape, like.dtype)
    return jnp.where(rows.T >= 0, values[rows.T], 0.0)


def _bristle_decay(model: RigidModel, velocity: Array) -> Array:
    assert model.motors is not None, "the model has motors"
    sliding, static, speed = model.motors.friction.T
    grip = sliding + (static - sliding) * jnp.exp(-(safe.divide(velocity, speed) ** 2))
    return safe.divide(model.motors.bristles[:, 0] * jnp.abs(velocity), grip)


def drive(
    model: RigidModel,
    ctrl: Array,
    activation: Array | None,
    motion: tuple[Array, Array, Array],
    h: Array,
) -> Output:
    """`motion` is each motor's length, its velocity, and the period of its length or 0."""
    own, specs = model.motors, model.structure.mechanisms.motors
    assert own is not None, "the model has motors"
    length, velocity, period = motion
    rows, states = column(specs, "inputs"), column(specs, "states")
    inputs, (slews, _, _, _, lags) = _picked(ctrl, rows, h), states.T >= 0
    held, integral, heat, bristle, current = _picked(activation, states, h)

    is_first = np.arange(4)[:, None] == np.argmax(rows >= 0, axis=1)
    wanted = nearest(jnp.sum(jnp.where(is_first, inputs, 0.0), axis=0), held, period)
    slew = safe.clip((wanted - held) / h, -own.slew_rate, own.slew_rate)
    slewed = jnp.where(is_first & slews, (held + slew * h)[None], inputs)
    position, speed, feedforward, voltage = slewed

    error = nearest(position, length, period) - length
    wound_up = (jnp.abs(integral) > own.windup) & (error * integral > 0)  # at it, its range holds
    demand = own.kp * error + own.kd * (speed - velocity) + own.ki * integral + feedforward
    back_emf = own.constant * velocity
    asked = safe.divide(own.resistance * demand, own.constant) + back_emf
    asked = safe.clip(asked, -own.voltage_limit, own.voltage_limit)
    voltage += jnp.where((rows[:, :3] >= 0).any(axis=1), asked, 0.0)

    resistance = own.resistance * (1 + own.temperature_coefficient * (heat + own.ambient))
    steady, quickness = (voltage - back_emf) / resistance, safe.divide(1.0, own.electrical_time)
    surge = safe.clip((steady - current) * quickness, -own.current_rate, own.current_rate)
    warming = resistance * jnp.where(lags, current, steady) ** 2
    warming = safe.divide(warming - safe.divide(heat, own.thermal_resistance), own.heat_capacity)
    decay, zero = _bristle_decay(model, velocity), 0 * velocity
    rates = Rates(
        jnp.stack(
            [slew, jnp.where(wound_up, 0.0, error), warming, velocity - decay * bristle, surge]
        ),
        jnp.stack([zero, zero, zero, decay, quickness]),
    )
    flowing = jnp.where(lags, current + Rates(surge, quickness).change(h), steady)
    return Output(own.constant * flowing, rates)


def resistance_to_turning(
    model: RigidModel, activation: Array | None, length: Array, rates: Rates
) -> tuple[Array, Array]:
    """The torque of cogging and of the bristles, and the damping of the bristles."""
    assert model.motors is not None, "the model has motors"
    amplitude, poles, phase = model.motors.cogging.T
    stiffness, damping = model.motors.bristles.T
    bristle = _picked(activation, column(model.structure.mechanisms.motors, "states"), length)[3]
    friction = stiffness * bristle + damping * rates.rate[3]
    return amplitude * jnp.sin(poles * length + phase) - friction, damping
