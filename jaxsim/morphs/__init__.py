"""The shape of an entity, and where it starts."""

from .base import FileMorph as FileMorph
from .base import Morph
from .mjcf import MJCF
from .shapes import Box, Capsule, Cylinder, Ellipsoid, Line, Mesh, Nowhere, Plane, Sheet, Sphere
from .terrain import Terrain
from .urdf import URDF
from .usd import USD

__all__ = [
    "MJCF",
    "URDF",
    "USD",
    "Box",
    "Capsule",
    "Cylinder",
    "Ellipsoid",
    "Line",
    "Mesh",
    "Morph",
    "Nowhere",
    "Plane",
    "Sheet",
    "Sphere",
    "Terrain",
]
