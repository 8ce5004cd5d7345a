"""What an integrator is given, and what it advances."""

from jax import Array

from ..continuum.elasticity import Fibres
from ..continuum.planes import Planes
from ..core.pytree import Struct, static
from ..core.vector import Vec3
from .elements import Elements
from .model import FEMStructure


class Setting(Struct):
    """All that stays the same through the substeps of a step."""

    structure: FEMStructure = static()
    dt: Array
    gravity: Vec3  # with any force fields, and then of each vertex
    elements: Elements
    fibres: Fibres | None
    planes: Planes
    friction: Array  # of each vertex
    pinned: Array
    pinned_vel: Vec3  # which takes a pinned vertex to its target


class Motion(Struct):
    pos: Vec3
    vel: Vec3
    support: Vec3
    status: Array
