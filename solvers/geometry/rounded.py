"""Contacts among spheres and capsules: the closest points of their cores, less the radii."""

import jax.numpy as jnp
from jax import Array

from ..core import safe
from ..core.arrays import materialize, where
from ..core.vector import Vec3
from .contact import Contact
from .shapes import Shapes


def _touch(a: Shapes, on_a: Vec3, b: Shapes, on_b: Vec3) -> Contact:
    """The contact of two balls. Where the cores meet, the normal is across both axes."""
    gap = on_b - on_a
    across = a.axes.z.cross(b.axes.z)
    fallback = where(across.dot(across) > 1e-6, across, a.axes.x)
    gap, normal = materialize((gap, gap.direction(fallback, safe.eps(gap.x))))
    distance = normal.dot(gap) - a.size.x - b.size.x
    return Contact(distance, on_a + normal * (a.size.x + distance / 2), normal, normal * 0.0)


def _within(capsule: Shapes, along: Array) -> Array:
    return safe.clip(along, -capsule.size.z, capsule.size.z)


def sphere_sphere(a: Shapes, b: Shapes) -> list[Contact]:
    return [_touch(a, a.pos, b, b.pos)]


def sphere_capsule(a: Shapes, b: Shapes) -> list[Contact]:
    along = _within(b, b.axes.z.dot(a.pos - b.pos))
    return [_touch(a, a.pos, b, b.pos + b.axes.z * along)]


def capsule_capsule(a: Shapes, b: Shapes) -> list[Contact]:
    """One contact, or for parallel capsules, one at each end of their overlap."""
    u, v, offset = a.axes.z, b.axes.z, b.pos - a.pos
    across = u.cross(v)
    sine2, cosine = across.dot(across), u.dot(v)
    parallel = sine2 < 8 * safe.eps(sine2)
    crossing = offset.cross(v).dot(across) / jnp.where(parallel, 1.0, sine2)
    crossing, cosine, du, dv = materialize((crossing, cosine, offset.dot(u), offset.dot(v)))

    def closest(guess: Array) -> tuple[Array, Array]:
        on_b = _within(b, _within(a, guess) * cosine - dv)
        return _within(a, on_b * cosine + du), on_b

    ends = materialize([closest(jnp.where(parallel, a.size.z, crossing)), closest(-a.size.z)])
    first, second = (_touch(a, a.pos + u * s, b, b.pos + v * t) for s, t in ends)
    return [first, second.only_where(parallel & (ends[0][0] > ends[1][0]))]
