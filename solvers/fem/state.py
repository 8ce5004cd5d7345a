"""The state of the FEM solver."""

import jax.numpy as jnp
from jax import Array

from ..continuum.march import Attached
from ..core import safe
from ..core.pytree import Struct, array
from ..core.status import is_bounded


class FEMSolverState(Struct):
    """All but `actuation` have a row for each vertex."""

    pos: Array = array(2)  # (vertices, 3) m
    vel: Array = array(2)  # (vertices, 3) m/s
    pinned: Array = array(1, role="control")  # 1 for a vertex that is at `target` after each step
    target: Array = array(2, role="control")  # (vertices, 3) m
    support: Array = array(2)  # (vertices, 3) the planes' normal force in the last substep, N
    actuation: Array = array(1, role="control")  # (groups,)
    attached: Attached | None = None


def is_sound(state: FEMSolverState) -> Array:
    return is_bounded(state.pos, state.vel) & jnp.all(jnp.isfinite(state.actuation))


def frozen(state: FEMSolverState) -> FEMSolverState:
    """The state to keep after a step from `state` failed: the same, less any non-finite input."""
    return state.replace(
        target=safe.finite_or(state.target, state.pos),
        actuation=safe.finite_or(state.actuation, 0.0),
    )
