"""The normal and the closest points of two convex shapes, as differentiable functions.

`separation.py` tells which vertices, edges or faces are closest. With those held, the normal is a
face's own, or else the root of two equations: it is perpendicular to each closest edge, and in the
directions that edges leave free, the closest points lie straight across from each other. Newton's
method polishes that root, and its steps carry the derivative.
"""

from typing import NamedTuple

import jax
import jax.numpy as jnp
from jax import Array, lax

from ..core import safe
from ..core.arrays import materialize, pick, where
from ..core.vector import Vec3
from .convex import Convex, across, per_side, side
from .separation import Separation, precision
from .spanning import LEVEL

ALIGNED = 0.01
"""A face within this angle of the normal may stand in for it, so that flat contact stays flat."""

_NEWTON_STEPS = 3
_LONGEST_STEP = 0.05


class Closest(NamedTuple):
    normal: Vec3
    distance: Array  # between the shapes without their balls
    point: Vec3  # on the first of them
    on_face: Array  # whether the normal is a face's


class Features(NamedTuple):
    """At a size of 1, for each shape: its closest point, and two edges from it that may be 0."""

    point: Vec3
    edges: Vec3

    @staticmethod
    def of(shapes: Convex, found: Separation) -> "Features":
        corners, weights = shapes.vertex(found.vertices), found.weights[:, None]
        point = Vec3(*(jnp.sum(c * weights, axis=0) for c in corners))
        used = weights > 0
        edges = [jnp.where(used[0] & used[1], c[1] - c[0], 0.0) for c in corners]
        others = [jnp.where(used[2], c[2] - jnp.where(used[0], c[0], c[1]), 0.0) for c in corners]
        return Features(materialize(point), materialize(Vec3(*map(jnp.stack, zip(edges, others)))))

    def points(self, shapes: Convex, normal: Vec3) -> Vec3:
        return shapes.place(shapes.bulged(self.point, per_side(normal)))


def _longer(edges: Vec3, lengths: Array) -> Vec3:
    return Vec3(*(jnp.where(lengths[1] > lengths[0], c[1], c[0]) for c in edges))


def _polished(shapes: Convex, features: Features, edges: Vec3, normal: Vec3) -> tuple[Vec3, Array]:
    """The root, and whether two edges cross there. `edges` holds four: unit vectors, or zero."""
    first = pick(edges, jnp.argmax(edges.dot(edges), axis=0)[None])
    sines = edges.cross(first).norm()
    second = pick(edges, jnp.argmax(sines, axis=0)[None])
    first, second = materialize(jax.tree.map(lambda c: c[0], (first, second)))
    one, two = first.dot(first) > 0.5, jnp.max(sines, axis=0) > safe.eps(sines) ** 0.5
    tangents = materialize(normal.perpendiculars())

    def residual(n: Vec3, given: tuple[Convex, Vec3, Vec3]) -> Array:
        shapes, first, second = given
        lever = across(features.points(shapes, n)).cross(n)
        free = jnp.where(one, lever.dot(first), lever.dot(tangents[1]))
        along = jnp.where(one, n.dot(first), lever.dot(tangents[0]))
        return jnp.stack([along, jnp.where(two, n.dot(second), free)])

    def improve(n: Vec3, _: None) -> tuple[Vec3, None]:
        still, given = lax.stop_gradient((n, (shapes, first, second)))
        turns = jax.tree.map(lambda *t: jnp.stack(t), *(t.reject(still) for t in tangents))
        slopes = jax.vmap(lambda t: jax.jvp(lambda n: residual(n, given), (still,), (t,))[1])(turns)
        (a, c), (b, d) = lax.optimization_barrier(slopes)
        r, s = lax.optimization_barrier(residual(n, (shapes, first, second)))
        u, v, determinant = b * s - d * r, c * r - a * s, a * d - b * c
        # Where two corners touch, or a corner and an edge, the normal has no single value.
        sound = jnp.maximum(jnp.abs(u), jnp.abs(v)) < _LONGEST_STEP * jnp.abs(determinant)
        scale = safe.divide(1.0, jnp.where(sound, determinant, 0.0))
        n += Vec3(*(t[0] * u * scale + t[1] * v * scale for t in turns))
        return materialize(n * lax.rsqrt(n.dot(n))), None

    return lax.scan(improve, normal, length=_NEWTON_STEPS)[0], two


def closest(
    shapes: Convex, found: Separation, features: Features, facing: Vec3, size: Array, near: Array
) -> Closest:
    """`facing` is the normal of each shape's face that looks most nearly at the other.

    The result is rough for pairs that are not `near`.
    """
    edges = shapes.frame @ features.edges
    edges = materialize(edges * safe.divide(1.0, edges.norm()))
    flat = Vec3(*(c.reshape(4, -1) for c in edges))
    smooth, crossing = _polished(shapes, features, flat, found.normal)

    # Of two faces that will do, the first is taken, so that rounding never swaps them.
    tries = jax.tree.map(lambda *n: jnp.stack(n), side(facing, 0), -side(facing, 1), smooth)
    still, held = lax.stop_gradient((tries, shapes))
    loss = found.distance + held.radius.sum(axis=0)
    loss -= held.each(lambda own, n: own.separation(own.vertices(), n), near, 0 * still.x, still)
    aligned = (still.dot(found.normal) > 1 - ALIGNED**2 / 2) & (loss < LEVEL * size)
    normal = where(loss[2] < 16 * precision(held), smooth, found.normal)
    normal = where(aligned[0], side(facing, 0), where(aligned[1], -side(facing, 1), normal))
    normal = materialize(normal)

    # The point slides along the first shape's edge or face, to lie across from the second's.
    points = features.points(shapes, normal)
    gap, lengths = materialize(across(points)), edges.dot(edges)
    has_edge, edge = jnp.max(lengths, axis=0) > 0.5, _longer(edges, lengths)
    own, other = side(edge, 0), side(edge, 1)
    sine = jnp.where(crossing, own.cross(other).dot(normal), 0.0)
    slide = where(has_edge[1], own * safe.divide(gap.cross(other).dot(normal), sine), gap)
    slide = where(aligned[0], gap, where(has_edge[0] & ~aligned[1], slide, gap * 0.0))
    point = side(points, 0) + slide.reject(normal)
    return Closest(normal, normal.dot(gap), point, aligned[0] | aligned[1])
