"""A loop over time whose backward pass needs memory in the square root of its length.

Going backward, each step is recomputed from its saved input, except for its costly solves, whose
solutions are saved too. A long loop saves one carry for each chunk of about sqrt(n) steps, and runs
a chunk forward once more when the backward pass reaches it.
"""

import math
from collections.abc import Callable
from typing import Any, TypeVar

import jax
import jax.numpy as jnp
from jax import Array, lax

from .linalg import SOLUTION, keep

T = TypeVar("T")

Body = Callable[[Any, Any], tuple[Any, Any]]

_HELD = "held"

# Within both of these, every step's input is saved: it spares a forward pass, for little memory.
_FLAT_STEPS = 256
_FLAT_BYTES = 2**28
_FLAT_SUBSTEP_BYTES = 2**27  # only one step's substeps are held at a time


def held(result: T) -> T:
    """Mark what is small beside its cost, to be saved for the substeps of one step at a time."""
    return keep(result, _HELD)


def recomputed(fn: Callable[..., Any], *names: str) -> Callable[..., Any]:
    """`fn`, saving only its inputs and its solutions for the backward pass."""
    policy = jax.checkpoint_policies.save_only_these_names(SOLUTION, *names)
    return jax.checkpoint(fn, policy=policy, prevent_cse=False)


def _chunk_length(n: int) -> int:
    """Near sqrt(n), and if possible a divisor of n, so that no input is copied to pad it."""
    root = math.isqrt(n - 1) + 1
    divisors = [k for k in range(root // 2 + 1, 2 * root) if n % k == 0]
    return min(divisors, key=lambda k: k + n // k, default=root)


def _bytes(tree: Any) -> int:
    return sum(leaf.size * leaf.dtype.itemsize for leaf in jax.tree.leaves(tree))


def loop(body: Body, carry: Any, xs: Any, n: int) -> tuple[Any, Any]:
    """`lax.scan` for a `body` whose work is `recomputed`."""
    if n <= 16 or (n <= _FLAT_STEPS and n * _bytes(carry) <= _FLAT_BYTES):
        return lax.scan(body, carry, xs, length=n)
    return _in_chunks(body, carry, xs, n)


def repeat(substep: Callable[[Any], Any], carry: Any, n: int) -> Any:
    """`substep` applied `n` times, each `recomputed` in the backward pass."""
    if n == 1:
        return substep(carry)
    body = recomputed(lambda carry, _: (substep(carry), None), _HELD)
    if n <= 16 or n * _bytes(carry) <= _FLAT_SUBSTEP_BYTES:
        return lax.scan(body, carry, length=n)[0]
    return _in_chunks(body, carry, None, n)[0]


def _in_chunks(body: Body, carry: Any, xs: Any, n: int) -> tuple[Any, Any]:
    length = _chunk_length(n)
    count = math.ceil(n / length)
    spare = count * length - n

    def chunked(x: Array) -> Array:
        x = jnp.concatenate([x, x[:spare]]) if spare else x
        return x.reshape(count, length, *x.shape[1:])

    def padded_body(carry: Any, item: tuple[Array, Any]) -> tuple[Any, Any]:
        index, x = item
        if not spare:
            return body(carry, x)
        blank = jax.tree.map(jnp.zeros_like, jax.eval_shape(body, carry, x)[1])
        return lax.cond(index < n, body, lambda carry, _: (carry, blank), carry, x)

    def chunk(carry: Any, items: Any) -> tuple[Any, Any]:
        return lax.scan(padded_body, carry, items)

    items = jnp.arange(count * length).reshape(count, length), jax.tree.map(chunked, xs)
    carry, ys = lax.scan(jax.checkpoint(chunk, prevent_cse=False), carry, items)
    return carry, jax.tree.map(lambda y: y.reshape(count * length, *y.shape[2:])[:n], ys)
