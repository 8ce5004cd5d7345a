"""Particles a tile at a time, so that a CPU keeps their pairs in its cache."""

from collections.abc import Callable
from typing import Any, TypeVar

import jax
import jax.numpy as jnp
from jax import lax

from ..core.arrays import one_by_one

T = TypeVar("T")

TILE = 64


def tiled(tree: T) -> T:
    """Each leaf as (tiles, TILE), filled up with its last value."""
    return jax.tree.map(lambda x: jnp.pad(x, (0, -len(x) % TILE), "edge").reshape(-1, TILE), tree)


def untiled(tree: T, n: int) -> T:
    return jax.tree.map(lambda x: x.reshape(-1)[:n], tree)


def each_tile(fn: Callable[[Any], T], tiles: Any) -> T:
    return lax.map(fn, tiles) if one_by_one() else jax.vmap(fn)(tiles)
