"""One step of a whole scene."""

import functools
from typing import Any

import jax
import jax.numpy as jnp
from jax import Array, lax
from jax.sharding import Mesh

from ..errors import SceneError
from ..solvers.continuum.planes import Planes
from ..solvers.core.arrays import where
from ..solvers.core.status import Status, flag
from ..solvers.core.vector import Vec3
from ..solvers.coupling.planes import planes_of
from ..solvers.fields.pull import Pull
from .batching import Devices, choose_mesh, over_devices, over_tiles
from .guard import guarded
from .model import Model
from .prepared import Prepared, prepare
from .solvers import PARTS, SOLVER_NAMES, SOLVERS, row_kind
from .state import SimState, check_pair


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


def _planes(model: Model, state: SimState, geoms: tuple[int, ...]) -> Planes:
    if model.rigid is None or state.rigid is None or not geoms:
        return Planes.none(model.dt.dtype)
    return planes_of(model.rigid, state.rigid, geoms)


@functools.partial(jax.jit, static_argnums=0)
def depth_in_planes(solver: str, model: Model, state: SimState, points: Array) -> Array:
    """How far each point is behind the planes that a soft solver meets, or 0."""

    def one(model: Model, state: SimState, points: Array) -> Array:
        planes = _planes(model, state, dict(model.planes)[solver])
        return jnp.max(-planes.distances(Vec3.of(points)), axis=0, initial=0)

    batched = one if state.n_envs is None else jax.vmap(one, (model.env_axes, 0, 0))
    return batched(model, state, points)


def pull_on(solver: str, model: Model, state: SimState) -> Pull | None:
    """The force fields, as a solver feels them in the step from `state`."""
    if model.fields is None or state.fields is None:
        return None
    middle, substep = state.time + model.dt / 2, model.dt / dict(model.substeps)[solver]
    return Pull(
        SOLVER_NAMES.index(solver), model.fields, state.fields, middle, state.steps, substep
    )


@jax.jit
def _attempt(inputs: tuple[Model, dict[str, Any], SimState]) -> SimState:
    model, derived, state = inputs
    _check_rows(state)
    ahead, held = _tick(state, model.dt), state
    sound = _alive(state) & (model.dt > 0)
    for name, substeps in model.substeps:
        solver, before = SOLVERS[name], getattr(state, name)
        around = [_planes(model, state, geoms) for owner, geoms in model.planes if owner == name]
        own, pull = getattr(model, name), pull_on(name, model, state)
        after, status = solver.step(own, derived[name], before, substeps, *around, pull=pull)
        sound &= solver.is_sound(after)
        ahead = ahead.replace(status=ahead.status | status, **{name: after})
        held = held.replace(**{name: solver.frozen(before)})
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
    return _step(prepare(model, mesh), state, mesh)
