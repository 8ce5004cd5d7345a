"""Ways to advance positions and velocities by one time step h."""

from typing import Any

import jax.numpy as jnp
from jax import Array, lax

from ..core.arrays import matmul
from . import coordinates, damping
from .forward import Derived, forward
from .model import RigidModel
from .state import RigidSolverState


def impulsive(
    model: RigidModel, derived: Derived, state: RigidSolverState
) -> tuple[RigidSolverState, Array]:
    """The same as `implicit_in_velocity`, where the solve has already taken D into account."""
    motion, h = forward(model, derived, state), derived.dt
    found = motion.solution
    qpos = coordinates.integrate(model.topology, state.qpos, h * (state.qvel + h * found.drift))
    qvel = state.qvel + h * found.qacc
    return state.replace(
        qpos=qpos, qvel=qvel, qacc=found.qacc, contacts=found.memory
    ), motion.status


def implicit_in_velocity(
    model: RigidModel, derived: Derived, state: RigidSolverState
) -> tuple[RigidSolverState, Array]:
    """v' = v + h (M + h D)^-1 M a, then q' = q + h v', with D as in `damping.py`."""
    motion, h = forward(model, derived, state), derived.dt
    qacc = motion.solution.qacc
    spin = damping.gyroscopic(model, motion.kinematics, motion.bodies, state.qvel)
    total = motion.damping if spin is None else motion.damping + spin
    # Solving for the small correction to a, not for a itself, loses less to rounding.
    drag = model.dofs.damping * qacc if model.structure.integrator == "euler" else total @ qacc
    correction = (motion.mass + total * h).solve(h * drag, symmetric=spin is None)
    qvel = state.qvel + h * (qacc - correction)
    qpos = coordinates.integrate(model.topology, state.qpos, h * qvel)
    return state.replace(qpos=qpos, qvel=qvel, qacc=qacc), motion.status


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
        trial = moved(fraction, *last)
        motion = forward(model, derived, trial)
        rate = coordinates.tangent_rate(topology, h * fraction * last[0], trial.qvel)
        return (rate, motion.solution.qacc), (rate, motion.solution.qacc, motion.status)

    fractions = jnp.array([0, 0.5, 0.5, 1], h.dtype)
    weights = jnp.array([1 / 6, 1 / 3, 1 / 3, 1 / 6], h.dtype)
    _, (rates, qaccs, statuses) = lax.scan(stage, (state.qvel, state.qacc), fractions)
    final = moved(1.0, matmul(weights, rates), matmul(weights, qaccs))
    return final.replace(qacc=qaccs[-1]), jnp.bitwise_or.reduce(statuses)
