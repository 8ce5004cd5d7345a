"""The acceleration that each kind of field gives to points."""

import math
from collections.abc import Callable
from typing import Any, NamedTuple

import jax
import jax.numpy as jnp
import numpy as np
from jax import Array, lax

from ..core import safe
from ..core.checkpointing import recomputed
from ..core.vector import Vec3

_CORE = 1e-3  # m: within it of a centre or an axis, which has no direction, the pull fades to 0
_RIM = 0.1  # the share of a radius over which a field fades, so that its edge has a derivative
_WAVES = 24


class Points(NamedTuple):
    pos: Vec3
    vel: Vec3
    ids: Array  # the same from step to step, and different in each solver
    time: Array
    steps: Array
    dt: Array  # for which the acceleration will act


def _unit(direction: Array) -> Vec3:
    vector = Vec3.of(direction)
    return vector * safe.divide(1.0, vector.norm())


def _away(offset: Vec3) -> tuple[Vec3, Array]:
    return offset * lax.rsqrt(offset.dot(offset) + _CORE**2), offset.norm()


def _within(distance: Array, radius: Array) -> Array:
    return safe.smoothstep((1 - distance / radius) / _RIM)


def _braking(p: Points, rate: Array) -> Vec3:
    """At most what stops a point within a substep."""
    return p.vel * -jnp.minimum(rate, 1 / p.dt)


def _uniform(dtype: Any, *keys: Any) -> Array:
    """Between -1 and 1, by a hash of integers (the finaliser of MurmurHash3)."""
    bits = jnp.uint32(0x9E3779B9)
    for key in keys:
        bits += jnp.asarray(key).astype(jnp.uint32)
        for shift, factor in ((16, 0x85EBCA6B), (13, 0xC2B2AE35), (16, 1)):
            bits = (bits ^ (bits >> shift)) * np.uint32(factor)
    return ((bits >> 8).astype(dtype) + 0.5) * 2.0**-23 - 1


def constant(f: Any, p: Points) -> Vec3:
    return _unit(f.direction) * f.strength


def wind(f: Any, p: Points) -> Vec3:
    axis = _unit(f.direction)
    return axis * (f.strength * _within((p.pos - Vec3.of(f.center)).reject(axis).norm(), f.radius))


def point(f: Any, p: Points) -> Vec3:
    outward, distance = _away(p.pos - Vec3.of(f.position))
    return outward * (-f.strength * (1 + distance) ** -f.falloff_pow)


def drag(f: Any, p: Points) -> Vec3:
    return _braking(p, f.linear + f.quadratic * p.vel.norm())


def vortex(f: Any, p: Points) -> Vec3:
    axis = _unit(f.direction)
    outward, distance = _away((p.pos - Vec3.of(f.center)).reject(axis))
    push = axis.cross(outward) * f.strength_perpendicular - outward * f.strength_radial
    push += axis * f.strength_parallel + _braking(p, f.damping)
    falloff = (1 + jnp.maximum(distance - f.falloff_min, 0)) ** -f.falloff_pow
    return push * (falloff * _within(distance, f.falloff_max))


def noise(f: Any, p: Points) -> Vec3:
    return Vec3(*(_uniform(p.dt.dtype, f.seed, p.steps, k, p.ids) for k in range(3))) * f.strength


def turbulence(f: Any, p: Points) -> Vec3:
    """Transverse waves in random directions, so it has no divergence (Kraichnan, 1970)."""
    waves = np.arange(_WAVES)
    height, turn, twist, phase, pace, octave = (
        _uniform(p.dt.dtype, f.seed, k, waves) for k in range(6)
    )
    ring = jnp.sqrt(1 - height**2)
    heading = Vec3(ring * jnp.cos(math.pi * turn), ring * jnp.sin(math.pi * turn), height)
    first, second = heading.perpendiculars()
    swing = first * jnp.cos(math.pi * twist) + second * jnp.sin(math.pi * twist)
    number = heading * (2 * math.pi * f.frequency * 2 ** (octave / 2))
    phase = math.pi * (phase + 2 * f.flow * pace * p.time)

    def add(sum_: Vec3, wave: tuple[Vec3, Vec3, Array]) -> tuple[Vec3, None]:
        return sum_ + wave[0] * lax.optimization_barrier(
            jnp.sin(p.pos.dot(wave[1]) + wave[2])
        ), None

    summed = lax.scan(recomputed(add), p.pos * 0.0, (swing, number, phase))[0]
    return summed * (f.strength * math.sqrt(2 / _WAVES))


def custom(f: Any, p: Points) -> Vec3:
    def at(pos: Array, vel: Array) -> Array:
        return jnp.asarray(f.function(pos, vel, p.time, *f.params), pos.dtype)

    return Vec3.of(jax.vmap(at)(p.pos.array(), p.vel.array())) * f.strength


LAWS: dict[str, Callable[[Any, Points], Vec3]] = {
    law.__name__: law for law in (constant, wind, point, drag, vortex, noise, turbulence, custom)
}
