"""The parameters of the smoke solver."""

from jax import Array

from ..core.pytree import Static, Struct, array, static
from .grid import Grid


class SmokeStructure(Static):
    grid: Grid
    tolerance: float | None


class SmokeModel(Struct):
    """All but the last two have a row for each entity, which is one kind of smoke."""

    structure: SmokeStructure = static()
    region: Array = array(4, nonnegative=True)  # the share of each cell that its morph covers
    center: Array = array(2)  # (entities, 3) of that region, m
    density: Array = array(1, nonnegative=True)  # of the smoke that its jet gives
    buoyancy: Array = array(1)  # how much lighter than air it is, as a share, at density 1
    decay: Array = array(1, nonnegative=True)  # 1/s
    vorticity: Array = array(0, nonnegative=True)  # the strength of confinement
    gravity: Array | None = array(1)  # set only where it differs from the scene's
