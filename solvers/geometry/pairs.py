"""Which method makes the contacts of which pair of shapes."""

import functools
from collections.abc import Callable
from typing import NamedTuple

from . import height_field, plane, rounded, solid
from .contact import Contact
from .shapes import ShapePairs, ShapeType


class Collider(NamedTuple):
    contacts: Callable[[ShapePairs], Contact]  # components are (slots, pairs)
    slots: int  # at most


COLLIDERS = {
    "plane-sphere": Collider(plane.sphere, 1),
    "plane-capsule": Collider(plane.capsule, 2),
    "plane-ellipsoid": Collider(plane.ellipsoid, 1),
    "plane-cylinder": Collider(plane.cylinder, 4),
    "plane-box": Collider(plane.box, 4),
    "plane-mesh": Collider(plane.hull, 7),
    "rounded": Collider(rounded.contacts, 2),
    "flat": Collider(functools.partial(solid.contacts, curved=False), solid.SLOTS),
    "curved": Collider(functools.partial(solid.contacts, curved=True), solid.SLOTS),
}
"""A height field has a function of its own, since it takes its heights too."""

CURVED = (ShapeType.ELLIPSOID, ShapeType.CYLINDER)


def family(a: ShapeType, b: ShapeType) -> str:
    """For a pair in order. A "solid" one goes to "curved" if any of them is, or else to "flat"."""
    if a == ShapeType.PLANE:
        return f"plane-{b.name.lower()}"
    if a == ShapeType.HFIELD:
        return "height field"
    return "rounded" if b <= ShapeType.CAPSULE else "solid"


def most_contacts(a: ShapeType, b: ShapeType) -> int:
    """That such a pair can have."""
    if a == ShapeType.PLANE:
        return COLLIDERS[family(a, b)].slots
    if a == ShapeType.HFIELD:
        return height_field.SLOTS
    if {a, b} & {ShapeType.SPHERE, ShapeType.ELLIPSOID}:
        return 1
    return 2 if ShapeType.CAPSULE in (a, b) else solid.SLOTS
