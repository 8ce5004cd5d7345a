"""The constraints that tie particles together. Each is 0 in the shape at rest."""

from collections.abc import Callable, Sequence
from typing import Any, NamedTuple

import jax.numpy as jnp
from jax import Array

from ..core import safe
from ..core.arrays import materialize
from ..core.vector import Vec3

Corners = Sequence[Vec3]


class Violation(NamedTuple):
    """For each corner of a constraint C."""

    pulls: list[Vec3]  # C times its gradient
    weights: list[Array]  # the square of that gradient


class Kind(NamedTuple):
    compliance: str  # the parameter that it reads
    at_rest: Callable[[Corners], Any]
    violation: Callable[[Corners, Any], Violation]


def _scalar(error: Array, gradients: Corners) -> Violation:
    error, gradients = materialize((error, gradients))
    return Violation([g * error for g in gradients], [g.dot(g) for g in gradients])


def _length(x: Corners) -> Array:
    return (x[1] - x[0]).norm()


def _stretch(x: Corners, rest: Array) -> Violation:
    length = _length(x)
    pull, one = (x[1] - x[0]) * safe.divide(length - rest, length), jnp.ones_like(rest)
    return Violation([-pull, pull], [one, one])


def _wings(x: Corners) -> tuple[Vec3, Vec3, Vec3]:
    """A hinge's edge, and the normals of its two faces, which agree when it is flat."""
    edge = x[1] - x[0]
    return materialize((edge, edge.cross(x[2] - x[0]), (x[3] - x[0]).cross(edge)))


def _fold(edge: Vec3, a: Vec3, b: Vec3) -> tuple[Array, Array]:
    """The cosine and sine of the dihedral angle. A face with no area gives 0 for both."""
    a, b, edge = materialize([v * _inverse(v.dot(v)) ** 0.5 for v in (a, b, edge)])
    return a.dot(b), a.cross(b).dot(edge)


def _inverse(square: Array) -> Array:
    """Its derivatives stay finite in float32 for the normal of a face down to 30 microns."""
    return 1 / (square + jnp.finfo(square.dtype).tiny ** 0.48)


def _dihedral(x: Corners, rest: tuple[Array, Array]) -> Violation:
    """The gradient is that of Bridson, Marino and Fedkiw (2003)."""
    edge, a, b = _wings(x)
    cosine, sine = _fold(edge, a, b)
    along, across = cosine * rest[0] + sine * rest[1], sine * rest[0] - cosine * rest[1]
    error = jnp.arctan2(across, jnp.where(along**2 + across**2 > 0.25, along, 1.0))
    length, inverse = edge.norm(), _inverse(edge.dot(edge))
    tips = materialize([n * (-length * _inverse(n.dot(n))) for n in (a, b)])
    far = tips[0] * ((x[2] - x[0]).dot(edge) * inverse)
    far += tips[1] * ((x[3] - x[0]).dot(edge) * inverse)
    return _scalar(error, [far - tips[0] - tips[1], -far, *tips])


def _segments(x: Corners) -> tuple[Array, Array]:
    return safe.divide(1.0, _length(x[:2])), safe.divide(1.0, _length(x[1:]))


def _turn(x: Corners, rest: tuple[Array, Array]) -> Violation:
    """The change of a rope's tangent: a vector as long as the angle, which is linear in x."""
    error = (x[2] - x[1]) * rest[1] - (x[1] - x[0]) * rest[0]
    gradients = (rest[0], -rest[0] - rest[1], rest[1])
    return Violation([error * g for g in gradients], [g * g for g in gradients])


def _volume(x: Corners) -> Array:
    return (x[1] - x[0]).dot((x[2] - x[0]).cross(x[3] - x[0])) / 6


def _swelling(x: Corners, rest: Array) -> Violation:
    a, b, c = (corner - x[0] for corner in x[1:])
    faces = [v * (1 / 6) for v in (b.cross(c), c.cross(a), a.cross(b))]
    return _scalar(_volume(x) - rest, [-faces[0] - faces[1] - faces[2], *faces])


KINDS = {
    "hinges": Kind("bending_compliance", lambda x: _fold(*_wings(x)), _dihedral),
    "joints": Kind("bending_compliance", _segments, _turn),
    "tets": Kind("volume_compliance", _volume, _swelling),
    "edges": Kind("stretch_compliance", _length, _stretch),
}
"""By the name of the model's table, in the order of solving."""
