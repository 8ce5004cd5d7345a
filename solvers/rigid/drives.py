"""Forces that act in the joints: springs and dampers, actuators, and the PD controllers."""

import jax.numpy as jnp
import numpy as np
from jax import Array

from ..core import safe
from ..core.arrays import matmul
from ..core.blocks import Blocks
from ..core.pytree import Struct
from . import coordinates
from .model import RigidModel
from .penalties import DofRows
from .state import ControlMode, RigidSolverState


class Drive(Struct):
    """A joint force, and minus its derivative by velocity, for the implicit integrators."""

    force: Array
    damping: Blocks


def passive_force(model: RigidModel, state: RigidSolverState) -> Array:
    stretch = coordinates.difference(model.topology, state.qpos, model.joints.qpos_spring)
    return -model.dofs.stiffness * stretch - model.dofs.damping * state.qvel


def _saturate(force: Array, bounds: Array) -> tuple[Array, Array]:
    """The clamped force, and whether it still responds."""
    lower, upper = bounds[:, 0], bounds[:, 1]
    return safe.clip(force, lower, upper), (force > lower) & (force < upper)


def controllers(model: RigidModel, state: RigidSolverState, dt: Array) -> tuple[Array, DofRows]:
    """A force u, kv (u - v), or kp (u - q) - kv v, by each mode, within the force range.

    The kv term acts on the velocity `dt` later, so the force is clip(demand - dt kv a). That is
    stable on the lightest link, saturated or not, and it is the gradient of a convex penalty.
    Forces that do not depend on a are returned apart from it.
    """
    topology, dofs, target = model.topology, model.dofs, state.dofs_target
    by_force = state.dofs_mode == ControlMode.FORCE.value
    by_position = state.dofs_mode == ControlMode.POSITION.value
    goal = coordinates.from_dofs(topology, jnp.where(by_position, target, 0.0))
    error = coordinates.difference(topology, goal, state.qpos)
    servo = jnp.where(by_position, dofs.kp * error, dofs.kv * target) - dofs.kv * state.qvel
    demand, weight = jnp.where(by_force, target, servo), jnp.where(by_force, 0.0, dt * dofs.kv)
    implicit = weight > 0
    lower, upper = (jnp.where(implicit, -dofs.force_range[:, k], 0.0) for k in (1, 0))
    rows = DofRows(*(x[None] for x in (safe.divide(demand, weight), weight, lower, upper)))
    return jnp.where(implicit, 0.0, _saturate(demand, dofs.force_range)[0]), rows


def actuators(model: RigidModel, state: RigidSolverState) -> Drive:
    """The affine actuators of `Actuators`."""
    topology, structure, params = model.topology, model.structure, model.actuators
    on_joint = np.asarray(structure.actuator_joint, int)[:, None] == topology.dof_joint[None]
    moment = jnp.where(on_joint, params.gear[:, topology.dof_place], 0.0)
    ctrl, _ = _saturate(state.ctrl, params.ctrl_range)

    length = matmul(coordinates.joint_positions(topology, state.qpos), moment.T)
    velocity = matmul(state.qvel, moment.T)
    if any(structure.actuator_wraps):
        turn = 2 * np.pi * safe.sqrt(jnp.sum(params.gear[:, :3] ** 2, axis=1))
        turns = jnp.round(safe.divide(ctrl - length, turn))
        length += jnp.where(np.asarray(structure.actuator_wraps), turns * turn, 0.0)

    constant, by_length, by_velocity = jnp.unstack(
        params.gain * ctrl[:, None] + params.bias, axis=1
    )
    force, responsive = _saturate(
        constant + by_length * length + by_velocity * velocity, params.force_range
    )
    total, unclamped = _saturate(matmul(force, moment), model.dofs.actuator_force_range)
    slope = jnp.where(responsive, -by_velocity, 0.0)
    moment = jnp.where(unclamped[None], moment, 0.0)
    return Drive(total, topology.partition.outer(moment, slope[:, None] * moment))
