"""The parameters of the PBD solver."""

import math

from jax import Array

from ..continuum.planes import Bounds
from ..core.pytree import Static, Struct, array, static
from ..particles.cells import Search

LOOSE = ("liquid", "particle")
"""The laws whose particles are tied to no others."""


class PBDStructure(Static):
    """The first three have an entry for each entity."""

    n_particles: tuple[int, ...]
    laws: tuple[str, ...]
    groups: tuple[int, ...]  # particles meet those of their own group, and none if it is -1
    spacing: float  # of loose particles, m
    bounds: Bounds | None
    search: Search | None  # None if no particles meet


class PBDModel(Struct):
    """A parameter has a row for each particle, and is None if no entity has it.

    A table of constraints is (corners, colours, constraints of a colour), filled up with the index
    after the last particle. No two of a colour share a particle.
    """

    structure: PBDStructure = static()
    rest_pos: Array = array(2)  # (particles, 3) m
    measure: Array = array(1, between=(0, math.inf))  # its share of length, area or volume
    rho: Array = array(1, between=(0, math.inf))  # its mass over that
    radius: Array = array(1, nonnegative=True)  # at which it touches a plane, m
    size: Array = array(1, nonnegative=True)  # the distance at which it touches another, m
    friction: Array = array(1, nonnegative=True)
    static_friction: Array | None = array(1, nonnegative=True)  # counts where it is the larger
    stretch_compliance: Array | None = array(1, nonnegative=True)  # m/N
    bending_compliance: Array | None = array(1, nonnegative=True)  # rad/(N m)
    volume_compliance: Array | None = array(1, nonnegative=True)  # m^3/Pa
    air_resistance: Array | None = array(1, nonnegative=True)  # kg/m^3
    viscosity: Array | None = array(1, nonnegative=True)  # Pa s
    gravity: Array | None = array(1)  # set only where it differs from the scene's
    hinges: Array | None = array(3, role="cache")  # an edge, then the far corners of its two faces
    joints: Array | None = array(3, role="cache")  # three particles in a row of a rope
    tets: Array | None = array(3, role="cache")
    edges: Array | None = array(3, role="cache")
    faces: Array | None = array(2, role="cache")  # (3, faces) of cloth, with no colours
