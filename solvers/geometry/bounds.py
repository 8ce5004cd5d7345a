"""Cheap lower bounds on distance, by which distant pairs are passed over."""

import functools

import jax.numpy as jnp
import numpy as np
from jax import Array

from ..core.pytree import Struct
from ..core.vector import Mat3, Vec3
from .shapes import Shapes, ShapeType


class Bounds(Struct):
    """The points within `radius` of a box. That is exact for spheres, capsules and boxes."""

    pos: Vec3
    axes: Mat3
    half: Vec3
    radius: Array

    @staticmethod
    def of(shapes: Shapes, rows: Array | np.ndarray) -> "Bounds":
        sphere, capsule = rows == ShapeType.SPHERE.value, rows == ShapeType.CAPSULE.value
        x, y, z = shapes.size
        radius = jnp.where(sphere | capsule, x, 0.0)
        half = Vec3(x - radius, jnp.where(sphere | capsule, 0.0, y), jnp.where(sphere, 0.0, z))
        return Bounds(shapes.pos, shapes.axes, half, radius)

    def extent(self, direction: Vec3) -> Array:
        """How far it reaches from its centre along a unit vector."""
        reaches = (half * jnp.abs(axis.dot(direction)) for axis, half in zip(self.axes, self.half))
        return sum(reaches, self.radius)

    def aligned(self) -> Vec3:
        """The half-extents of the box along the world's axes that holds it."""
        return Vec3(*(self.extent(Vec3.axis(k, self.radius)) for k in range(3)))


def clearance(a: Bounds, b: Bounds, sweep: Vec3 | None) -> Array:
    """The widest gap that stays open across a face of either box, while b moves by `sweep`."""
    offset, gaps = b.pos - a.pos, []
    for own, other in ((a, b), (b, a)):
        for axis, half in zip(own.axes, own.half):
            along = axis.dot(offset)
            apart = jnp.abs(along)
            if sweep is not None:
                apart += jnp.minimum(jnp.sign(along) * axis.dot(sweep), 0.0)
            gaps.append(apart - half - own.radius - other.extent(axis))
    return functools.reduce(jnp.maximum, gaps)
