"""The planes of the rigid solver, as deformable material meets them, and what they bear."""

import jax.numpy as jnp
import numpy as np
from jax import Array

from ..continuum.march import March
from ..continuum.planes import Planes
from ..core import safe
from ..core.arrays import matmul
from ..core.vector import Pose, Vec3
from ..rigid.kinematics import with_link_poses
from ..rigid.model import RigidModel
from ..rigid.state import RigidSolverState


def planes_of(model: RigidModel, state: RigidSolverState, geoms: tuple[int, ...]) -> Planes:
    rows, posed = np.array(geoms, np.int32), with_link_poses(model, state)
    links = np.array([model.structure.geoms[g].link for g in geoms], np.int32)
    local = Pose.of(model.geoms.pos[rows], model.geoms.quat[rows])
    pose = Pose.of(posed.links_pos[links], posed.links_quat[links]) @ local
    normal = pose.quat.normalized().rotate(Vec3.axis(2, pose.pos.x))
    return Planes(normal.array(), normal.dot(pose.pos), model.geoms.friction[rows])


def borne(count: int, march: March, pos: Vec3, held: Vec3) -> Array:
    """(count, 3): the force on each of the march's planes that are not walls.

    `held` is the acceleration that all gave together. Each plane beside a point takes the part
    along its normal, and a like share of the rest. A wall that lies in a plane takes none.
    """
    planes, points = march.planes, march.points
    if not count:
        return jnp.zeros((0, 3), pos.x.dtype)
    force = jnp.where(points.free[None], jnp.stack([*held * points.mass]), 0.0)
    equations = jnp.column_stack([planes.normal, planes.height])
    apart = jnp.max(jnp.abs(equations[:, None] - equations[None, :count]), axis=2)
    doubled = jnp.any(apart < 1e-5, axis=1) & (np.arange(len(planes)) >= count)
    gaps = planes.distances(pos)
    beside = (gaps < jnp.min(gaps, axis=0, keepdims=True) + march.reach) & ~doubled[:, None]
    pushes = jnp.where(beside, jnp.maximum(matmul(planes.normal, force), 0), 0.0)
    rest = force - matmul(planes.normal.T, pushes)
    shares = safe.divide(pushes, jnp.sum(pushes, axis=0, keepdims=True))
    return -(planes.normal * jnp.sum(pushes, axis=1, keepdims=True) + matmul(shares, rest.T))[
        :count
    ]
