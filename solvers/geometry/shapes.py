"""The kinds of shape, and a set of them placed in the world."""

import enum

from ..core.pytree import Struct
from ..core.vector import Mat3, Vec3


class ShapeType(enum.IntEnum):
    """In a pair of shapes, the one with the lower value comes first."""

    PLANE = 0
    SPHERE = 1
    CAPSULE = 2
    ELLIPSOID = 3
    CYLINDER = 4
    BOX = 5
    MESH = 6


class Shapes(Struct):
    """Shapes in the world. A plane's normal and a capsule's or cylinder's axis are `axes.z`.

    `size` holds half-extents along the axes. For a capsule it is (radius, radius, half the length
    of the straight part), and for a mesh it scales a hull that spans -1 to 1.
    """

    pos: Vec3
    axes: Mat3
    size: Vec3
