"""Frames that ride on links: where they are, how they move, and the rows of forces at them."""

import jax
import jax.numpy as jnp
import numpy as np
from jax import Array

from ..core.arrays import materialize, matmul, stack, sum_over, take
from ..core.pytree import Struct
from ..core.spatial import Spatial
from ..core.vector import Pose, Quat, Vec3
from .kinematics import Kinematics
from .model import RigidModel
from .topology import Topology

Links = Array | np.ndarray
"""Rows of links, where -1 is the world."""


def column(specs: tuple[tuple[object, ...], ...], field: str) -> np.ndarray:
    return np.array([getattr(spec, field) for spec in specs])


def site_links(model: RigidModel) -> np.ndarray:
    return column(model.structure.mechanisms.sites, "link")


def on_links(links: Pose, rows: Links, pos: Array, quat: Array) -> Pose:
    """Frames given in those of the links at `rows`, in the world."""
    owner, on_link = take(links, rows), rows >= 0
    owner = Pose(
        owner.pos * on_link.astype(pos.dtype),
        Quat(jnp.where(on_link, owner.quat.w, 1.0), owner.quat.xyz * on_link.astype(pos.dtype)),
    )
    return materialize(owner @ Pose(Vec3.of(pos), Quat.of(quat).normalized()))


def site_poses(model: RigidModel, links: Pose) -> Pose:
    assert model.sites is not None, "a model that names sites has them"
    return on_links(links, site_links(model), model.sites.pos, model.sites.quat)


def movers(topology: Topology, links: Links) -> Links:
    """(links, dofs): which degrees of freedom move each."""
    table = np.pad(topology.moves, ((0, 1), (0, 0)))
    return table[links] if isinstance(links, np.ndarray) else jnp.asarray(table)[links]


def at(point: Vec3, force: Vec3, torque: Vec3 | None = None) -> Spatial:
    """A force at a point, and a torque, about the world's origin."""
    moment = point.cross(force)
    return Spatial(moment if torque is None else moment + torque, force)


def joint_rows(kinematics: Kinematics, wrenches: Spatial, share: Links) -> Array:
    """(wrenches, dofs): the joint forces of each wrench, times each joint's `share` of it."""
    rows = matmul(stack(wrenches).T, stack(kinematics.world_axes()))
    return rows * share.astype(rows.dtype)


def between(topology: Topology, first: Links, second: Links) -> Links:
    """The shares of a wrench that acts on `second`, and reacts on `first`."""
    return movers(topology, second).astype(np.int32) - movers(topology, first).astype(np.int32)


def link_motion(topology: Topology, kinematics: Kinematics, qvel: Array) -> tuple[Spatial, Spatial]:
    """Each link's velocity, and its acceleration while `qvel` is constant, about `link_origin`."""
    rates = materialize(kinematics.axes * qvel)
    turning = sum_over(topology.carries, rates).cross_motion(rates)
    return sum_over(topology.moves, rates), sum_over(topology.moves, turning)


class PointMotion(Struct):
    """Accelerations are those at a constant `qvel`."""

    velocity: Vec3
    spin: Vec3
    acceleration: Vec3
    spin_rate: Vec3


def point_motion(
    topology: Topology, kinematics: Kinematics, qvel: Array, links: Links, points: Vec3
) -> PointMotion:
    own = (*link_motion(topology, kinematics, qvel), kinematics.link_origin)
    motion, rate, origin = take(own, links)
    velocity = motion.at(points - origin)
    acceleration = rate.at(points - origin) + motion.angular.cross(velocity)
    found = PointMotion(velocity, motion.angular, acceleration, rate.angular)
    return materialize(jax.tree.map(lambda c: jnp.where(links >= 0, c, 0.0), found))
