"""A Hill-type muscle, with MuJoCo's curves: tension = FL(l) FV(v) activation + FP(l).

l is in optimal lengths, and v in top speeds. Each curve is made of parabolas, with no kink.
"""

import jax.numpy as jnp
from jax import Array

from ..core import safe
from .mechanisms import Muscles


def _ease(x: Array) -> Array:
    """From 0 at x = 0 to 1 at x = 1, by two parabolas."""
    x = safe.clip(x, 0.0, 1.0)
    return jnp.where(x < 0.5, 2 * x * x, 1 - 2 * (1 - x) ** 2)


def curves(own: Muscles, length: Array, velocity: Array) -> tuple[Array, Array]:
    """The gain and the bias. A muscle pulls, so both are negative."""
    x = safe.divide(length - own.tendon_length, own.optimal_length)
    v = safe.divide(velocity, own.optimal_length * own.top_speed)
    overstretch = (x - 1) / (own.longest - 1)
    by_length = _ease(jnp.where(x < 1, (x - own.shortest) / (1 - own.shortest), 1 - overstretch))
    spare = own.stretched_force - 1
    yielding = own.stretched_force - safe.divide(jnp.maximum(spare - v, 0.0) ** 2, spare)
    by_velocity = jnp.where(v > 0, yielding, jnp.maximum(v + 1, 0.0) ** 2)
    passive = jnp.where(overstretch < 0.5, _ease(overstretch), 2 * overstretch - 0.5)
    return -own.active_force * by_length * by_velocity, -own.passive_force * passive


def excitation(control: Array, activation: Array, times: Array) -> Array:
    """The rate of the activation (Millard et al., 2013), which rises faster than it falls."""
    to_rise, to_fall, width = times.T
    level, lag = 0.5 + 1.5 * safe.clip(activation, 0.0, 1.0), safe.clip(control, 0, 1) - activation
    x = safe.clip(safe.divide(lag, width) + 0.5, 0.0, 1.0)
    rising = jnp.where(width > 0, x**3 * (10 + x * (6 * x - 15)), (lag > 0).astype(x.dtype))
    return safe.divide(lag, rising * to_rise * level + (1 - rising) * to_fall / level)
