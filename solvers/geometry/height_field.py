"""Contacts of a height field with convex shapes.

Each cell is two triangles, and each triangle the top of a prism. The prisms near a shape collide
with it like any convex pair. Of their many contacts, the best in each sector around it is kept.
"""

import math
from typing import NamedTuple

import jax
import jax.numpy as jnp
import numpy as np
from jax import Array, lax

from ..core import safe
from ..core.arrays import index_of, materialize, ranked, take
from ..core.compaction import select
from ..core.vector import Mat3, Vec3
from . import solid
from .bounds import Bounds
from .closest import ALIGNED
from .contact import FAR, Contact
from .convex import Convex
from .shapes import ShapePairs, Shapes, ShapeType, breadth
from .spanning import LEVEL, about_as_deep, steadying

SLOTS = 8

THICKNESS = 0.5
"""How far the ground is solid below its lowest point, at the least, in metres."""

_CREASES = np.array([(1, 0), (0, 1), (-1, 1), (-1, 0), (0, -1), (1, -1)]).T
_PROBE = 0.05  # of a cell


class Field(NamedTuple):
    """In its own frame, where it spans -size to size."""

    heights: Array  # (x, y), from -1 to 1
    size: Vec3

    @property
    def cell(self) -> tuple[Array, Array]:
        nx, ny = self.heights.shape
        return 2 * self.size.x / (nx - 1), 2 * self.size.y / (ny - 1)

    def grid(self, point: Vec3) -> tuple[Array, Array]:
        """In cells, from its first corner."""
        return (point.x + self.size.x) / self.cell[0], (point.y + self.size.y) / self.cell[1]

    def covers(self, i: Array, j: Array) -> Array:
        nx, ny = self.heights.shape
        return (i >= 0) & (j >= 0) & (i < nx - 1) & (j < ny - 1)

    def triangle(self, i: Array, j: Array, far: Array) -> tuple[Vec3, Vec3, Vec3]:
        """The square corner of the near or far half of a cell, and its edges along x and y."""
        (nx, ny), (dx, dy), far = self.heights.shape, self.cell, far.astype(jnp.int32)
        i, j, sign = jnp.clip(i, 0, nx - 2) + far, jnp.clip(j, 0, ny - 2) + far, 1 - 2 * far
        z, z_x, z_y = (
            self.heights[at] * self.size.z for at in ((i, j), (i + sign, j), (i, j + sign))
        )
        i, j, sign = (x.astype(z.dtype) for x in (i, j, sign))
        corner = Vec3(i * dx - self.size.x, j * dy - self.size.y, z)
        return corner, Vec3(sign * dx, 0 * z, z_x - z), Vec3(0 * z, sign * dy, z_y - z)

    def height(self, point: Vec3) -> Array:
        """Of the surface under a point, or -FAR beyond the edge."""
        u, v = self.grid(point)
        i, j = jnp.floor(u), jnp.floor(v)
        corner, x, y = self.triangle(i.astype(jnp.int32), j.astype(jnp.int32), u - i + v - j > 1)
        z = corner.z + (point.x - corner.x) / x.x * x.z + (point.y - corner.y) / y.y * y.z
        return jnp.where(self.covers(i, j), z, -FAR)

    def rises_beside(self, point: Vec3, normal: Vec3) -> Array:
        """Whether the surface next to a point on it crosses the plane of `normal`."""
        dx, dy = (
            step * _PROBE * c[:, None].astype(step.dtype) for step, c in zip(self.cell, _CREASES)
        )
        step = Vec3(dx, dy, self.height(point + Vec3(dx, dy, 0 * dx)) - point.z)
        return jnp.any(step.dot(normal) > ALIGNED / 2 * step.norm(), axis=0)


def window(radius: float, cell: float) -> int:
    """How many cells to look at along an axis, for a shape within `radius` of its centre."""
    return math.ceil(2 * radius / cell) + 2


def _landing(field: Field, bounds: Bounds, sweep: Vec3) -> Vec3:
    """Roughly where on its way a shape comes down to the surface."""
    fractions = np.linspace(0, 1, 9, dtype=sweep.x.dtype)[:, None]
    path = bounds.pos + sweep * fractions
    landed = path.z - bounds.aligned().z * (1 + LEVEL) < field.height(path)
    return bounds.pos + sweep * jnp.min(jnp.where(landed, fractions, 1.0), axis=0)


def _clearance(corner: Vec3, x: Vec3, y: Vec3, bounds: Bounds, sweep: Vec3) -> Array:
    """The widest gap that stays open between a prism and a shape, among a few directions."""
    offset, normal = bounds.pos - corner, x.cross(y)
    middle = offset - (x + y) * (1 / 3)
    axes = [axis * safe.side(axis.z) for axis in bounds.axes]
    flat = [Vec3.axis(k, x.x) * safe.side(c) for k, c in enumerate([*middle][:2])]
    gap = jnp.full_like(x.x, -FAR)
    for direction in (normal.direction(normal, 0.0), *axes, *flat):
        prism = jnp.maximum(jnp.maximum(direction.dot(x), direction.dot(y)), 0.0)
        own = direction.dot(offset) - bounds.extent(direction) - prism
        gap = jnp.maximum(gap, own + jnp.minimum(direction.dot(sweep), 0.0))
    return gap


def _best_by_sector(found: Contact, owner: Array, bounds: Bounds) -> Contact:
    """(SLOTS, shapes) from contacts of any count."""
    n, still, own = len(bounds.radius), lax.stop_gradient(found), take(bounds, owner)
    offset = still.point - own.pos if still.shift is None else still.point - still.shift - own.pos
    # Stretched to a cube, a slender shape has its corners in different sectors too.
    extents = Vec3(*(half + own.radius for half in own.half))
    local = (own.axes.transpose() @ offset).scale(Vec3(*(1 / c for c in extents)))
    x, y, _ = own.axes @ local
    # The sectors meet off the centre, and part along no axis, where contacts like to be.
    x, y, size = x - 0.05, y - 0.03, breadth(extents)
    sector = (jnp.arctan2(y, x) + 0.37) * (SLOTS / (2 * math.pi))
    slot = jnp.floor(sector).astype(jnp.int32) % SLOTS * n + owner
    slope: Array | float = LEVEL
    if still.shift is None:  # contact that looks ahead is hard, and needs its deepest point
        deepest = jnp.zeros(SLOTS * n, x.dtype).at[slot].min(still.distance)[slot]
        favour = steadying(deepest, size) * (1 - jnp.abs(sector % 1 - 0.5))
        slope += jnp.where(about_as_deep(still.distance, deepest, size), favour, 0.0)
    score = lax.optimization_barrier((still.distance - slope * size * jnp.hypot(x, y)).ravel())
    slot = slot.ravel()
    score, last = lax.stop_gradient(score), len(slot) - 1
    best = jnp.full(SLOTS * n, FAR / 2, score.dtype).at[slot].min(score)
    keys = ranked(-score, -best[slot], np.arange(last, -1, -1, dtype=np.int32))
    index = last - index_of(jnp.full(SLOTS * n, -jnp.inf, keys.dtype).at[slot].max(keys))
    kept = take(jax.tree.map(jnp.ravel, found), index).only_where(best < FAR / 2)
    return jax.tree.map(lambda x: x.reshape(SLOTS, n), kept)


class _Triangles(NamedTuple):
    i: Array
    j: Array
    far: Array
    owner: Array  # the shape that each is near
    filled: Array


def _cells(windows: np.ndarray) -> tuple[Array, np.ndarray]:
    """For each triangle of each window: (3, n) its cell and its half of that; and the window."""
    cells = [np.indices((*size, 2), np.int32).reshape(3, -1) for size in windows.T.tolist()]
    owner = np.repeat(np.arange(len(cells), dtype=np.int32), [c.shape[1] for c in cells])
    return jnp.asarray(np.concatenate(cells, axis=1)), owner


def _near(
    field: Field, bounds: Bounds, sweep: Vec3, reach: Array, windows: np.ndarray, capacity: int
) -> tuple[_Triangles, Array]:
    """The triangles within reach of each shape, and whether a needed one was left out."""
    (*steps, far), owner = _cells(windows)
    centre, outgrown, at = field.grid(_landing(field, bounds, sweep)), jnp.bool_(False), []
    for k, half in zip(range(2), bounds.aligned()):
        count, most = windows[k], field.heights.shape[k] - 1
        first = jnp.floor(centre[k] - (count - 1).astype(half.dtype) / 2).astype(jnp.int32)
        at.append(jnp.clip(first, 0, most - count)[owner] + steps[k])
        too_wide = 2 * half / field.cell[k] > (count - 1).astype(half.dtype)
        outgrown |= jnp.any(too_wide & (count < most) & (reach > -FAR / 2))
    own, path = take((bounds, sweep), owner)
    gap = _clearance(*materialize(field.triangle(at[0], at[1], far)), own, path)
    chosen = select(gap < jnp.minimum(reach, 0.0)[owner], capacity, [gap < reach[owner]])
    i, j, far, owners = (x[chosen.items] for x in (*at, far, jnp.asarray(owner)))
    return _Triangles(i, j, far, owners, chosen.filled), outgrown | chosen.overflow


def least_gaps(pairs: ShapePairs, heights: Array, windows: np.ndarray) -> Array:
    """A lower bound on the distance of each shape from the field, by the shape's `Bounds`."""
    ground, b = jax.tree.map(lambda x: x[0], pairs.a), pairs.b
    field, back = Field(heights, ground.size), ground.axes.transpose()
    bounds = Bounds.of(Shapes(back @ (b.pos - ground.pos), back @ b.axes, b.size), pairs.rows[1])
    (*steps, far), owner = _cells(windows)
    half, at, unseen = bounds.aligned(), [], jnp.full_like(bounds.radius, FAR)
    for k, centre, extent in zip(range(2), field.grid(bounds.pos), half):
        count, most = windows[k], heights.shape[k] - 1
        spare = (count - 1).astype(centre.dtype) / 2
        first = jnp.clip(jnp.floor(centre - spare).astype(jnp.int32), 0, most - count)
        at.append(first[owner] + steps[k])
        unseen = jnp.minimum(unseen, jnp.where(count < most, spare * field.cell[k] - extent, FAR))
    own = take(bounds, owner)
    gaps = _clearance(*materialize(field.triangle(at[0], at[1], far)), own, own.pos * 0.0)
    x, y, z = Vec3(jnp.abs(bounds.pos.x), jnp.abs(bounds.pos.y), bounds.pos.z) - half - field.size
    return jnp.maximum(unseen.at[owner].min(gaps), jnp.maximum(jnp.maximum(x, y), z))


def _prisms(field: Field, near: _Triangles, others: Convex) -> tuple[Convex, Vec3]:
    """Each prism with its shape, about an origin at the prism's corner; and that origin."""
    corner, x, y = materialize(field.triangle(near.i, near.j, near.far))
    origin = lax.stop_gradient(corner)
    down = Vec3.axis(2, x.x) * lax.stop_gradient(THICKNESS + 2 * field.size.z)
    rows = jnp.full_like(others.rows, ShapeType.HFIELD.value)
    pos, frame, radius, rows = jax.tree.map(
        lambda *x: jnp.stack(x),
        (corner - origin, Mat3(x, y, down), 0 * x.x, rows),
        (others.pos - origin, others.frame, others.radius, others.rows),
    )
    return others.replace(pos=pos, frame=frame, radius=radius, rows=rows), origin


def contacts(
    pairs: ShapePairs, heights: Array, windows: np.ndarray, capacity: int, *, curved: bool
) -> tuple[Contact, Array]:
    """The contacts with one field, and whether any that were needed did not fit.

    `windows` is (2, pairs), as `window` gives them, and `capacity` a count of triangles.
    """
    assert pairs.polytopes is not None, "a model with such pairs has the tables"
    ground, b = jax.tree.map(lambda x: x[0], pairs.a), pairs.b
    field, back = Field(heights, ground.size), ground.axes.transpose()
    shapes = materialize(Shapes(back @ (b.pos - ground.pos), back @ b.axes, b.size))
    sweep = shapes.pos * 0.0 if pairs.sweep is None else back @ pairs.sweep
    still, placed, path = lax.stop_gradient((field, shapes, sweep))
    bounds = Bounds.of(placed, pairs.rows[1])
    near, overflow = _near(still, bounds, path, pairs.reach, windows, capacity)

    (others, sweep), rows = take((shapes, sweep), near.owner), jnp.asarray(pairs.rows[1])
    convex = solid.as_convex(others, rows[near.owner], pairs.polytopes, curved)
    both, origin = _prisms(field, near, convex)
    found = solid.touch(
        both,
        breadth(others.size),
        jnp.where(near.filled, pairs.reach[near.owner], -FAR),
        None if pairs.sweep is None else sweep,
        lambda nearest: still.rises_beside(nearest.point + origin, nearest.normal),
    )
    kept = _best_by_sector(found.replace(point=found.point + origin), near.owner, bounds)
    in_world = kept.replace(
        point=ground.pos + ground.axes @ kept.point,
        normal=ground.axes @ kept.normal,
        shift=None if kept.shift is None else ground.axes @ kept.shift,
    )
    return in_world, overflow
