"""One step of the smoke solver, for one environment: stable fluids (Stam, 1999).

Projecting after advection loses energy at first order. So a substep has two halves, and between
them the part that projection took out is put back with its sign changed, which keeps the energy
(advection-reflection: Zehnder, Narain and Thomaszewski, 2018).
"""

import functools

import jax.numpy as jnp
from jax import Array, lax

from ..continuum.planes import Planes
from ..core import safe
from ..core.checkpointing import recomputed, repeat
from ..core.pytree import Struct
from ..core.vector import Vec3
from ..fields.pull import Pull
from . import sources
from .advection import advect, holds_smoke
from .model import SmokeModel
from .obstacles import Blockage, Cover, blockage
from .projection import openness, project
from .state import SmokeSolverState


class Derived(Struct):
    dt: Array
    gravity: Array


def derive(model: SmokeModel, dt: Array, gravity: Array) -> Derived:
    return Derived(dt, gravity if model.gravity is None else model.gravity)


class _Flow(Struct):
    vel: Vec3
    smoke: Array
    status: Array
    time: Array | None  # into the step, if there are solids


_Halfway = tuple[_Flow, Vec3, Vec3]  # and the velocities that are carried, and that carry


def _by_entity(values: Array) -> Array:
    return values[:, None, None, None]


def _conserved(moved: Array, before: Array) -> Array:
    """Advection gains or loses a little smoke. The box is closed, so scale it back."""
    had, has = (jnp.sum(x, axis=(1, 2, 3)) for x in (before, moved))
    return moved * _by_entity(1 + safe.divide(had - has, jnp.where(has > safe.eps(has), has, 0.0)))


def step(
    model: SmokeModel,
    derived: Derived,
    state: SmokeSolverState,
    substeps: int,
    planes: Planes,
    pull: Pull | None = None,
    cover: Cover | None = None,
) -> tuple[SmokeSolverState, Array]:
    """Advance by `substeps` times `derived.dt`, and return the status bits that this raised."""
    grid, dt, gravity = model.structure.grid, derived.dt / 2, Vec3.of(derived.gravity)
    open_ = openness(grid, planes, dt.dtype)
    shares = sources.jet_shares(model, state.jet_pos, state.jet_rate, dt)

    def half(solids: Blockage | None, carry: _Halfway, _: None) -> tuple[_Halfway, None]:
        flow, carried, carrier = carry
        gaps, air = (open_, None) if solids is None else (solids.open_, solids.air)
        jets = shares if air is None else shares * holds_smoke(air)[None]
        vel, smoke = advect(grid, carried, flow.smoke, carrier, dt, air)
        smoke = _conserved(smoke, flow.smoke) * _by_entity(jnp.exp(-dt * model.decay))
        smoke += jets * (_by_entity(model.density) - smoke)
        vel += sources.acceleration(model, gravity, pull, flow.vel, smoke) * dt
        vel = sources.blown(vel, jets, state.jet_vel)
        vel = Vec3(*(jnp.where(grid.is_inner(k), u, 0.0) for k, u in enumerate(vel)))
        free, status = project(
            grid, gaps, lax.optimization_barrier(vel), model.structure.tolerance, solids
        )
        ahead = _Flow(free, smoke, flow.status | status, flow.time)
        return (ahead, free * 2.0 - vel, free * 2.0 - flow.vel), None

    def substep(flow: _Flow) -> _Flow:
        solids = None
        if cover is not None and flow.time is not None:
            time = flow.time + derived.dt
            flow, solids = flow.replace(time=time), blockage(grid, open_, cover, time)
        halves = recomputed(functools.partial(half, solids))
        return lax.scan(halves, (flow, flow.vel, flow.vel), length=2)[0][0]

    status = jnp.zeros_like(state.jet_rate, jnp.int32, shape=())
    time = None if cover is None else 0 * dt
    end = repeat(substep, _Flow(Vec3(*state.vel), state.density, status, time), substeps)
    return state.replace(vel=jnp.stack([*end.vel]), density=end.smoke), end.status
