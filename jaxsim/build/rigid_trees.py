"""The trees of all rigid entities as one, and the poses in which they start."""

from collections.abc import Sequence
from typing import Any

import numpy as np

from .. import description
from ..assets.rotations import multiply, to_matrix
from ..description import EntityDescription, RigidBodies
from ..errors import SceneError
from ..solvers.rigid.topology import JointType


def attachments(entities: Sequence[EntityDescription]) -> dict[int, int]:
    """For each base that is attached, its parent, as rows among the links of `entities`."""
    rows: dict[tuple[str, str], int] = {}
    found, start = {}, 0
    for entity in entities:
        if (mount := entity.body.mount) is not None:
            if (mount.entity, mount.link) not in rows:
                raise SceneError(
                    f"Entity {entity.name!r} is attached to link {mount.link!r} of "
                    f"{mount.entity!r}, so it cannot be in a scene without that. Remove "
                    f"{entity.name!r} before {mount.entity!r}, or copy it after."
                )
            found[start + entity.body.base] = rows[mount.entity, mount.link]
        rows |= {(entity.name, link.name): start + i for i, link in enumerate(entity.body.links)}
        start += len(entity.body.links)
    return found


def merged(entities: Sequence[EntityDescription]) -> RigidBodies:
    """All entities as one, with indices that count across them."""
    parts: dict[str, list[Any]] = {kind: [] for kind in RigidBodies.ROWS}
    for entity in entities:
        starts = {kind: len(rows) for kind, rows in parts.items()}
        for kind, rows in parts.items():
            rows += [item._shifted(starts) for item in getattr(entity.body, kind)]
    links = parts["links"]
    for base, parent in attachments(entities).items():
        links[base] = links[base].replace(parent=parent, point_mass=False)
        links[parent] = links[parent].replace(point_mass=False)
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
    mounts = [(*body.pos, *body.quat) for body in bodies for _ in body.mounted_links]
    return qpos_of(bodies, "start"), np.array(mounts, float).reshape(-1, 7)
