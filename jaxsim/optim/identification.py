"""Fitting parameters to observed motion, by least squares."""

import dataclasses
import warnings
from collections.abc import Callable
from typing import Any

import jax
import jax.numpy as jnp
import numpy as np
from jax import Array
from jax.flatten_util import ravel_pytree

from ..errors import JaxsimWarning, SceneError, SimulationError, listing
from ..sim.check import check
from ..sim.state import SimState
from ..sim.values import as_array, count, require
from .progress import bar


@dataclasses.dataclass(frozen=True)
class Fit:
    """What `identify` found.

    Attributes:
        parameters: In the structure of the guess.
        errors: Their standard errors, were the misfit independent noise; infinite for one that the
            data do not settle. None if an optimiser was given.
        residual: The root of the mean squared misfit, in units of `noise`.
        history: The same for each rollout that was tried, infinite where it failed.
    """

    parameters: Any
    errors: Any
    residual: float
    history: np.ndarray


def _flat(value: Any, like: Any, what: str) -> np.ndarray:
    """Numbers for each leaf of `like`, from a tree that may stop short of the leaves."""

    def spread(own: Any, part: Any) -> Any:
        return jax.tree.map(lambda x: np.broadcast_to(as_array(own, float, what), x.shape), part)

    try:
        parts = jax.tree.leaves(jax.tree.map(spread, value, like))
    except ValueError as error:
        raise SceneError(f"{what} must be a number, or match its data: {error}") from None
    return np.concatenate([part.ravel() for part in parts])


def _least_squares(misfit: Any, first: np.ndarray, bounds: Any, most: int, note: Any) -> Any:
    """The trust-region Gauss-Newton method, which shortens a step whose rollout fails.

    It gives the solution, and the standard errors for misfits of unit variance.
    """
    from scipy.optimize import least_squares  # it is slow to import

    both = jax.jit(jax.jacfwd(lambda x: (misfit(x),) * 2, has_aux=True))
    shift, last = first - 1, dict[bytes, Any]()  # SciPy sizes its first step by the start

    def at(y: np.ndarray) -> Any:
        if y.tobytes() not in last:
            slopes, values = (np.asarray(a, float) for a in both(y + shift))
            last.clear()
            last[y.tobytes()] = values if np.isfinite(slopes).all() else np.inf + values, slopes
            note(np.mean(last[y.tobytes()][0] ** 2))
        return last[y.tobytes()]

    lower, upper = (end - shift for end in bounds)
    inset = 1e-3 * np.minimum(upper - lower, 1)
    start, tolerances = np.clip(1, lower + inset, upper - inset), {"ftol": 1e-7, "xtol": 1e-6}
    found = least_squares(
        lambda y: at(y)[0],
        start,
        lambda y: at(y)[1],
        (lower, upper),
        gtol=None,
        max_nfev=most,
        **tolerances,
    )
    left, sizes, ways = np.linalg.svd(found.jac, full_matrices=len(found.fun) < len(first))
    is_flat = np.pad(sizes, (0, len(first) - len(sizes))) <= 1e-5 * sizes[0]
    kept = ~is_flat[: len(sizes)]
    along = found.fun @ left[:, kept]
    is_stuck = along @ along > found.cost and np.abs(along / sizes[kept]).max() > 1
    if not found.status or (is_stuck and not found.active_mask.any()):
        remedy = "Give a guess of about the right size" if found.status else "Raise iterations="
        warnings.warn(f"The fit has not settled. {remedy}.", JaxsimWarning, stacklevel=3)
    errors = np.sqrt(np.sum((ways[~is_flat] / sizes[kept, None]) ** 2, axis=0))
    return found.x + shift, np.where(np.sum(ways[is_flat] ** 2, axis=0) > 1e-4, np.inf, errors)


def _descend(optimizer: Any, misfit: Any, x: np.ndarray, bounds: Any, most: int, note: Any) -> Any:
    import optax  # it is slow to import

    optimizer = optax.with_extra_args_support(optimizer)

    def loss(x: Array) -> Array:
        return jnp.mean(misfit(x) ** 2)

    @jax.jit
    def improve(x: Array, memory: Any) -> Any:
        value, slope = jax.value_and_grad(loss)(x)
        change, memory = optimizer.update(slope, memory, x, value=value, grad=slope, value_fn=loss)
        return jnp.clip(x + change, *bounds), memory, value

    best, least, memory = x, np.inf, optimizer.init(jnp.asarray(x))
    for _ in range(most):
        new, learnt, value = jax.device_get(improve(x, memory))
        note(value)
        if value < least:
            best, least = x, value
        x, memory = (new, learnt) if np.isfinite(value + new).all() else ((x + best) / 2, memory)
    return best, None


def identify(
    simulate: Callable[[Any], tuple[SimState, Any]],
    guess: Any,
    observed: Any,
    *,
    bounds: tuple[Any, Any] = (-np.inf, np.inf),
    noise: Any = None,
    optimizer: Any = None,
    iterations: int = 50,
    progress: bool = True,
) -> Fit:
    """Find the parameters whose rollout is nearest to what was observed.

    Args:
        simulate: `simulate(parameters) -> (final, ys)`, as `rollout` returns them. The parameters
            may set anything: the model, the start, the inputs.
        guess: A pytree of numbers and arrays. The size of each is its unit in the search.
        observed: Like `ys`. NaN marks what was not measured.
        bounds: The least and the most: each a number for all, or in the structure of `guess`.
        noise: The standard deviation of the measurements: a number, or in the structure of
            `observed`. By default all weigh alike, and the misfit that is left stands for it.
        optimizer: Any of optax, for many parameters. By default the method is Gauss-Newton, whose
            iterations are few, but each cost a forward derivative for every parameter.
        iterations: The most rollouts to make.
        progress: Whether a terminal or a notebook shows a bar.
    """
    guess, observed = (
        jax.tree.map(lambda x, what=what: as_array(x, float, what), tree)
        for tree, what in ((guess, "guess"), (observed, "observed"))
    )
    if not jax.tree.leaves(guess) or not jax.tree.leaves(observed):
        raise SceneError("identify needs some parameters in guess, and some data in observed.")
    if not isinstance(bounds, tuple | list) or len(bounds) != 2:
        raise SceneError("bounds must be a pair (lower, upper): each a number, or like the guess.")
    if optimizer is not None and not hasattr(optimizer, "update"):
        raise SceneError(f"Give an optimiser, such as optax.adam(0.03); got {optimizer!r}.")
    first, unravel = _flat(guess, guess, "guess"), ravel_pytree(guess)[1]
    lower, upper = (_flat(end, guess, "bounds") for end in bounds)
    data, sizes = (
        _flat(observed, observed, "observed"),
        _flat(1.0 if noise is None else noise, observed, "noise"),
    )
    require(first, "guess")
    require(sizes, "noise", sign="positive")
    if not ((lower <= first) & (first <= upper) & (lower < upper)).all():
        raise SceneError("guess must lie within bounds, and each lower bound below its upper.")
    if not len(known := np.flatnonzero(~np.isnan(data))) or np.isinf(data).any():
        raise SceneError("observed must have finite numbers, with NaN only for what is missing.")
    largest = jax.tree.map(lambda x: np.abs(x).max(initial=0) or 1.0, guess)
    unit, dtype = _flat(largest, guess, "guess"), jnp.result_type(float)

    def outcome(x: Array) -> tuple[SimState, Array]:
        result = simulate(unravel(jnp.asarray(x * unit, dtype)))
        if not isinstance(result, tuple) or len(result) != 2 or not isinstance(result[0], SimState):
            raise SceneError("simulate must return (final, ys). Return what js.rollout does.")
        ours, theirs = (jax.tree.map(jnp.shape, tree) for tree in (result[1], observed))
        if ours != theirs:
            raise SceneError(f"simulate gives ys of the shape {ours}, but observed has {theirs}.")
        return result[0], (ravel_pytree(result[1])[0][known] - data[known]) / sizes[known]

    def misfit(x: Array) -> Array:
        final, values = outcome(x)
        return jnp.where(jnp.any(final.status), jnp.inf, values)

    history: list[float] = []
    with bar(count(iterations, "iterations", 1), "identify", progress) as shown:

        def note(mean_square: Any) -> None:
            history.append(float(np.sqrt(mean_square)) if np.isfinite(mean_square) else np.inf)
            if history == [np.inf]:
                check(jax.jit(outcome)(first / unit)[0])
                raise SimulationError("At the guess, ys or their derivatives are not finite.")
            shown.set_postfix_str(f"residual {min(history):.4g}", refresh=False)
            shown.update()

        given: Any = misfit, first / unit, (lower / unit, upper / unit), iterations, note
        x, errors = _least_squares(*given) if optimizer is None else _descend(optimizer, *given)
    if errors is not None:
        if noise is None:
            spare = len(known) - len(x)
            scatter = min(history) * np.sqrt(len(known) / spare) if spare > 0 else np.inf
            errors = errors * max(scatter, 1e-30)
        errors = unravel(jnp.asarray(errors * unit, dtype))
        paths = [path for path, e in jax.tree.leaves_with_path(errors) if np.isinf(e).any()]
        if loose := [f"parameters{jax.tree_util.keystr(path)}" for path in paths]:
            warnings.warn(
                f"The data do not settle {listing(loose)}: other values fit as well. Observe a "
                "motion that depends on them, or leave some out.",
                JaxsimWarning,
                stacklevel=2,
            )
    return Fit(unravel(jnp.asarray(x * unit, dtype)), errors, min(history), np.array(history))
