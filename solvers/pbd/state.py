"""The state of the PBD solver."""

from jax import Array

from ..continuum.march import Attached
from ..core import safe
from ..core.pytree import Struct, array
from ..particles import emission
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
    attached: Attached | None = None


def frozen(state: PBDSolverState) -> PBDSolverState:
    """The state to keep after a step from `state` failed: the same, less any non-finite input."""
    state = emission.frozen(state)
    return state.replace(target=safe.finite_or(state.target, state.pos))
