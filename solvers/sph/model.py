"""The parameters of the SPH solver."""

import math

from jax import Array

from ..continuum.planes import Bounds
from ..core.pytree import Static, Struct, array, static
from ..particles.cells import Search


class SPHStructure(Static):
    spacing: float  # of particles at rest, m
    bounds: Bounds
    search: Search
    incompressible: bool
    no_slip: bool
    iterations: int | None
    tolerance: float | None

    @property
    def walled_axes(self) -> list[int]:
        return [axis for axis, period in enumerate(self.search.periods) if not period]


class SPHModel(Struct):
    """The first three have a row for each particle."""

    structure: SPHStructure = static()
    rho: Array = array(1, between=(0, math.inf))  # at rest, kg/m^3
    mu: Array = array(1, nonnegative=True)  # dynamic viscosity, Pa s
    gamma: Array | None = array(1, nonnegative=True)  # surface tension, N/m; None if none has any
    sound_speed: Array = array(0, between=(0, math.inf))  # m/s
    gravity: Array | None = array(1)  # set only where it differs from the scene's
