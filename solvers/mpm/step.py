"""One step of MLS-MPM (Hu et al., 2018), for one environment.

A substep finds each particle's stress, sends its momentum and that stress to the grid, takes back a
velocity and its gradient C, and moves it: x += dt v and F += dt C F. Gravity and contact act on the
particles, so all that the grid does is to divide momentum by mass.
"""

from typing import Any

import jax.numpy as jnp
import numpy as np
from jax import Array, lax

from ..continuum.elasticity import Fibres
from ..continuum.entities import fibres_of, spread
from ..continuum.march import March, Points, stepping
from ..continuum.planes import Planes
from ..core.arrays import materialize, where
from ..core.pytree import Struct, static
from ..core.status import Status, flag
from ..core.vector import Mat3, Vec3
from ..fields.pull import Pull
from .blocks import Blocks
from .contact import kick
from .crowding import relief
from .grid import Grid, Stencil, box_around, stencil_of
from .laws import Matter
from .model import MPMModel
from .particles import Particles, longest_explicit_step, particles_of, respond
from .state import MPMSolverState
from .transfer import Load, exchange, received

_MOVING = ("pos", "vel", "C", "F", "shear")
_PINNED_MASS = 1e6  # a pinned particle holds the grid around it by weighing this many times more


class Derived(Struct):
    dt: Array
    gravity: Array
    particles: Particles
    status: Array


def derive(model: MPMModel, dt: Array, gravity: Array) -> Derived:
    too_long = dt > longest_explicit_step(lax.stop_gradient(model))
    gravity = gravity if model.gravity is None else model.gravity
    return Derived(dt, gravity, particles_of(model), flag(Status.UNSTABLE, too_long))


class _Motion(Struct):
    pos: Vec3
    vel: Vec3
    c: Mat3
    f: Mat3
    plastic: Array
    shear: Vec3


class _Traits(Struct):
    """What stays the same of each particle through the substeps of a step."""

    matter: Matter
    fibres: Fibres | None
    radius: Array
    friction: Array
    is_liquid: Array
    ids: Array
    mass: Array  # in units of the lightest; 0 if it is off
    volume: Array  # over the mass of the lightest; 0 if it is off
    active: Array
    free: Array


class _Setting(Struct):
    grid: Grid = static()
    has_liquid: bool = static()
    planes: Planes
    dt: Array
    fall: Vec3  # the speed that gravity adds in a substep
    pull: Pull | None
    unit_mass: Array

    def send(
        self, kind: tuple[str, bool], p: _Traits, m: _Motion, outer: Vec3 | None
    ) -> tuple[Any, Stencil, Load]:
        dt, dx, moving = self.dt, self.grid.spacing, p.free.astype(self.dt.dtype)
        f, plastic, stress, _ = respond(kind, m.f, m.c, m.plastic, p.matter, p.fibres)
        held, moment, shear = kick(self.planes, m.pos, m.vel, m.shear, p.radius, p.friction, dx, dt)
        push = held if outer is None else held + outer * dt
        push = push if self.pull is None else push + self.pull.at(m.pos, m.vel, p.ids) * dt
        stencil, inertia = stencil_of(self.grid, m.pos, m.vel * dt), m.c * dx + moment * (4 / dx)
        affine = materialize(inertia * (p.mass * moving) - stress * (p.volume * (4 * dt / dx)))
        momentum = (m.vel + (push + self.fall) * moving) * p.mass - affine @ stencil.place
        filling = p.volume * (self.unit_mass / dx**3) if self.has_liquid else None
        return (
            (f, plastic, shear, held * (1 / dt)),
            stencil,
            Load(p.mass, momentum, affine, filling),
        )

    def receive(self, p: _Traits, m: _Motion, place: Vec3, sums: Array) -> _Motion:
        dt, dx = self.dt, self.grid.spacing
        vel, slope, filled = received(sums, place)
        vel, c = materialize((where(p.free, vel, m.vel), slope * (p.active.astype(dt.dtype) / dx)))
        f = m.f + c @ m.f * dt
        if filled is not None:
            f *= jnp.where(p.is_liquid, relief(*filled, f, m.pos, self.planes, dx, dt), 1.0)
        return m.replace(pos=m.pos + vel * dt, vel=vel, c=c, f=f)


def _traits(
    model: MPMModel, particles: Particles, state: MPMSolverState, blocks: Blocks, unit_mass: Array
) -> _Traits:
    counts, active = model.structure.n_particles, state.active != 0
    weight = active.astype(unit_mass.dtype) / unit_mass
    heavy = particles.mass * jnp.where(state.pinned == 0, weight, weight * _PINNED_MASS)
    is_liquid = spread(np.array(model.structure.laws) == "liquid", counts)
    fibres, friction = fibres_of(model, counts, state.actuation), spread(model.friction, counts)
    ids = jnp.arange(len(active), dtype=jnp.int32)
    presence = (heavy, model.volume * weight, active, active & (state.pinned == 0))
    return _Traits(
        *blocks.split((particles.matter, fibres, model.radius, friction, is_liquid, ids)),
        *blocks.split(presence, "constant"),
    )


def march(
    model: MPMModel,
    derived: Derived,
    state: MPMSolverState,
    substeps: int,
    planes: Planes,
    pull: Pull | None = None,
) -> March:
    """The way through `substeps` times `derived.dt`."""
    grid, particles, dt = model.structure.grid, derived.particles, derived.dt
    blocks, unit_mass = Blocks(particles.runs), lax.stop_gradient(jnp.min(particles.mass))
    traits = _traits(model, particles, state, blocks, unit_mass)
    planes, fall = planes.with_walls(grid.bounds), Vec3.of(derived.gravity * dt)
    setting = _Setting(grid, "liquid" in model.structure.laws, planes, dt, fall, pull, unit_mass)

    pos, vel, shear = map(Vec3.of, (state.pos, state.vel, state.shear))
    start = _Motion(pos, vel, Mat3.of(state.C), Mat3.of(state.F), state.plastic, shear)
    active = state.active != 0

    def substep(carry: tuple[Any, Array], outer: Vec3 | None) -> tuple[Any, Vec3]:
        m, outer = blocks.loaded(start, carry[0]), blocks.split(outer)
        (f, plastic, shear, held), stencil, load = blocks.each_by_kind(
            setting.send, traits, m, outer
        )
        box = box_around(stencil, traits.active)
        sums = exchange(grid.capacities(len(state.pos)), box, stencil.place, load)
        yielded = m.replace(f=f, plastic=plastic, shear=shear)
        moved = blocks.each(setting.receive, traits, yielded, stencil.place, sums)
        return (blocks.stored(moved), carry[1] | box.status), blocks.join(held)

    def motion(carry: tuple[Any, Array]) -> tuple[Vec3, Vec3]:
        m = blocks.loaded(start, carry[0])
        return blocks.join((m.pos, m.vel))

    def finish(carry: tuple[Any, Array]) -> tuple[MPMSolverState, Array]:
        end = where(active, blocks.join(blocks.loaded(start, carry[0])), start)
        arrays = {name: getattr(end, name.lower()).array() for name in _MOVING}
        return state.replace(plastic=end.plastic, **arrays), carry[1] | derived.status

    friction = spread(model.friction, model.structure.n_particles)
    points = Points(particles.mass, active, active & (state.pinned == 0), friction, 0 * friction)
    first = blocks.stored(blocks.split(start)), state.active[0] * 0
    return March(first, substep, motion, finish, points, planes, grid.spacing)


step = stepping(march)
