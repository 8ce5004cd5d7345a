"""Contacts of a plane with each convex shape. Each function returns a fixed number of slots."""

import math

import jax.numpy as jnp
from jax import Array, lax

from ..core import safe
from ..core.arrays import materialize, where
from ..core.vector import Vec3
from .contact import Contact
from .shapes import Shapes


def _touch(plane: Shapes, centre: Vec3, radius: Array | float = 0.0) -> Contact:
    """The contact of a ball, or with no radius, of a point."""
    normal = plane.axes.z
    distance = normal.dot(centre - plane.pos) - radius
    return Contact(distance, centre - normal * (radius + distance / 2), normal, normal * 0.0)


def sphere(plane: Shapes, b: Shapes) -> list[Contact]:
    return [_touch(plane, b.pos, b.size.x)]


def capsule(plane: Shapes, b: Shapes) -> list[Contact]:
    """One contact at each end, with friction aligned to the axis."""
    half = b.axes.z * b.size.z
    ends = (b.pos + half, b.pos - half)
    return [_touch(plane, end, b.size.x).replace(tangent=b.axes.z) for end in ends]


def ellipsoid(plane: Shapes, b: Shapes) -> list[Contact]:
    """The lowest point of the unit ball, stretched by the size."""
    up = (b.axes.transpose() @ plane.axes.z).scale(b.size)
    return [_touch(plane, b.pos - b.axes @ (up.scale(b.size) * lax.rsqrt(up.dot(up))))]


def box(plane: Shapes, b: Shapes) -> list[Contact]:
    """The lower end of each of the four diagonals."""
    x, y, z = (axis * half for axis, half in zip(b.axes, b.size))
    diagonals = (z + x + y, z + x - y, z - x + y, z - x - y)
    return [_touch(plane, b.pos + where(d.dot(plane.axes.z) > 0, -d, d)) for d in diagonals]


def cylinder(plane: Shapes, b: Shapes) -> list[Contact]:
    """The lowest point of each rim, and two more that make a triangle on the lower rim."""
    normal, radius = plane.axes.z, b.size.x
    axis = where(b.axes.z.dot(normal) > 0, -b.axes.z, b.axes.z)
    # Working in the cylinder's own x and y keeps the direction on the rim however small the tilt.
    downhill = -(b.axes.x * b.axes.x.dot(normal) + b.axes.y * b.axes.y.dot(normal))
    radial = materialize(downhill.direction(b.axes.x, 0.1 * safe.eps(radius) ** 0.5) * radius)
    lower, upper = b.pos + axis * b.size.z, b.pos - axis * b.size.z
    back, side = lower - radial * 0.5, radial.cross(axis) * (math.sqrt(3) / 2)
    return [_touch(plane, p) for p in (lower + radial, upper + radial, back + side, back - side)]


def hull(plane: Shapes, b: Shapes, vertices: Array, margin: Array) -> list[Contact]:
    """Up to four touching vertices that span the support polygon.

    They are the deepest, the farthest from it, and the farthest on each side of the line through
    those two. `vertices` is (pairs, V, 3), before scaling by the size.
    """
    local = vertices * b.size.array()[:, None]
    points = Vec3.of(jnp.swapaxes(lax.stop_gradient(local), 0, 1))  # components are (V, pairs)

    def row(v: Vec3) -> Vec3:
        return Vec3(*(lax.stop_gradient(c)[None] for c in v))

    def vertex(index: Array) -> Vec3:
        return Vec3.of(jnp.take_along_axis(local, index[:, None, None], axis=1)[:, 0])

    up = row(b.axes.transpose() @ plane.axes.z)
    height = points.dot(up) + plane.axes.z.dot(b.pos - plane.pos)[None]

    def best(score: Array) -> tuple[Vec3, Array]:
        score = jnp.where(height < margin[None], score, 0.0)
        return vertex(jnp.argmax(score, axis=0)), jnp.max(score, axis=0)

    first = vertex(jnp.argmin(height, axis=0))
    offsets = (points - row(first)).reject(up)
    second, span = best(offsets.dot(offsets))
    area = offsets.dot(up.cross(row(second - first)))
    (third, left), (fourth, right) = best(area), best(-area)
    least = 1e-5 * b.size.dot(b.size)  # below this, a vertex adds nothing to the polygon
    extra = ((second, span), (third, left), (fourth, right))
    return [_touch(plane, b.pos + b.axes @ first)] + [
        _touch(plane, b.pos + b.axes @ v).only_where(score > least) for v, score in extra
    ]
