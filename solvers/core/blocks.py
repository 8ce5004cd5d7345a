"""Square matrices of which only blocks on the diagonal are stored.

With one block this is a plain dense matrix. With many, those of a size lie side by side along a
last axis, so that an operation's cost follows the count of blocks, and its program does not.
"""

from collections.abc import Callable
from functools import cached_property
from typing import Any, Self

import jax
import jax.numpy as jnp
import numpy as np
from jax import Array, lax

from .arrays import matmul, outer, total
from .linalg import solve_definite, solve_square
from .pytree import Static, Struct, static

_FREE_BODY = 6  # loops up to this long are written out, which XLA runs several times faster


class Partition(Static):
    """Rows with the same label share a block."""

    labels: tuple[int, ...]

    @cached_property
    def is_whole(self) -> bool:
        return len(set(self.labels)) <= 1

    @cached_property
    def groups(self) -> list[np.ndarray]:
        """For each size of block, its rows: (size, blocks), or (size,) if there is one block."""
        labels = np.asarray(self.labels)
        if self.is_whole:
            return [np.arange(len(labels), dtype=np.int32)]
        blocks = [np.flatnonzero(labels == label) for label in np.unique(labels)]
        sizes = sorted({len(rows) for rows in blocks})
        return [np.array([b for b in blocks if len(b) == n], np.int32).T for n in sizes]

    @cached_property
    def place(self) -> np.ndarray:
        """Of each row within its block."""
        return self._by_row([np.indices(rows.shape)[0] for rows in self.groups])

    def _by_row(self, parts: list[Any], xp: Any = np) -> Any:
        order = np.argsort(np.concatenate([rows.ravel() for rows in self.groups]))
        return xp.concatenate([part.ravel() for part in parts])[order]

    def split(self, vector: Array) -> list[Array]:
        """The last axis, arranged as `groups`."""
        if self.is_whole:
            return [vector]
        return [lax.optimization_barrier(vector[..., rows]) for rows in self.groups]

    def join(self, parts: list[Array]) -> Array:
        return parts[0] if self.is_whole else self._by_row(parts, jnp)

    def outer(self, left: Array, right: Array) -> "Blocks":
        """The blocks of left^T right."""
        if self.is_whole:
            return Blocks(self, (outer(left, right),))
        pairs = zip(self.split(left), self.split(right))
        products = [a[:, :, None] * b[:, None] for a, b in pairs]
        few = 0 < len(left) <= _FREE_BODY
        return Blocks(self, tuple(total(p) if few else jnp.sum(p, axis=0) for p in products))


def _invert(part: Array) -> Array:
    """Gauss-Jordan elimination with no pivoting, which a definite matrix does not need."""
    rows, columns = np.indices(part.shape[:2])[..., None]

    def eliminate(k: Array | int, a: Array) -> Array:
        row = jnp.where(columns[:1] == k, 1.0, a[k][None]) / a[k, k][None, None]
        return jnp.where(rows == k, row, jnp.where(columns == k, 0.0, a) - a[:, k][:, None] * row)

    if len(part) > _FREE_BODY:
        return lax.fori_loop(0, len(part), eliminate, part)
    for k in range(len(part)):
        part = lax.optimization_barrier(eliminate(k, part))
    return part


class Blocks(Struct):
    partition: Partition = static()
    parts: tuple[Array, ...]  # (size, size, blocks) for each group

    def _each(self, fn: Callable[..., Array], *others: Any) -> Self:
        return self.replace(parts=tuple(map(fn, self.parts, *others)))

    def __add__(self, other: Self) -> Self:
        return self._each(jnp.add, other.parts)

    def __mul__(self, scale: Array | float) -> Self:
        return self._each(lambda part: part * scale)

    def __matmul__(self, vector: Array) -> Array:
        if self.partition.is_whole:
            return matmul(self.parts[0], vector)
        products = [
            lax.optimization_barrier(total(part[:, k] * x[k][None] for k in range(len(x))))
            for part, x in zip(self.parts, self.partition.split(vector))
        ]
        return self.partition.join(products)

    def transpose(self) -> Self:
        return self._each(lambda part: jnp.swapaxes(part, 0, 1))

    def masked(self, mask: np.ndarray) -> Self:
        """Zero wherever the full-sized `mask` is false."""
        return self._each(
            lambda part, rows: jnp.where(mask[rows[:, None], rows[None]], part, 0.0),
            self.partition.groups,
        )

    def add_diagonal(self, diagonal: Array) -> Self:
        return self._each(
            lambda part, rows, own: jnp.where(rows[:, None] == rows[None], part + own[None], part),
            self.partition.groups,
            self.partition.split(diagonal),
        )

    def diagonal(self) -> Array:
        return self.partition.join([jnp.diagonal(part).T for part in self.parts])

    def entries(self, rows: np.ndarray, columns: np.ndarray) -> Array:
        """At pairs of indices, which are zero if they are of different blocks."""
        partition, labels = self.partition, np.asarray(self.partition.labels)
        starts = np.cumsum([0] + [part.size for part in self.parts])
        row_start = partition._by_row(
            [s + np.arange(p.size).reshape(p.shape)[:, 0] for s, p in zip(starts, self.parts)]
        )
        stride = partition._by_row([np.full(g.shape, g[0].size) for g in partition.groups])
        flat = row_start[rows] + stride[rows] * partition.place[columns]
        values = jnp.concatenate([part.ravel() for part in self.parts])
        together = labels[rows] == labels[columns]
        return jnp.where(together, values[np.where(together, flat, 0)], 0.0)

    def array(self) -> Array:
        """The full-sized matrix."""
        full = jnp.zeros((len(self.partition.labels),) * 2, self.parts[0].dtype)
        for rows, part in zip(self.partition.groups, self.parts):
            full = full.at[rows[:, None], rows[None]].set(part)
        return full

    def inverse(self) -> Self:
        """Of a definite matrix."""
        if self.partition.is_whole:
            return self._each(lambda a: solve_definite(a, jnp.eye(len(a), dtype=a.dtype)))
        return self._each(_invert)

    def solve(self, rhs: Array, *, symmetric: bool = True) -> Array:
        """For a matrix whose symmetric part is definite."""
        if self.partition.is_whole:
            return (solve_definite if symmetric else solve_square)(self.parts[0], rhs)
        inverse = jax.tree.map(lax.stop_gradient, self).inverse()
        return lax.custom_linear_solve(
            self.__matmul__, rhs, lambda _, b: inverse @ b, lambda _, b: inverse.transpose() @ b
        )
