"""The two sums over neighbours that every substep takes: crowding, and then forces.

Crowding counts particles, not their masses, so it is smooth where liquids of different density meet
(Solenthaler and Pajarola, 2008). Forces within a pair are equal and opposite.
"""

from typing import NamedTuple

import jax.numpy as jnp
from jax import Array

from ..core.arrays import materialize
from ..core.vector import Vec3
from ..particles import smoothing
from ..particles.neighbors import Pair, pair_sums
from ..particles.smoothing import Shore
from . import tension
from .model import SPHModel

_WALL_DRAG = 0.005  # the stress of a smooth wall over rho v^2, in turbulent flow


def crowding(
    model: SPHModel, index: Array, shore: Shore, pos: Vec3, vel: Vec3
) -> tuple[Array, Array | None]:
    """Density over density at rest, and for a compressible liquid the rate of that."""
    s = model.structure

    def of_pair(pair: Pair, own: Vec3 | None, other: Vec3 | None) -> tuple[Array, Array | None]:
        share = smoothing.share(pair, s.spacing)
        if own is None or other is None:
            return share, None
        return share, pair.gap.dot(other - own) * smoothing.slope(pair, s.spacing)

    value, rate = pair_sums(s.search, index, of_pair, pos, None if s.incompressible else vel)
    value += smoothing.OWN_WEIGHT + shore.crowding
    return value, None if rate is None else rate + shore.gradient.dot(vel)


class _Values(NamedTuple):
    vel: Vec3
    mu: Array
    lightness: Array  # 1 / rho
    pressure: Array | None


def accelerations(
    model: SPHModel, index: Array, shore: Shore, pos: Vec3, vel: Vec3, pressure: Array | None
) -> Vec3:
    """From viscosity, surface tension, and any pressure."""
    s = model.structure

    def of_pair(pair: Pair, a: _Values, b: _Values) -> Vec3:
        slope, rho = smoothing.slope(pair, s.spacing), 2 / (a.lightness + b.lightness)
        push = jnp.zeros_like(slope)
        if a.pressure is not None and b.pressure is not None:
            push += slope * (a.pressure + b.pressure)
        return smoothing.force(pair, slope, s.spacing, push, a.vel - b.vel, a.mu + b.mu, rho)

    vel, pressure = materialize((vel, pressure))
    own = _Values(vel, model.mu, 1 / model.rho, pressure)
    force = pair_sums(s.search, index, of_pair, pos, own)
    if model.gamma is not None:
        force += tension.force(s, index, pos, model.gamma)
    return (force if pressure is None else force - shore.gradient * pressure) * own.lightness


def sticking(model: SPHModel, shore: Shore, vel: Vec3) -> Array:
    """The rate at which walls with no slip stop each particle."""
    eddy = _WALL_DRAG / 2 * model.structure.spacing * vel.norm()
    return shore.grip * (model.mu / model.rho + eddy)
