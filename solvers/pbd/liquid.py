"""Position based fluids (Macklin and Mueller, 2013): no particle may be crowded above 1."""

from typing import NamedTuple

import jax.numpy as jnp
from jax import Array

from ..core.arrays import materialize
from ..core.vector import Vec3
from ..particles import smoothing
from ..particles.cells import Search
from ..particles.neighbors import Pair, pair_sums
from ..particles.smoothing import Shore

_SHARE = 0.3  # of the excess that a substep takes out; all constraints act at once
_MOST_EXCESS = 0.1  # that counts, so that particles which were put in one place part gently


class Drops(NamedTuple):
    """What the liquid needs of each particle."""

    present: Array  # 1 for a particle of liquid, else 0
    rho: Array
    yields: Array  # 1 / rho, or 0 if it is pinned
    viscosity: Array
    vel: Vec3


def flow(
    search: Search, spacing: float, index: Array, shore: Shore, pos: Vec3, d: Drops, dt: Array
) -> tuple[Vec3, Vec3]:
    """The moves from pressure and viscosity among particles, and from pressure on the shore."""

    def crowd(pair: Pair, _: tuple[Array, ...], b: tuple[Array, ...]) -> tuple[Array, Vec3, Array]:
        slope = smoothing.slope(pair, spacing) * b[0]
        share = smoothing.share(pair, spacing) * b[0]
        return share, pair.gap * -slope, (slope * pair.distance) ** 2 * b[1]

    share, gradient, others = pair_sums(search, index, crowd, pos, (d.present, 1 / d.rho))
    excess = share + smoothing.OWN_WEIGHT + shore.crowding - 1
    gradient += shore.gradient
    mobility = others + (gradient.dot(gradient) + 0.05 / spacing**2) / d.rho
    pressure = materialize(_SHARE * jnp.clip(excess, 0, _MOST_EXCESS) / (mobility * dt**2))

    def push(pair: Pair, a: tuple[Drops, Array], b: tuple[Drops, Array]) -> Vec3:
        (p, own), (q, other) = a, b
        slope, rho = smoothing.slope(pair, spacing) * q.present, 2 / (1 / p.rho + 1 / q.rho)
        slip, mu = p.vel - q.vel, p.viscosity + q.viscosity
        return smoothing.force(pair, slope, spacing, slope * (own + other), slip, mu, rho)

    force, scale = pair_sums(search, index, push, pos, (d, pressure)), d.present * d.yields * dt**2
    return force * scale, shore.gradient * (-pressure * scale)
