"""One step of XPBD with small steps, for one environment.

A substep moves each particle by its velocity, corrects that move once for every constraint and
contact, and takes what is left of it as the new velocity.
"""

import jax.numpy as jnp
import numpy as np
from jax import Array, lax

from ..continuum.entities import spread
from ..continuum.march import March, Points, stepping
from ..continuum.planes import Planes
from ..core.arrays import materialize, where
from ..core.pytree import Struct
from ..core.status import Status, flag
from ..core.vector import Vec3
from ..fields.pull import Pull, with_pull
from ..particles import limits, smoothing
from ..particles.neighbors import Neighbors, refreshed
from . import air, contact, liquid
from .constraints import KINDS
from .model import LOOSE, PBDModel
from .state import PBDSolverState
from .sweep import Ties

_SLACK = 1e-5  # m: a particle that rests on a plane must not be at the kink of being lifted out


class Derived(Struct):
    dt: Array
    gravity: Array
    ties: tuple[Ties, ...]
    status: Array


def ties_of(model: PBDModel) -> tuple[Ties, ...]:
    return tuple(Ties.of(model, kind) for kind in KINDS if getattr(model, kind) is not None)


def _of_laws(model: PBDModel, *laws: str) -> Array:
    return spread(np.isin(model.structure.laws, laws), model.structure.n_particles)


def longest_step(model: PBDModel) -> Array:
    """Only viscosity is explicit."""
    if model.viscosity is None:
        return jnp.full_like(model.rho[0], jnp.inf)
    rho = jnp.where(_of_laws(model, "liquid"), model.rho, jnp.inf)
    return smoothing.longest_viscous_step(model.structure.spacing, model.viscosity, rho)


def derive(model: PBDModel, dt: Array, gravity: Array) -> Derived:
    too_long = dt > longest_step(lax.stop_gradient(model))
    gravity = gravity if model.gravity is None else model.gravity
    return Derived(dt, gravity, ties_of(model), flag(Status.UNSTABLE, too_long))


class _Motion(Struct):
    pos: Vec3
    vel: Vec3
    neighbors: Neighbors | None
    status: Array


def _among_neighbors(
    model: PBDModel, planes: Planes, m: _Motion, moves: Vec3, group: Array, free: Array, dt: Array
) -> tuple[Vec3, Vec3, Neighbors, Array]:
    """The new moves, the part of them that planes gave, the list, and the status."""
    s, pos = model.structure, materialize(m.pos + moves)
    assert s.search is not None and m.neighbors is not None, "the caller has checked"
    meeting = {law for law, group in zip(s.laws, s.groups) if group >= 0}
    is_liquid, is_tied = _of_laws(model, "liquid"), ~_of_laws(model, *LOOSE)
    reach = jnp.where(is_liquid, smoothing.RADIUS * s.spacing, model.size)
    neighbors, status = refreshed(s.search, m.neighbors, pos, group, reach)
    status |= limits.outran(moves, group >= 0, s.search.reach)
    yields, off_planes = jnp.where(free, 1 / model.rho, 0.0), moves * 0.0
    if meeting - {"liquid"}:
        rest, tied = (Vec3.of(model.rest_pos), is_tied) if meeting - {*LOOSE} else (None, None)
        own = (moves, yields / model.measure, model.size, model.friction, model.static_friction)
        grains = contact.Grains(*own, rest, tied, is_liquid if "liquid" in meeting else None)
        moves += contact.between(s.search, neighbors.index, pos, grains)
    if model.viscosity is not None:
        shore = smoothing.shore(planes, 6 if s.bounds else 0, pos, s.spacing)
        present = (is_liquid & (group >= 0)).astype(dt.dtype)
        drops = liquid.Drops(present, model.rho, yields, model.viscosity, m.vel)
        among, off_planes = liquid.flow(s.search, s.spacing, neighbors.index, shore, pos, drops, dt)
        moves += among + off_planes
    return moves, off_planes, neighbors, status


def march(
    model: PBDModel,
    derived: Derived,
    state: PBDSolverState,
    substeps: int,
    planes: Planes,
    pull: Pull | None = None,
) -> March:
    """The way through `substeps` times `derived.dt`."""
    s, dt, gravity = model.structure, derived.dt, Vec3.of(derived.gravity)
    active = state.active != 0
    free, pinned = active & (state.pinned == 0), active & (state.pinned != 0)
    group = jnp.where(active, spread(np.array(s.groups, np.int32), s.n_particles), -1)
    lightness = jnp.where(free, 1 / (model.rho * model.measure), 0.0)
    carried = Vec3.of(jnp.where(pinned[:, None], state.target - state.pos, 0.0) / substeps)
    planes = planes.with_walls(s.bounds)

    def substep(m: _Motion, outer: Vec3 | None) -> tuple[_Motion, Vec3]:
        vel, shore = m.vel + with_pull(gravity, pull, m.pos, m.vel) * dt, m.vel * 0.0
        vel = vel if outer is None else vel + outer * dt
        if model.faces is not None and model.air_resistance is not None:
            vel += air.drag(model, model.faces, model.air_resistance, m.pos, m.vel, dt)
        moves, neighbors, status = where(free, vel * dt, carried), m.neighbors, m.status
        for ties in derived.ties:
            moves = ties.sweep(m.pos, moves, lightness, dt)
        if s.search is not None:
            moves, shore, neighbors, raised = _among_neighbors(
                model, planes, m, moves, group, free, dt
            )
            status |= raised
        held = contact.on_planes(
            planes, m.pos, moves, model.radius, model.friction, model.static_friction
        )
        pushed, moves = (held - moves + shore) * (1 / dt**2), where(free, held, carried)
        return _Motion(*materialize((m.pos + moves, moves * (1 / dt))), neighbors, status), pushed

    def finish(end: _Motion) -> tuple[PBDSolverState, Array]:
        return state.replace(
            pos=jnp.where(pinned[:, None], state.target, end.pos.array()),
            vel=jnp.where(active[:, None], end.vel.array(), state.vel),
            neighbors=end.neighbors,
        ), end.status | derived.status

    pos = Vec3.of(state.pos)
    status = limits.strayed(Planes.none(dt.dtype).with_walls(s.bounds), pos, free, s.spacing)
    pos = where(free, contact.lifted(planes, pos, model.radius - _SLACK), pos)
    start = _Motion(pos, Vec3.of(state.vel), state.neighbors, status)
    points = Points(model.rho * model.measure, active, free, model.friction, 0 * model.friction)
    return March(start, substep, lambda m: (m.pos, m.vel), finish, points, planes, s.spacing)


step = stepping(march)
