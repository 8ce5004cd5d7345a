"""Contacts among spheres and capsules: the closest points of their cores, less the radii."""

import jax.numpy as jnp
import numpy as np
from jax import Array, lax

from ..core import safe
from ..core.arrays import materialize, where
from ..core.pytree import Struct
from ..core.vector import Vec3
from .contact import Contact
from .shapes import ShapePairs, Shapes, ShapeType
from .sweep import first_touch, with_derivative


class Segments(Struct):
    """The points within `radius` of centre + s axis, for |s| up to `half`."""

    centre: Vec3
    axis: Vec3  # zero for a sphere, which then needs no code of its own
    half: Array
    radius: Array

    def clamp(self, along: Array) -> Array:
        return safe.clip(along, -self.half, self.half)

    def at(self, along: Array) -> Vec3:
        return self.centre + self.axis * along

    def moved(self, shift: Vec3) -> "Segments":
        return self.replace(centre=self.centre + shift)


def segments(shapes: Shapes, rows: Array | np.ndarray) -> Segments:
    axis = shapes.axes.z * (rows == ShapeType.CAPSULE.value).astype(shapes.size.x.dtype)
    return Segments(shapes.pos, axis, shapes.size.z, shapes.size.x)


def _closest(a: Segments, b: Segments) -> tuple[tuple[Array, Array], tuple[Array, Array], Array]:
    """How far along each core the closest points are; a second such pair; and if it is distinct.

    Parallel cores are closest over an interval, and the two pairs are its ends.
    """
    offset, across = b.centre - a.centre, a.axis.cross(b.axis)
    sine2 = across.dot(across)
    parallel = sine2 < 8 * safe.eps(sine2)
    crossing = offset.cross(b.axis).dot(across) / jnp.where(parallel, 1.0, sine2)
    guess, other, cosine, along_a, along_b = materialize(
        (
            jnp.where(parallel, a.half, a.clamp(crossing)),
            jnp.where(parallel, -a.half, a.clamp(crossing)),
            a.axis.dot(b.axis),
            offset.dot(a.axis),
            offset.dot(b.axis),
        )
    )

    def project(on_a: Array) -> tuple[Array, Array]:
        on_b = b.clamp(on_a * cosine - along_b)
        return a.clamp(on_b * cosine + along_a), on_b

    first, second = materialize((project(guess), project(other)))
    return first, second, first[0] - second[0] > 1e-3 * a.half


def separation(a: Segments, b: Segments) -> Array:
    """The least distance between the surfaces."""
    (on_a, on_b), _, _ = _closest(a, b)
    return (b.at(on_b) - a.at(on_a)).norm() - a.radius - b.radius


def touching(a: Segments, b: Segments) -> list[Contact]:
    """One contact, or two for parallel capsules."""
    first, second, distinct = _closest(a, b)
    # Where the cores meet, any normal across both axes will do.
    across, either = a.axis.cross(b.axis), where(a.axis.dot(a.axis) > 0.5, a.axis, b.axis)
    helper = where(jnp.abs(either.z) < 0.9, Vec3.axis(2, a.half), Vec3.axis(0, a.half))
    fallback = where(across.dot(across) > 1e-6, across, helper.reject(either))

    def touch(on_a: Array, on_b: Array) -> Contact:
        gap = b.at(on_b) - a.at(on_a)
        gap, normal = materialize((gap, gap.direction(fallback, safe.eps(on_a))))
        distance = normal.dot(gap) - a.radius - b.radius
        return Contact(distance, a.at(on_a) + normal * (a.radius + distance / 2), normal, gap * 0.0)

    return [touch(*first), touch(*second).only_where(distinct)]


def contacts(pairs: ShapePairs) -> Contact:
    a, b = segments(pairs.a, pairs.rows[0]), segments(pairs.b, pairs.rows[1])
    if pairs.sweep is None:
        return Contact.slots(*touching(a, b))
    first, second, path = lax.stop_gradient((a, b, pairs.sweep))
    size = jnp.minimum(first.radius, second.radius)
    found, fraction, touches = first_touch(
        lambda at, _: touching(first, second.moved(path * at))[0], path, size, 0 * size
    )
    distance = separation(a, b.moved(pairs.sweep * fraction))
    shift = pairs.sweep * with_derivative(fraction, touches, distance, -found.normal.dot(path))
    return Contact.slots(*(c.replace(shift=shift) for c in touching(a, b.moved(shift))))
