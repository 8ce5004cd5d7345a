"""Ways to advance positions and velocities by one time step h."""

from typing import Any

import jax
import jax.numpy as jnp
from jax import Array, lax

from ..core.arrays import matmul
from . import actuators, coordinates, damping, springs
from .forward import Derived, Motion, forward
from .model import RigidModel
from .state import RigidSolverState


def _activation(
    model: RigidModel, state: RigidSolverState, motion: Motion, h: Array
) -> Array | None:
    now = motion.actuation
    return (
        None
        if now is None
        else actuators.advance(model, state.activation, now.rates, now.length, h)
    )


def impulsive(
    model: RigidModel, derived: Derived, state: RigidSolverState
) -> tuple[RigidSolverState, Array]:
    """The same as `implicit_in_velocity`, where the solve has already taken D into account."""
    motion, h = forward(model, derived, state), derived.dt
    found = motion.solution
    qpos = coordinates.integrate(model.topology, state.qpos, h * (state.qvel + h * found.drift))
    qvel = state.qvel + h * found.qacc
    after = state.replace(qpos=qpos, qvel=qvel, qacc=found.qacc, contacts=found.memory)
    return after.replace(activation=_activation(model, state, motion, h)), motion.status


def implicit_in_velocity(
    model: RigidModel, derived: Derived, state: RigidSolverState
) -> tuple[RigidSolverState, Array]:
    """v' = v + h (M + h D)^-1 M a, then q' = q + h v', with D as in `damping.py`."""
    motion, h = forward(model, derived, state), derived.dt
    qacc = change = motion.solution.qacc
    if (kind := model.structure.integrator) not in damping.EXPLICIT:
        rest = damping.of_links(model, motion.kinematics, motion.bodies, state.qvel)
        total = motion.damping if rest is None else motion.damping + rest
        # Solving for the small correction to a, not for a itself, loses less to rounding.
        drag = springs.joint_damping(model, state.qvel) * qacc if kind == "euler" else total @ qacc
        change = qacc - (motion.mass + total * h).solve(h * drag, symmetric=rest is None)
    qvel = state.qvel + h * change
    qpos = coordinates.integrate(model.topology, state.qpos, h * qvel)
    after = state.replace(qpos=qpos, qvel=qvel, qacc=qacc)
    return after.replace(activation=_activation(model, state, motion, h)), motion.status


def runge_kutta(
    model: RigidModel, derived: Derived, state: RigidSolverState
) -> tuple[RigidSolverState, Array]:
    """The classical fourth-order method, in the form of Munthe-Kaas for rotations.

    A loop over its stages compiles the dynamics once.
    """
    topology, h = model.topology, derived.dt

    def moved(fraction: Array | float, rate: Array, qacc: Array) -> RigidSolverState:
        qpos = coordinates.integrate(topology, state.qpos, h * fraction * rate)
        return state.replace(qpos=qpos, qvel=state.qvel + h * fraction * qacc, qacc=qacc)

    def stage(last: Any, fraction: Array) -> tuple[Any, Any]:
        trial = moved(fraction, *last[:2])
        if state.activation is not None:
            trial = trial.replace(activation=state.activation + h * fraction * last[2])
        motion = forward(model, derived, trial)
        rate = coordinates.tangent_rate(topology, h * fraction * last[0], trial.qvel)
        now = None if state.activation is None else motion.actuation
        rates = (rate, motion.solution.qacc, now and now.rates and now.rates.rate)
        return rates, (rates, now and (now.rates, now.length), motion.status)

    fractions = jnp.array([0, 0.5, 0.5, 1], h.dtype)
    weights = jnp.array([1 / 6, 1 / 3, 1 / 3, 1 / 6], h.dtype)
    first = state.qvel, state.qacc, state.activation
    _, (stages, actuation, statuses) = lax.scan(stage, first, fractions)
    rate, qacc, excitation = jax.tree.map(lambda x: matmul(weights, x), stages)
    final = moved(1.0, rate, qacc).replace(qacc=stages[1][-1])
    if actuation is not None:
        rates, length = jax.tree.map(lambda x: x[-1], actuation)
        rates = rates.replace(rate=excitation)
        final = final.replace(
            activation=actuators.advance(model, state.activation, rates, length, h)
        )
    return final, jnp.bitwise_or.reduce(statuses)
