"""One step of MLS-MPM (Hu et al., 2018), for one environment.

A substep finds each particle's stress, sends its momentum and that stress to the grid, takes back a
velocity and its gradient C, and moves it: x += dt v and F += dt C F. Gravity and contact act on the
particles, so all that the grid does is to divide momentum by mass.
"""

import jax.numpy as jnp
import numpy as np
from jax import Array, lax

from ..continuum.entities import fibres_of, spread
from ..continuum.planes import Planes
from ..core.arrays import materialize, where
from ..core.checkpointing import repeat
from ..core.pytree import Struct
from ..core.status import Status, flag
from ..core.vector import Mat3, Vec3
from .contact import kick
from .crowding import relief
from .grid import stencil_of
from .model import MPMModel
from .particles import Particles, longest_explicit_step, particles_of
from .state import MPMSolverState
from .transfer import exchange

_PINNED_MASS = 1e6  # a pinned particle holds the grid around it by weighing this many times more


class Derived(Struct):
    dt: Array
    gravity: Array
    particles: Particles
    status: Array


class _Motion(Struct):
    pos: Vec3
    vel: Vec3
    c: Mat3
    f: Mat3
    plastic: Array
    shear: Vec3
    status: Array


def derive(model: MPMModel, dt: Array, gravity: Array) -> Derived:
    too_long = dt > longest_explicit_step(lax.stop_gradient(model))
    gravity = gravity if model.gravity is None else model.gravity
    return Derived(dt, gravity, particles_of(model), flag(Status.UNSTABLE, too_long))


def step(
    model: MPMModel, derived: Derived, state: MPMSolverState, substeps: int, planes: Planes
) -> tuple[MPMSolverState, Array]:
    """Advance by `substeps` times `derived.dt`, and return the status bits that this raised."""
    structure, particles, dt = model.structure, derived.particles, derived.dt
    grid, counts = structure.grid, structure.n_particles
    active = state.active != 0
    free = active & (state.pinned == 0)
    weight = active.astype(dt.dtype) / lax.stop_gradient(jnp.min(particles.mass))
    mass = particles.mass * jnp.where(free, weight, weight * _PINNED_MASS)
    stress_scale = model.volume * weight * (-4 * dt / grid.spacing)
    fibres, friction = fibres_of(model, counts, state.actuation), spread(model.friction, counts)
    planes, fall = planes.with_walls(grid.bounds), Vec3.of(derived.gravity * dt)
    moving, by_metre = free.astype(dt.dtype), active.astype(dt.dtype) / grid.spacing
    is_liquid = spread(np.array([law == "liquid" for law in structure.laws]), counts)
    cells = jnp.where(active, model.volume / grid.spacing**3, 0.0)
    filling = cells if "liquid" in structure.laws else None

    def substep(m: _Motion) -> _Motion:
        f, plastic, stress, _ = particles.respond(m.f, m.c, m.plastic, fibres)
        push, moment, shear = kick(
            planes, m.pos, m.vel, m.shear, model.radius, friction, grid.spacing, dt
        )
        stencil = stencil_of(grid, m.pos, active)
        inertia = m.c * grid.spacing + moment * (4 / grid.spacing)
        vel, slope, filled = exchange(
            grid.capacities(len(mass)),
            stencil,
            mass,
            (m.vel + (push + fall) * moving) * mass,
            materialize(inertia * (mass * moving) + stress * stress_scale),
            filling,
        )
        vel, c = materialize((where(free, vel, m.vel), slope * by_metre))
        status = m.status | flag(Status.OUT_OF_BOUNDS, stencil.outside)
        status |= flag(Status.UNSTABLE, jnp.any(active & (vel.dot(vel) > (grid.spacing / dt) ** 2)))
        f += c @ f * dt
        if filled is not None:
            f *= jnp.where(is_liquid, relief(filled, f, m.pos, planes, grid.spacing, dt), 1.0)
        return _Motion(m.pos + vel * dt, vel, c, f, plastic, shear, status)

    start = _Motion(
        *(Vec3.of(state.pos), Vec3.of(state.vel), Mat3.of(state.C), Mat3.of(state.F)),
        *(state.plastic, Vec3.of(state.shear), state.active[0] * 0),
    )
    end = repeat(substep, start, substeps)
    status = end.status | derived.status
    end = where(active, end, start)
    state = state.replace(
        pos=end.pos.array(),
        vel=end.vel.array(),
        C=end.c.array(),
        F=end.f.array(),
        plastic=end.plastic,
        shear=end.shear.array(),
    )
    return state, status
