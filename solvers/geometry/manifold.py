"""Points across a flat contact, by clipping what each shape turns to the other.

Each shape offers a patch: a face, a disc, a segment or a point. Seen along the normal, the corners
of their overlap are the ends of each one's edges, cut off at the other's outline.
"""

from typing import NamedTuple

import jax
import jax.numpy as jnp
import numpy as np
from jax import Array, lax

from ..core import safe
from ..core.arrays import materialize, where
from ..core.vector import Vec3
from .convex import Convex, per_side
from .shapes import ShapeType
from .spanning import LEVEL

_STEEPEST = 0.1  # the cosine below which a patch is seen too nearly edge on to have an inside
_PARALLEL = 0.02  # segments that stay within this part of the size lie along each other


class _Patch(NamedTuple):
    corners: Vec3  # (corners, 2, pairs), anticlockwise
    normal: Vec3  # outward; zero for a point
    is_face: Array


def _patch(shapes: Convex, face: Array, facing: Vec3, outward: Vec3) -> _Patch:
    on_cap = facing.dot(outward) > 0.5**0.5
    is_face = jnp.where(shapes.is_a(ShapeType.CYLINDER), on_cap, facing.dot(facing) > 0.5)
    outline, has_axis = shapes.outline(face), shapes.is_a(ShapeType.CAPSULE, ShapeType.CYLINDER)
    ends = np.where(np.isin(np.arange(len(outline.x)), (1, 2)), 1, -1).astype(outward.x.dtype)
    zero = jnp.zeros_like(outline.x)
    segment = shapes.bulged(
        Vec3(zero, zero, jnp.where(has_axis, ends[:, None, None], zero)), outward
    )
    axis = shapes.frame.z.direction(outward, 0.0)
    level = outward.reject(axis)
    level *= jnp.where(has_axis, safe.divide(1.0, level.norm()), 0.0)
    corners = materialize(shapes.place(where(is_face, outline, segment)))
    return _Patch(corners, materialize(where(is_face, facing, level)), is_face)


def _within_outline(
    start: Vec3, edge: Vec3, other: _Patch, outward: Vec3, slack: Array
) -> tuple[Array, Array]:
    """From and to what fraction each edge lies inside the other patch."""
    sides = Vec3(*(jnp.roll(c, -1, axis=0) for c in other.corners)) - other.corners
    # A segment is an outline that goes there and back. Its second and last sides close its ends.
    is_end = np.isin(np.arange(len(sides.x)), (1, len(sides.x) - 1))[:, None, None]
    along = Vec3(*(c[:1] for c in sides)).reject(outward)
    along *= np.where(np.arange(len(sides.x)) == 1, -1, 1).astype(slack.dtype)[:, None, None]
    inward = where(is_end & ~other.is_face, along, sides.cross(outward))
    inward *= safe.divide(1.0, inward.norm())
    inward, level = materialize((inward, inward.dot(other.corners)))
    inward = Vec3(*(c[:, None] for c in inward))
    begin = inward.dot(start) - level[:, None]
    end = begin + inward.dot(edge)
    enters, leaves = begin < -slack, end < -slack
    cut = safe.clip(safe.divide(begin, jnp.where(enters ^ leaves, begin - end, 0.0)), 0.0, 1.0)
    lower = jnp.where(enters, jnp.where(leaves, 2.0, cut), 0.0)
    return jnp.max(lower, axis=0), jnp.min(jnp.where(leaves, cut, 1.0), axis=0)


def _within_disc(
    start: Vec3, edge: Vec3, other: Convex, normal: Vec3, outward: Vec3, slack: Array
) -> tuple[Array, Array]:
    """The same for the cap of a cylinder."""
    slant = outward * safe.divide(1.0, outward.dot(normal))
    start -= other.pos + normal * other.frame.z.norm()
    start, edge = materialize(tuple(v - slant * v.dot(normal) for v in (start, edge)))
    radius = other.frame.x.norm()
    a, b, c = edge.dot(edge), start.dot(edge), start.dot(start) - radius**2
    enters, leaves = c > 2 * radius * slack, a + 2 * b + c > 2 * radius * slack
    root = safe.sqrt(b * b - a * c)
    lower = jnp.where(enters, safe.divide(-b - root, a), 0.0)
    upper = jnp.where(leaves, safe.divide(-b + root, a), 1.0)
    misses = enters & leaves & ((root == 0) | (lower > 1) | (upper < 0))
    return jnp.where(misses, 2.0, safe.clip(lower, 0.0, 1.0)), safe.clip(upper, 0.0, 1.0)


def overlap(
    shapes: Convex, face: Array, facing: Vec3, normal: Vec3, size: Array
) -> tuple[Vec3, Array, Array]:
    """Points on the first shape along a first axis, the gap at each, and which ones exist."""
    outward = per_side(normal)
    own = _patch(shapes, face, facing, outward)
    other = jax.tree.map(lambda x: jnp.flip(x, axis=-2), own)
    edge = materialize(Vec3(*(jnp.roll(c, -1, axis=0) for c in own.corners)) - own.corners)
    slack = lax.stop_gradient(
        jnp.where(jnp.any(own.is_face, axis=0), LEVEL * size, _PARALLEL * size)
    )
    span = _within_outline(own.corners, edge, other, outward, slack)
    if shapes.curved:
        flipped = shapes.replace(
            **{
                name: jax.tree.map(lambda x: jnp.flip(x, axis=0), getattr(shapes, name))
                for name in ("pos", "frame", "rows")
            }
        )
        on_disc = _within_disc(own.corners, edge, flipped, other.normal, outward, slack)
        span = where(other.is_face & flipped.is_a(ShapeType.CYLINDER), on_disc, span)
    fractions = lax.optimization_barrier(jnp.stack(span))
    cosine = -other.normal.dot(outward)
    exists = (fractions[0] <= fractions[1] + LEVEL) & (cosine > _STEEPEST)
    points = own.corners + edge * jnp.minimum(fractions, 1.0)
    height = (points - Vec3(*(c[0] for c in other.corners))).dot(other.normal)
    gaps = height / jnp.maximum(cosine, _STEEPEST)
    points += outward * (gaps * np.array([[0], [1]], gaps.dtype))
    points, gaps = materialize((points, gaps))
    exists = jnp.broadcast_to(exists, gaps.shape)
    return jax.tree.map(lambda x: x.reshape(-1, x.shape[-1]), (points, gaps, exists))
