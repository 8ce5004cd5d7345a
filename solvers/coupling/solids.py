"""Rigid geoms, as things that tell the distance of a point."""

import itertools
from typing import NamedTuple

import jax.numpy as jnp
import numpy as np
from jax import Array

from ..core.arrays import gathered, materialize, take, where
from ..core.vector import Pose, Quat, Vec3
from ..geometry.bounds import Bounds
from ..geometry.distance import Nearest, from_field, from_shapes
from ..geometry.height_field import THICKNESS, Field
from ..geometry.shapes import Shapes, ShapeType
from ..rigid.model import RigidModel
from .ends import OnLinks
from .links import Links, Mobility
from .model import Obstacles

_REACHED = 0.8  # of the way to the corners of its box, where a geom's mobility is taken


def _specs(obstacles: Obstacles, rigid: RigidModel) -> tuple[np.ndarray, np.ndarray, np.ndarray]:
    """Of each collider: its geom, its link, and its row as `from_shapes` reads it."""
    geoms, rows = np.array(obstacles.geoms, np.int32), []
    hulls = iter(obstacles.hulls)
    for spec in (rigid.structure.geoms[g] for g in geoms):
        rows.append(spec.type + (next(hulls) if spec.type == ShapeType.MESH else 0))
    return geoms, rigid.structure.geom_links[geoms], np.array(rows, np.int32)


def _local(rigid: RigidModel, geoms: np.ndarray) -> Pose:
    return Pose(Vec3.of(rigid.geoms.pos[geoms]), Quat.of(rigid.geoms.quat[geoms]).normalized())


def _half(rigid: RigidModel, geoms: np.ndarray, rows: np.ndarray) -> Vec3:
    x, y, z = Vec3.of(rigid.geoms.size[geoms])
    under = jnp.where(rows == ShapeType.HFIELD, jnp.full_like(x, THICKNESS), 0.0)
    return Vec3(x, y, z + jnp.where(rows == ShapeType.CAPSULE, x, under))


def mobility_of(obstacles: Obstacles, rigid: RigidModel, mobility: Mobility) -> Array:
    """About the largest of each collider's points'."""
    geoms, links, rows = _specs(obstacles, rigid)
    half, local = _half(rigid, geoms, rows), _local(rigid, geoms)
    is_round = np.isin(rows, (ShapeType.SPHERE, ShapeType.ELLIPSOID))
    half *= np.where(is_round, 3**-0.5, _REACHED).astype(half.x.dtype)
    signs = np.array([*itertools.product((-1, 1), repeat=3)], half.x.dtype)
    wide = np.tile(np.arange(len(geoms)), (8, 1))
    corners = gathered(local, wide).apply(gathered(half, wide).scale(Vec3.of(signs[:, None])))
    # A norm, since the corners of most shapes tie, and their maximum has no derivative there.
    values = mobility.at(links[wide], corners)
    scale = jnp.maximum(jnp.sum(values, axis=0), jnp.finfo(values.dtype).tiny ** 0.25)
    return scale * (jnp.mean((values / scale[None]) ** 4, axis=0) + 1e-30) ** 0.25


class Solids(NamedTuple):
    """The geoms that are colliders, at one moment."""

    obstacles: Obstacles
    rigid: RigidModel
    links: Links
    shapes: Shapes
    mobility: Array | None

    @staticmethod
    def of(
        obstacles: Obstacles, rigid: RigidModel, links: Links, mobility: Array | None = None
    ) -> "Solids":
        geoms, owners, _ = _specs(obstacles, rigid)
        pose = materialize(take(links.pose, owners) @ _local(rigid, geoms))
        shapes = Shapes(pose.pos, pose.quat.matrix(), Vec3.of(rigid.geoms.size[geoms]))
        return Solids(obstacles, rigid, links, materialize(shapes), mobility)

    @property
    def friction(self) -> Array:
        return self.rigid.geoms.friction[_specs(self.obstacles, self.rigid)[0]]

    @property
    def present(self) -> Array:
        geoms, present = _specs(self.obstacles, self.rigid)[0], self.rigid.geoms.present
        return jnp.ones(len(geoms), bool) if present is None else present[geoms] > 0

    def _half(self) -> Vec3:
        return _half(self.rigid, *_specs(self.obstacles, self.rigid)[::2])

    @property
    def depth(self) -> Array:
        """How far in a point may be before another face is nearer, or it slides round the axis."""
        x, y, z = self._half()
        rows = _specs(self.obstacles, self.rigid)[2]
        share = np.where((rows >= ShapeType.SPHERE) & (rows < ShapeType.BOX), 0.4, 0.9)
        return jnp.minimum(x, jnp.minimum(y, z)) * share.astype(x.dtype)

    def boxes(self) -> tuple[Vec3, Vec3]:
        """Their centres, and their half-extents along the world's axes."""
        shapes = self.shapes
        return shapes.pos, Bounds(shapes.pos, shapes.axes, self._half(), 0 * shapes.pos.x).aligned()

    def moved_since(self, before: Shapes) -> Array:
        """No less than any point of them has gone."""
        turned = zip(self.shapes.axes, before.axes, self._half())
        swing = sum(((now - then).norm() * half for now, then, half in turned), 0 * before.pos.x)
        return jnp.max((self.shapes.pos - before.pos).norm() + swing)

    def nearest(self, geom: Array, point: Vec3) -> Nearest:
        """For each point, of the collider at that place in `geom`."""
        geoms, _, rows = _specs(self.obstacles, self.rigid)
        own, kinds = gathered(self.shapes, geom), set(np.minimum(rows, ShapeType.MESH).tolist())
        local = materialize(own.axes.transpose() @ (point - own.pos))
        found = from_shapes(kinds, local, own.size, gathered(rows, geom), self.obstacles.faces)  # type: ignore[arg-type]
        for i in np.flatnonzero(rows == ShapeType.HFIELD).tolist():
            spec = self.rigid.structure.geoms[geoms[i]]
            assert self.rigid.heights is not None, "a model with a height field has its heights"
            heights = self.rigid.heights[spec.row :][: np.prod(spec.grid)].reshape(spec.grid)
            field = Field(heights, Vec3(*(c[i] for c in self.shapes.size)))
            found = where(geom == i, from_field(local, field), found)
        return materialize(Nearest(found.distance, own.axes @ found.normal))

    def ends(self, geom: Array, point: Vec3) -> OnLinks:
        link, mobility = gathered((_specs(self.obstacles, self.rigid)[1], self.mobility), geom)
        return OnLinks(self.links, jnp.asarray(link), point, mobility)
