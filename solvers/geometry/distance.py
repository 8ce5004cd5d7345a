"""The signed distance of points from shapes, each in its shape's own frame.

It is exact for spheres, capsules, boxes and cylinders. For ellipsoids, hulls and height fields it
is exact on the surface, and right to first order beside it. Every normal is a unit vector.
"""

from collections.abc import Collection
from typing import NamedTuple

import jax.numpy as jnp
from jax import Array, lax

from ..core import safe
from ..core.arrays import first_largest, materialize, where
from ..core.vector import Vec3
from .contact import FAR
from .height_field import THICKNESS, Field
from .shapes import ShapeType

_TINY = 1e-9  # m


class Nearest(NamedTuple):
    distance: Array  # negative inside
    normal: Vec3  # out of the shape


def _from_corner(excess: Vec3) -> Nearest:
    """From the octant where no component is positive."""
    x, y, z = excess
    on_x, on_y = (x >= y) & (x >= z), y >= z
    face = Vec3(*(on.astype(x.dtype) for on in (on_x, ~on_x & on_y, ~on_x & ~on_y)))
    normal = Vec3(*(jnp.where(c >= 0, c, 0.0) for c in excess)).direction(face, _TINY)
    normal = materialize(normal)
    return Nearest(normal.dot(excess), normal)


def from_rounded_box(point: Vec3, half: Vec3, radius: Array) -> Nearest:
    sign = Vec3(*map(safe.side, point))
    distance, normal = _from_corner(point.scale(sign) - half)
    return Nearest(distance - radius, normal.scale(sign))


def from_cylinder(point: Vec3, size: Vec3) -> Nearest:
    zero, sign = jnp.zeros_like(point.x), safe.side(point.z)
    out = Vec3(point.x, point.y, zero).direction(Vec3.axis(0, zero), _TINY)
    excess = Vec3(out.dot(point) - size.x, zero - FAR, point.z * sign - size.z)
    distance, normal = _from_corner(excess)
    return Nearest(distance, Vec3(out.x * normal.x, out.y * normal.x, normal.z * sign))


def from_ellipsoid(point: Vec3, size: Vec3) -> Nearest:
    """From the tangent plane where the ray from its centre leaves it."""
    shrink = Vec3(*(safe.divide(1.0, c) for c in size))
    up = Vec3.axis(2, point.x)
    ray = materialize(point.scale(shrink).direction(up, _TINY))
    normal = materialize(ray.scale(shrink).direction(up, 0.0))
    return Nearest(normal.dot(point - ray.scale(size)), normal)


def from_hull(point: Vec3, size: Vec3, faces: Array, row: Array) -> Nearest:
    """From the farthest plane. `faces` is (hulls, 4, faces): normals and heights at a size of 1."""
    shrink = Vec3(*(1 / jnp.maximum(c, _TINY) for c in size))

    def from_plane(plane: Array, point: Vec3, shrink: Vec3) -> Nearest:
        normal = Vec3(*plane[:3]).scale(shrink)
        scale = lax.rsqrt(normal.dot(normal))
        return Nearest((normal.dot(point) - plane[3]) * scale, normal * scale)

    own = lax.stop_gradient(jnp.moveaxis(faces.at[row].get(mode="promise_in_bounds"), -2, 0))
    wide = (Vec3(*(lax.stop_gradient(c)[..., None] for c in v)) for v in (point, shrink))
    face = first_largest(from_plane(own, *wide).distance, -1)
    plane = jnp.moveaxis(faces.at[row, :, face].get(mode="promise_in_bounds"), -1, 0)
    return from_plane(lax.optimization_barrier(plane), point, shrink)


def from_field(point: Vec3, field: Field) -> Nearest:
    """From the plane of the triangle under the point, or from the field's side if that is more."""
    u, v = field.grid(point)
    i, j = (jnp.clip(jnp.floor(c), 0, n - 2) for c, n in zip((u, v), field.heights.shape))
    corner, x, y = field.triangle(i.astype(jnp.int32), j.astype(jnp.int32), u - i + v - j > 1)
    normal = materialize(x.cross(y).direction(Vec3.axis(2, u), 0.0))
    top = Nearest(normal.dot(point - corner), normal)
    floor = -field.size.z - THICKNESS
    half = Vec3(field.size.x + 0 * u, field.size.y + 0 * u, 0 * u)
    side = from_rounded_box(Vec3(point.x, point.y, jnp.minimum(point.z - floor, 0)), half, 0 * u)
    return where((side.distance > 0) & (side.distance > top.distance), side, top)


def from_shapes(
    kinds: Collection[ShapeType], point: Vec3, size: Vec3, rows: Array, faces: Array | None
) -> Nearest:
    """For solids of these kinds. `rows` holds each one's type, or `MESH` plus its hull's row."""
    sphere, capsule = rows == ShapeType.SPHERE.value, rows == ShapeType.CAPSULE.value
    radius = jnp.where(sphere | capsule, size.x, 0.0)
    half = Vec3(size.x - radius, size.y - radius, jnp.where(sphere, 0.0, size.z))
    found = from_rounded_box(point, half, radius)
    if ShapeType.CYLINDER in kinds:
        found = where(rows == ShapeType.CYLINDER.value, from_cylinder(point, size), found)
    if ShapeType.ELLIPSOID in kinds:
        found = where(rows == ShapeType.ELLIPSOID.value, from_ellipsoid(point, size), found)
    if faces is not None:
        hull = from_hull(point, size, faces, jnp.maximum(rows - ShapeType.MESH.value, 0))
        found = where(rows >= ShapeType.MESH.value, hull, found)
    return found
