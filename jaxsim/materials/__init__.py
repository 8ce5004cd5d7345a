"""What an entity is made of. The material decides which solver moves it."""

from .base import Kinematic, Material, Rigid, Tool
from .continuum import FEM, MPM
from .fluids import SF, SPH
from .pbd import PBD

__all__ = ["FEM", "MPM", "PBD", "SF", "SPH", "Kinematic", "Material", "Rigid", "Tool"]
