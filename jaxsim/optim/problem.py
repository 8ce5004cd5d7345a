"""What is to be minimised: a cost along a rollout, by its controls."""

import dataclasses
import functools
from collections.abc import Callable
from typing import Any, NamedTuple, Self

import jax
import jax.numpy as jnp
import numpy as np
from jax import Array, lax

from ..errors import SceneError
from ..sim.batching import Devices
from ..sim.model import Model
from ..sim.rollout import scan
from ..sim.state import SimState, check_pair
from ..sim.tangent import Control, TangentSpace, held
from ..sim.trees import broadcast
from ..sim.values import as_array, count, require
from ..solvers.core.arrays import matmul


def _number(value: Any, what: str, dtype: Any) -> Array:
    if value is None or jnp.shape(value):
        got = "None" if value is None else f"the shape {jnp.shape(value)}"
        raise SceneError(f"{what} must return one number, but returned {got}. Sum its terms.")
    return jnp.asarray(value, dtype)


class Feedback(NamedTuple):
    """Row k of a plan is corrected by `gains[k] @ space.difference(state, take(states, k))`."""

    states: SimState  # stacked: the one to which the plan applies each row
    gains: Array  # (horizon, n_controls, the size of the `TangentSpace`)


def corrected(space: TangentSpace, bounds: Any, state: SimState, u: Array, row: Feedback) -> Array:
    """One row of controls, steered toward the plan."""
    return jnp.clip(u + matmul(row.gains, space.difference(state, row.states)), *bounds)


@dataclasses.dataclass(frozen=True, eq=False)
class Problem:
    """Controls have the shape (horizon, n_controls). Callbacks see one environment.

    Attributes:
        model: The model.
        start: The state of one environment.
        control: `control(model, state, u) -> state` applies a row of controls, as for `rollout`.
        cost: `cost(model, state, u)`, of each row and the state that it leads to. They are summed.
        final_cost: `final_cost(model, state)`, of the last state.
        bounds: The least and the most of the controls: two numbers, or two rows.
        hold: For how many steps each row is held.
    """

    model: Model
    start: SimState
    _: dataclasses.KW_ONLY
    control: Control
    cost: Callable[[Model, SimState, Array], Any] | None = None
    final_cost: Callable[[Model, SimState], Any] | None = None
    bounds: tuple[Any, Any] = (-np.inf, np.inf)
    hold: int = 1

    def __post_init__(self) -> None:
        check_pair(self.model, self.start)
        count(self.hold, "hold", 1)
        if self.start.n_envs is not None:
            raise SceneError(
                "A Problem starts from one environment, and makes its own batches. Build with no "
                "n_envs, or pick one with js.take."
            )
        if self.cost is None and self.final_cost is None:
            raise SceneError("A Problem needs a cost=, a final_cost=, or both.")
        if not hasattr(self.bounds, "__len__") or len(self.bounds) != 2:
            raise SceneError(f"bounds must be a pair (lower, upper), but got {self.bounds!r}.")

    def replace(self, **changes: Any) -> Self:
        return dataclasses.replace(self, **changes)

    def limits(self, n_controls: int) -> tuple[np.ndarray, np.ndarray, np.ndarray]:
        """The lower and upper bounds, and each control's unit: half its range, or else 1."""
        ends = [as_array(end, self.start.time.dtype, "bounds") for end in self.bounds]
        for end in ends:
            require(end, "bounds", unbounded=True)
            if end.shape not in ((), (n_controls,)):
                raise SceneError(
                    f"Each bound must be a number, or a row of {n_controls} like those of the "
                    f"controls, but one has the shape {end.shape}."
                )
        lower, upper = (np.broadcast_to(end, n_controls) for end in ends)
        if not (lower < upper).all():
            raise SceneError(f"Each lower bound must be below its upper, but got {self.bounds}.")
        return lower, upper, np.where(np.isfinite(upper - lower), (upper - lower) / 2, 1)

    def stage_cost(self, model: Model, state: SimState, u: Array) -> Array:
        return _number(self.cost(model, state, u) if self.cost else 0, "cost", state.time.dtype)

    def end_cost(self, model: Model, state: SimState) -> Array:
        value = self.final_cost(model, state) if self.final_cost else 0
        return _number(value, "final_cost", state.time.dtype)

    def advance(self, model: Model, state: SimState, u: Array) -> tuple[SimState, Array]:
        """The state after one row of controls, and that row's cost."""
        state = held(model, state, u, self.control, self.hold)
        return state, self.stage_cost(model, state, u)

    def total(self, final: SimState, costs: Array) -> Array:
        """Of a batch, from its (horizon, batch) stage costs. A failed rollout's is infinite."""
        total = costs.sum(axis=0) + jax.vmap(self.end_cost, (None, 0))(self.model, final)
        return jnp.where((final.status == 0) & jnp.isfinite(total), total, jnp.inf)

    def evaluate(
        self, controls: Array, *, truncate: int | None = None, devices: Devices = None
    ) -> Array:
        """The costs of (batch, horizon, n_controls), each infinite if its rollout fails.

        With `truncate`, no gradient passes back through every so many rows.
        """

        def body(model: Model, state: SimState, x: tuple[Array, Array]) -> tuple[SimState, Array]:
            if truncate is not None:
                state = jax.tree.map(lambda a: jnp.where(x[1], lax.stop_gradient(a), a), state)
            return self.advance(model, state, x[0])

        batch, horizon = controls.shape[:2]
        cuts = np.arange(horizon, 0, -1) % (truncate or horizon) == 0  # the last stretch is whole
        xs = controls.swapaxes(0, 1), np.repeat(cuts[:, None], batch, axis=1)
        return self.total(
            *scan(body, self.model, broadcast(self.start, batch), xs, devices=devices)
        )

    def _corrector(self, shape: tuple[int, ...], feedback: Feedback) -> Callable[..., Array]:
        space = TangentSpace(self.model, self.start)
        if not isinstance(feedback, Feedback) or feedback.gains.shape != (*shape, space.size):
            got = feedback.gains.shape if isinstance(feedback, Feedback) else type(feedback)
            raise SceneError(
                f"feedback must be that of the solution whose controls these are, with gains of "
                f"the shape {(*shape, space.size)}, but got {got}."
            )
        return functools.partial(corrected, space, self.limits(shape[-1])[:2])

    def rollout(self, controls: Any, *, feedback: Feedback | None = None) -> SimState:
        """The state after each row of (horizon, n_controls), stacked as `js.show` takes them.

        With a solution's `feedback`, each row is corrected toward the plan, within the bounds.
        """
        given = as_array(controls, self.start.time.dtype, "controls")
        correct = None if feedback is None else self._corrector(given.shape, feedback)

        def body(model: Model, state: SimState, row: Any) -> tuple[SimState, SimState]:
            u = correct(state, *row) if correct else row[0]
            return (state := held(model, state, u, self.control, self.hold)), state

        states: SimState = scan(body, self.model, self.start, (given, feedback))[1]
        return states
