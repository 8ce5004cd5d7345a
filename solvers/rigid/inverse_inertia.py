"""How readily each link and joint yields to a force, in the reference pose.

Soft constraints are scaled by these, so that a robot sinks into the floor by the same depth
whatever its mass. They are functions of the model, and carry its derivatives.
"""

import jax
import jax.numpy as jnp
import numpy as np
from jax import Array

from ..core.arrays import members, sum_over, take
from ..core.pytree import Struct
from ..core.vector import Vec3
from . import tendons
from .dynamics import mass_matrix, place_bodies
from .kinematics import forward_kinematics, identity_poses
from .model import RigidModel


class InverseInertia(Struct):
    """Diagonals of J M^-1 J^T, each averaged over the three directions."""

    linear: Array  # (links,) at the centre of mass
    angular: Array  # (links,)
    dofs: Array  # (dofs,)
    tendons: Array | None
    tendon_lengths: Array | None  # in the same pose


def inverse_inertia(model: RigidModel) -> InverseInertia:
    topology, qpos = model.topology, model.joints.qpos0
    mounts = model.mounts0
    if mounts is None:  # only a tendon ties one tree to another
        mounts = identity_poses(len(topology.mounted_links), qpos.dtype)
    kinematics = forward_kinematics(model, qpos, mounts)
    bodies = place_bodies(model, kinematics)
    inverse = mass_matrix(model, kinematics, bodies).inverse()

    table = members(topology.moves)  # the degrees of freedom that move each link
    own, dofs = table < topology.n_dofs, np.minimum(table, topology.n_dofs - 1)
    among = jnp.where(own[:, None] & own[None], inverse.entries(dofs[:, None], dofs[None]), 0.0)

    def mean_response(columns: Vec3) -> Array:
        jacobian = jnp.stack(list(columns))
        return jnp.sum(jacobian[:, :, None] * among[None] * jacobian[:, None], axis=(0, 1, 2)) / 3

    axes = take(kinematics.axes, dofs)
    spin = axes.angular
    linear = mean_response(axes.at(Vec3(*(c[None] for c in bodies.com))))
    triple = topology.dof_start[topology.dof_joint] + topology.dof_place // 3 * 3
    alike = triple[:, None] == triple[None]
    mean = sum_over(alike, inverse.diagonal()) / alike.sum(axis=1).astype(qpos.dtype)

    paths, along = tendons.paths(model, kinematics, qpos), None
    if paths is not None:
        along = jnp.sum(paths.jacobian * jax.vmap(inverse.__matmul__)(paths.jacobian), axis=1)

    point = np.isin(np.arange(topology.n_links), model.structure.point_masses)
    by_mass = 1 / jnp.where(point, model.links.mass, 1.0)
    return InverseInertia(
        jnp.where(point, by_mass, linear),
        mean_response(spin),
        jnp.where(point[topology.dof_link], by_mass[topology.dof_link], mean),
        along,
        None if paths is None else paths.length,
    )
