"""One step of the SPH solver, for one environment.

A substep finds how crowded each particle is, then its pressure, then its acceleration, and moves it
by symplectic Euler. A weakly compressible liquid has the pressure

    p = rho c^2 max(0, crowding - 1 + tau d(crowding)/dt),

whose last term damps sound and leaves shear alone. An incompressible one solves for it.
"""

import jax.numpy as jnp
from jax import Array, lax

from ..continuum.march import March, Points, stepping
from ..continuum.planes import PUSH_OUT_SPEED, Planes
from ..core.arrays import materialize, where
from ..core.pytree import Struct
from ..core.status import Status, flag
from ..core.vector import Vec3
from ..fields.pull import Pull, with_pull
from ..particles import limits, smoothing
from ..particles.neighbors import Neighbors, refreshed
from . import forces, pressure, tension
from .model import SPHModel, SPHStructure
from .state import SPHSolverState

_DAMPING = 0.3  # tau, in the time that sound takes to cross a spacing
_COURANT = 0.8
# A wall's share of a kernel bears no stress along the wall and some across it, so the particle's
# push overstates the pressure there. This mean is fitted to resting tanks, and moves no particle.
_IDLE = 5 / 6


class Derived(Struct):
    dt: Array
    gravity: Array
    status: Array


def longest_step(model: SPHModel) -> Array:
    s = model.structure
    steps = [smoothing.longest_viscous_step(s.spacing, model.mu, model.rho)]
    if model.gamma is not None:
        steps.append(tension.longest_step(s.spacing, model.gamma, model.rho))
    if not s.incompressible:
        contrast = jnp.sqrt(jnp.min(model.rho) / jnp.max(model.rho))
        steps.append(_COURANT * s.spacing / model.sound_speed * contrast)
    return lax.rsqrt(sum(step**-2 for step in steps))


def derive(model: SPHModel, dt: Array, gravity: Array) -> Derived:
    too_long = dt > longest_step(lax.stop_gradient(model))
    gravity = gravity if model.gravity is None else model.gravity
    return Derived(dt, gravity, flag(Status.UNSTABLE, too_long))


class _Motion(Struct):
    pos: Vec3
    vel: Vec3
    crowding: Array
    pressure: Array
    neighbors: Neighbors
    status: Array


def _kept_out(planes: Planes, pos: Vec3, vel: Vec3, clearance: float, dt: Array) -> Vec3:
    """Pressure holds liquid off the walls. This stops spray, and whatever pressure lets by."""
    for plane in planes:
        least = jnp.minimum((clearance - plane.distance(pos)) / dt, PUSH_OUT_SPEED)
        vel = materialize(vel + plane.normal * jnp.maximum(least - vel.dot(plane.normal), 0))
    return vel


def _wrapped(s: SPHStructure, pos: Vec3) -> Vec3:
    axes = zip(pos, s.bounds[0], s.search.periods)
    return Vec3(*(x - p * jnp.floor((x - low) / p) if p else x for x, low, p in axes))


def march(
    model: SPHModel,
    derived: Derived,
    state: SPHSolverState,
    substeps: int,
    planes: Planes,
    pull: Pull | None = None,
) -> March:
    """The way through `substeps` times `derived.dt`."""
    s, dt, active = model.structure, derived.dt, state.active != 0
    group, gravity = active.astype(jnp.int32) - 1, Vec3.of(derived.gravity)
    planes, n_walls = planes.with_walls(s.bounds, s.walled_axes), 2 * len(s.walled_axes)

    def substep(m: _Motion, outer: Vec3 | None) -> tuple[_Motion, Vec3]:
        neighbors, status = refreshed(s.search, m.neighbors, m.pos, group)
        index, shore = neighbors.index, smoothing.shore(planes, n_walls, m.pos, s.spacing)
        crowding, rate = forces.crowding(model, index, shore, m.pos, m.vel)
        wet = 1 - _IDLE * shore.crowding
        excess, p = jnp.where(active, crowding - 1, -1.0), m.pressure / wet
        if rate is not None:
            squeezed = excess + rate * (_DAMPING * s.spacing / model.sound_speed)
            p = model.rho * model.sound_speed**2 * jnp.maximum(squeezed, 0)
        explicit = None if s.incompressible else p
        push = forces.accelerations(model, index, shore, m.pos, m.vel, explicit)
        push = push if outer is None else push + outer
        vel = slipping = m.vel + (push + with_pull(gravity, pull, m.pos, m.vel)) * dt
        if s.no_slip:
            vel *= 1 / (1 + dt * forces.sticking(model, shore, m.vel))
        stuck = vel - slipping
        stride = vel = materialize(where(active, vel, m.vel * 0.0))
        if s.incompressible:
            vel, stride, p, failed = pressure.project(
                model, index, shore.gradient, m.pos, vel, excess, p, dt
            )
            status |= failed
        held = _kept_out(planes, m.pos, stride, smoothing.CLEARANCE * s.spacing, dt)
        vel += held - stride
        pos = where(active, _wrapped(s, m.pos + held * dt), m.pos)
        status |= m.status | limits.outran(held * dt, active, s.search.reach)
        pushed = (held - stride + stuck) * (1 / dt) - shore.gradient * (p / model.rho)
        return _Motion(*materialize((pos, vel, crowding, p * wet)), neighbors, status), pushed

    def finish(end: _Motion) -> tuple[SPHSolverState, Array]:
        return state.replace(
            pos=end.pos.array(),
            vel=where(active[:, None], end.vel.array(), state.vel),
            density=where(active, end.crowding * model.rho, state.density),
            pressure=end.pressure,
            neighbors=end.neighbors,
        ), end.status | derived.status

    pos = Vec3.of(state.pos)
    walls = Planes.none(dt.dtype).with_walls(s.bounds, s.walled_axes)
    status = limits.strayed(walls, pos, active, s.spacing)
    start = _Motion(pos, Vec3.of(state.vel), state.density, state.pressure, state.neighbors, status)
    drag = model.mu / model.rho * (2 / s.spacing**2 if s.no_slip else 0.0)
    points = Points(model.rho * s.spacing**3, active, active, jnp.zeros_like(drag), drag)
    return March(start, substep, lambda m: (m.pos, m.vel), finish, points, planes, s.spacing)


step = stepping(march)
