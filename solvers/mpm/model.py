"""The parameters of the MPM solver."""

import math

from jax import Array

from ..core.pytree import Static, Struct, array, static
from .grid import Grid


class MPMStructure(Static):
    """The first three have an entry for each entity."""

    n_particles: tuple[int, ...]
    n_groups: tuple[int, ...]  # of muscle; 0 for a passive material
    laws: tuple[str, ...]  # keys of `LAWS`
    grid: Grid


class MPMModel(Struct):
    """All but the last two have a row for each particle. One is None if no entity has it."""

    structure: MPMStructure = static()
    volume: Array = array(1, between=(0, math.inf))  # at rest, m^3
    radius: Array = array(1, nonnegative=True)  # at which it touches a plane, m
    E: Array = array(1, between=(0, math.inf))  # Young's modulus, Pa
    nu: Array = array(1, between=(-1, 0.5))  # Poisson's ratio
    rho: Array = array(1, between=(0, math.inf))  # kg/m^3
    von_mises_yield_stress: Array | None = array(1, nonnegative=True)  # Pa
    friction_angle: Array | None = array(1, nonnegative=True, between=(-math.inf, math.pi / 2))
    yield_lower: Array | None = array(1, nonnegative=True, between=(-math.inf, 1))  # a strain
    yield_higher: Array | None = array(1, nonnegative=True)
    hardening: Array | None = array(1, nonnegative=True)
    viscosity: Array | None = array(1, nonnegative=True)  # Pa s
    muscle_direction: Array | None = array(2)  # (particles, 3) unit, at rest
    muscle_group: Array | None = array(1, nonnegative=True)  # among its entity's
    friction: Array = array(1, nonnegative=True)  # (entities,)
    gravity: Array | None = array(1)  # set only where it differs from the scene's
