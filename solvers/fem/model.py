"""The parameters of the FEM solver."""

import math

from jax import Array

from ..continuum.planes import Bounds
from ..core.pytree import Static, Struct, array, static


class FEMStructure(Static):
    """The first five have an entry for each entity."""

    n_vertices: tuple[int, ...]
    n_elements: tuple[int, ...]
    n_groups: tuple[int, ...]  # of muscle; 0 for a passive material
    laws: tuple[str, ...]  # keys of `ELASTICITY`
    damped: tuple[bool, ...]
    integrator: str
    bounds: Bounds | None
    iterations: int | None
    tolerance: float | None


class FEMModel(Struct):
    """A parameter is None if no entity has it."""

    structure: FEMStructure = static()
    rest_pos: Array = array(2)  # (vertices, 3) m
    tets: Array = array(2, nonnegative=True)  # (elements, 4) vertices of its entity
    E: Array = array(1, between=(0, math.inf))  # (elements,) Young's modulus, Pa
    nu: Array = array(1, between=(-1, 0.5))  # Poisson's ratio
    rho: Array = array(1, between=(0, math.inf))  # kg/m^3
    damping: Array | None = array(1, nonnegative=True)  # viscosity over stiffness, s
    muscle_direction: Array | None = array(2)  # (elements, 3) unit, at rest
    muscle_group: Array | None = array(1, nonnegative=True)  # among its entity's
    friction: Array = array(1, nonnegative=True)  # (entities,)
    gravity: Array | None = array(1)  # set only where it differs from the scene's
