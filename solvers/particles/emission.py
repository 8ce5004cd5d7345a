"""Switching particles on at a nozzle, in turn, so that the oldest are the next to be used again.

Each particle works out its own place in the emission, so the count may be traced.
"""

from typing import Any, NamedTuple

import jax.numpy as jnp
from jax import Array

from ..core import safe
from ..core.arrays import where
from ..core.pytree import Struct, array
from ..core.status import is_bounded
from ..core.vector import Mat3, Vec3

_STEEP = 0.93  # the sine of no angle that is often asked for, since the frame jumps there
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


def _fill(
    now: Emission, n: int, sites: Array, vel: Array, layers: Array
) -> tuple[Array, Array, Array, Array, Array]:
    order = (jnp.arange(n, dtype=jnp.int32) - now.cursor) % n
    count = layers * len(sites)
    order += jnp.maximum(count - 1 - order, 0) // n * n  # after a whole turn, the newest count
    layer, site = jnp.divmod(order, len(sites))
    return order < count, layer, sites[site], vel[site], (now.cursor + count) % n


def droplet(now: Emission, n: int, sites: Array, vel: Array) -> Emitted:
    """One particle at each of `sites`, with its velocity. `now` is one emitter's."""
    chosen, _, pos, vel, cursor = _fill(now, n, sites, vel, jnp.int32(1))
    return Emitted(chosen, pos, vel, now.replace(cursor=cursor))


def stream(
    now: Emission, n: int, sites: Array, headings: Array, speed: Array, dt: Array, spacing: float
) -> Emitted:
    """The layers that have left `sites` in the last `dt`, each as far as it has gone since."""
    lead = speed * dt - now.due
    layers = jnp.clip(jnp.ceil(lead / spacing - _TIE), 0, n)
    chosen, layer, pos, heading, cursor = _fill(now, n, sites, headings, layers.astype(jnp.int32))
    pos += heading * (lead - layer.astype(lead.dtype) * spacing)[:, None]
    return Emitted(chosen, pos, heading * speed, Emission(cursor, layers * spacing - lead))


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
