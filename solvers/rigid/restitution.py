"""Where a bouncing contact should be at the end of a step, and how fast it should go.

Semi-implicit Euler puts positions exactly on a parabola, whose slope at a step is v + a h / 2. So
the time of impact, the speed then, and the flight after it all have closed forms. They are smooth
in the gap and the velocity, which makes the gradient through a bounce right.
"""

from typing import NamedTuple

import jax.numpy as jnp
from jax import Array

from ..core import safe

_SLOWEST = 1e-3  # m/s; nothing rebounds slower, or it would never come to rest


class Rebound(NamedTuple):
    happens: Array
    gap: Array
    velocity: Array


def rebound(gap: Array, velocity: Array, free: Array, restitution: Array, h: Array) -> Rebound:
    """For contacts that close within the step. `free` is the acceleration of the gap before."""
    gap, approach = jnp.where(gap > 0, gap, 0.0), -(velocity + free * h / 2)
    speed = safe.sqrt(approach**2 - 2 * free * gap)
    after = h - safe.clip(safe.divide(2 * gap, approach + speed), 0.0, h)
    away = restitution * speed
    happens = (approach > 0) & (away > jnp.abs(free) * h + _SLOWEST)
    return Rebound(happens, (away + free * after / 2) * after, away + free * (after - h / 2))
