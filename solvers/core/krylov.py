"""Preconditioned conjugate gradients, for a matrix that is given only by its products."""

from collections.abc import Callable
from typing import NamedTuple

import jax.numpy as jnp
from jax import Array, lax

Linear = Callable[[Array], Array]

_MOST_PRODUCTS = 5000


class _Iterate(NamedTuple):
    x: Array
    residual: Array
    direction: Array
    size: Array  # of the residual, squared, in the preconditioner's norm
    round: Array


def conjugate_gradients(
    multiply: Linear, precondition: Linear, rhs: Array, tolerance: float, *, downhill: bool
) -> Array:
    """Solve until the residual has fallen by `tolerance`, or rounding has evidently stopped it.

    With `downhill`, on meeting negative curvature it goes that way by the size of the curvature,
    and stops: that is a direction of descent. Otherwise it goes on towards the solution.
    """
    most = min(3 * rhs.size, _MOST_PRODUCTS)
    scale = jnp.max(jnp.abs(rhs)) + jnp.finfo(rhs.dtype).tiny  # or its square could underflow
    rhs /= scale
    direction = precondition(rhs)
    first = jnp.sum(rhs * direction)

    def improve(i: _Iterate) -> _Iterate:
        product = multiply(i.direction)
        curvature = jnp.sum(i.direction * product)
        step = i.size / jnp.where(
            curvature == 0, jnp.inf, jnp.abs(curvature) if downhill else curvature
        )
        residual = i.residual - step * product
        scaled = precondition(residual)
        size = jnp.where(
            curvature > 0 if downhill else curvature != 0, jnp.sum(residual * scaled), 0
        )
        direction = scaled + size / i.size * i.direction
        return _Iterate(i.x + step * i.direction, residual, direction, size, i.round + 1)

    start = _Iterate(rhs * 0, rhs, direction, first, jnp.zeros_like(first, jnp.int32))
    end = lax.while_loop(
        lambda i: (i.size > tolerance**2 * first) & (i.round < most), improve, start
    )
    return end.x * scale
