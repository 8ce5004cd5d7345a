"""The accelerations of a state, for reading.

They are solved for anew, since `state.qacc` is that of the last step, and stale after any setter.
"""

import jax.numpy as jnp
from jax import Array

from ..core.pytree import Struct
from . import tools
from .forward import Derived, forward
from .kinematics import forward_kinematics
from .model import RigidModel
from .state import RigidSolverState


class Accelerations(Struct):
    dofs: Array
    linear: Array  # (links, 3) of each origin, in the world
    angular: Array  # (links, 3) in the world


def accelerations(model: RigidModel, derived: Derived, state: RigidSolverState) -> Accelerations:
    """Those that go with the contact forces of a step from `state`."""
    topology, driven, qacc = model.topology, tools.dof_mask(model), jnp.zeros_like(state.qvel)
    if not driven.all():
        qacc = jnp.where(driven, 0.0, forward(model, derived, state).solution.qacc)
    kinematics = forward_kinematics(model, state.qpos, state.mounts)
    velocity = kinematics.velocities(topology, state.qvel)
    spatial = kinematics.accelerations(topology, state.qvel, qacc)
    arm = kinematics.links.pos - kinematics.link_origin
    # A spatial acceleration is the change at a place. A point also moves on to another place.
    linear = spatial.at(arm) + velocity.angular.cross(velocity.at(arm))
    return Accelerations(qacc, linear.array(), spatial.angular.array())
