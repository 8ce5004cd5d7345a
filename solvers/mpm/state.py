"""The state of the MPM solver."""

import jax.numpy as jnp
from jax import Array

from ..continuum.march import Attached
from ..core import safe
from ..core.pytree import Struct, array
from ..particles import emission
from ..particles.emission import Emission


class MPMSolverState(Struct):
    """All but `actuation` and `emission` have a row for each particle."""

    pos: Array = array(2)  # (particles, 3) m
    vel: Array = array(2)  # (particles, 3) m/s
    C: Array = array(3)  # (particles, 3, 3) the velocity gradient, 1/s
    F: Array = array(3)  # (particles, 3, 3) the elastic deformation, before it next yields
    plastic: Array = array(1)  # the log of the change in volume that sand or snow has yielded to
    shear: Array = array(2)  # (particles, 3) how far friction's spring is stretched, m
    active: Array = array(1)  # 0 for a particle that is switched off
    pinned: Array = array(1)  # 1 for one that keeps its velocity whatever the forces
    actuation: Array = array(1, role="control")  # (groups,)
    emission: Emission | None = None
    attached: Attached | None = None


def is_sound(state: MPMSolverState) -> Array:
    finite = jnp.all(jnp.isfinite(state.F)) & jnp.all(jnp.isfinite(state.actuation))
    return emission.is_sound(state) & finite


def frozen(state: MPMSolverState) -> MPMSolverState:
    """The state to keep after a step from `state` failed: the same, less any non-finite input."""
    state = emission.frozen(state)
    return state.replace(actuation=safe.finite_or(state.actuation, 0.0))
