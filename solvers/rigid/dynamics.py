"""The equation of motion M(q) a + c(q, v) = f: composite rigid bodies and Newton-Euler.

In world axes, the recursions of both algorithms are sums over ancestors or descendants, and each
such sum is one product with a constant mask.
"""

import numpy as np
from jax import Array

from ..core.arrays import materialize, stack, sum_over
from ..core.blocks import Blocks
from ..core.pytree import Struct
from ..core.spatial import Inertia, Spatial
from ..core.vector import Mat3, Vec3
from . import tendons
from .kinematics import Kinematics
from .model import RigidModel
from .sites import link_motion
from .topology import Topology


class Bodies(Struct):
    """The mass of each link, about its tree's origin."""

    com: Vec3
    inertia: Inertia


def place_bodies(model: RigidModel, kinematics: Kinematics) -> Bodies:
    links = model.links
    rotation = materialize(kinematics.links.quat.matrix())
    com = materialize(kinematics.links.pos - kinematics.link_origin + rotation @ Vec3.of(links.com))
    return Bodies(com, materialize(Inertia.of(links.mass, com, rotation, Mat3.of(links.inertia))))


def composite(topology: Topology, momenta: Array, axes: Array) -> Blocks:
    """M[i, j] = S_j . (I_i S_i) for j above i, where I_i is the inertia of all that i moves."""
    products = topology.partition.outer(momenta, axes)
    lower = np.tril(topology.moves[topology.dof_link])
    return products.masked(lower) + products.transpose().masked(lower.T & ~lower)


def mass_matrix(model: RigidModel, kinematics: Kinematics, bodies: Bodies) -> Blocks:
    momenta = sum_over(model.topology.moves.T, bodies.inertia) @ kinematics.axes
    matrix = composite(model.topology, stack(momenta), stack(kinematics.axes))
    matrix, of_tendons = (
        matrix.add_diagonal(model.dofs.armature),
        tendons.inertia(model, kinematics),
    )
    return matrix if of_tendons is None else matrix + of_tendons


def inertial_forces(
    topology: Topology, kinematics: Kinematics, bodies: Bodies, qvel: Array
) -> Spatial:
    """The force that each link needs to keep `qvel` constant: I a + v x I v."""
    velocity, acceleration = link_motion(topology, kinematics, qvel)
    momentum = materialize(bodies.inertia @ velocity)
    return bodies.inertia @ acceleration + velocity.cross_force(momentum)


def applied_forces(bodies: Bodies, gravity: Vec3, wrench: Array) -> Spatial:
    """Weight and the external force and torque, all acting at each centre of mass."""
    force = Vec3.of(wrench[:, :3]) + gravity * bodies.inertia.mass
    return Spatial(Vec3.of(wrench[:, 3:]) + bodies.com.cross(force), force)


def to_joints(topology: Topology, kinematics: Kinematics, forces: Spatial) -> Array:
    """The joint forces that are equivalent to a spatial force on each link."""
    return kinematics.axes.dot(sum_over(topology.moves.T, forces))


def gravity_compensation(
    model: RigidModel, kinematics: Kinematics, bodies: Bodies, gravity: Array
) -> Array | None:
    """The joint forces that lift each link's share of its weight."""
    if model.links.gravcomp is None:
        return None
    lift = Vec3.of(gravity) * (-model.links.gravcomp * model.links.mass)
    return to_joints(model.topology, kinematics, Spatial(bodies.com.cross(lift), lift))
