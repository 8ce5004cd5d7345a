"""Rotations on the host, in float64, as wxyz."""

from typing import Any

import numpy as np
from numpy.typing import ArrayLike


def _rotation() -> Any:
    from scipy.spatial.transform import Rotation  # slow to import, so not at start-up

    return Rotation


def from_euler(angles: ArrayLike) -> tuple[float, ...]:
    """Radians about the fixed x, y and z axes, in that order: URDF's roll, pitch and yaw."""
    return tuple(_rotation().from_euler("xyz", angles).as_quat(scalar_first=True))


def to_matrix(wxyz: ArrayLike) -> np.ndarray:
    return np.asarray(_rotation().from_quat(np.array(wxyz), scalar_first=True).as_matrix())


def multiply(a: ArrayLike, b: ArrayLike) -> np.ndarray:
    first, second = (_rotation().from_quat(np.array(q), scalar_first=True) for q in (a, b))
    return np.asarray((first * second).as_quat(scalar_first=True))
