"""Loops over time, for one environment or a batch."""

import contextvars
import functools
import operator
from collections.abc import Callable
from typing import Any, TypeVar

import jax
import jax.numpy as jnp
from jax.sharding import Mesh

from ..errors import SceneError
from ..solvers.core.checkpointing import loop, recomputed
from .batching import Devices, choose_mesh, hoist_closure, over_devices, over_tiles
from .model import Model
from .prepared import Prepared, prepare
from .state import SimState
from .step import check_steppable, step

Carry = TypeVar("Carry")

in_callback = contextvars.ContextVar("in_callback", default=False)
"""True while the body of a loop is traced."""


def _length(xs: Any, n_steps: int | None, n_envs: int | None) -> int:
    if n_steps is not None and not (hasattr(n_steps, "__index__") and n_steps >= 0):
        raise SceneError(f"n_steps must be a whole number, at least 0, but got {n_steps!r}.")
    for x in jax.tree.leaves(xs):
        if not x.ndim:
            raise SceneError("xs must hold arrays over time. Convert a list with jnp.asarray.")
        n_steps = len(x) if n_steps is None else n_steps
        leading = (n_steps,) if n_envs is None else (n_steps, n_envs)
        if x.shape[: len(leading)] != leading:
            axes = "(n_steps,)" if n_envs is None else "(n_steps, n_envs)"
            raise SceneError(f"xs must have leading axes {axes} = {leading}, but has {x.shape}.")
    if n_steps is None:
        raise SceneError("Give xs or n_steps, to say how many steps to take.")
    return operator.index(n_steps)


def _batch_size(model: Model, carry: Any) -> int | None:
    nodes = jax.tree.leaves(carry, is_leaf=lambda node: isinstance(node, SimState))
    state = next((node for node in nodes if isinstance(node, SimState)), None)
    if state is None:
        raise SceneError(f"The carry must hold a SimState, but is {type(carry).__name__}.")
    check_steppable(model, state)
    for path, leaf in jax.tree.leaves_with_path(carry) if state.n_envs else ():
        if leaf.shape[:1] != (state.n_envs,):
            raise SceneError(
                f"carry{jax.tree_util.keystr(path)} has shape {leaf.shape}, but each leaf needs a "
                f"leading axis of {state.n_envs} environments. Use js.broadcast, or close over it."
            )
    return state.n_envs


def _run(
    fn: Callable[[Model, Any, Any], tuple[Any, Any]],
    n: int,
    batched: bool,
    mesh: Mesh | None,
    prepared: Prepared,
    carry: Any,
    xs: Any,
) -> tuple[Any, Any]:
    def one(shared: list[Any], varying: list[Any], carry: Any, x: Any) -> tuple[Any, Any]:
        token = in_callback.set(True)
        try:
            result = fn(Prepared(prepared.structure, shared, varying).unpack()[0], carry, x)
        finally:
            in_callback.reset(token)
        if not isinstance(result, tuple) or len(result) != 2:
            raise SceneError(f"fn must return (carry, y), but returned {type(result).__name__}.")
        return result

    if not batched:
        return loop(
            recomputed(functools.partial(one, prepared.shared, prepared.varying)), carry, xs, n
        )

    def example(tree: Any, axes: int) -> Any:
        return jax.tree.map(lambda x: jax.ShapeDtypeStruct(x.shape[axes:], x.dtype), tree)

    examples = example(prepared.shared, 0), *example((prepared.varying, carry), 1), example(xs, 2)
    explicit, constants = hoist_closure(one, mesh, *examples)

    def on_device(shared: Any, batch: Any, xs: Any) -> tuple[Any, Any]:
        # Time is the outer loop, so that xs and ys are used as they lie, with no copy to retile.
        advance = recomputed(lambda env: explicit(*shared, *env))
        return loop(lambda carry, x: over_tiles(advance, (batch[0], carry, x)), batch[1], xs, n)

    return over_devices(
        on_device, mesh, (constants, prepared.shared), (prepared.varying, carry), xs
    )


_run_cached = jax.jit(_run, static_argnums=(0, 1, 2, 3))


def _only_step(model: Model, state: Any, _: None) -> tuple[Any, None]:
    return step(model, state), None


def scan(
    fn: Callable[[Model, Carry, Any], tuple[Carry, Any]],
    model: Model,
    carry: Carry,
    xs: Any = None,
    *,
    n_steps: int | None = None,
    devices: Devices = None,
) -> tuple[Carry, Any]:
    """Repeat `fn(model, carry, x) -> (carry, y)`, and stack the `y`s.

    `fn` sees one environment, and calls `js.step` itself. Each call of `scan` traces `fn` anew, so
    put it inside `jax.jit` if it runs more than once.

    Args:
        fn: The body of the loop.
        model: The model that `fn` is given.
        carry: Any pytree that holds a state. In a batch, each leaf has the batch axis.
        xs: Inputs with leading axes (n_steps,), or (n_steps, n_envs) in a batch.
        n_steps: The length, if there is no `xs`.
        devices: As for `js.step`.
    """
    carry, xs = jax.tree.map(jnp.asarray, (carry, xs))
    n_envs = _batch_size(model, carry)
    n, mesh = _length(xs, n_steps, n_envs), choose_mesh(n_envs, devices)
    settings, arrays = (fn, n, n_envs is not None, mesh), (prepare(model, mesh), carry, xs)
    if fn is _only_step:
        return _run_cached(*settings, *arrays)
    # A user's function is never cached: in a notebook, what it closes over may have changed.
    return jax.jit(functools.partial(_run, *settings))(*arrays)


def rollout(
    model: Model,
    state: SimState,
    xs: Any = None,
    *,
    n_steps: int | None = None,
    control: Callable[[Model, SimState, Any], SimState] | None = None,
    observe: Callable[[Model, SimState], Any] | None = None,
    devices: Devices = None,
) -> tuple[SimState, Any]:
    """Take many steps, and return the final state and what was observed after each.

    With callbacks, each call compiles anew, so put it inside `jax.jit` if it runs more than once.

    Args:
        model: The model from `Scene.build`, or a changed copy.
        state: The state to start from.
        xs: Inputs for `control`, with leading axes (n_steps,), or (n_steps, n_envs) in a batch.
        n_steps: The length, if there is no `xs`.
        control: `control(model, state, x) -> state` runs before each step, on one environment.
        observe: `observe(model, state) -> y` runs after each step, on one environment.
        devices: As for `js.step`.
    """
    check_steppable(model, state)
    if xs is not None and control is None:
        raise SceneError(
            "xs would have no effect. Pass control=, which applies each x to the state."
        )

    def body(model: Model, state: SimState, x: Any) -> tuple[SimState, Any]:
        if control is not None:
            state = control(model, state, x)
            if not isinstance(state, SimState):
                raise SceneError(
                    f"control must return a SimState, but returned {type(state).__name__}. "
                    "Pass state= to the controller, and return its result."
                )
        state = step(model, state)
        return state, None if observe is None else observe(model, state)

    fn = _only_step if control is None and observe is None else body
    return scan(fn, model, state, xs, n_steps=n_steps, devices=devices)
