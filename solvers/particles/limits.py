"""The failures that a step of particles reports."""

import jax.numpy as jnp
from jax import Array

from ..continuum.planes import Planes
from ..core.status import Status, flag
from ..core.vector import Vec3


def strayed(walls: Planes, pos: Vec3, present: Array, slack: float) -> Array:
    return flag(Status.OUT_OF_BOUNDS, jnp.any(present[None] & (walls.distances(pos) < -slack)))


def outran(stride: Vec3, present: Array, reach: float) -> Array:
    """A particle that goes its whole reach in one substep may pass through another unnoticed."""
    return flag(Status.UNSTABLE, jnp.any(present & (stride.dot(stride) > reach**2)))
