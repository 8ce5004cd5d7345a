"""Small changes of a state as plain vectors, and a step's Jacobians in them."""

import itertools
import math
from collections.abc import Callable
from typing import Any, NamedTuple

import jax
import jax.numpy as jnp
from jax import Array

from ..errors import SceneError
from ..solvers.core.checkpointing import repeat
from ..solvers.rigid import coordinates
from .mapping import refreshed
from .model import Model
from .solvers import SOLVERS
from .state import SimState, check_pair
from .step import step
from .values import as_array, count

Control = Callable[[Model, SimState, Any], SimState]


class TangentSpace:
    """The ways in which one environment can move, as a flat vector.

    A quaternion has three entries: a rotation vector in the moving frame, as in `qvel`. Controls,
    pins, clocks and caches have none.

    Attributes:
        size: The length of a vector.
        slices: Where each field is in it, by names such as "rigid.qpos" and "mpm.vel".
    """

    def __init__(self, model: Model, state: SimState) -> None:
        check_pair(model, state)
        if state.n_envs is not None:
            raise SceneError(
                "Tangents are of one environment, and this is a batch. Pick one with js.take, or "
                "use jax.vmap."
            )
        self._model, self._shapes = model, {}
        for solver, _ in model.substeps:
            own = getattr(state, solver)
            for field in SOLVERS[solver].motion:
                if (leaf := getattr(own, "qvel" if field == "qpos" else field)) is not None:
                    self._shapes[solver, field] = leaf.shape
        ends = [0, *itertools.accumulate(map(math.prod, self._shapes.values()))]
        self.size = ends[-1]
        self.slices = dict(zip(map(".".join, self._shapes), map(slice, ends, ends[1:])))

    def add(self, state: SimState, change: Any) -> SimState:
        """`state`, moved by a vector."""
        change = jnp.asarray(as_array(change, state.time.dtype, "change"))
        if change.shape != (self.size,):
            raise SceneError(f"change must have shape ({self.size},), but has {change.shape}.")
        for ((solver, field), shape), rows in zip(self._shapes.items(), self.slices.values()):
            own, part = getattr(state, solver), change[rows].reshape(shape)
            if field == "qpos":
                new = coordinates.integrate(getattr(self._model, solver).topology, own.qpos, part)
            else:
                new = getattr(own, field) + part
            state = state.replace(**{solver: own.replace(**{field: new})})
        return refreshed(self._model, state, "rigid") if state.rigid else state

    def difference(self, state: SimState, base: SimState) -> Array:
        """The shortest vector that takes `base` to `state`."""
        parts = [jnp.zeros(0, state.time.dtype)]
        for solver, field in self._shapes:
            a, b = (getattr(getattr(own, solver), field) for own in (state, base))
            if field == "qpos":
                parts.append(coordinates.difference(getattr(self._model, solver).topology, a, b))
            else:
                parts.append(jnp.ravel(a - b))
        return jnp.concatenate(parts)


class Linearization(NamedTuple):
    """Changes dx of the state and du of the input change the next `state` by A dx + B du."""

    state: SimState
    A: Array
    B: Array


def held(model: Model, state: SimState, u: Any, control: Control, hold: int) -> SimState:
    """One environment after `hold` steps, with the same input before each."""

    def once(state: SimState) -> SimState:
        if not isinstance(state := control(model, state, u), SimState):
            raise SceneError(
                f"control must return a SimState, but returned {type(state).__name__}. Pass "
                "state= to the controller, and return its result."
            )
        return step(model, state)

    after: SimState = repeat(once, state, hold)
    return after


def linearize(
    model: Model,
    state: SimState,
    u: Any = None,
    *,
    control: Control | None = None,
    hold: int = 1,
) -> Linearization:
    """A step of one environment, and its Jacobians in the `TangentSpace`.

    The matrices are dense, which suits robots and small soft bodies. Each call compiles anew, so
    put it inside `jax.jit` if it runs more than once.

    Args:
        model: The model.
        state: The state to step from.
        u: The input, as an array. `B` has a column for each of its numbers.
        control: `control(model, state, u) -> state`, as for `rollout`.
        hold: For how many steps the input is held.
    """
    if (u is None) != (control is None):
        raise SceneError("Give both u and control=, which applies it to the state, or neither.")
    space, dtype, hold = (
        TangentSpace(model, state),
        state.time.dtype,
        count(hold, "hold", 1),
    )
    given = jnp.asarray(as_array(() if u is None else u, dtype, "u"))

    def changed(change: Array, state: SimState, u: Array) -> tuple[Array, SimState]:
        moved, u = space.add(state, change[: space.size]), u + change[space.size :].reshape(u.shape)
        after = held(model, moved, u, control or (lambda _, state, __: state), hold)
        return space.difference(after, jax.lax.stop_gradient(after)), after

    zero = jnp.zeros(space.size + given.size, dtype)
    matrix, after = jax.jit(jax.jacfwd(changed, has_aux=True))(zero, state, given)
    return Linearization(after, matrix[:, : space.size], matrix[:, space.size :])
