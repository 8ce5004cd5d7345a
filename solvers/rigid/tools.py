"""Tools: free links that keep their velocity whatever acts on them.

In the solve, a tool is a free link with a huge armature. Contact and friction so see its velocity,
and it yields by next to nothing. Afterwards even that is discarded:

    v' = v,   x' = x + h v,   R' = R exp(h w)

A spin w that is constant in the link's axes is constant in the world's too, so this is exact.
"""

import jax.numpy as jnp
import numpy as np
from jax import Array

from ..core.vector import Quat, Vec3
from . import coordinates, queries
from .model import RigidModel
from .state import RigidSolverState

ARMATURE = 1e10
"""In kg, and in kg m^2. The square of its inverse is still a normal float32."""


def dof_mask(model: RigidModel) -> np.ndarray:
    """Which degrees of freedom belong to tools."""
    return np.isin(model.topology.dof_link, model.structure.tools)


def keep_course(
    model: RigidModel, h: Array, before: RigidSolverState, after: RigidSolverState
) -> RigidSolverState:
    """`after`, but with the tools where their velocities take them from `before` in a time h."""
    topology, tools = model.topology, model.structure.tools
    if not tools:
        return after
    own_qs = np.repeat(np.isin(topology.joint_link, tools), np.diff(topology.q_start))
    moved = coordinates.integrate(topology, before.qpos, h * before.qvel)
    return after.replace(
        qpos=jnp.where(own_qs, moved, after.qpos),
        qvel=jnp.where(dof_mask(model), before.qvel, after.qvel),
    )


def turn(link: int, model: RigidModel, state: RigidSolverState, wxyz: Array) -> RigidSolverState:
    """Give a tool the orientation `wxyz`, and keep its angular velocity in the world."""
    topology, joint = model.topology, model.topology.joint_link.index(link)
    q, spin = topology.q_start[joint] + 3, topology.dof_start[joint] + 3
    change = Quat.of(wxyz).normalized().inverse() @ Quat.of(state.qpos[q : q + 4]).normalized()
    kept = change.rotate(Vec3.of(state.qvel[spin : spin + 3])).array()
    state = state.replace(qvel=state.qvel.at[spin : spin + 3].set(kept))
    return queries.turn_root(link, model, state, wxyz)
