"""Where a ray meets one shape. Distances are in lengths of the ray's direction."""

from collections.abc import Collection
from typing import NamedTuple

import jax.numpy as jnp
from jax import Array

from ..core import safe
from ..core.arrays import where
from ..core.vector import Vec3
from ..geometry.distance import from_shapes
from ..geometry.shapes import ShapeType

MISS = 1e30
"""The distance of what is not hit."""

_LEAST = 1e-12  # of a direction's component; the square of its inverse still fits float32
_SEAM = 1e-5  # by which triangles overlap, so that no ray slips between two


class Rays(NamedTuple):
    """Only what is met between `near` and `far` counts. A ray with `far` below `near` is off."""

    origin: Vec3
    direction: Vec3
    near: Array
    far: Array

    def at(self, t: Array) -> Vec3:
        return self.origin + self.direction * t


class Span(NamedTuple):
    """The part of a line that is inside a convex shape. If there is none, `enter` is the larger."""

    enter: Array
    leave: Array

    def __and__(self, other: "Span") -> "Span":
        return Span(jnp.maximum(self.enter, other.enter), jnp.minimum(self.leave, other.leave))

    def __or__(self, other: "Span") -> "Span":
        a, b = (where(s.enter <= s.leave, s, Span(MISS, -MISS)) for s in (self, other))  # type: ignore[arg-type]
        return Span(jnp.minimum(a.enter, b.enter), jnp.maximum(a.leave, b.leave))

    def first(self, near: Array) -> Array:
        """The first crossing of the surface beyond `near`, inward or outward."""
        t = jnp.where(self.enter > near, self.enter, self.leave)
        return jnp.where((self.enter <= self.leave) & (t > near), t, MISS)


def inverse(x: Array) -> Array:
    return 1 / jnp.where(jnp.abs(x) > _LEAST, x, _LEAST)


def slab(low: Array, high: Array, origin: Array, slowness: Array) -> Span:
    a, b = (low - origin) * slowness, (high - origin) * slowness
    return Span(jnp.minimum(a, b), jnp.maximum(a, b))


def box(low: Vec3, high: Vec3, origin: Vec3, slowness: Vec3) -> Span:
    """`slowness` is the `inverse` of the direction."""
    x, y, z = map(slab, low, high, origin, slowness)
    return x & y & z


def ball(origin: Vec3, direction: Vec3, radius: Array | float) -> Span:
    """About the origin. From the point of closest approach, which keeps far balls round."""
    slowness = inverse(direction.dot(direction))
    middle = -origin.dot(direction) * slowness
    closest = origin + direction * middle
    square = (radius * radius - closest.dot(closest)) * slowness
    half = jnp.where(square > 0, safe.sqrt(square), -MISS)
    return Span(middle - half, middle + half)


def rod(origin: Vec3, direction: Vec3, axis: Vec3, radius: Array, half: Array) -> Span:
    """A cylinder about the origin. `axis` is a unit vector."""
    ends = slab(-half, half, origin.dot(axis), inverse(direction.dot(axis)))
    return ball(origin.reject(axis), direction.reject(axis), radius) & ends


def capsule(origin: Vec3, direction: Vec3, axis: Vec3, radius: Array, half: Array) -> Span:
    top, bottom = (ball(origin + axis * end, direction, radius) for end in (-half, half))
    return rod(origin, direction, axis, radius, half) | top | bottom


def _sheet(origin: Vec3, direction: Vec3, size: Vec3) -> Span:
    t = -origin.z * inverse(direction.z)
    x, y, _ = origin + direction * t
    within = ((size.x == 0) | (jnp.abs(x) <= size.x)) & ((size.y == 0) | (jnp.abs(y) <= size.y))
    return Span(jnp.where(within, t, MISS), t)


def _span(kind: ShapeType, origin: Vec3, direction: Vec3, size: Vec3) -> Span:
    up = Vec3.axis(2, origin.x)
    match kind:
        case ShapeType.PLANE:
            return _sheet(origin, direction, size)
        case ShapeType.SPHERE:
            return ball(origin, direction, size.x)
        case ShapeType.ELLIPSOID:
            shrink = Vec3(*map(inverse, size))
            return ball(origin.scale(shrink), direction.scale(shrink), 1.0)
        case ShapeType.CYLINDER:
            return rod(origin, direction, up, size.x, size.z)
        case ShapeType.CAPSULE:
            return capsule(origin, direction, up, size.x, size.z)
    return box(-size, size, origin, Vec3(*map(inverse, direction)))


def solid(kinds: Collection[ShapeType], kind: Array, rays: Rays, size: Vec3) -> Array:
    """The distance to shapes of these kinds, from rays in their own frames.

    `size` is as in `Shapes`. A plane is endless along an axis where that is 0.
    """
    first, *rest = kinds
    found = _span(first, rays.origin, rays.direction, size)
    for other in rest:
        found = where(kind == other.value, _span(other, rays.origin, rays.direction, size), found)
    return found.first(rays.near)


def solid_normal(kinds: Collection[ShapeType], kind: Array, point: Vec3, size: Vec3) -> Vec3:
    """Outward, at a point of the surface, in the shape's own frame."""
    up = Vec3.axis(2, point.x)
    if set(kinds) == {ShapeType.PLANE}:
        return up
    # In a slightly larger shape, rounding cannot put the point beyond an edge, where normals turn.
    grown = size * jnp.where(kind == ShapeType.CAPSULE.value, jnp.ones_like(size.x), 1.001)
    normal = from_shapes(kinds, point, grown, kind, None).normal
    return where(kind == ShapeType.PLANE.value, up, normal)


class Crossing(NamedTuple):
    t: Array
    u: Array  # the weight of the second corner
    v: Array  # and of the third


def through_plane(rays: Rays, corner: Vec3, first: Vec3, second: Vec3) -> Crossing:
    """Of the triangle with these two edges from `corner` (Möller and Trumbore, 1997)."""
    offset, across = rays.origin - corner, rays.direction.cross(second)
    turned, volume = offset.cross(first), first.dot(across)
    scale = 1 / jnp.where(jnp.abs(volume) > 1e-18, volume, 1e-18)
    weights = offset.dot(across) * scale, rays.direction.dot(turned) * scale
    return Crossing(jnp.where(jnp.abs(volume) > 1e-18, second.dot(turned) * scale, MISS), *weights)


def triangle(rays: Rays, corner: Vec3, first: Vec3, second: Vec3) -> Array:
    t, u, v = through_plane(rays, corner, first, second)
    inside = (u >= -_SEAM) & (v >= -_SEAM) & (u + v <= 1 + _SEAM)
    return jnp.where(inside & (t > rays.near), t, MISS)
