"""Points on the surface of a geom, whose convex hull is close to its shape."""

from typing import Any

import numpy as np

from ..assets.outer_points import outer_points
from ..assets.rotations import to_matrix
from ..sim.model import Model
from ..sim.state import SimState


def surface_points(geom: Any, model: Model, state: SimState) -> np.ndarray:
    """(..., points, 3) in the world, with the leading axes of `state`."""
    pos, quat = (np.asarray(get(model=model, state=state)) for get in (geom.get_pos, geom.get_quat))
    axes = np.apply_along_axis(to_matrix, -1, quat)
    return np.asarray(pos[..., None, :] + outer_points(geom.desc) @ np.swapaxes(axes, -1, -2))
