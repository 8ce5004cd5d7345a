"""Keeping the volume of a liquid.

A particle knows its volume only by summing the divergence that it has seen. The errors of that sum
all go one way, downhill, and a pool would lose a quarter of its depth in seconds. So where the grid
shows that particles are more crowded than they know, they slowly count themselves compressed.
"""

import jax.numpy as jnp
from jax import Array

from ..continuum.planes import Planes
from ..core import safe
from ..core.vector import Mat3, Vec3

_RATE = 5.0  # 1/s
_NOISE = 0.04  # the crowding that evenly spread particles may show


def relief(
    filled: Array, slope: Vec3, f: Mat3, pos: Vec3, planes: Planes, spacing: float, dt: Array
) -> Array:
    """A factor for F, where rest volume fills the share `filled` of the space around a particle.

    The two transfers blur about as a tent that reaches sqrt(3) cells does, so part of that space
    may be beyond the liquid's edge. Planes say how much. For any other edge it follows from the
    `slope` of the share, by cells.
    """
    room = jnp.ones_like(filled)
    for plane in planes:
        reach = jnp.clip(1 - plane.distance(pos) / (3**0.5 * spacing), 0, 1)
        room *= 1 - reach * reach / 2
    by_slope = (filled + safe.sqrt(filled * filled + 6 * slope.dot(slope))) / 2
    crowding = jnp.maximum(filled / room, by_slope)
    excess = jnp.clip(crowding * (f.trace() / 3) ** 3 - (1 + _NOISE), 0, 1)
    return 1 - jnp.minimum(_RATE * dt, 0.1) / 3 * excess
