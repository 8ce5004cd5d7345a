"""Rotations on the host, in float64, as wxyz. SciPy's are slow to import, and to call."""

import numpy as np
from numpy.typing import ArrayLike


def _unit(wxyz: ArrayLike) -> np.ndarray:
    quat = np.asarray(wxyz, float)
    if not (norm := np.linalg.norm(quat)) > 0:
        raise ValueError(f"the quaternion {quat} is no rotation")
    return np.asarray(quat / norm)


def from_euler(angles: ArrayLike) -> tuple[float, ...]:
    """Radians about the fixed x, y and z axes, in that order: URDF's roll, pitch and yaw."""
    half = np.asarray(angles, float) / 2
    (cx, cy, cz), (sx, sy, sz) = np.cos(half), np.sin(half)
    return (
        cx * cy * cz + sx * sy * sz,
        sx * cy * cz - cx * sy * sz,
        cx * sy * cz + sx * cy * sz,
        cx * cy * sz - sx * sy * cz,
    )


def to_matrix(wxyz: ArrayLike) -> np.ndarray:
    w, x, y, z = _unit(wxyz)
    return np.array(
        [
            [w * w + x * x - y * y - z * z, 2 * (x * y - w * z), 2 * (x * z + w * y)],
            [2 * (x * y + w * z), w * w - x * x + y * y - z * z, 2 * (y * z - w * x)],
            [2 * (x * z - w * y), 2 * (y * z + w * x), w * w - x * x - y * y + z * z],
        ]
    )


def multiply(a: ArrayLike, b: ArrayLike) -> np.ndarray:
    (s, u), (t, v) = ((quat[0], quat[1:]) for quat in (_unit(a), _unit(b)))
    return np.array([s * t - u @ v, *(s * v + t * u + np.cross(u, v))])
