"""Dense linear solves that are differentiated through their solution, not their factorisation.

LAPACK is called `separately`, and so never on a batch. jaxlib 0.10 hands a batch out to XLA's
threads and waits on one of them. When each CPU device does that, none is left, and it hangs.
"""

import functools
from collections.abc import Callable
from typing import Any, TypeVar

import jax
import jax.numpy as jnp
from jax import Array, lax
from jax.ad_checkpoint import checkpoint_name

from .arrays import at, matmul, one_by_one, put, separately

T = TypeVar("T")

# Up to this size a call of LAPACK costs more than its work, and keeps XLA's CPU backend from
# compiling the loop around it as one kernel.
_SMALL = 40

SOLUTION = "solution"
"""Rollouts keep values of this name for the backward pass, instead of solving for them again."""


def keep(solution: T, name: str = SOLUTION) -> T:
    """Mark all that a costly solve gives, so that a checkpointed backward pass does not redo it."""

    def named(leaf: Array) -> Array:
        kept, sharding = checkpoint_name(leaf, name), jax.typeof(leaf).sharding
        # Stored within a `shard_map`, a value comes back with that map's mesh in its type.
        return kept if sharding.mesh.empty else jax.sharding.reshard(kept, sharding)

    return jax.tree.map(named, solution)


def with_adjoint(fn: Callable[..., T], adjoint: Callable[..., tuple[Any, ...]]) -> Callable[..., T]:
    """`fn`, whose gradient is `adjoint(cotangent, *arguments)`.

    Unlike `jax.custom_vjp` it keeps forward mode, which is the adjoint transposed.
    """

    def jvp(primals: tuple[Any, ...], tangents: tuple[Any, ...]) -> tuple[T, T]:
        result = wrapped(*primals)
        return result, jax.linear_transpose(lambda c: adjoint(c, *primals), result)(tangents)[0]

    wrapped = jax.custom_jvp(fn)
    wrapped.defjvp(jvp)
    return wrapped


def _by_rows(matrix: Array, rhs: Array) -> Array:
    """Cholesky's method as two loops. `rhs` is a last column, which substitutes it forward."""
    n, system = len(matrix), jnp.concatenate([matrix, rhs[:, None]], axis=1)
    columns = jnp.arange(n + 1, dtype=jnp.int32)

    def factorise(k: Array, upper: Array) -> Array:
        row = at(system, k) - matmul(lax.optimization_barrier(at(upper, k, 1)), upper)
        return put(upper, k, jnp.where(columns >= k, row, 0.0) / jnp.sqrt(at(row, k)))

    def substitute(done: Array, x: Array) -> Array:
        k = n - 1 - done
        row = at(upper, k)
        return put(x, k, -matmul(row, x) / at(row, k))

    bounds = jnp.int32(0), jnp.int32(n)
    upper = lax.fori_loop(*bounds, factorise, jnp.zeros_like(system))
    start = jnp.where(columns == n, -1.0, jnp.zeros_like(system[0]))
    return lax.fori_loop(*bounds, substitute, start)[:n]


def _by_factor(lower: Array, rhs: Array) -> Array:
    return jax.scipy.linalg.cho_solve((lower, True), rhs)


def solve_definite(matrix: Array, rhs: Array) -> Array:
    """Solve a symmetric positive definite system by Cholesky factorisation."""
    still = lax.stop_gradient(matrix)
    if one_by_one() and rhs.ndim == 1 and 0 < len(rhs) <= _SMALL:
        solve = functools.partial(separately, _by_rows, still)
    else:
        factor = separately(functools.partial(lax.linalg.cholesky, symmetrize_input=False), still)
        solve = functools.partial(separately, _by_factor, factor)
    return lax.custom_linear_solve(
        lambda x: matmul(matrix, x), rhs, lambda _, b: solve(b), symmetric=True
    )


def solve_square(matrix: Array, rhs: Array) -> Array:
    """Solve any regular system by LU factorisation."""
    factors = separately(jax.scipy.linalg.lu_factor, lax.stop_gradient(matrix))
    solve = jax.scipy.linalg.lu_solve
    return lax.custom_linear_solve(
        lambda x: matmul(matrix, x),
        rhs,
        lambda _, b: separately(solve, factors, b),
        lambda _, b: separately(functools.partial(solve, trans=1), factors, b),
    )


@functools.partial(jax.custom_jvp, nondiff_argnums=(1,))
def pseudo_inverse(matrix: Array, rtol: float) -> Array:
    """Its derivative is that at a constant rank (Golub and Pereyra, 1973)."""
    return separately(functools.partial(jnp.linalg.pinv, rtol=rtol), matrix)


@pseudo_inverse.defjvp
def _(rtol: float, primals: tuple[Array], tangents: tuple[Array]) -> tuple[Array, Array]:
    (a,), (da,) = primals, tangents
    p = pseudo_inverse(a, rtol)
    left, right = matmul(matmul(p, p.T), da.T), matmul(da.T, matmul(p.T, p))
    outside = left - matmul(left, matmul(a, p)) + right - matmul(matmul(p, a), right)
    return p, outside - matmul(p, matmul(da, p))
