"""Rigid transforms as 4 x 4 matrices that act on columns."""

from typing import Any

import numpy as np
from numpy.typing import ArrayLike
from scipy.spatial.transform import Rotation

from ...description import Joint
from ...solvers.rigid.topology import JointType

AXES = {"X": 0, "Y": 1, "Z": 2}
NEAR = 5e-4  # metres: the rounding of a stage that was written by hand


def pose(pos: ArrayLike = (0, 0, 0), turn: ArrayLike | None = None) -> np.ndarray:
    matrix = np.eye(4)
    matrix[:3, 3], matrix[:3, :3] = pos, np.eye(3) if turn is None else turn
    return matrix


def between(first: np.ndarray, second: np.ndarray) -> np.ndarray:
    """The second, as the first sees it. The first must be rigid."""
    return np.asarray(inverse(first) @ second)


def inverse(rigid: np.ndarray) -> np.ndarray:
    return pose(-rigid[:3, :3].T @ rigid[:3, 3], rigid[:3, :3].T)


def without_scale(affine: np.ndarray) -> np.ndarray:
    """The nearest rigid transform. As in USD, a mirror is a negative scale on all three axes."""
    u, _, vt = np.linalg.svd(affine[:3, :3])
    return pose(affine[:3, 3], u @ vt * np.sign(np.linalg.det(u @ vt)))


def fields(rigid: np.ndarray, prefix: str = "") -> dict[str, Any]:
    """The `pos` and `quat` of a record."""
    quat = Rotation.from_matrix(rigid[:3, :3]).as_quat(canonical=True, scalar_first=True)
    return {f"{prefix}pos": rigid[:3, 3], f"{prefix}quat": quat}


def z_along(axis: int) -> np.ndarray:
    """The rotation that takes z to a coordinate axis."""
    return np.roll(np.eye(3), axis + 1, axis=0)


def motion(joints: list[Joint]) -> np.ndarray:
    """What the joints of a link do to it, at their start."""
    total = np.eye(4)
    for joint in joints:
        move = np.multiply(joint.axis, joint.start - joint.reference)
        if joint.type == JointType.SLIDE:
            total = total @ pose(move)
        elif joint.type == JointType.HINGE:
            turn = Rotation.from_rotvec(move).as_matrix()
            total = total @ pose(joint.anchor - turn @ joint.anchor, turn)
    return total


def agree(first: np.ndarray, second: np.ndarray) -> bool:
    """Whether two poses are within half a millimetre and about half a degree."""
    gap = between(first, second) - np.eye(4)
    return bool(np.abs(gap[:3, 3]).max() < NEAR and np.abs(gap[:3, :3]).max() < 0.01)
