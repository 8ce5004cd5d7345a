"""Choosing the few points of a contact that hold a shape up."""

import jax.numpy as jnp
import numpy as np
from jax import Array, lax

from ..core.arrays import first_largest, materialize, pick
from ..core.linalg import keep
from ..core.vector import Vec3

LEVEL = 1e-3
"""Gaps that differ by less than this part of a shape's size count as equal."""

_SKEW = (4.1e-4, 2.3e-4, 1.5e-4)  # a slope along no axis, which orders points that are level
_APART = 0.02  # points closer than this part of the size count as one


def steadying(gap: Array, size: Array) -> Array:
    """A slope by which to prefer some points, where the deepest has this gap.

    Soft contact tilts a face by about its depth over its size. Unless a preference outweighs that,
    a corner that was left out sinks, takes the place of another, and the face rocks for ever.
    """
    return jnp.clip(-8 * gap / size, 0.0, 0.03)


def about_as_deep(gaps: Array, deepest: Array, size: Array) -> Array:
    """The points that may be preferred to the deepest, which then cannot sink far unseen."""
    return gaps <= jnp.maximum(deepest, deepest / 3) + LEVEL * size


def spanning(
    points: Vec3, gaps: Array, usable: Array, normal: Vec3, size: Array, *, rounded: bool = False
) -> tuple[Array, Array]:
    """Four indices along the first axis, and which of them are of use.

    The first is about the deepest, the second the farthest from it, the third the farthest from
    that line, and the fourth the farthest outside that triangle. That holds a flat patch up. If the
    points are `rounded`, distance counts over height instead: that finds those which a tilt would
    bring down first. Ties are broken by a margin, so that rounding does not change the choice.
    """
    points, gaps, normal, size = lax.stop_gradient((points, gaps, normal, size))
    order = sum(c * slope for c, slope in zip(points, _SKEW))
    deepest = jnp.min(jnp.where(usable, gaps, jnp.inf), axis=0, keepdims=True)
    order *= 1 + steadying(deepest, size[None]) / _SKEW[0]
    rivals = usable & about_as_deep(gaps, deepest, size[None])
    first = first_largest(jnp.where(rivals, -(gaps + order), -jnp.inf), axis=0)
    origin, least = pick((points, gaps), first[None])
    up = Vec3(*(c[None] for c in normal))
    favour = np.linspace(1, 1.01, len(gaps), dtype=gaps.dtype)[:, None]
    height = jnp.maximum(gaps - least, LEVEL * size[None]) if rounded else 1.0
    worth = jnp.where(usable, favour / height, 0.0)
    offsets, worth = materialize(((points - origin).reject(up), worth))

    def best(lever: Array) -> tuple[Array, Array]:
        score = jnp.where(lever > _APART * size[None], lever * worth, 0.0)
        index = first_largest(score, axis=0)
        return index, pick(score, index[None])[0] > 0

    def left_of(start: Vec3, end: Vec3) -> Array:
        return (offsets - start).dot(up.cross(end - start).direction(up, 0.0))

    second, spread = best(offsets.norm())
    b = pick(offsets, second[None])
    across = lax.optimization_barrier(left_of(b * 0.0, b))
    third, wide = best(jnp.abs(across))
    c, turn = pick((offsets, jnp.sign(across)), third[None])
    inside = jnp.minimum(turn * left_of(b, c), turn * left_of(c, c * 0.0))
    fourth, beyond = best(-jnp.minimum(turn * across, inside))
    found = jnp.stack([jnp.any(usable, axis=0), spread, spread & wide, spread & wide & beyond])
    return keep((jnp.stack([first, second, third, fourth]), found))
