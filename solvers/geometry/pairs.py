"""Which function makes the contacts of which pair of shapes."""

from collections.abc import Callable
from typing import Any, NamedTuple

import jax.numpy as jnp
import numpy as np
from jax import Array

from . import plane, rounded
from .contact import Contact
from .shapes import Shapes, ShapeType


class Collider(NamedTuple):
    """Each function works on many pairs at once."""

    contacts: Callable[..., list[Contact]]  # (a, b) -> a fixed number of slots
    view: Callable[[Shapes, np.ndarray], Any] = lambda shapes, types: shapes  # what a and b are
    separation: Callable[[Any, Any], Array] | None = None  # cheap, to pass over distant pairs


_ROUNDED = Collider(rounded.contacts, rounded.segments, rounded.separation)

COLLIDERS = {
    (ShapeType.PLANE, ShapeType.SPHERE): (Collider(plane.sphere), 1),
    (ShapeType.PLANE, ShapeType.CAPSULE): (Collider(plane.capsule), 2),
    (ShapeType.PLANE, ShapeType.ELLIPSOID): (Collider(plane.ellipsoid), 1),
    (ShapeType.PLANE, ShapeType.CYLINDER): (Collider(plane.cylinder), 4),
    (ShapeType.PLANE, ShapeType.BOX): (Collider(plane.box), 4),
    (ShapeType.PLANE, ShapeType.MESH): (Collider(plane.hull), 4),
    (ShapeType.SPHERE, ShapeType.SPHERE): (_ROUNDED, 1),
    (ShapeType.SPHERE, ShapeType.CAPSULE): (_ROUNDED, 1),
    (ShapeType.CAPSULE, ShapeType.CAPSULE): (_ROUNDED, 2),
}
"""The collider of each pair of types, and the most contacts that such a pair can have."""


def boxes_overlap(a: Shapes, b: Shapes) -> Array:
    """False where a face of one box separates it from the other; so never wrongly false."""
    overlap = jnp.ones_like(a.size.x, dtype=bool)
    for axis in (*a.axes, *b.axes):
        reach = sum(
            half * jnp.abs(edge.dot(axis)) for s in (a, b) for edge, half in zip(s.axes, s.size)
        )
        overlap &= jnp.abs(axis.dot(b.pos - a.pos)) < reach
    return overlap
