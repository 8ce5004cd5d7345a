"""Many particles as a stack of blocks, so that a CPU works on each while it is in its cache."""

import itertools
from collections.abc import Callable
from typing import Any, TypeVar

import jax
import jax.numpy as jnp
from jax import Array, lax

from ..core.arrays import by_runs, one_by_one, packed, unpacked
from ..core.checkpointing import recomputed
from .transfer import TILE

T = TypeVar("T")

_SIZE = 32 * TILE
_MOST_UNSPLIT = 50_000


class Blocks:
    """No block has two kinds of material. Few particles, or those on a GPU, stay as they are."""

    def __init__(self, runs: tuple[tuple[Any, int], ...]) -> None:
        self._counts = [count for _, count in runs]
        self.is_split = one_by_one() and sum(self._counts) > _MOST_UNSPLIT
        self._runs = [(kind, -(-n // _SIZE) if self.is_split else n) for kind, n in runs]

    def split(self, tree: T, fill: str = "edge") -> T:
        """`fill` is a mode of `jnp.pad`, for the rest of each run's last block."""

        def blocks(rows: Array) -> Array:
            parts = jnp.split(rows, list(itertools.accumulate(self._counts[:-1])))
            padded = [jnp.pad(part, (0, -len(part) % _SIZE), fill) for part in parts]
            return jnp.concatenate(padded).reshape(-1, _SIZE)

        return jax.tree.map(blocks, tree) if self.is_split else tree

    def join(self, tree: T) -> T:
        def rows(blocks: Array) -> Array:
            parts = jnp.split(blocks, list(itertools.accumulate(n for _, n in self._runs[:-1])))
            return jnp.concatenate([x.reshape(-1)[:n] for x, n in zip(parts, self._counts)])

        return jax.tree.map(rows, tree) if self.is_split else tree

    def stored(self, tree: Any) -> Any:
        """For a loop to carry. Packing spares kernels; blocks would copy it."""
        return tree if self.is_split else packed(tree)

    def loaded(self, like: T, stored: Any) -> T:
        """Undo `stored`."""
        return stored if self.is_split else unpacked(like, stored)

    def each(self, fn: Callable[..., T], *trees: Any) -> T:
        if not self.is_split:
            return fn(*trees)
        return lax.map(recomputed(lambda block: fn(*block)), trees)

    def each_by_kind(self, fn: Callable[..., T], *trees: Any) -> T:
        """`fn(kind, *trees)`."""
        return by_runs(self._runs, lambda kind, *x: self.each(lambda *y: fn(kind, *y), *x), *trees)
