"""Ways to advance positions and velocities by one time step h."""

from typing import Any

import jax
import jax.numpy as jnp
import numpy as np
from jax import Array, lax

from ..core.arrays import matmul
from ..core.linalg import add_diagonal, solve_definite
from . import coordinates, dynamics
from .forward import Derived, Motion, forward
from .model import RigidModel
from .state import RigidSolverState
from .topology import JointType, Topology


def _gyroscopic_pattern(topology: Topology, everywhere: bool) -> tuple[np.ndarray, np.ndarray]:
    """Which entries of dc/dv are implicit, and a pass for each column; -1 where none is needed.

    Unless `everywhere`, they are those of free bodies with no joints below. These do not interact,
    so three passes serve them all.
    """
    related = topology.moves[topology.dof_link] | topology.moves[topology.dof_link].T
    if everywhere:
        return related, np.arange(topology.n_dofs)
    alone = (topology.dof_type == JointType.FREE) & (related.sum(axis=1) == 6)
    spins = alone & topology.dof_is_rotation
    return related & spins[None], np.where(spins, topology.dof_place - 3, -1)


def _gyroscopic_damping(
    topology: Topology, motion: Motion, qvel: Array, entries: np.ndarray, passes: np.ndarray
) -> Array:
    def bias(v: Array) -> Array:
        forces = dynamics.inertial_forces(topology, motion.kinematics, motion.bodies, v)
        return dynamics.to_joints(topology, motion.kinematics, forces)

    seeds = (np.arange(passes.max() + 1)[:, None] == passes[None]).astype(qvel.dtype)
    columns = jax.vmap(lambda seed: jax.jvp(bias, (qvel,), (seed,))[1])(seeds)
    return jnp.where(entries, columns[passes].T, 0.0)


def implicit_in_velocity(
    model: RigidModel, derived: Derived, state: RigidSolverState
) -> tuple[RigidSolverState, Array]:
    """v' = v + h (M + h D)^-1 M a, then q' = q + h v'. D is minus the forces' derivative by v.

    "euler" puts joint damping in D. "implicitfast" adds actuators, and the gyroscopic forces of
    lone free bodies. "implicit" adds all Coriolis and centrifugal forces.
    """
    topology, kind, h = model.topology, model.structure.integrator, derived.dt
    motion = forward(model, derived, state)
    damping = jnp.zeros_like(motion.mass) if kind == "euler" else motion.actuator_damping
    damping = add_diagonal(damping, model.dofs.damping)
    entries, passes = _gyroscopic_pattern(topology, everywhere=kind == "implicit")
    symmetric = kind == "euler" or not entries.any()
    if not symmetric:
        damping += _gyroscopic_damping(topology, motion, state.qvel, entries, passes)
    solve = solve_definite if symmetric else jnp.linalg.solve
    # Solving for the small correction to a, not for a itself, loses less to rounding.
    drag = model.dofs.damping * motion.qacc if kind == "euler" else matmul(damping, motion.qacc)
    qvel = state.qvel + h * (motion.qacc - solve(motion.mass + h * damping, h * drag))
    qpos = coordinates.integrate(topology, state.qpos, h * qvel)
    return state.replace(qpos=qpos, qvel=qvel, qacc=motion.qacc), motion.status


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
        return (rate, motion.qacc), (rate, motion.qacc, motion.status)

    fractions = jnp.array([0, 0.5, 0.5, 1], h.dtype)
    weights = jnp.array([1 / 6, 1 / 3, 1 / 3, 1 / 6], h.dtype)
    _, (rates, qaccs, statuses) = lax.scan(stage, (state.qvel, state.qacc), fractions)
    final = moved(1.0, matmul(weights, rates), matmul(weights, qaccs))
    return final.replace(qacc=qaccs[-1]), jnp.bitwise_or.reduce(statuses)
