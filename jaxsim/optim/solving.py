"""The loops that every method shares: to convergence, and over a receding horizon."""

import dataclasses
import time
import warnings
from collections.abc import Callable
from typing import Any, NamedTuple, Protocol

import jax
import jax.numpy as jnp
import numpy as np
from jax import Array, lax

from ..errors import JaxsimWarning, SceneError, SimulationError, listing
from ..sim.batching import Devices
from ..sim.check import check
from ..sim.model import Model
from ..sim.state import SimState, check_pair
from ..sim.values import as_array, count, require
from .problem import Feedback, Problem
from .progress import bar


class Trial(NamedTuple):
    """Controls that were rolled out, and their costs. Each has an axis of starts."""

    controls: Array
    costs: Array
    is_stuck: Any = False  # whether a derivative was not finite, though the cost was
    feedback: Feedback | None = None  # about the best controls before this iteration


class Search(NamedTuple):
    """A method on one problem, as pure functions."""

    begin: Callable[[Array], Any]  # (starts, horizon, n_controls) -> its memory
    improve: Callable[[Any, Array], tuple[Any, Trial]]  # (memory, key)
    rollouts: int  # for each start in an iteration
    for_feedback: Callable[[Any], Any] | None = None  # the memory from which `improve` gives that


class Method(Protocol):
    """`Shooting`, `ILQR` or `MPPI`."""

    def search(self, problem: Problem, shape: tuple[int, ...], devices: Devices) -> Search: ...


@dataclasses.dataclass(frozen=True)
class Solution:
    """The best controls that any start tried in any iteration.

    Attributes:
        controls: (horizon, n_controls).
        cost: Theirs.
        history: (iterations, starts) costs, infinite where a rollout failed.
        seconds: (iterations,) wall time at the end of each, without compilation.
        steps: (iterations,) how many steps had been simulated forward by then.
        feedback: From `ILQR`, the gains that hold a rollout to the plan; else None.
    """

    controls: Array
    cost: float
    history: np.ndarray
    seconds: np.ndarray
    steps: np.ndarray
    feedback: Feedback | None = None


@dataclasses.dataclass(frozen=True)
class Execution:
    """What `receding_horizon` did.

    Attributes:
        controls: (n_rows, n_controls) those that were applied.
        states: The state after each, stacked.
        costs: (n_rows,) the `cost` of each.
        planned: (n_rows,) the whole cost of the plan that each came from.
    """

    controls: np.ndarray
    states: SimState
    costs: np.ndarray
    planned: np.ndarray


def by_start(mask: Array, chosen: Any, other: Any) -> Any:
    """`where`, over trees whose leaves have an axis of starts."""
    return jax.tree.map(lambda a, b: jax.vmap(jnp.where)(mask, a, b), chosen, other)


def _starts(
    problem: Problem, method: Any, guess: Any, starts: int | None, spread: float | None, key: Array
) -> Array:
    if (
        not isinstance(problem, Problem)
        or isinstance(method, type)
        or not hasattr(method, "search")
    ):
        raise SceneError(
            "Give a Problem, and then a method, such as js.optim.Shooting(), ILQR() or MPPI(); got "
            f"{type(problem).__name__} and {method!r}."
        )
    given = as_array(guess, problem.start.time.dtype, "guess")
    require(given, "guess")
    if spread is not None and starts is None:
        raise SceneError("spread= parts the starts. Give starts= too, or leave it out.")
    spread = 0.3 if spread is None else spread
    require(as_array(spread, float, "spread"), "spread", sign="non-negative")
    if given.ndim not in (2, 3) or not given.size or (given.ndim == 3 and starts is not None):
        raise SceneError(
            "guess must have the shape (horizon, n_controls), or in place of starts=, (starts, "
            f"horizon, n_controls); it has {given.shape}."
        )
    lower, upper, unit = problem.limits(given.shape[-1])
    if given.ndim == 2:
        size = count(1 if starts is None else starts, "starts", 1)
        ends = jax.random.normal(key, (size, 4, given.shape[1]), given.dtype).at[0].set(0)
        given = given + spread * unit * jax.image.resize(ends, (size, *given.shape), "linear")
    return jnp.clip(given, lower, upper)


def _better(best: Trial, trial: Trial) -> Trial:
    return Trial(*by_start(trial.costs < best.costs, trial[:2], best[:2]))


def _untried(controls: Array) -> Trial:
    return Trial(controls, jnp.full(len(controls), jnp.inf, controls.dtype))


def _explain_failure(problem: Problem, controls: Array) -> None:
    try:
        check(problem.rollout(controls))
    except SimulationError as error:
        raise SimulationError(f"Every rollout failed. That of the guess:\n{error}") from None
    raise SimulationError("No rollout had a finite cost. Look for a NaN in cost= and final_cost=.")


def _warn_if_stuck(stuck: np.ndarray, lacks_feedback: bool = False) -> None:
    """Both have one cause, and so one warning."""
    faults = []
    if np.any(np.mean(stuck, axis=0) > 0.5):
        faults += ["The cost is finite, but in most iterations of a start its derivative was not."]
    if lacks_feedback:
        faults += ["The feedback is zero, as the cost's derivative is not finite at the solution."]
    if faults:
        remedy = "Look for a norm or a square root at zero. If the rollout is chaotic, shorten it."
        warnings.warn(" ".join([*faults, remedy]), JaxsimWarning, stacklevel=3)


def solve(
    problem: Problem,
    method: Method,
    guess: Any,
    *,
    iterations: int = 100,
    starts: int | None = None,
    spread: float | None = None,
    seed: int = 0,
    progress: bool = True,
    devices: Devices = None,
) -> Solution:
    """Minimise a problem's cost. If it is interrupted, it returns the best so far.

    Args:
        problem: The problem.
        method: `Shooting()`, `ILQR()` or `MPPI()`.
        guess: (horizon, n_controls), or one such for each start.
        iterations: How many to make.
        starts: How many searches run side by side. The first is from `guess` itself.
        spread: The size of the slow noise that the others add to it, in units of half of each
            control's range, or else of 1. By default 0.3.
        seed: Of all random numbers.
        progress: Whether a terminal or a notebook shows a bar.
        devices: As for `js.step`.
    """
    key, other = jax.random.split(jax.random.key(count(seed, "seed", 0)))
    first, iterations = (
        _starts(problem, method, guess, starts, spread, other),
        count(iterations, "iterations", 1),
    )
    search = method.search(problem, first.shape, devices)

    def iterate(memory: Any, best: Trial, k: Array) -> Any:
        memory, trial = search.improve(memory, jax.random.fold_in(key, k))
        return memory, _better(best, trial), trial

    history: list[Any] = []
    with bar(iterations, type(method).__name__, progress) as shown:
        # The carry goes by the host, so that its layout on the devices needs no second compilation.
        memory, best = jax.device_get((jax.jit(search.begin)(first), _untried(first)))
        compiled = jax.jit(iterate).lower(memory, best, np.int32(0)).compile()
        shown.reset()
        began = time.perf_counter()
        try:
            for k in np.arange(iterations, dtype=np.int32):
                memory, best, trial = jax.device_get(compiled(memory, best, k))
                history.append((trial.costs, time.perf_counter() - began, trial.is_stuck))
                shown.set_postfix_str(f"cost {best.costs.min():.4g}", refresh=False)
                shown.update()
        except KeyboardInterrupt:
            if not history:
                raise
            message = f"The search was interrupted after {len(history)} iterations."
            warnings.warn(message, JaxsimWarning, stacklevel=2)
    if not np.isfinite(best.costs).any():
        _explain_failure(problem, first[0])
    if len(lost := np.flatnonzero(~np.isfinite(best.costs))):
        message = f"Every rollout of the starts {listing(lost.tolist())} failed. Move them."
        warnings.warn(message, JaxsimWarning, stacklevel=2)
    costs, seconds, stuck = map(np.array, zip(*history))
    winner, feedback, lacks_feedback = best.costs.argmin(), None, False
    if search.for_feedback:
        last = jax.device_get(compiled(search.for_feedback(memory), best, k)[2])
        feedback, lacks_feedback = last.feedback, last.is_stuck[winner]
    _warn_if_stuck(stuck, lacks_feedback)
    steps = search.rollouts * first[..., 0].size * problem.hold * np.arange(1, len(costs) + 1)
    controls, feedback = jax.tree.map(lambda x: jnp.asarray(x[winner]), (best.controls, feedback))
    return Solution(controls, float(best.costs.min()), costs, seconds, steps, feedback)


def receding_horizon(
    problem: Problem,
    method: Method,
    guess: Any,
    n_rows: int,
    *,
    iterations: int = 5,
    plant: Model | None = None,
    starts: int | None = None,
    spread: float | None = None,
    seed: int = 0,
    progress: bool = True,
    devices: Devices = None,
) -> Execution:
    """Model predictive control: plan, apply the first row, and plan again from the rest.

    It compiles once. If the plant fails, or at Ctrl-C, it warns and returns the rows so far. The
    arguments that are not listed are those of `solve`.

    Args:
        n_rows: How many rows of controls to apply.
        iterations: Of the method, for each plan. At least 2, since the first only tries the last.
        plant: The model that they are applied to, if it is not the one that is planned with.
    """
    key, other = jax.random.split(jax.random.key(count(seed, "seed", 0)))
    first, iterations = (
        _starts(problem, method, guess, starts, spread, other),
        count(iterations, "iterations", 2),
    )
    check_pair(real := plant or problem.model, problem.start)

    @jax.jit
    def turn(state: SimState, plans: Array, k: Array) -> Any:
        search = method.search(problem.replace(start=state), plans.shape, devices)

        def iterate(carry: Any, key: Array) -> Any:
            memory, trial = search.improve(carry[0], key)
            return (memory, _better(carry[1], trial)), jnp.mean(trial.is_stuck)

        keys = jax.random.split(jax.random.fold_in(key, k), iterations)
        (_, best), stuck = lax.scan(iterate, (search.begin(plans), _untried(plans)), keys)
        plans, costs = best.controls, best.costs
        state, cost = problem.advance(real, state, u := plans[costs.argmin(), 0])
        return jnp.concatenate([plans[:, 1:], plans[:, -1:]], axis=1), (
            u,
            state,
            cost,
            costs.min(),
            stuck.mean(),
        )

    (state, plans), rows = jax.device_get((problem.start, first)), []
    with bar(count(n_rows, "n_rows", 1), type(method).__name__, progress) as shown:
        try:
            for k in np.arange(n_rows, dtype=np.int32):
                plans, row = jax.device_get(turn(state, plans, k))
                check(state := row[1])
                rows.append(row)
                shown.update()
        except (KeyboardInterrupt, SimulationError) as error:
            if not rows:
                raise
            message = f"The run ends after {len(rows)} rows. {str(error) or 'It was interrupted.'}"
            warnings.warn(message, JaxsimWarning, stacklevel=2)
    controls, states, costs, planned, stuck = jax.tree.map(lambda *x: np.stack(x), *rows)
    _warn_if_stuck(stuck)
    if len(blind := np.flatnonzero(~np.isfinite(planned))):
        message = (
            f"Every plan failed at the rows {listing(blind.tolist())}, so the last one went on."
        )
        warnings.warn(message, JaxsimWarning, stacklevel=2)
    return Execution(controls, jax.device_put(states), costs, planned)
