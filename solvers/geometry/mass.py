"""Volumes and second moments of solid shapes.

`xp` is `numpy` when a file is read, and `jax.numpy` when a size is differentiated.
"""

import math
from types import ModuleType
from typing import Any

from .shapes import ShapeType

# The volume of each shape that spans -1 to 1, and its mean x^2, y^2 and z^2.
_UNIT = {
    ShapeType.PLANE: (0.0, (0.0, 0.0, 0.0)),
    ShapeType.HFIELD: (0.0, (0.0, 0.0, 0.0)),
    ShapeType.SPHERE: (4 * math.pi / 3, (1 / 5, 1 / 5, 1 / 5)),
    ShapeType.ELLIPSOID: (4 * math.pi / 3, (1 / 5, 1 / 5, 1 / 5)),
    ShapeType.CYLINDER: (2 * math.pi, (1 / 4, 1 / 4, 1 / 3)),
    ShapeType.BOX: (8.0, (1 / 3, 1 / 3, 1 / 3)),
}


def moments(xp: ModuleType, kind: ShapeType, size: Any, hull: Any = None) -> tuple[Any, Any, Any]:
    """The volume, the centroid, and the spread: the mean of r r^T about the centroid.

    A mesh takes them from `hull`, which holds them for a size of 1.
    """
    if kind == ShapeType.CAPSULE:
        r, h = size[0], size[2]
        tube, caps = 2 * math.pi * r**2 * h, 4 * math.pi * r**3 / 3
        across = tube * r**2 / 4 + caps * r**2 / 5
        along = tube * h**2 / 3 + caps * (h**2 + 3 * h * r / 4 + r**2 / 5)
        return tube + caps, 0 * size, xp.diag(xp.stack([across, across, along])) / (tube + caps)
    if kind == ShapeType.MESH:
        volume, centroid = hull.volume, xp.asarray(hull.centroid, size.dtype)
        spread = xp.asarray(hull.spread, size.dtype)
    else:
        volume, centroid = _UNIT[kind][0], 0.0
        spread = xp.diag(xp.asarray(_UNIT[kind][1], size.dtype))
    return volume * xp.prod(size), centroid * size, spread * xp.outer(size, size)


def inertia_from_spread(xp: ModuleType, spread: Any) -> Any:
    """The inertia of a unit mass: tr(S) - S."""
    return xp.trace(spread) * xp.eye(3, dtype=spread.dtype) - spread


def spread_from_inertia(xp: ModuleType, inertia: Any) -> Any:
    """The inverse of `inertia_from_spread`."""
    return xp.trace(inertia) / 2 * xp.eye(3, dtype=inertia.dtype) - inertia
