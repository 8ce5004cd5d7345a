"""The failures that a step can report."""

import enum

import jax.numpy as jnp
from jax import Array


class Status(enum.IntFlag):
    """Bits of `state.status`. A bit stays set until its environment is reset."""

    OK = 0
    BLOW_UP = 1
    CONTACT_OVERFLOW = 2
    NEIGHBOR_OVERFLOW = 4
    OUT_OF_BOUNDS = 8
    UNSTABLE = 16
    NOT_CONVERGED = 32
    UNSUPPORTED_CONTACT = 64


def flag(bit: Status, condition: Array | bool) -> Array:
    """`bit` where `condition` holds, else 0."""
    return jnp.where(condition, jnp.int32(bit.value), jnp.int32(0))
