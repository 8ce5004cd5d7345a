"""Noting the size of the gradient by the state at each step, for `check_gradient`."""

import contextlib
import functools
from collections.abc import Iterator
from typing import Any

import jax
import jax.numpy as jnp
import numpy as np
from jax import Array

from .solvers import SOLVERS
from .state import SimState

# It is part of `jit`'s key, so a watched trace never mixes with a user's own.
_WATCHED = jax.make_user_context(default_value=False)
_sizes: dict[int, float] = {}


def is_watched() -> bool:
    return bool(_WATCHED.value)


def _note(steps: np.ndarray, sizes: np.ndarray) -> None:
    for step, size in zip(np.ravel(steps).tolist(), np.ravel(sizes).tolist()):
        _sizes[step] = float(np.maximum(_sizes.get(step, 0.0), size))


def _forward(state: SimState) -> tuple[SimState, Array]:
    return state, state.steps


def _backward(steps: Array, slope: Any) -> tuple[Any]:
    parts = [(getattr(slope, name), own.motion) for name, own in SOLVERS.items()]
    leaves = [getattr(part, field) for part, fields in parts if part for field in fields]
    sizes = [
        jnp.abs(x).reshape(*steps.shape, -1).max(-1, initial=0) for x in jax.tree.leaves(leaves)
    ]
    jax.debug.callback(_note, steps, functools.reduce(jnp.maximum, sizes, 0.0 * steps))
    return (slope,)


watched = jax.custom_vjp(lambda state: state)
watched.defvjp(_forward, _backward)


@contextlib.contextmanager
def watching() -> Iterator[dict[int, float]]:
    """It fills a dict: for each count of steps, the largest entry in any environment."""
    found: dict[int, float] = {}
    _sizes.clear()
    with _WATCHED(True):
        yield found
        jax.effects_barrier()
    found.update(sorted(_sizes.items()))
