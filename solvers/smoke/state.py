"""The state of the smoke solver."""

import jax.numpy as jnp
from jax import Array

from ..core import safe
from ..core.pytree import Struct, array
from ..core.status import is_bounded


class SmokeSolverState(Struct):
    """All but `vel` have a row for each entity."""

    vel: Array = array(4)  # (3, nx, ny, nz) of the air, at each cell's lower faces, m/s
    density: Array = array(4)  # (entities, nx, ny, nz)
    jet_pos: Array = array(2, role="control")  # (entities, 3) the centre of its region, m
    jet_vel: Array = array(2, role="control")  # (entities, 3) m/s
    jet_rate: Array = array(1, role="control")  # 1/s; 0 for no jet


def is_sound(state: SmokeSolverState) -> Array:
    return is_bounded(state.density, state.vel) & jnp.all(jnp.isfinite(state.jet_pos))


def frozen(state: SmokeSolverState) -> SmokeSolverState:
    """The state to keep after a step from `state` failed: the same, less any non-finite input."""
    controls = ("jet_pos", "jet_vel", "jet_rate")
    return state.replace(**{name: safe.finite_or(getattr(state, name), 0.0) for name in controls})
