"""Whole-array operations on pytrees of components, shaped by how XLA runs them.

Solvers keep each component of a vector in an array of its own, over all links or contacts. XLA
fuses the arithmetic on them into a few loops, but recomputes a shared producer in every consumer
unless it is told to store it. The functions here stack the components, act once, and store.
"""

import functools
import itertools
import math
import operator
from collections.abc import Callable, Iterable, Sequence
from typing import Any, TypeVar

import jax
import jax.numpy as jnp
import numpy as np
from jax import Array, lax
from jax.custom_batching import custom_vmap, sequential_vmap

from .pytree import with_leaves

T = TypeVar("T")

_FUSED_ROWS = 8  # XLA's CPU backend compiles a longer stack as one kernel for each row
_WRITTEN_OUT = 20  # the most terms of a maximum in one kernel
_INDICES = 2**23  # that fit in a key, which leaves a shortfall its exponent
_GATHER_COST = 16  # of a term of a sum, in entries of a matrix product


def matmul(a: Array | np.ndarray, b: Array | np.ndarray) -> Array:
    """A product at full precision, whatever JAX's default is."""
    return jnp.matmul(a, b, precision=lax.Precision.HIGHEST)


def total(terms: Iterable[Array]) -> Array:
    """A sum of a few arrays, written out. XLA fuses that, and runs a short reduction slowly."""
    return functools.reduce(operator.add, terms)


def at(values: Array, index: Array, axis: int = 0) -> Array:
    """One slice, at an index that is traced and not negative."""
    return lax.dynamic_index_in_dim(values, index, axis, False, allow_negative_indices=False)


def put(values: Array, index: Array, row: Array) -> Array:
    """The reverse of `at`, along the first axis."""
    return lax.dynamic_update_index_in_dim(values, row, index, 0, allow_negative_indices=False)


@jax.custom_jvp
def outer(left: Array, right: Array) -> Array:
    """left^T right. Over a few rows it is written out, since a batched product has a long start."""
    if 0 < len(left) <= _FUSED_ROWS:
        return total(a[:, None] * b[None] for a, b in zip(left, right))
    return matmul(left.T, right)


# Transposed, the written form would be one reduction for each row, which is slower still.
outer.defjvps(
    lambda change, _, left, right: matmul(change.T, right),
    lambda change, _, left, right: matmul(left.T, change),
)


def stored(tree: T) -> T:
    """Compute each leaf once. One barrier around them all would give a derivative to each."""
    return jax.tree.map(lax.optimization_barrier, tree)


def packed(tree: object) -> list[Array]:
    """The leaves as the rows of a few stored arrays, each of which is one kernel."""
    rows = jnp.broadcast_arrays(*jax.tree.leaves(tree))
    groups = [jnp.stack(rows[i : i + _FUSED_ROWS]) for i in range(0, len(rows), _FUSED_ROWS)]
    return [lax.optimization_barrier(group) for group in groups]


def unpacked(like: T, groups: Iterable[Array]) -> T:
    """Undo `packed`."""
    return with_leaves(like, [row for g in groups for row in jnp.unstack(g)])


def stack(tree: object) -> Array:
    """The leaves of `tree`, broadcast together, as the rows of one stored array."""
    groups = packed(tree)
    return groups[0] if len(groups) == 1 else jnp.concatenate(groups)


def materialize(tree: T) -> T:
    """Compute `tree` once and store it."""
    return unpacked(tree, packed(tree))


def taker(tree: T) -> Callable[[Array | np.ndarray | slice], T]:
    """`take` from `tree`. A loop that calls it holds one array, and sums one cotangent."""
    rows = stack(tree)
    return lambda index: unpacked(
        tree, [lax.optimization_barrier(rows.at[:, index].get(mode="promise_in_bounds"))]
    )


def take(tree: T, index: Array | np.ndarray | slice) -> T:
    """The items at `index` of every component."""
    return taker(tree)(index)


def pick(tree: T, index: Array) -> T:
    """`jnp.take_along_axis` on the first axis of every component."""
    rows = jnp.take_along_axis(stack(tree), index[None], axis=1, mode="promise_in_bounds")
    return unpacked(tree, [lax.optimization_barrier(rows)])


def largest(score: Callable[..., Array], *items: Any) -> Array:
    """The largest `score(*items)` along the first axis of both.

    XLA's CPU backend takes several times as long over a reduction as over the same maxima written
    out. So about the square root of the items are written out, twice over.
    """
    n = len(jax.tree.leaves(items)[0])
    if not one_by_one() or n > _WRITTEN_OUT**2:
        return jnp.max(score(*items), axis=0)
    size = 1 if n <= _WRITTEN_OUT else math.isqrt(n)
    starts = (min(start, n - size) for start in range(0, n, size))
    parts = (jax.tree.map(operator.itemgetter(slice(k, k + size)), items) for k in starts)
    most = lax.optimization_barrier(functools.reduce(jnp.maximum, (score(*x) for x in parts)))
    return most[0] if size == 1 else largest(lambda x: x, most)


def ranked(values: Array, most: Array, index: np.ndarray) -> Array:
    """Keys whose largest belongs to the first value that reaches `most`, or else to the nearest.

    XLA may compute values twice and round them differently, so that none equals their own maximum.
    A key is therefore the shortfall, with the index in its lowest bits, which `index_of` reads.
    """
    assert index.size <= _INDICES, "too many values to tell apart"
    short = jnp.where(values >= most, 0.0, most - values).astype(jnp.float32)
    bits = jnp.where(short < 1e30, short + 1e-30, 1e30).view(jnp.int32)
    return -(bits & -_INDICES | jnp.broadcast_to(index, bits.shape)).view(jnp.float32)


def index_of(key: Array) -> Array:
    return key.view(jnp.int32) & (_INDICES - 1)


def first_largest(values: Array, axis: int) -> Array:
    """`jnp.argmax` by two maxima, which XLA's CPU backend runs in vectors."""
    values = lax.optimization_barrier(lax.stop_gradient(values))
    index = np.arange(values.shape[axis], dtype=np.int32)
    if axis in (-1, values.ndim - 1):  # along which a plain reduction is quick
        most = jnp.max(values, axis=-1, keepdims=True)
        return index_of(jnp.max(ranked(values, most, index), axis=-1))
    values = jnp.moveaxis(values, axis, 0)
    if values.size == len(values):
        return first_largest(values.ravel(), 0).reshape(values.shape[1:])
    most, index = largest(lambda x: x, values), index.reshape(-1, *[1] * (values.ndim - 1))
    return index_of(largest(lambda x, k: ranked(x, most[None], k), values, index))


def members(mask: np.ndarray) -> np.ndarray:
    """The columns that are set in each row, along a first axis, padded with the count of them."""
    rows, columns = np.nonzero(mask)
    place = np.arange(len(rows)) - np.searchsorted(rows, rows)
    table = np.full((place.max(initial=0) + 1, len(mask)), mask.shape[1], np.int32)
    table[place, rows] = columns
    return table


def add_up(mask: np.ndarray, rows: Array) -> Array:
    """rows mask^T: by one product, or by gathers where the mask is sparse."""
    table = members(mask)
    if _GATHER_COST * (len(table) + 4) > mask.shape[1]:
        return matmul(rows, mask.T.astype(rows.dtype))
    padded = jnp.pad(rows, ((0, 0), (0, 1)))
    terms = [padded.at[:, index].get(mode="promise_in_bounds") for index in table]
    return lax.optimization_barrier(total(terms))


def sum_over(mask: np.ndarray, tree: T) -> T:
    """Item i of the result is the sum of the items j of `tree` with `mask[i, j]`."""
    return unpacked(tree, [add_up(mask, stack(tree))])


def join(trees: Sequence[T]) -> T:
    """The items of like pytrees, one after another."""
    parts = zip(*map(packed, trees))
    return unpacked(trees[0], [jnp.concatenate(part, axis=1) for part in parts])


def where(condition: Array | np.ndarray, a: T, b: T) -> T:
    """`jnp.where` on every leaf."""
    return jax.tree.map(lambda x, y: jnp.where(condition, x, y), a, b)


def one_by_one() -> bool:
    """Whether `separately` takes the members of a batch in turn, so that branches save work."""
    return jax.default_backend() == "cpu"


def separately(fn: Callable[..., T], *arguments: object) -> T:
    """`fn(*arguments)`, for work that differs much from one environment to the next.

    Under `vmap`, a batch loops as long as its hardest member and takes every branch. A CPU is
    faster taking the members in turn. The result has no reverse-mode derivative.
    """
    if not one_by_one():
        return fn(*arguments)
    return sequential_vmap(lambda *given: fn(*given))(*arguments)  # else it traces fn's defaults


@custom_vmap
def most_in_batch(value: Array) -> Array:
    """An integer, or under `vmap` its largest in the batch, so that a branch on it stays one."""
    return value


@most_in_batch.def_vmap
def _(size: int, batched: Sequence[bool], value: Array) -> tuple[Array, bool]:
    return most_in_batch(jnp.max(value, axis=0) if batched[0] else value), False


def runs_of(labels: Iterable[T], counts: Iterable[int]) -> tuple[tuple[T, int], ...]:
    """Neighbours with equal labels merged, for `by_runs`."""
    runs = itertools.groupby(zip(labels, counts), operator.itemgetter(0))
    return tuple((label, sum(count for _, count in run)) for label, run in runs)


def by_runs(runs: Sequence[tuple[Any, int]], fn: Callable[..., T], *trees: object) -> T:
    """`fn(label, *items)` on each run of items, given as its label and its length."""
    if len(runs) == 1:
        return fn(runs[0][0], *trees)
    stops = itertools.accumulate(count for _, count in runs)
    parts = [
        fn(label, *jax.tree.map(operator.itemgetter(slice(stop - count, stop)), trees))
        for (label, count), stop in zip(runs, stops)
    ]
    return jax.tree.map(lambda *x: jnp.concatenate(x), *parts)


def gathered(tree: T, index: Array | np.ndarray) -> T:
    """The items at `index` of every leaf, by gathers that XLA can fuse into what reads them."""
    return jax.tree.map(lambda x: jnp.asarray(x).at[index].get(mode="promise_in_bounds"), tree)
