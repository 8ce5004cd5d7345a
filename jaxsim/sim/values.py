"""Checks on the arrays and indices that users pass in."""

from typing import Any

import jax
import jax.numpy as jnp
import numpy as np
from jax import Array

from ..errors import SceneError


def is_traced(tree: Any) -> bool:
    return any(isinstance(leaf, jax.core.Tracer) for leaf in jax.tree.leaves(tree))


def as_array(value: Any, dtype: Any, what: str) -> Any:
    """`value` with exactly this dtype. It stays on the host, and checkable, unless it is traced."""
    try:
        if is_traced(value):
            return jax.lax.convert_element_type(jnp.asarray(value), dtype)
        if value is None:
            raise TypeError("got None")
        with np.errstate(over="ignore"):
            return np.asarray(value, dtype)
    except (TypeError, ValueError) as error:
        raise SceneError(f"{what} must be an array of numbers: {error}.") from None


def require(
    value: Any,
    what: str,
    *,
    sign: str = "",
    unbounded: bool = False,
    between: tuple[float, float] | None = None,
) -> None:
    """Refuse NaN, infinity, or the wrong `sign` ("positive" or "non-negative"). Tracers pass."""
    if is_traced(value):
        return
    array = np.asarray(value)
    bad = np.isnan(array) if unbounded else ~np.isfinite(array)
    if bad.any():
        raise SceneError(f"{what} must be finite, but got {array[bad][0]}.")
    bad = array <= 0 if sign == "positive" else array < 0
    if sign and bad.any():
        raise SceneError(f"{what} must be {sign}, but got {array[bad][0]:g}.")
    if between and (bad := (array <= between[0]) | (array >= between[1])).any():
        ends = [f"{word} {x:g}" for word, x in zip(("above", "below"), between) if np.isfinite(x)]
        raise SceneError(f"{what} must be {' and '.join(ends)}, but got {array[bad][0]:g}.")


def count(value: Any, what: str, least: int) -> int:
    if not isinstance(value, int | np.integer) or isinstance(value, bool) or value < least:
        raise SceneError(f"{what} must be an integer, at least {least}, but got {value!r}.")
    return int(value)


def indices(selection: Any, count: int, what: str) -> Array | np.ndarray:
    """An integer, slice, sequence or boolean mask as an array of indices below `count`."""
    if isinstance(selection, slice):
        return np.arange(count, dtype=np.int32)[selection]
    if is_traced(selection):
        traced = jnp.atleast_1d(jnp.asarray(selection))
        if not jnp.issubdtype(traced.dtype, jnp.integer):
            raise SceneError(f"A traced {what} must hold integers. For a mask, use js.reset.")
        # It cannot be checked. Sent far past the end, a bad one at least reaches no other entity.
        return jnp.where((traced >= -count) & (traced < count), traced % max(count, 1), 2**30)
    index = np.atleast_1d(np.asarray(selection))
    if index.dtype == bool and index.shape == (count,):
        return np.flatnonzero(index).astype(np.int32)
    if index.ndim != 1 or (index.size and index.dtype.kind not in "iu"):
        raise SceneError(f"{what} must be integers or a mask of length {count}; got {selection!r}.")
    if (outside := index[(index < -count) | (index >= count)]).size:
        raise SceneError(f"{what} has {outside[0]}, but must be below {count}.")
    return np.where(index < 0, index + count, index).astype(np.int32)
