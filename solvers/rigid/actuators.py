"""The forces of a file's actuators: from controls, through activations and limits, to joints."""

from typing import NamedTuple

import jax
import jax.numpy as jnp
import numpy as np
from jax import Array

from ..core import safe
from ..core.arrays import matmul
from ..core.vector import Quat, Vec3
from . import activations, motors, muscles
from .activations import Rates
from .drives import saturate
from .model import RigidModel
from .sites import column
from .state import RigidSolverState
from .transmissions import Stance, transmit


class Actuation(NamedTuple):
    """One row for each actuator."""

    length: Array
    moment: Array  # (actuators, dofs)
    force: Array
    damping: Array  # minus the derivative of the force by its velocity
    rates: Rates | None


def _periods(model: RigidModel) -> Array:
    """The length of a full turn for servos that take the short way round, and 0 for others."""
    specs, gear = model.structure.mechanisms.actuators, model.actuators.gear
    on_joint = column(specs, "joint") >= 0
    axis = Vec3.of(jnp.where(on_joint[:, None], gear[:, :3], gear[:, 3:]))
    return jnp.where(column(specs, "wraps"), 2 * np.pi * axis.norm(), 0.0)


def _inputs(
    model: RigidModel, ctrl: Array, activation: Array | None, rates: Rates | None, h: Array
) -> Array:
    """What each gain multiplies."""
    if activation is None or rates is None:
        return ctrl
    specs = model.structure.mechanisms.actuators
    own, early = column(specs, "activation"), column(specs, "early")
    level = activation[own]
    if early.any():
        level = jnp.where(early, activations.advance(model, activation, rates, h)[own], level)
    return jnp.where(own >= 0, level, ctrl)


def _gimbal_rows(model: RigidModel) -> np.ndarray:
    return column(model.structure.mechanisms.gimbals, "actuator")[:, None] + np.arange(3)


def _aim_gimbals(model: RigidModel, inputs: Array, length: Array) -> Array:
    """`inputs`, where those of orientation servos are the rotation that is left to make."""
    rows = _gimbal_rows(model)
    by_quaternion = column(model.structure.mechanisms.gimbals, "by_quaternion")
    given = inputs[np.minimum(rows[:, :1] + np.arange(4), len(inputs) - 1)]
    valid = by_quaternion & jnp.any(given != 0, axis=1)
    turned = Quat.exp(Vec3.of(jnp.where(by_quaternion[:, None], 0.0, inputs[rows]))).array()
    target = Quat.of(jnp.where(valid[:, None], given, turned)).normalized()
    return inputs.at[rows].set((Quat.exp(Vec3.of(length[rows])).inverse() @ target).log().array())


def _limit(model: RigidModel, force: Array) -> tuple[Array, Array]:
    """The forces within the ranges of their tendons and then their own, and which still respond."""
    specs, bounds = model.structure.mechanisms, model.actuators.force_range
    responds = jnp.ones(len(force), bool)
    if model.tendons is not None and (tendon := column(specs.actuators, "tendon")).max() >= 0:
        pulls = (np.arange(len(specs.tendons))[:, None] == tendon).astype(force.dtype)
        total = matmul(pulls, force)
        allowed = safe.clip(total, *model.tendons.actuator_force_range.T)
        responds = (allowed == total)[tendon] | (tendon < 0)
        force = jnp.where(responds, force, force * safe.divide(allowed, total)[tendon])
    if specs.gimbals:
        rows = _gimbal_rows(model)
        share = safe.share_within(bounds[rows[:, 0], 1], Vec3.of(force[rows]).norm())[:, None]
        force = force.at[rows].set(force[rows] * share)
        responds = responds.at[rows].set(jnp.broadcast_to(share >= 1, rows.shape))
    force, within = saturate(force, bounds)
    return force, responds & within


def actuate(model: RigidModel, state: RigidSolverState, stance: Stance, h: Array) -> Actuation:
    specs, params, activation = model.structure.mechanisms, model.actuators, state.activation
    length, moment = transmit(model, stance)
    ctrl, _ = saturate(state.ctrl, params.ctrl_range)
    rates = None if activation is None else activations.rates(model, ctrl, activation)
    inputs = _inputs(model, ctrl, activation, rates, h)
    if column(specs.actuators, "wraps").any():
        inputs = motors.nearest(inputs, length, _periods(model))
    if specs.gimbals:
        inputs = _aim_gimbals(model, inputs, length)
    driven = column(specs.motors, "actuator")

    def law(velocity: Array) -> tuple[Array, Rates | None]:
        constant, by_length, by_velocity = (params.gain * inputs[:, None] + params.bias).T
        force = constant + by_length * length + by_velocity * velocity
        if model.muscles is not None:
            own = column(specs.muscles, "actuator")
            gain, bias = muscles.curves(model.muscles, length[own], velocity[own])
            force = force.at[own].add(gain * inputs[own] + bias)
        if not specs.motors:
            return force, None
        motion = length[driven], velocity[driven], _periods(model)[driven]
        output = motors.drive(model, ctrl, activation, motion, h)
        return force.at[driven].add(output.torque), output.rates

    velocity = matmul(state.qvel, moment.T)
    force, slope, of_motors = jax.jvp(law, (velocity,), (jnp.ones_like(velocity),), has_aux=True)
    force, responds = _limit(model, force)
    damping = jnp.where(responds, -slope, 0.0)
    if of_motors is not None:
        torque, drag = motors.resistance_to_turning(model, activation, length[driven], of_motors)
        force, damping = force.at[driven].add(torque), damping.at[driven].add(drag)
        states = column(specs.motors, "states").T
        if (kept := states >= 0).any():
            rates = jax.tree.map(lambda a, b: a.at[states[kept]].set(b[kept]), rates, of_motors)
    return Actuation(length, moment, force, damping, rates)


def advance(
    model: RigidModel, activation: Array | None, rates: Rates | None, length: Array, h: Array
) -> Array | None:
    """The activations after a step. A setpoint that winds on is kept within half a turn."""
    if activation is None or rates is None:
        return None
    specs, after = model.structure.mechanisms, activations.advance(model, activation, rates, h)
    owner = column(specs.activations, "actuator")
    integrates = column(specs.activations, "dynamics") == "integrator"
    if (winds := integrates & column(specs.actuators, "wraps")[owner]).any():
        after = motors.nearest(after, length[owner], jnp.where(winds, _periods(model)[owner], 0.0))
    if specs.gimbals:
        rows = column(specs.actuators, "activation")[_gimbal_rows(model)]
        rows = rows[rows[:, 0] >= 0]
        after = after.at[rows].set(Quat.exp(Vec3.of(after[rows])).log().array())
    return after
