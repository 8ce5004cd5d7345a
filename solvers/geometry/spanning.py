"""Choosing the few points of a contact that hold a shape up."""

import jax.numpy as jnp
import numpy as np
from jax import Array, lax

from ..core.arrays import materialize, pick
from ..core.vector import Vec3

LEVEL = 1e-3
"""Gaps that differ by less than this part of a shape's size count as equal."""

_SKEW = (4.1e-4, 2.3e-4, 1.5e-4)  # a slope along no axis, which orders points that are level
_APART = 0.02  # points closer than this part of the size count as one


def spanning(
    points: Vec3, gaps: Array, usable: Array, normal: Vec3, size: Array
) -> tuple[Array, Array]:
    """Four indices along the first axis, and which of them are of use.

    The first is the deepest point. The second is the one that a tilt would bring down first, which
    among level points is the farthest; the other two are the same on each side of that line. Ties
    are broken by a margin, so that rounding does not change the choice from step to step.
    """
    points, gaps, normal, size = lax.stop_gradient((points, gaps, normal, size))
    order = sum(c * slope for c, slope in zip(points, _SKEW))
    first = jnp.argmin(jnp.where(usable, gaps + order, jnp.inf), axis=0)
    origin, least = pick((points, gaps), first[None])
    up = Vec3(*(c[None] for c in normal))
    favour = np.linspace(1, 1.01, len(gaps), dtype=gaps.dtype)[:, None]
    worth = jnp.where(usable, favour / jnp.maximum(gaps - least, LEVEL * size[None]), 0.0)
    offsets, worth = materialize(((points - origin).reject(up), worth))

    def best(lever: Array) -> tuple[Array, Array]:
        score = jnp.where(lever > _APART * size[None], lever * worth, 0.0)
        return jnp.argmax(score, axis=0), jnp.max(score, axis=0) > 0

    second, spread = best(offsets.norm())
    across = offsets.dot(up.cross(pick(offsets, second[None])).direction(up, 0.0))
    (third, left), (fourth, right) = best(across), best(-across)
    found = jnp.stack([jnp.any(usable, axis=0), spread, left & spread, right & spread])
    return jnp.stack([first, second, third, fourth]), found
