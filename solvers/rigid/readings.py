"""What users read of sites, tendons and actuators, for one environment."""

import jax.numpy as jnp
from jax import Array

from ..core.arrays import matmul
from . import sites, tendons
from .forward import Derived, forward
from .kinematics import forward_kinematics
from .model import RigidModel
from .state import RigidSolverState


def site_poses(model: RigidModel, state: RigidSolverState) -> Array:
    """(sites, 7): position and wxyz in the world."""
    pose = sites.site_poses(model, forward_kinematics(model, state.qpos, state.mounts).links)
    return jnp.concatenate([pose.pos.array(), pose.quat.array()], axis=1)


def tendon_motions(model: RigidModel, state: RigidSolverState) -> Array:
    """(tendons, 2): length and its rate."""
    paths = tendons.paths(model, forward_kinematics(model, state.qpos, state.mounts), state.qpos)
    assert paths is not None, "the caller has checked"
    return jnp.stack([paths.length, matmul(paths.jacobian, state.qvel)], axis=1)


def actuator_forces(model: RigidModel, derived: Derived, state: RigidSolverState) -> Array:
    """Those of a step from `state`, within their ranges."""
    actuation = forward(model, derived, state).actuation
    assert actuation is not None, "the caller has checked"
    return actuation.force
