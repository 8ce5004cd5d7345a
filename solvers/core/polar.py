"""The rotation R of the polar decomposition F = R S, with no SVD and no branch.

Give the least singular value the sign of det F. Then t = tr S is their sum, and the largest root of

    p(t) = (t^2 - |F|^2)^2 - 8 t det F - 4 |cof F|^2,

and R = dt/dF. The root is simple unless two singular values sum to zero, where R itself jumps. So
equal singular values are no special case, for R or for its derivatives.
"""

import jax
import jax.numpy as jnp
from jax import Array, lax

from . import safe
from .arrays import materialize
from .vector import Mat3


def _slope(t: Array, square: Array, det: Array) -> Array:
    """p'(t) / 4, kept from zero."""
    return jnp.maximum(t * (t * t - square) - 2 * det, safe.eps(t) * (8 * t**3 + safe.eps(t)))


@jax.custom_jvp
def _largest_root(square: Array, cofactor_square: Array, det: Array) -> Array:
    """Laguerre's method descends from an upper bound, and triples the right digits each time."""
    t, eps = jnp.sqrt(square + 2 * jnp.sqrt(3 * cofactor_square)), safe.eps(det)
    for _ in range(4 if eps > 1e-10 else 6):
        excess = t * t - square
        value, slope = excess * excess - 8 * det * t - 4 * cofactor_square, _slope(t, square, det)
        spread = jnp.maximum(9 * slope * slope - 3 * value * (excess + 2 * t * t), 0)
        t -= jnp.where(value > eps * t**4, value, 0) / (slope + jnp.sqrt(spread))
    return t


@_largest_root.defjvp
def _(primals: tuple[Array, ...], tangents: tuple[Array, ...]) -> tuple[Array, Array]:
    t, (square, _, det) = _largest_root(*primals), primals
    change = (t * t - square) / 2 * tangents[0] + tangents[1] + 2 * t * tangents[2]
    return t, change / _slope(t, square, det)


def rotation(f: Mat3) -> Mat3:
    """The rotation nearest to `f`. Where several are as near, it is a mean of them."""
    cofactor = f.cofactor()
    square, cofactor_square, det, *products = materialize(
        (
            f.dot(f),
            cofactor.dot(cofactor),
            f.determinant(),
            f.x.dot(f.y),
            f.y.dot(f.z),
            f.z.dot(f.x),
        )
    )
    t = lax.optimization_barrier(_largest_root(square, cofactor_square, det))
    scale = lax.optimization_barrier(1 / _slope(t, square, det))
    xy, yz, zx = products
    cubed = Mat3(  # F F'F
        f.x * f.x.dot(f.x) + f.y * xy + f.z * zx,
        f.x * xy + f.y * f.y.dot(f.y) + f.z * yz,
        f.x * zx + f.y * yz + f.z * f.z.dot(f.z),
    )
    return (f * (t * t + square) + (cofactor * t - cubed) * 2.0) * scale
