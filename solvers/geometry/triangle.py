"""The point of a triangle that is nearest to the origin."""

from typing import NamedTuple

import jax.numpy as jnp
from jax import Array

from ..core import safe
from ..core.arrays import materialize, where
from ..core.vector import Vec3


class OnTriangle(NamedTuple):
    weights: Vec3  # of the corners
    offset: Vec3  # from that point to the origin
    face: Vec3  # the unit normal, by the right-hand rule
    over: Array  # whether the origin is over the face, and not beside it


def nearest_on_triangle(a: Vec3, b: Vec3, c: Vec3) -> OnTriangle:
    normal = materialize((b - a).cross(c - a))
    scale = safe.divide(1.0, normal.dot(normal))
    u, v = (normal.dot(p.cross(q - p)) * scale for p, q in ((b, c), (c, a)))

    def on_edge(start: Vec3, end: Vec3) -> tuple[Array, Array]:
        edge = end - start
        t = safe.clip(safe.divide(-start.dot(edge), edge.dot(edge)), 0.0, 1.0)
        point = start + edge * t
        return t, point.dot(point)

    u, v, (r, ab), (s, bc), (t, ca) = materialize(
        (u, v, on_edge(a, b), on_edge(b, c), on_edge(c, a))
    )
    over, zero = (u >= 0) & (v >= 0) & (u + v <= 1) & (normal.dot(normal) > 0), jnp.zeros_like(u)
    beside = where(bc <= ca, Vec3(zero, 1 - s, s), Vec3(t, zero, 1 - t))
    beside = where((ab <= bc) & (ab <= ca), Vec3(1 - r, r, zero), beside)
    weights = materialize(where(over, Vec3(u, v, 1 - u - v), beside))
    offset = -(a * weights.x + b * weights.y + c * weights.z)
    return OnTriangle(
        weights, *materialize((offset, normal.direction(Vec3.axis(2, u), 1e-15))), over
    )
