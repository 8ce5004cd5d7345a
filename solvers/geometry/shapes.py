"""The kinds of shape, and a set of them placed in the world."""

import enum

import jax.numpy as jnp
import numpy as np
from jax import Array

from ..core.pytree import Struct, array
from ..core.vector import Mat3, Vec3

_FEW_VERTICES = 32


class ShapeType(enum.IntEnum):
    """In a pair of shapes, the one with the lower value comes first."""

    PLANE = 0
    HFIELD = 1
    SPHERE = 2
    CAPSULE = 3
    ELLIPSOID = 4
    CYLINDER = 5
    BOX = 6
    MESH = 7

    @property
    def is_ground(self) -> bool:
        """Planes and height fields have no volume, and do not collide with each other."""
        return self <= ShapeType.HFIELD


class Shapes(Struct):
    """Shapes in the world. A plane's normal and a capsule's or cylinder's axis are `axes.z`.

    `size` holds half-extents along the axes. For a capsule it is (radius, radius, half the length
    of the straight part). It scales a mesh's hull and a height field, which span -1 to 1.
    """

    pos: Vec3
    axes: Mat3
    size: Vec3

    def moved(self, shift: Vec3) -> "Shapes":
        return self.replace(pos=self.pos + shift)


class Polytopes(Struct):
    """The flat part of each shape at a size of 1, padded with repeats.

    The first rows are those of the `ShapeType` values, and hulls go on from that of a mesh.
    """

    vertices: Array = array(3, role="cache")  # (rows, 3, vertices)
    normals: Array = array(3, role="cache")  # (rows, 3, faces), largest face first; 0 if none
    faces: Array = array(4, role="cache")  # (rows, faces, corners, 3), anticlockwise

    @property
    def are_long(self) -> bool:
        """Whether a search runs faster along the vertices of one pair than across the pairs."""
        return self.vertices.shape[-1] > _FEW_VERTICES

    def vertex(self, rows: Array | np.ndarray, index: Array) -> Vec3:
        return Vec3.of(jnp.asarray(self.vertices)[rows, :, index])

    def all_vertices(self, rows: Array | np.ndarray) -> Vec3:
        """Along a first axis."""
        return Vec3(*jnp.moveaxis(jnp.asarray(self.vertices)[rows], 0, -1))


class ShapePairs(Struct):
    """What a collider is asked about. The last axis of everything runs over the pairs."""

    a: Shapes
    b: Shapes
    rows: Array | np.ndarray  # (2, pairs) in `polytopes`
    reach: Array  # the distance beyond which a contact is of no interest
    sweep: Vec3 | None  # how far b is about to move against a
    polytopes: Polytopes | None


def breadth(size: Vec3) -> Array:
    """The middle half-extent: a length that neither a needle nor a plate distorts."""
    x, y, z = size
    return jnp.maximum(jnp.minimum(x, y), jnp.minimum(jnp.maximum(x, y), z))
