"""When two shapes that move in a straight line first touch, by conservative advancement.

The plane between their closest points keeps them apart, so they may safely advance until it is
crossed, and look again. That is Newton's method on a convex distance. A contact made at the touch
has the normal of the impact, and shapes that pass each other by make none.
"""

from collections.abc import Callable
from typing import Any, NamedTuple, Protocol, TypeVar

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


class _Advance(NamedTuple):
    found: Any
    fraction: Array
    ahead: Array  # the next fraction to try
    limit: Array  # one that went too far
    going: Array
    rounds: Array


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

    def advance(old: _Advance) -> _Advance:
        trial = probe(old.ahead, old.going)
        # Past the closest approach of a miss, the plane turns until it cuts off the start.
        lost = old.ahead * trial.normal.dot(sweep) > jnp.maximum(trial.distance, 0) / 2 + tolerance
        taken = old.going & ~lost
        found, fraction = where(taken, (trial, old.ahead), (old.found, old.fraction))
        limit = jnp.where(old.going & lost, old.ahead, old.limit)
        closing, left = -found.normal.dot(sweep), found.distance + skin
        going = old.going & (found.distance < closing * (1 - fraction)) & (closing > tolerance / 16)
        going &= (left > tolerance) & (fraction < 1)
        going &= (found.distance > skin) | (closing > _GRAZING * length)
        ahead = jnp.minimum(fraction + safe.divide(left, closing), 1.0)
        ahead = jnp.where(ahead < limit, ahead, (fraction + limit) / 2)
        return _Advance(found, fraction, ahead, limit, going, old.rounds + 1)

    zero = jnp.zeros_like(length + size)
    blank = jax.tree.map(
        lambda x: jnp.broadcast_to(zero.astype(x.dtype), x.shape),
        jax.eval_shape(probe, zero, zero == 0),
    )
    found, fraction, *_ = lax.while_loop(
        lambda at: jnp.any(at.going) & (at.rounds < _MOST_ADVANCES),
        advance,
        _Advance(blank, zero, zero, zero + jnp.inf, zero == 0, zero[0]),
    )
    touches = (fraction > 0) & (fraction < 1) & (jnp.abs(found.distance + skin) <= tolerance)
    return found, fraction, touches


def with_derivative(fraction: Array, touches: Array, distance: Array, closing: Array) -> Array:
    """`fraction`, moving so that the `distance` at that fraction stays as it is."""
    closing = lax.stop_gradient(jnp.where(touches, closing, 0.0))
    return fraction + safe.divide(distance - lax.stop_gradient(distance), closing)
