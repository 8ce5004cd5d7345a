"""Gathering the wanted items of a long list into a buffer of fixed size."""

from collections.abc import Sequence
from typing import NamedTuple

import jax.numpy as jnp
from jax import Array

from .linalg import keep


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
