"""Surface tension: gamma times curvature, on the outer particles (Brackbill et al., 1992).

The gradient of crowding gives the surface's normal, and its area in each particle. Curvature is the
turn of that normal along the surface, which is exact for a sphere. Both are blurred, or the
disorder of particles would drive currents. A weak cohesion holds stray particles in, and binds
droplets that are too small to have a curvature. By itself it would give no tension: the outer layer
would just pack closer.

Walls play no part, so liquid does not wet them. Then every surface is closed, and the forces on it
sum to zero. What is left of that sum is taken off, so momentum is kept.
"""

from typing import TypeVar

import jax
import jax.numpy as jnp
from jax import Array, lax

from ..core import safe
from ..core.arrays import materialize
from ..core.vector import Vec3
from ..particles import smoothing
from ..particles.neighbors import Pair, pair_sums
from .model import SPHStructure

T = TypeVar("T")

_FAINT = 0.1  # a gradient of crowding below this, in a spacing, is disorder and not a surface
_ONE_SIDED = 2.0  # crowding rises by only a half from the surface inward
_FEW, _MANY = 3.0, 4.5  # particles in a blur: a flat surface has 5, and the inside 7.7
_COHESION = 0.3
_NEUTRAL = 0.8  # the distance, in spacings, within which cohesion repels


def cohesion(pair: Pair, spacing: float, own: Array, other: Array) -> Array:
    """The pull on a unit of volume, over the gap, between particles with these surface tensions."""
    q = pair.distance * (1 / spacing)
    return (
        (own + other) * (q - _NEUTRAL) * jnp.maximum(2 - q, 0) ** 2 * (_COHESION / 2 / spacing**3)
    )


def force(s: SPHStructure, index: Array, pos: Vec3, gamma: Array) -> Vec3:
    """On a unit of volume."""

    def blur(pair: Pair) -> Array:
        weight = jnp.maximum(1 - (pair.distance / s.search.reach) ** 2, 0) ** 2
        return lax.optimization_barrier(weight * jnp.abs(pair.side))

    def blurred(values: T) -> T:
        def of_pair(pair: Pair, _: T, other: T) -> T:
            return jax.tree.map(blur(pair).__mul__, other)

        return jax.tree.map(jnp.add, values, pair_sums(s.search, index, of_pair, pos, values))

    def around(pair: Pair, own: Array, other: Array) -> tuple[Vec3, Vec3, Array]:
        rise = pair.gap * (-s.spacing * smoothing.slope(pair, s.spacing))
        pull = lax.optimization_barrier(cohesion(pair, s.spacing, own, other))
        return rise, pair.gap * -pull, blur(pair)

    def turn(pair: Pair, own: tuple[Vec3, Array], other: tuple[Vec3, Array]) -> tuple[Array, Array]:
        along, weight = lax.optimization_barrier((pair.gap.reject(own[0]), blur(pair) * other[1]))
        return weight * along.dot(other[0]), weight * along.dot(along)

    inward, held, count = pair_sums(s.search, index, around, pos, gamma)
    smooth, square = blurred(inward), inward.dot(inward)
    normal = smooth * lax.rsqrt(smooth.dot(smooth) + _FAINT**2)
    normal, area = materialize((normal, square * lax.rsqrt(square + _FAINT**2)))
    turned, spread = pair_sums(s.search, index, turn, pos, (normal, area))
    turned, spread = blurred((turned * area, spread * area))
    curvature = 2 * turned / (spread + (_FAINT * s.spacing) ** 2)
    tension = gamma * safe.smoothstep((count + 1 - _FEW) / (_MANY - _FEW))
    pull = inward * (tension * curvature * (_ONE_SIDED / s.spacing))
    shares = tension * area / (jnp.sum(tension * area) + jnp.finfo(area.dtype).tiny ** 0.4)
    return held + pull - Vec3(*map(jnp.sum, pull)) * shares


def longest_step(spacing: float, gamma: Array, rho: Array) -> Array:
    tension = jnp.max(gamma) + jnp.finfo(gamma.dtype).tiny ** 0.5
    return 0.4 * jnp.sqrt(spacing**3 * jnp.min(rho) / tension)
