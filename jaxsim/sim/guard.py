"""Keeping a failed environment's NaNs out of the derivatives of the rest.

Masking a result is not enough: the backward pass multiplies its zeros by the NaNs of the failed
step, and sums the products into every shared parameter. So both ends of the step are masked.
"""

from collections.abc import Callable
from typing import Any, TypeVar

import jax
import jax.numpy as jnp
from jax import Array
from jax.custom_derivatives import SymbolicZero

from ..solvers.core.pytree import with_leaves

T = TypeVar("T")


def guarded(fn: Callable[[Any], T], succeeded: Callable[[T], Array]) -> Callable[[Any], T]:
    """`fn`, with a derivative of zero wherever its result has not `succeeded`."""
    wrapped = jax.custom_jvp(fn)

    def jvp(primals: tuple[Any], tangents: tuple[Any]) -> tuple[T, T]:
        leaves, dots = jax.tree.leaves(primals), jax.tree.leaves(tangents)
        moving = {
            i: dot
            for i, dot in enumerate(dots)
            if not isinstance(dot, SymbolicZero) and dot.dtype != jax.dtypes.float0
        }

        def of_moving(values: dict[int, Array]) -> T:
            return fn(*with_leaves(primals, (values.get(i, x) for i, x in enumerate(leaves))))

        result, linear = jax.linearize(of_moving, {i: leaves[i] for i in moving})
        ok = succeeded(result)

        def mask(dot: Array) -> Array:
            return dot if dot.dtype == jax.dtypes.float0 else jnp.where(ok, dot, 0.0)

        return result, jax.tree.map(mask, linear(jax.tree.map(mask, moving)))

    wrapped.defjvp(jvp, symbolic_zeros=True)
    return wrapped
