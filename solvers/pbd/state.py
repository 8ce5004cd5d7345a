"""The state of the PBD solver."""

from jax import Array

from ..core import safe
from ..core.pytree import Struct, array
from ..core.status import is_bounded
from ..particles.emission import Emission
from ..particles.neighbors import Neighbors


class PBDSolverState(Struct):
    """The arrays have a row for each particle."""

    pos: Array = array(2)  # (particles, 3) m
    vel: Array = array(2)  # (particles, 3) m/s
    active: Array = array(1)  # 0 for a particle that is switched off
    pinned: Array = array(1, role="control")  # 1 for one that is at `target` after each step
    target: Array = array(2, role="control")  # (particles, 3) m
    neighbors: Neighbors | None = None
    emission: Emission | None = None


def is_sound(state: PBDSolverState) -> Array:
    return is_bounded(state.pos, state.vel)


def frozen(state: PBDSolverState) -> PBDSolverState:
    """The state to keep after a step from `state` failed: the same, less any non-finite input."""
    return state.replace(target=safe.finite_or(state.target, state.pos))
