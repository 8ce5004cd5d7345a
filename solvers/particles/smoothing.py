"""How crowded a particle of liquid is, by the cubic spline with a radius of two spacings.

Lengths q and z are in spacings, and each particle stands for a cube of one. On a cubic lattice the
weights sum to 1.000, and their gradient is 2% too steep.

A wall stands for the mirror image of the particle's own layer, smeared over its plane. So a lattice
that ends half a spacing from the wall is exactly as crowded there as within, and the wall's push is
the gradient of an energy.
"""

import math
from typing import NamedTuple

import jax
import jax.numpy as jnp
from jax import Array, lax

from ..continuum.planes import Planes
from ..core.arrays import materialize, matmul
from ..core.vector import Vec3
from .neighbors import Pair

RADIUS = 2.0
OWN_WEIGHT = 1 / math.pi
CLEARANCE = 0.25
"""The least distance of a particle from a wall."""

_SAME_PLACE = 1e-3
_EDDY = 0.5  # as Smagorinsky's constant of about 0.15


def weight(q: Array) -> Array:
    return (jnp.maximum(2 - q, 0) ** 3 / 4 - jnp.maximum(1 - q, 0) ** 3) * OWN_WEIGHT


def share(pair: Pair, spacing: float) -> Array:
    """What the neighbour adds to a particle's crowding."""
    return weight(pair.distance * (1 / spacing)) * jnp.abs(pair.side)


def slope(pair: Pair, spacing: float) -> Array:
    """The gradient of `share` is minus this times the gap.

    Particles in one place do not push each other. That balance would be unstable, and its
    derivatives would grow until they overflowed.
    """
    q = pair.distance * (1 / spacing)
    outer = 0.75 * spacing * jnp.maximum(2 - q, 0) ** 2 * pair.inverse
    inner = jnp.where(q < _SAME_PLACE, 0.0, 3 - 2.25 * q)
    return lax.optimization_barrier(jnp.where(q < 1, inner, outer) * (OWN_WEIGHT / spacing**2))


def force(
    pair: Pair, slope: Array, spacing: float, push: Array, slip: Vec3, mu: Array, rho: Array
) -> Vec3:
    """On a unit of volume: `push` times the gap, and viscosity.

    `mu` is the pair's sum and `rho` its harmonic mean. Viscosity is that of Morris, Fox and Zhu
    (1997), plus eddies at the scale of a particle. Their part grows with the square of the slip, so
    it leaves slow flow alone.
    """
    slip = lax.optimization_barrier(slip)
    parting = slip.dot(pair.gap) * pair.inverse
    eddy = _EDDY * spacing * rho * jnp.abs(parting) * parting * pair.inverse
    push, drag = lax.optimization_barrier((push - slope * eddy, slope * mu))
    return pair.gap * push - slip * drag


def longest_viscous_step(spacing: float, mu: Array, rho: Array) -> Array:
    """The fastest mode decays at under 10 mu / (rho spacing^2), in crowded liquid too."""
    return 0.15 * spacing**2 * jnp.min(rho) / (jnp.max(mu) + jnp.finfo(mu.dtype).tiny ** 0.5)


class Shore(NamedTuple):
    """What all walls and planes together add, for each particle."""

    crowding: Array
    gradient: Vec3  # of that, 1/m
    grip: Array  # the rate at which no slip stops a particle, over its kinematic viscosity


def _layer(z: Array) -> Array:
    """`weight` over a whole plane at this distance."""
    outer, inner = jnp.maximum(2 - z, 0), jnp.maximum(1 - z, 0)
    return outer**4 * (0.25 - outer / 10) - inner**4 * (0.5 - 0.4 * inner)


def shore(planes: Planes, n_walls: int, pos: Vec3, spacing: float) -> Shore:
    """The last `n_walls` of the planes are square to each other. The rest may lie along them."""
    if not len(planes):
        return Shore(pos.x * 0, pos * 0.0, pos.x * 0)
    z = lax.optimization_barrier(jnp.maximum(planes.distances(pos) * (2 / spacing), 0))
    alike = jnp.maximum(matmul(planes.normal, planes.normal.T), 0) ** 2

    def union(layers: Array) -> Array:
        """Planes at right angles cover independent shares. Of parallel ones, the nearest counts."""
        own = list(layers)
        for i in reversed(range(len(own) - n_walls)):
            hidden = sum(alike[i, k] * jnp.minimum(own[i], own[k]) for k in range(i + 1, len(own)))
            own[i] = own[i] - jnp.where(hidden > own[i], own[i], hidden)
        return 1 - math.prod(1 - layer for layer in own)  # type: ignore[return-value]

    crowding, back = jax.vjp(union, lax.optimization_barrier(_layer(z)))
    strength = lax.optimization_barrier(
        back(jnp.ones_like(crowding))[0] * (2 * math.pi * weight(z))
    )
    gradient = Vec3(*matmul(planes.normal.T, strength * z)) * (-2 / spacing)
    return materialize(Shore(crowding, gradient, strength.sum(axis=0) * (4 / spacing**2)))
