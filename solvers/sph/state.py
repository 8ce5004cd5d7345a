"""The state of the SPH solver."""

from jax import Array

from ..core.pytree import Struct, array
from ..particles.emission import Emission
from ..particles.neighbors import Neighbors


class SPHSolverState(Struct):
    """The arrays have a row for each particle."""

    pos: Array = array(2)  # (particles, 3) m
    vel: Array = array(2)  # (particles, 3) m/s
    density: Array = array(1)  # as the last substep found it, kg/m^3
    pressure: Array = array(1)  # that acted in the last substep, Pa
    active: Array = array(1)  # 0 for a particle that is switched off
    neighbors: Neighbors
    emission: Emission | None = None
