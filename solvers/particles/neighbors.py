"""A Verlet list, and sums over the pairs in it.

The list looks a skin further than particles interact, so it holds until two of them may have closed
that gap. It notices any change of positions by itself, and so is never stale.
"""

from collections.abc import Callable
from typing import Any, NamedTuple, TypeVar

import jax
import jax.numpy as jnp
import numpy as np
from jax import Array, lax

from ..core import safe
from ..core.arrays import materialize, matmul, most_in_batch, stored, where
from ..core.checkpointing import held, recomputed
from ..core.pytree import Struct, array
from ..core.status import Status, flag
from ..core.vector import Vec3
from .cells import Search, find
from .tiles import TILE, each_tile, tiled, untiled

T = TypeVar("T")


class Neighbors(Struct):
    index: Array = array(3, role="cache")  # as `cells.find` gives it
    anchor: Array = array(2, role="cache")  # (3, particles) where they were then
    group: Array = array(1, role="cache")  # and their groups

    @staticmethod
    def empty(search: Search, n: int) -> "Neighbors":
        """Of particles that are all off, in NumPy."""
        ids = np.minimum(np.arange(n + -n % TILE, dtype=np.int32), n - 1).reshape(-1, 1, TILE)
        arrays: Any = ids.repeat(search.capacity, 1), np.zeros((3, n)), np.full(n, -1, np.int32)
        return Neighbors(*arrays)


def refreshed(
    search: Search, old: Neighbors, pos: Vec3, group: Array, reach: Array | None = None
) -> tuple[Neighbors, Array]:
    """A list that holds every pair within reach, and the status. See `find` for the arguments."""
    old, pos, reach = lax.stop_gradient((old, pos, reach))
    present = (group >= 0).astype(pos.x.dtype)
    moved = search.nearest(pos - Vec3(*old.anchor)) * present
    drift = Vec3(*(jnp.sum(x) / jnp.maximum(jnp.sum(present), 1) for x in moved))
    apart = (moved - drift) * present
    stale = jnp.any((apart.dot(apart) > (search.skin / 2) ** 2) | (group != old.group))

    def rebuilt() -> tuple[Neighbors, Array]:
        index, overflow = find(search, pos, group, reach)
        new = Neighbors(index, jnp.stack([*pos]), group)
        return where(stale, new, old), flag(Status.NEIGHBOR_OVERFLOW, stale & overflow)

    any_stale = most_in_batch(stale.astype(jnp.int32)) > 0
    return lax.cond(any_stale, rebuilt, lambda: (old, jnp.zeros_like(group, shape=())))


class Pair(NamedTuple):
    """Particles of a tile with their neighbours, as (capacity, TILE)."""

    gap: Vec3  # from the neighbour
    distance: Array  # never quite 0
    inverse: Array  # of the distance
    side: Array  # +1 or -1, opposite for the two; 0 in a slot that holds no neighbour


def total(values: T) -> T:
    """Sum over the neighbours. On a CPU a product is several times as fast as a reduction."""
    return jax.tree.map(lambda x: matmul(jnp.ones(len(x), x.dtype), x), values)


def over_list(index: Array, fn: Callable[..., T], own: Any, other: Any, *of_pairs: Any) -> T:
    """`fn(own, other, *of_pairs)` on each tile: values of particles, neighbours and pairs.

    The backward pass computes a tile's pairs again, and so never holds them all.
    """
    other = stored(other)
    scalars = lax.GatherDimensionNumbers((), (0,), (0,))

    def of_tile(tile: Any) -> T:
        slots, own, of_pairs = stored(tile)

        def gathered(x: Array) -> Array:
            return lax.gather(x, slots[..., None], scalars, (1,), mode="promise_in_bounds")

        return fn(jax.tree.map(lambda x: x[None], own), jax.tree.map(gathered, other), *of_pairs)

    return each_tile(recomputed(of_tile), (index, tiled(own), of_pairs))


def over_pairs(search: Search, index: Array, fn: Callable[..., T], pos: Vec3, values: Any) -> T:
    """`fn(pair, values of the particle, values of its neighbour)` on each tile."""

    def of_tile(own: Any, other: Any, slots: Array) -> T:
        gap = lax.optimization_barrier(search.nearest(own[0] - other[0]))
        square = gap.dot(gap) + (search.reach * safe.eps(gap.x)) ** 2
        inverse = lax.optimization_barrier(lax.rsqrt(square))
        side = jnp.sign(own[2] - slots).astype(square.dtype)
        return fn(Pair(gap, square * inverse, inverse, side), own[1], other[1])

    ids = jnp.arange(len(pos.x), dtype=jnp.int32)
    pos = materialize(pos)
    return over_list(index, of_tile, (pos, values, ids), (pos, values), index)


def pair_sums(search: Search, index: Array, fn: Callable[..., T], pos: Vec3, values: Any) -> T:
    """For each particle, the sum over its neighbours of what `fn` gives, as in `over_pairs`."""
    sums = over_pairs(search, index, lambda *x: total(fn(*x)), pos, values)
    return untiled(held(sums), len(pos.x))
