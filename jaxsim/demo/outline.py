"""Points on the surface of a geom, whose convex hull is close to its shape."""

from typing import Any

import numpy as np

from ..assets.rotations import to_matrix
from ..sim.model import Model
from ..sim.state import SimState
from ..solvers.geometry.shapes import ShapeType


def _local_points(geom: Any) -> np.ndarray:
    size = np.array(geom.desc.size)
    if geom.type == ShapeType.MESH:
        return np.array(geom.desc.hull.vertices) * size
    turn, tilt = np.meshgrid(np.linspace(0, 2 * np.pi, 25), np.linspace(-np.pi / 2, np.pi / 2, 14))
    ring = np.stack([np.cos(turn), np.sin(turn), 0 * turn], axis=-1).reshape(-1, 3)
    up = np.sign(tilt).reshape(-1, 1) * np.array([0, 0, 1])
    ball = ring * np.cos(tilt).reshape(-1, 1) + up * np.abs(np.sin(tilt)).reshape(-1, 1)
    if geom.type == ShapeType.CAPSULE:
        return np.asarray(ball * size[0] + up * size[2])
    unit = {ShapeType.BOX: np.sign(ball), ShapeType.CYLINDER: ring + up}.get(geom.type, ball)
    return np.asarray(unit * size)


def surface_points(geom: Any, model: Model, state: SimState) -> np.ndarray:
    """(..., points, 3) in the world, with the leading axes of `state`."""
    pos, quat = (np.asarray(get(model=model, state=state)) for get in (geom.get_pos, geom.get_quat))
    axes = np.apply_along_axis(to_matrix, -1, quat)
    return np.asarray(pos[..., None, :] + _local_points(geom) @ np.swapaxes(axes, -1, -2))
