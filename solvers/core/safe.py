"""Functions whose derivatives stay finite at singular points, because their inputs are guarded."""

import jax.numpy as jnp
from jax import Array
from jax.typing import ArrayLike


def eps(x: Array) -> float:
    """The rounding error of the dtype of `x`."""
    return float(jnp.finfo(x.dtype).eps)


def sqrt(x: Array) -> Array:
    """The square root, with value and derivative 0 where `x` is negligible."""
    positive = x > eps(x) ** 3
    return jnp.where(positive, jnp.sqrt(jnp.where(positive, x, 1.0)), 0.0)


def divide(numerator: ArrayLike, denominator: Array) -> Array:
    """The quotient, with value and derivative 0 where the denominator is 0."""
    nonzero = denominator != 0
    return jnp.where(nonzero, numerator / jnp.where(nonzero, denominator, 1.0), 0.0)


def side(x: Array) -> Array:
    """The sign, but 1 at 0, so that a direction which it flips never vanishes."""
    return 1 - 2 * (x < 0).astype(x.dtype)


def share_within(limit: Array, size: Array) -> Array:
    """The factor, at most 1, that cuts `size` back to `limit`."""
    fits = limit > size
    return jnp.where(fits, 1.0, divide(jnp.where(fits, 0.0, limit), size))  # it may be infinite


def clip(x: Array, lower: ArrayLike, upper: ArrayLike) -> Array:
    """Clamp, with derivative 1 by `x` on a bound (`jnp.clip` has 1/2), and keep NaN.

    An optimiser that projects a control onto its bound then still sees its full gradient.
    """
    return jnp.where(x < lower, lower, jnp.where(x > upper, upper, x))


def smoothstep(x: Array) -> Array:
    """From 0 at x = 0 to 1 at x = 1, and level at and beyond both."""
    x = clip(x, 0.0, 1.0)
    return x * x * (3 - 2 * x)


def finite_or(x: Array, stand_in: ArrayLike) -> Array:
    return jnp.where(jnp.isfinite(x), x, stand_in)
