"""The failures that a step can report."""

import enum

import jax.numpy as jnp
from jax import Array

MAX_SPEED = 1e6
"""Beyond this, in m/s or rad/s, a motion has blown up. Its square must be safe in float32."""

MAX_POSITION = 1e9


class Status(enum.IntFlag):
    """Bits of `state.status`. A bit stays set until its environment is reset."""

    OK = 0
    BLOW_UP = 1
    CONTACT_OVERFLOW = 2
    NEIGHBOR_OVERFLOW = 4
    OUT_OF_BOUNDS = 8
    UNSTABLE = 16
    NOT_CONVERGED = 32
    COUPLING_OVERFLOW = 64
    PIERCED = 128
    WELD_OVERFLOW = 256


def flag(bit: Status, condition: Array | bool) -> Array:
    """`bit` where `condition` holds, else 0."""
    return jnp.where(condition, jnp.int32(bit.value), jnp.int32(0))


def is_bounded(position: Array, velocity: Array) -> Array:
    """Whether a motion is finite and has not blown up. NaN fails every comparison."""
    return jnp.all(jnp.abs(velocity) < MAX_SPEED) & jnp.all(jnp.abs(position) < MAX_POSITION)
