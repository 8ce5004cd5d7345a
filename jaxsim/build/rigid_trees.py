"""The trees of all rigid entities as one, and the poses in which they start."""

from collections.abc import Sequence
from typing import Any

import numpy as np

from .. import description
from ..assets.rotations import multiply, to_matrix
from ..description import RigidBodies
from ..solvers.rigid.topology import JointType


def merged(bodies: Sequence[RigidBodies]) -> RigidBodies:
    """All entities as one, with indices that count across them."""
    parts: dict[str, list[Any]] = {kind: [] for kind in RigidBodies.ROWS}
    for body in bodies:
        starts = {kind: len(rows) for kind, rows in parts.items()}
        for kind, rows in parts.items():
            rows += [item.shifted(starts) for item in getattr(body, kind)]
    return RigidBodies(**parts)


def qpos_of(bodies: Sequence[RigidBodies], scalar: str) -> Any:
    """Hinges and slides at their field `scalar`, and free links where the morph puts them."""
    values: list[float] = []
    for body in bodies:
        for joint in body.joints:
            link = body.links[joint.link]
            if joint.type == JointType.FREE:
                values += [
                    *(body.pos + to_matrix(body.quat) @ link.pos),
                    *multiply(body.quat, link.quat),
                ]
            else:
                values += (
                    description.IDENTITY
                    if joint.type == JointType.BALL
                    else [getattr(joint, scalar)]
                )
    return np.array(values, float)


def start_of(bodies: Sequence[RigidBodies]) -> tuple[Any, Any]:
    """The first `qpos` and `mounts`."""
    mounts = [(*body.pos, *body.quat) for body in bodies for _ in body.topology.mounted_links]
    return qpos_of(bodies, "start"), np.array(mounts, float).reshape(-1, 7)
