"""The controllers of the degrees of freedom."""

import jax.numpy as jnp
from jax import Array

from ..core import safe
from . import coordinates
from .model import RigidModel
from .penalties import DofRows
from .state import ControlMode, RigidSolverState

_GOVERNOR = 1e4  # its stiffness, over the inertia of its joint


def saturate(force: Array, bounds: Array) -> tuple[Array, Array]:
    """The clamped force, and whether it still responds."""
    lower, upper = bounds[:, 0], bounds[:, 1]
    return safe.clip(force, lower, upper), (force > lower) & (force < upper)


def _demand(model: RigidModel, state: RigidSolverState) -> tuple[Array, Array]:
    """The force that each controller asks for at rest, and how it falls with speed."""
    topology, dofs, target = model.topology, model.dofs, state.dofs_target
    by_force = state.dofs_mode == ControlMode.FORCE.value
    by_position = state.dofs_mode == ControlMode.POSITION.value
    goal = coordinates.from_dofs(topology, jnp.where(by_position, target, 0.0))
    error = coordinates.difference(topology, goal, state.qpos)
    servo = jnp.where(by_position, dofs.kp * error, dofs.kv * target)
    return jnp.where(by_force, target, servo), jnp.where(by_force, 0.0, dofs.kv)


def controllers(model: RigidModel, state: RigidSolverState, dt: Array) -> tuple[Array, DofRows]:
    """A force u, kv (u - v), or kp (u - q) - kv v, by each mode, within the force range.

    The kv term acts on the velocity `dt` later, so the force is clip(demand - dt kv a). That is
    stable on the lightest link, saturated or not, and it is the gradient of a convex penalty.
    Forces that do not depend on a are returned apart from it.
    """
    dofs, (at_rest, kv) = model.dofs, _demand(model, state)
    demand, weight = at_rest - kv * state.qvel, dt * kv
    implicit = weight > 0
    lower, upper = (jnp.where(implicit, -dofs.force_range[:, k], 0.0) for k in (1, 0))
    rows = DofRows(*(x[None] for x in (safe.divide(demand, weight), weight, lower, upper)))
    return jnp.where(implicit, 0.0, saturate(demand, dofs.force_range)[0]), rows


def governors(model: RigidModel, state: RigidSolverState, dt: Array, inertia: Array) -> DofRows:
    """Rows that take back as much of a controller's force as keeps its joint to its rated speed.

    They never brake: a load may still drive a joint faster.
    """
    dofs = model.dofs
    assert dofs.rated_speed is not None, "the caller has checked"
    rated = jnp.isfinite(dofs.rated_speed)
    speed, (at_rest, kv) = jnp.where(rated, dofs.rated_speed, 0.0), _demand(model, state)
    up, down = (saturate(at_rest - kv * v, dofs.force_range)[0] for v in (speed, -speed))
    up, down = jnp.where(rated & (up > 0), up, 0.0), jnp.where(rated & (down < 0), down, 0.0)
    target = (jnp.where(down < 0, -speed, speed) - state.qvel) / dt
    return DofRows(*(x[None] for x in (target, _GOVERNOR * inertia, down, up)))
