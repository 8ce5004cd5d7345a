"""Whole-array operations on pytrees of components, shaped by how XLA runs them.

Solvers keep each component of a vector in an array of its own, over all links or contacts. XLA
fuses the arithmetic on them into a few loops, but recomputes a shared producer in every consumer
unless it is told to store it. The functions here stack the components, act once, and store.
"""

from collections.abc import Callable, Sequence
from typing import TypeVar

import jax
import jax.numpy as jnp
import numpy as np
from jax import Array, lax

T = TypeVar("T")


def matmul(a: Array | np.ndarray, b: Array | np.ndarray) -> Array:
    """A product at full precision, whatever JAX's default is."""
    return jnp.matmul(a, b, precision=lax.Precision.HIGHEST)


def stack(tree: object) -> Array:
    """The leaves of `tree`, broadcast together, as the rows of one array."""
    return jnp.stack(jnp.broadcast_arrays(*jax.tree.leaves(tree)))


def _stacked(operation: Callable[[Array], Array], tree: T) -> T:
    rows = operation(lax.optimization_barrier(stack(tree)))
    return jax.tree.unflatten(jax.tree.structure(tree), jnp.unstack(rows))


def materialize(tree: T) -> T:
    """Compute `tree` once and store it."""
    return _stacked(lambda rows: rows, tree)


def take(tree: T, index: Array | np.ndarray) -> T:
    """The items at `index` of every component."""
    return _stacked(
        lambda rows: lax.optimization_barrier(rows.at[:, index].get(mode="promise_in_bounds")), tree
    )


def sum_over(mask: np.ndarray, tree: T) -> T:
    """Item i of the result is the sum of the items j of `tree` with `mask[i, j]`."""
    return _stacked(lambda rows: matmul(rows, mask.T.astype(rows.dtype)), tree)


def concatenate(trees: Sequence[T]) -> T:
    """Join like pytrees along their first axis."""
    return jax.tree.map(lambda *leaves: jnp.concatenate(leaves), *trees)


def where(condition: Array | np.ndarray, a: T, b: T) -> T:
    """`jnp.where` on every leaf."""
    return jax.tree.map(lambda x, y: jnp.where(condition, x, y), a, b)
