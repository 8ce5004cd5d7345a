"""Dense linear solves that are differentiated through their solution, not their factorisation."""

import jax
from jax import Array, lax
from jax.ad_checkpoint import checkpoint_name
from jax.scipy.linalg import cho_solve

from .arrays import matmul

SOLUTION = "solution"
"""Rollouts keep values of this name for the backward pass, instead of solving for them again."""


def keep(solution: Array) -> Array:
    """Mark the result of a costly solve, so that a checkpointed backward pass stores it."""
    kept, sharding = checkpoint_name(solution, SOLUTION), jax.typeof(solution).sharding
    # Stored within a `shard_map`, a value comes back with that map's mesh in its type.
    return kept if sharding.mesh.empty else jax.sharding.reshard(kept, sharding)


def solve_definite(matrix: Array, rhs: Array) -> Array:
    """Solve a symmetric positive definite system by Cholesky factorisation."""
    factor = lax.linalg.cholesky(lax.stop_gradient(matrix), symmetrize_input=False)
    return lax.custom_linear_solve(
        lambda x: matmul(matrix, x), rhs, lambda _, b: cho_solve((factor, True), b), symmetric=True
    )
