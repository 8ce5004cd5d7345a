"""When two shapes that move in a straight line first touch, by conservative advancement.

The plane between their closest points keeps them apart, so they may safely advance until it is
crossed, and look again. That is Newton's method on a convex distance. A contact made at the touch
has the normal of the impact, and shapes that pass each other by make none.
"""

from collections.abc import Callable
from typing import Any, Protocol, TypeVar

import jax
import jax.numpy as jnp
from jax import Array, lax

from ..core import safe
from ..core.arrays import where
from ..core.vector import Vec3

_MOST_ADVANCES = 8
_GRAZING = 0.1  # touching shapes that close at less of their speed than this are sliding


class Gap(Protocol):
    @property
    def normal(self) -> Vec3: ...
    @property
    def distance(self) -> Array: ...


Found = TypeVar("Found", bound=Gap)


def first_touch(
    probe: Callable[[Array, Array], Found], sweep: Vec3, size: Array, skin: Array
) -> tuple[Found, Array, Array]:
    """What `probe` finds at the touch, the fraction of `sweep` by then, and if there is a touch.

    Args:
        probe: Takes a fraction, and the pairs for which its answer will be used.
        sweep: The motion of the second shape. Neither it nor `probe` may carry a derivative.
        size: A length of each pair, for the tolerance.
        skin: How far the shapes overlap at the touch.
    """
    tolerance, length = safe.eps(size) ** 0.5 * size, sweep.norm()

    def advance(carry: tuple[Any, ...]) -> tuple[Any, ...]:
        found, fraction, ahead, going, count = carry
        fraction = jnp.where(going, ahead, fraction)
        found = where(going, probe(fraction, going), found)
        closing, left = -found.normal.dot(sweep), found.distance + skin
        going &= (found.distance < closing * (1 - fraction)) & (closing > tolerance / 16)
        going &= (left > tolerance) & (fraction < 1)
        going &= (found.distance > skin) | (closing > _GRAZING * length)
        ahead = jnp.minimum(fraction + safe.divide(left, closing), 1.0)
        return found, fraction, ahead, going, count + 1

    zero = jnp.zeros_like(length + size)
    blank = jax.tree.map(
        lambda x: jnp.zeros(x.shape, x.dtype) + zero[(None,) * (x.ndim - 1)].astype(x.dtype),
        jax.eval_shape(probe, zero, zero == 0),
    )
    found, fraction, *_ = lax.while_loop(
        lambda c: jnp.any(c[3]) & (c[4] < _MOST_ADVANCES),
        advance,
        (blank, zero, zero, zero == 0, zero[0]),
    )
    touches = (fraction > 0) & (fraction < 1) & (jnp.abs(found.distance + skin) <= tolerance)
    return found, fraction, touches


def with_derivative(fraction: Array, touches: Array, distance: Array, closing: Array) -> Array:
    """`fraction`, moving so that the `distance` at that fraction stays as it is."""
    closing = lax.stop_gradient(jnp.where(touches, closing, 0.0))
    return fraction + safe.divide(distance - lax.stop_gradient(distance), closing)
