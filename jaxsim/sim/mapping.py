"""Applying a function of one environment to a state with any leading axes."""

import functools
from collections.abc import Callable
from typing import Any

import jax

from .model import Model
from .solvers import SOLVERS
from .state import SimState


@functools.partial(jax.jit, static_argnums=(0, 1))
def map_envs(
    fn: Callable[..., Any], solver: str, model: Model, state: SimState, *arguments: Any
) -> Any:
    """`fn(solver's model, solver's state, *arguments)`. Arguments have the state's leading axes.

    The last leading axis is that of the environments, which the model may share.
    """

    def one(model: Model, state: SimState, arguments: Any) -> Any:
        return fn(getattr(model, solver), getattr(state, solver), *arguments)

    mapped: Callable[..., Any] = one
    for depth in range(state.status.ndim):
        mapped = jax.vmap(mapped, in_axes=(None if depth else model._env_axes, 0, 0))
    return mapped(model, state, arguments)


def refreshed(model: Model, state: SimState, solver: str) -> SimState:
    """`state` with the outputs of one solver, such as link poses, brought up to date."""
    return state.replace(**{solver: map_envs(SOLVERS[solver].refresh, solver, model, state)})
