"""What there is to hit in a scene, and the stage that it makes in one state."""

from collections.abc import Iterator
from operator import itemgetter
from typing import Any, NamedTuple

import jax
import jax.numpy as jnp
import numpy as np
from jax import Array, lax

from ..core.arrays import gathered, materialize, where
from ..core.pytree import Static, Struct, array, static
from ..core.vector import Mat3, Pose, Vec3
from ..geometry.shapes import ShapeType
from . import tree
from .blobs import Blob
from .cast import Stage
from .hit import Group
from .meshes import Forest, Meshes, edges_of
from .primitives import MISS, inverse
from .solids import Placed, Solids

Runs = tuple[tuple[ShapeType, int], ...]


class Carried(Struct):
    """Solids or copies of meshes on links. One that follows a geom has lengths in its sizes."""

    runs: Runs = static()
    link: Array = array(1, role="cache")  # or -1 for the world
    geom: Array = array(1, role="cache")  # that it follows, or -1
    gate: Array = array(1, role="cache")  # a geom that must be present, or -1; -2 hides it
    pos: Array = array(2, role="cache")
    quat: Array = array(2, role="cache")
    size: Array = array(2, role="cache")
    label: Array = array(1, role="cache")
    starts: Array | None = array(2, role="cache", default=None)  # as `Meshes.starts`


class Cells(Struct):
    """Balls, segments or triangles of the points of soft bodies."""

    points: Array = array(2, role="cache")  # (cells, 1 to 3); triangles are in a tree's order
    radius: Array = array(1, role="cache")  # for a triangle, 1 to shade it smoothly
    label: Array = array(1, role="cache")
    uv: Array | None = array(2, role="cache", default=None)  # as `Forest.uv`


class BlobSpec(Static):
    start: int
    stop: int
    spacing: float
    volume: float
    label: int

    @property
    def resolution(self) -> int:
        return int(np.clip(3 * (self.stop - self.start) ** (1 / 3) + 12, 24, 160))


class Figures(Struct):
    """Each item has a label, by which a renderer or a sensor knows more of it."""

    blobs: tuple[BlobSpec, ...] = static()
    planes: Carried | None = None
    solids: Carried | None = None
    copies: Carried | None = None
    forest: Forest | None = None
    balls: Cells | None = None
    segments: Cells | None = None
    skin: Cells | None = None


class Posture(NamedTuple):
    """What places the figures. Links and points of all solvers are counted one after another."""

    links: Array  # (links + 1, 7) position and wxyz; the last is the world
    geoms: Array  # (geoms + 1, 11) position, wxyz, size, and whether it is present
    points: Vec3
    active: Array


def placed(own: Carried, posture: Posture) -> tuple[Pose, Vec3, Array]:
    """The pose, the size and the presence of each."""
    link, geom, tied = posture.links[own.link], posture.geoms[own.geom], own.geom >= 0
    size = jnp.where(tied[:, None], own.size * geom[:, 7:10], own.size)
    following = Pose.of(geom[:, :3], geom[:, 3:7]) @ Pose.of(own.pos * geom[:, 7:10], own.quat)
    local = where(tied, following, Pose.of(own.pos, own.quat))
    pose = materialize(Pose.of(link[:, :3], link[:, 3:]) @ materialize(local))
    present = (own.gate > -2) & (posture.geoms[jnp.maximum(own.gate, -1), 10] > 0)
    return pose.replace(quat=pose.quat.normalized()), Vec3.of(size), present


def _solids(own: Carried, posture: Posture) -> Solids:
    pose, size, present = placed(own, posture)
    kinds = np.array([kind for kind, count in own.runs for _ in range(count)], size.x.dtype)
    shapes = Placed(pose.pos, pose.quat.matrix(), size, jnp.where(present, kinds, -1.0))
    return Solids.of(own.runs, materialize(shapes), own.label)


def _copies(own: Carried, forest: Forest, posture: Posture) -> Meshes:
    pose, size, present = placed(own, posture)
    back = pose.quat.matrix().scale(Vec3(*map(inverse, size))).transpose()
    assert own.starts is not None, "copies have their places in the forest"
    return Meshes(False, forest, pose.pos, materialize(back), own.starts, own.label, present)


def _kind(kind: ShapeType, present: Array, like: Array) -> Array:
    return jnp.where(present, kind.value, -1).astype(like.dtype)


def rods(start: Vec3, end: Vec3, radius: Array, present: Array, label: Array) -> Solids:
    """Capsules between two points."""
    axis = (end - start).direction(Vec3.axis(2, radius), 1e-9)
    size = Vec3(radius, radius, (end - start).norm() / 2)
    kind = _kind(ShapeType.CAPSULE, present, radius)
    shapes = Placed((start + end) * 0.5, Mat3(*axis.perpendiculars(), axis), size, kind)
    return Solids.of(((ShapeType.CAPSULE, len(label)),), materialize(shapes), label)


def blob(spec: BlobSpec, posture: Posture) -> tuple[Blob, Array]:
    """With which of its particles are within its surface."""
    pos, active = jax.tree.map(lambda x: x[spec.start : spec.stop], posture[2:])
    own = Blob.of(pos, active, spec.spacing, spec.volume, spec.resolution, spec.label)
    return own, own.excess(pos) > 0


def _skins(own: Cells, posture: Posture) -> Iterator[Meshes]:
    points, dtype = posture.points.array(), posture.points.x.dtype
    corners, present = points[own.points], jnp.all(posture.active[own.points], axis=1)
    faces = jnp.cross(corners[:, 1] - corners[:, 0], corners[:, 2] - corners[:, 0])
    around = jnp.zeros_like(points).at[own.points].add(faces[:, None])[own.points]
    face, mean = (Vec3.of(x).direction(Vec3.axis(2, x[..., 0]), 1e-15) for x in (faces, around))
    face = jax.tree.map(lambda x: x[:, None], face)
    rounded = (own.radius[:, None] > 0) & (face.dot(mean) > 0.8)  # else the edge stays sharp
    normals = where(rounded, mean, face).array().reshape(-1, 9)
    corners = jnp.where(present[:, None, None], corners, 0.0)
    one, most = jnp.ones(1, dtype), tree.LEAF * tree.MOST_LEAVES
    for start in range(0, len(corners), most):
        part: Any = (corners, present, own.label, (normals, own.uv))
        own_corners, shown, label, shading = jax.tree.map(
            itemgetter(slice(start, start + most)), part
        )
        still = lax.stop_gradient(own_corners)
        low, high = (jnp.where(shown[:, None], (s * still).min(axis=1), MISS) for s in (1, -1))
        spare = -len(label) % tree.LEAF
        columns = jax.tree.map(
            lambda x, spare=spare: jnp.pad(x, [(0, spare)] + [(0, 0)] * (x.ndim - 1)),
            (edges_of(jnp, own_corners), label - label[0], *shading),
        )
        starts = jnp.array([[0, tree.first_leaf(-(-len(label) // tree.LEAF)), 0]], jnp.int32)
        yield Meshes(
            True,
            Forest(tree.nodes_of(jnp, low, -high), *columns),
            Vec3(0 * one, 0 * one, 0 * one),
            Mat3.isotropic(one),
            starts,
            label[:1],
            jnp.any(shown)[None],
        )


def stage_of(figures: Figures, posture: Posture) -> Stage:
    """The cheapest groups come first, since what they hit shortens the rays for the rest."""
    groups: list[Group] = [_solids(own, posture) for own in (figures.planes, figures.solids) if own]
    loose = posture.active
    for spec in figures.blobs:
        surface, within = blob(spec, posture)
        groups.append(surface)
        loose = loose.at[spec.start : spec.stop].min(~within)  # stray drops stay balls
    if (own := figures.balls) is not None:
        pos, present = gathered((posture.points, loose), own.points[:, 0])
        size, kind = Vec3(*[own.radius] * 3), _kind(ShapeType.SPHERE, present, pos.x)
        runs = ((ShapeType.SPHERE, len(own.label)),)
        groups.append(Solids.of(runs, Placed(pos, None, size, kind), own.label))
    if (own := figures.segments) is not None:
        start, end = (gathered(posture.points, index) for index in own.points.T)
        present = jnp.all(posture.active[own.points], axis=1)
        groups.append(rods(start, end, own.radius, present, own.label))
    if figures.skin is not None:
        groups.extend(_skins(figures.skin, posture))
    if figures.copies is not None and figures.forest is not None:
        groups.append(_copies(figures.copies, figures.forest, posture))
    return tuple(groups)
