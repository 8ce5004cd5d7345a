"""A geom as a few points."""

import itertools

import numpy as np

from ..description import Geom
from ..solvers.geometry.shapes import ShapeType


def outer_points(geom: Geom) -> np.ndarray:
    """On a solid, in its own frame. Their convex hull is close to its shape."""
    if geom.hull is not None:
        return np.asarray(geom.hull.vertices.array * geom.size)
    up, around = np.meshgrid(np.linspace(-0.5, 0.5, 10) * np.pi, np.arange(16) * np.pi / 8)
    ring = np.stack([np.cos(around), np.sin(around), 0 * up], axis=-1).reshape(-1, 3)
    up, z = up.reshape(-1, 1), np.array([0, 0, 1])
    ball, ends = ring * np.cos(up) + z * np.sin(up), z * np.sign(up)
    if geom.type == ShapeType.CAPSULE:
        return np.asarray(ball * geom.size[0] + ends * geom.size[2])
    box = np.array(list(itertools.product((-1, 1), repeat=3)))
    unit = {ShapeType.BOX: box, ShapeType.CYLINDER: ring + ends}.get(geom.type, ball)
    return np.asarray(unit * geom.size)
