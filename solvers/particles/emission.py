"""Switching particles on at a nozzle, in turn, so that the oldest are the next to be used again.

Each particle works out its own place in the emission, so the count may be traced.
"""

from typing import Any, NamedTuple

import jax.numpy as jnp
from jax import Array, lax

from ..core import safe
from ..core.arrays import where
from ..core.pytree import Struct, array
from ..core.status import is_bounded
from ..core.vector import Mat3, Vec3

_STEEP = 0.93  # the sine of no angle that is often asked for, since the frame jumps there
_NEAREST = 0.9  # in spacings
_TIE = 1e-3  # in spacings: a step's stream is often a whole number of them


class Emission(Struct):
    """A row for each emitter."""

    cursor: Array = array(1)  # its next particle
    due: Array = array(1)  # how far its stream has to run until the next layer leaves, m


class Emitted(NamedTuple):
    chosen: Array  # for each of the emitter's particles
    pos: Array
    vel: Array
    emission: Emission


def nozzle_frame(direction: Array, theta: Array) -> Mat3:
    """Its z is `direction`. At `theta` = 0 its x is level, or if z is steep, square to y."""
    along = Vec3.of(direction).direction(-Vec3.axis(2, theta), 0.0)
    steep = jnp.abs(along.z) > _STEEP
    across = where(steep, Vec3.axis(1, theta), Vec3.axis(2, theta)).cross(along)
    across *= 1 / across.norm()
    across = across * jnp.cos(theta) + along.cross(across) * jnp.sin(theta)
    return Mat3(across, along.cross(across), along)


class Nozzle(NamedTuple):
    sites: Array  # (sites, 3) in the world
    headings: Array  # (sites, 3) unit
    room: Array  # how far ahead of each a particle can be put; negative if not even there

    @staticmethod
    def among(sites: Array, headings: Array, pos: Array, active: Array, spacing: float) -> "Nozzle":
        """A particle that was put into another would burst away."""
        start, way, others = lax.stop_gradient((sites[:, None], headings[:, None], pos[None]))
        offset = Vec3.of(others) - Vec3.of(start)
        ahead = offset.dot(Vec3.of(way))
        aside = offset.reject(Vec3.of(way))
        half = safe.sqrt((_NEAREST * spacing) ** 2 - aside.dot(aside))
        in_the_way = (active[None] != 0) & (half > 0) & (ahead + half > 0)
        return Nozzle(
            sites, headings, jnp.min(jnp.where(in_the_way, ahead - half, jnp.inf), axis=1)
        )


def _fill(now: Emission, n: int, counts: Array) -> tuple[Array, Array, Array, Array]:
    """Which particles leave, each one's site and its place among the `counts` there; the cursor."""
    ends = jnp.cumsum(counts, dtype=jnp.int32)
    order = (jnp.arange(n, dtype=jnp.int32) - now.cursor) % n
    site = jnp.minimum(jnp.searchsorted(ends, order, side="right"), len(ends) - 1)
    cursor = (now.cursor + jnp.minimum(ends[-1], n)) % n
    return order < ends[-1], site, ends[site] - 1 - order, cursor


def droplet(now: Emission, n: int, nozzle: Nozzle, speed: Array) -> Emitted:
    """One particle at each site that has room. `now` is one emitter's."""
    chosen, site, _, cursor = _fill(now, n, (nozzle.room >= 0).astype(jnp.int32))
    vel = nozzle.headings[site] * speed
    return Emitted(chosen, nozzle.sites[site], vel, now.replace(cursor=cursor))


def stream(
    now: Emission, n: int, nozzle: Nozzle, speed: Array, dt: Array, spacing: float
) -> Emitted:
    """The layers that have left in the last `dt`, each as far as it has gone, where it has room."""
    lead = speed * dt - now.due
    layers = jnp.maximum(jnp.ceil(lead / spacing - _TIE), 0)
    last = lead - (layers - 1) * spacing
    fitting = jnp.minimum(jnp.floor((nozzle.room - last) / spacing) + 1, layers)
    counts = jnp.clip(fitting, 0, n // len(nozzle.sites)).astype(jnp.int32)
    chosen, site, place, cursor = _fill(now, n, counts)
    heading, way = nozzle.headings[site], last + place.astype(last.dtype) * spacing
    pos = nozzle.sites[site] + heading * way[:, None]
    return Emitted(chosen, pos, heading * speed, Emission(cursor, spacing - last))


def is_sound(state: Any) -> Array:
    """Of a solver's state, which may have emitters."""
    due = True if state.emission is None else jnp.all(jnp.isfinite(state.emission.due))
    return is_bounded(state.pos, state.vel) & due


def frozen(state: Any) -> Any:
    """A solver's state, with any particle that was emitted at non-finite values switched off."""
    if state.emission is None:
        return state
    finite = jnp.all(jnp.isfinite(state.pos) & jnp.isfinite(state.vel), axis=1)
    return state.replace(
        pos=safe.finite_or(state.pos, 0.0),
        vel=safe.finite_or(state.vel, 0.0),
        active=jnp.where(finite, state.active, 0),
        emission=state.emission.replace(due=safe.finite_or(state.emission.due, 0.0)),
    )
