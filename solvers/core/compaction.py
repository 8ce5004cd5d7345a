"""Working on only the wanted items of a long list."""

from collections.abc import Callable, Sequence
from typing import Any, NamedTuple, TypeVar

import jax
import jax.numpy as jnp
from jax import Array, lax

from .arrays import at, one_by_one, put, separately
from .linalg import keep
from .pytree import with_leaves

T = TypeVar("T")


class Selection(NamedTuple):
    items: Array  # ascending, and 0 in the slots that are not `filled`
    filled: Array
    overflow: Array  # a needed item was left out


def select(needed: Array, capacity: int, wanted: Sequence[Array] = ()) -> Selection:
    """The `needed` items, and in any room that is left those of each `wanted` mask in turn."""
    chosen = needed
    for mask in wanted:
        extra, room = mask & ~chosen, capacity - jnp.sum(chosen, dtype=jnp.int32)
        chosen |= extra & (jnp.cumsum(extra, dtype=jnp.int32) <= room)
    rank = jnp.cumsum(chosen, dtype=jnp.int32)
    slot = jnp.where(chosen, rank - 1, capacity)
    items = jnp.arange(len(chosen), dtype=jnp.int32)
    index = keep(jnp.full(capacity, -1, jnp.int32).at[slot].set(items, mode="drop"))
    return Selection(jnp.maximum(index, 0), index >= 0, rank[-1] > capacity)


def used_length(used: Array) -> Array:
    """Up to and with the last item that is used."""
    return jnp.max(jnp.where(used, jnp.arange(1, len(used) + 1, dtype=jnp.int32), 0))


def _as_rows(tree: object, dtype: Any) -> Array:
    """(items, numbers). Integers must be small enough for `dtype` to hold them."""
    rows = [x.reshape(-1, x.shape[-1]).astype(dtype) for x in jax.tree.leaves(tree)]
    return jnp.concatenate(rows).T


def _from_rows(like: T, rows: Array) -> T:
    leaves, start = [], 0
    for x in jax.tree.leaves(like):
        stop = start + x.size // x.shape[-1]
        leaves.append(rows[:, start:stop].T.reshape(*x.shape[:-1], len(rows)).astype(x.dtype))
        start = stop
    return with_leaves(like, leaves)


def each_wanted(fn: Callable[..., T], wanted: Array, blank: T, shared: Any, *items: Any) -> T:
    """`fn(shared, *items)`, where items and results lie along the last axis of every leaf.

    A CPU takes the wanted items one at a time, and leaves the others `blank`. There is no
    derivative, `fn` must close over no array, and the results are kept for a backward pass.
    """
    if not one_by_one():
        return keep(fn(shared, *items))
    dtype = next(x.dtype for x in jax.tree.leaves(items) if jnp.issubdtype(x.dtype, jnp.floating))

    def run(shared: Any, wanted: Array, given: Array, results: Array) -> Array:
        def visit(k: Array, results: Array) -> Array:
            own = lax.optimization_barrier(at(given, k)[None])
            return put(results, k, _as_rows(fn(shared, *_from_rows(items, own)), dtype)[0])

        def step(k: Array, results: Array) -> Array:
            return lax.cond(at(wanted, k), visit, lambda _, results: results, k, results)

        return lax.fori_loop(jnp.int32(0), used_length(wanted), step, results)

    rows = separately(run, shared, wanted, _as_rows(items, dtype), _as_rows(blank, dtype))
    return _from_rows(blank, keep(lax.optimization_barrier(rows)))
