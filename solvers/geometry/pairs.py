"""Which function makes the contacts of which pair of shapes."""

from collections.abc import Callable
from typing import NamedTuple

import jax.numpy as jnp
from jax import Array

from . import plane, rounded
from .contact import Contact
from .shapes import Shapes, ShapeType


class Collider(NamedTuple):
    contacts: Callable[..., list[Contact]]
    slots: int


COLLIDERS = {
    (ShapeType.PLANE, ShapeType.SPHERE): Collider(plane.sphere, 1),
    (ShapeType.PLANE, ShapeType.CAPSULE): Collider(plane.capsule, 2),
    (ShapeType.PLANE, ShapeType.ELLIPSOID): Collider(plane.ellipsoid, 1),
    (ShapeType.PLANE, ShapeType.CYLINDER): Collider(plane.cylinder, 4),
    (ShapeType.PLANE, ShapeType.BOX): Collider(plane.box, 4),
    (ShapeType.PLANE, ShapeType.MESH): Collider(plane.hull, 4),
    (ShapeType.SPHERE, ShapeType.SPHERE): Collider(rounded.sphere_sphere, 1),
    (ShapeType.SPHERE, ShapeType.CAPSULE): Collider(rounded.sphere_capsule, 1),
    (ShapeType.CAPSULE, ShapeType.CAPSULE): Collider(rounded.capsule_capsule, 2),
}


def boxes_overlap(a: Shapes, b: Shapes) -> Array:
    """False where a face of one box separates it from the other; so never wrongly false."""
    overlap = jnp.ones_like(a.size.x, dtype=bool)
    for axis in (*a.axes, *b.axes):
        reach = sum(
            half * jnp.abs(edge.dot(axis)) for s in (a, b) for edge, half in zip(s.axes, s.size)
        )
        overlap &= jnp.abs(axis.dot(b.pos - a.pos)) < reach
    return overlap
