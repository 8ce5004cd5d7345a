"""One step of a whole scene."""

import functools
from typing import Any

import jax
import jax.numpy as jnp
from jax import Array, lax
from jax.sharding import Mesh

from ..errors import SceneError
from ..solvers.core.arrays import where
from ..solvers.core.status import Status, flag
from ..solvers.core.vector import Vec3
from .batching import Devices, choose_mesh, over_devices, over_tiles
from .coupled import arguments, planes_for, step_coupled
from .guard import guarded
from .model import Model
from .prepared import Prepared, prepare
from .sensors import readings
from .solvers import PARTS, SOLVERS, row_kind
from .state import SimState, check_pair
from .watching import is_watched, watched


def _tick(state: SimState, dt: Array) -> SimState:
    """Kahan's compensated sum. A plain float32 sum is 4% off after 10^7 steps."""
    increment = dt + state.time_remainder
    time = lax.optimization_barrier(state.time + increment)
    remainder = increment - lax.optimization_barrier(time - state.time)
    return state.replace(time=time, time_remainder=remainder, steps=state.steps + 1)


def _alive(state: SimState) -> Array:
    return state.status & Status.BLOW_UP.value == 0


def _check_rows(state: SimState) -> None:
    """Refuse an array that was replaced by one of another length. This runs only when tracing."""
    for path, leaf in jax.tree.leaves_with_path(state):
        solver = path[0].name
        if solver in PARTS and (kind := row_kind(solver, path)):
            count = sum(len(e.rows(kind)) for e in state.layout.entities if e.solver == solver)
            if leaf.shape[:1] != (count,):
                raise SceneError(
                    f"state{jax.tree_util.keystr(path)} has shape {leaf.shape} in one environment, "
                    f"but the scene has {count} {kind}. Change a state with the entities' setters."
                )


@functools.partial(jax.jit, static_argnums=0)
def depth_in_planes(solver: str, model: Model, state: SimState, points: Array) -> Array:
    """How far each point is behind the planes that a soft solver meets, or 0."""

    def one(model: Model, state: SimState, points: Array) -> Array:
        planes = planes_for(solver, model, state)
        return jnp.max(-planes.distances(Vec3.of(points)), axis=0, initial=0)

    batched = one if state.n_envs is None else jax.vmap(one, (model._env_axes, 0, 0))
    return batched(model, state, points)


@jax.jit
def _attempt(inputs: tuple[Model, dict[str, Any], SimState]) -> SimState:
    model, derived, state = inputs
    _check_rows(state)
    ahead, held = _tick(state, model.dt), state
    sound = _alive(state) & (model.dt > 0)
    stepped: dict[str, Any] = {}
    if model.coupling is not None:
        stepped, lists, status, *_ = step_coupled(model, derived, state, {})
        ahead = ahead.replace(coupling=lists, status=ahead.status | status)
    for name, _ in model.substeps:
        solver, before = SOLVERS[name], getattr(state, name)
        if (after := stepped.get(name)) is None:
            after, status = solver.step(*arguments(name, model, derived, state))
        sound &= solver.is_sound(after)
        ahead = ahead.replace(status=ahead.status | status, **{name: after})
        held = held.replace(**{name: solver.frozen(before)})
    if state.sensors is not None:
        ahead = ahead.replace(sensors=readings.advance(model, derived, state, ahead))
    held = held.replace(status=state.status | flag(Status.BLOW_UP, True))
    return where(sound, ahead, held)


_advance = guarded(_attempt, _alive)


@functools.partial(jax.jit, static_argnames="mesh")
def _step(prepared: Prepared, state: SimState, mesh: Mesh | None) -> SimState:
    if state.n_envs is None:
        return _advance((*prepared.unpack(), state))

    def on_device(shared: list[Any], batch: Any, _: None) -> tuple[SimState, None]:
        def one(env: tuple[list[Any], SimState]) -> SimState:
            return _advance((*Prepared(prepared.structure, shared, env[0]).unpack(), env[1]))

        return over_tiles(one, batch), None

    return over_devices(on_device, mesh, prepared.shared, (prepared.varying, state))[0]


def check_steppable(model: Model, state: SimState) -> None:
    check_pair(model, state)
    if jnp.ndim(state.status) > 1:
        raise SceneError(
            f"The state has leading axes {state.status.shape}, but a step takes at most one. "
            "Pick one state from the stack, or use jax.vmap."
        )


def step(model: Model, state: SimState, *, devices: Devices = None) -> SimState:
    """Advance one environment, or a batch, by `model.dt`.

    Controls stay in the state until they are changed; external forces last for this step. An
    environment that blows up keeps its last good state, sets a bit of `status`, and passes back no
    gradient.

    Args:
        model: The model from `Scene.build`, or a changed copy.
        state: The state to start from. It is left as it is.
        devices: A count or a list of devices to spread a batch over. By default, the CPU devices
            that `js.init` made.
    """
    check_steppable(model, state)
    mesh = choose_mesh(state.n_envs, devices)
    return _step(prepare(model, mesh), watched(state) if is_watched() else state, mesh)
