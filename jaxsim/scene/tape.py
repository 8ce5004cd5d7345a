"""What was done to a scene between its steps, and the backward pass over it."""

from collections.abc import Callable
from typing import Any, NamedTuple

import jax
import jax.numpy as jnp
import numpy as np
from jax import Array

from ..errors import SceneError
from ..io.arrays import leaves_of
from ..sim.model import Model
from ..sim.state import SimState
from ..sim.step import step
from ..sim.trees import combine, partition
from ..solvers.core.pytree import with_leaves
from .values import fields_of

_STRETCH = 32  # steps from one whole state on the tape to the next


class Gradients(NamedTuple):
    """What `scene.backward` returns. Integer leaves are None, as from `js.partition`.

    Attributes:
        loss: The value.
        controls: By entity and field, such as `["arm"]["dofs_target"]`, with the steps first.
        state: By the state that the first step began from, less its controls.
        model: By the model.
    """

    loss: Array
    controls: dict[str, dict[str, Array]]
    state: SimState
    model: Model


@jax.jit
def _pulled_back(model: Model, state: SimState, slope: SimState) -> tuple[Model, SimState]:
    floats, rest = partition((model, state))
    pull = jax.vjp(lambda own: partition(step(*combine(own, rest)))[0], floats)[1]
    found: tuple[Model, SimState] = pull(slope)[0]
    return found


@jax.jit
def _passed_on(slope: SimState, given: SimState, left: SimState) -> SimState:
    """Through the setters that made `given` of what a step `left`: to all that they left alone."""
    goes_on = given.steps == left.steps  # else the environment was reset

    def kept(slope: Array, new: Array, old: Array) -> Array:
        same = goes_on.reshape(goes_on.shape + (1,) * (new.ndim - goes_on.ndim)) & (new == old)
        return jnp.where(same, slope, 0)

    passed: SimState = jax.tree.map(kept, slope, partition(given)[0], partition(left)[0])
    return passed


def _inputs(state: SimState, tools: set[str]) -> dict[tuple[str, str], tuple[int, Any]]:
    """By entity and field: the place of each among the floating-point leaves, and its rows."""
    kinds = leaves_of(state)
    is_float = [jnp.issubdtype(x.dtype, jnp.inexact) for x in jax.tree.leaves(state)]
    return {
        (name, field): (sum(is_float[:i]), rows)
        for name in state.layout.by_name
        for field, (i, rows) in fields_of(state, name).items()
        if is_float[i]
        and (
            kinds[i].role == "control"
            or field == "links_wrench"
            or (name in tools and field == "qvel")
        )
    }


class Tape:
    """For each step, the model and those leaves of the state that were set before it."""

    def __init__(self) -> None:
        self._steps: list[tuple[Model, dict[int, Array], SimState | None]] = []
        self._last: SimState | None = None

    def clear(self) -> None:
        self._steps, self._last = [], None

    def note(self, model: Model, before: SimState, after: SimState) -> None:
        left = self._last or before
        pairs = enumerate(zip(jax.tree.leaves(before), jax.tree.leaves(left)))
        edits = {i: new for i, (new, old) in pairs if new is not old}
        self._steps.append((model, edits, None if len(self._steps) % _STRETCH else left))
        self._last = after

    def _stretch(self, first: int) -> list[tuple[Model, SimState, SimState]]:
        """Run again: each step's model, what the one before it left, and what it began from."""
        found, left = [], self._steps[first][2]
        for model, edits, _ in self._steps[first : first + _STRETCH]:
            assert left is not None, "a stretch begins with a whole state"
            given = with_leaves(
                left, [edits.get(i, x) for i, x in enumerate(jax.tree.leaves(left))]
            )
            found.append((model, left, given))
            left = step(model, given)
        return found

    def backward(
        self, loss_fn: Callable[..., Any], model: Model, state: SimState, tools: set[str]
    ) -> Gradients:
        if self._last is None:
            raise SceneError("No step was taken since the last reset. Call scene.step() first.")
        if any(own._batched != model._batched for own, *_ in self._steps):
            raise SceneError(
                "A parameter began to differ by environment between these steps, so it has no one "
                "gradient. Set it before the first step."
            )
        floats, rest = partition((model, state))

        def loss(floats: Any) -> Array:
            if not isinstance(value := loss_fn(*combine(floats, rest)), jax.core.Tracer):
                raise SceneError(
                    "loss_fn does not depend on its arguments. Pass state= to each getter in it."
                )
            if value.shape:
                raise SceneError(f"loss_fn must return one number, not the shape {value.shape}.")
            return value

        value, (by_model, slope) = jax.value_and_grad(loss)(floats)
        slope, places, rows = _passed_on(slope, state, self._last), _inputs(state, tools), []
        for first in reversed(range(0, len(self._steps), _STRETCH)):
            for own, left, given in reversed(self._stretch(first)):
                more, by_state = _pulled_back(own, given, slope)
                by_model, leaves = jax.tree.map(jnp.add, by_model, more), jax.tree.leaves(by_state)
                rows.append([np.asarray(leaves[i])[own_rows] for i, own_rows in places.values()])
                for i, own_rows in places.values():  # each step has its own, as if it were set anew
                    leaves[i] = leaves[i].at[own_rows].set(0)
                slope = _passed_on(by_state := with_leaves(by_state, leaves), given, left)
        controls: dict[str, dict[str, Array]] = {}
        for (name, field), column in zip(places, zip(*reversed(rows))):
            if column[0].size:
                controls.setdefault(name, {})[field] = jnp.asarray(np.stack(column))
        return Gradients(value, controls, by_state, by_model)
