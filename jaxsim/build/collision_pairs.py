"""Which geoms of a scene may touch."""

import itertools
import warnings
from collections.abc import Sequence
from typing import NamedTuple

import numpy as np

from ..assets.rotations import to_matrix
from ..description import EntityDescription, Geom
from ..errors import AssetError, JaxsimWarning, listing
from ..options import RigidOptions
from ..solvers.geometry.pairs import COLLIDERS
from ..solvers.geometry.shapes import ShapeType

Pairs = tuple[tuple[int, int], ...]


class Placed(NamedTuple):
    row: int
    geom: Geom
    entity: EntityDescription
    body: int  # the nearest link above that has a joint, or -1 if the geom never moves
    parent: int  # the same for the parent of `body`
    tree: int

    @property
    def label(self) -> str:
        return f"{self.geom.type.name.lower()} {self.entity.name}/{self.geom.name}"


def placed_geoms(entities: Sequence[EntityDescription]) -> list[Placed]:
    placed: list[Placed] = []
    for entity in entities:
        topology = entity.body.topology
        body = {-1: -1}
        for link, parent in enumerate(topology.link_parent):
            body[link] = link if link in topology.joint_link else body[parent]
        for geom in entity.body.geoms:
            own = body[geom.link]
            above = body[topology.link_parent[own]] if own >= 0 else -1
            placed.append(
                Placed(len(placed), geom, entity, own, above, topology.link_tree[geom.link])
            )
    return [item for item in placed if item.geom.collides]


def masks_agree(a: EntityDescription, b: EntityDescription) -> bool:
    first, second = a.morph, b.morph
    shared = first.contype & second.conaffinity or second.contype & first.conaffinity
    return bool(shared and first.collision and second.collision)


def _may_touch(a: Placed, b: Placed, options: RigidOptions) -> bool:
    if (a.body < 0 and b.body < 0) or a.geom.type == b.geom.type == ShapeType.PLANE:
        return False
    if a.entity is not b.entity:
        return masks_agree(a.entity, b.entity)
    if not (a.geom.contype & b.geom.conaffinity or b.geom.contype & a.geom.conaffinity):
        return False
    if {(a.geom.link, b.geom.link), (b.geom.link, a.geom.link)} & set(a.entity.body.excludes):
        return False
    if a.body >= 0 and b.body >= 0:
        adjacent = a.body in (b.body, b.parent) or b.body == a.parent
        return not adjacent and (options.enable_self_collision or a.tree != b.tree)
    still, moving = (a, b) if a.body < 0 else (b, a)
    topology = a.entity.body.topology
    if not topology.ancestors[moving.geom.link, still.geom.link]:
        return True
    # A fixed base is part of its robot.
    adjacent = moving.parent < 0 and not a.entity.body.fixed_parents_collide
    return options.enable_self_collision and not adjacent


def find_pairs(entities: Sequence[EntityDescription], options: RigidOptions) -> tuple[Pairs, Pairs]:
    """The pairs that have a collider, sorted by their types, and those that have none."""
    if not options.enable_collision:
        return (), ()
    placed = sorted(placed_geoms(entities), key=lambda item: item.geom.type)
    _warn_of_doubled_floors([item for item in placed if item.geom.type == ShapeType.PLANE])
    pairs = [(a, b) for a, b in itertools.combinations(placed, 2) if _may_touch(a, b, options)]
    pairs.sort(key=lambda pair: (pair[0].geom.type, pair[1].geom.type))
    solved = [(a, b) for a, b in pairs if (a.geom.type, b.geom.type) in COLLIDERS]
    watched = [(a, b) for a, b in pairs if (a.geom.type, b.geom.type) not in COLLIDERS]
    _report_unsupported(watched)
    return (
        tuple((a.row, b.row) for a, b in solved),
        tuple((a.row, b.row) for a, b in watched),
    )


def _report_unsupported(pairs: list[tuple[Placed, Placed]]) -> None:
    rule = "Boxes, cylinders, ellipsoids and meshes collide only with planes."
    for a, b in pairs:
        if a.entity is b.entity:
            one_robot = not _may_touch(a, b, RigidOptions(enable_self_collision=False))
            remedy = (
                "Pass RigidOptions(enable_self_collision=False) to the scene"
                if one_robot
                else "Part them with the file's collision masks"
            )
            raise AssetError(
                f"{getattr(a.entity.morph, 'file', a.entity.name)} needs "
                f"{a.geom.type.name.lower()}-{b.geom.type.name.lower()} collision, which jaxsim "
                f"does not support: {a.label} may touch {b.label}. {rule} {remedy}, or pass "
                "collision=False to the morph."
            )
    if pairs:
        examples = listing((f"{a.label} and {b.label}" for a, b in pairs), most=2)
        warnings.warn(
            f"{rule} These have no contact, and set UNSUPPORTED_CONTACT in the status if they "
            f"meet: {examples}. To let them overlap, set contype= and conaffinity= on the morphs.",
            JaxsimWarning,
            stacklevel=2,
        )


def plane_equation(item: Placed) -> np.ndarray:
    """The normal and the height along it, in the world."""
    body = item.entity.body
    point, normal, link = np.array(item.geom.pos), to_matrix(item.geom.quat)[:, 2], item.geom.link
    above = [body.links[i] for i in np.flatnonzero(body.topology.ancestors[link])[::-1]]
    for pos, quat in [*((frame.pos, frame.quat) for frame in above), (body.pos, body.quat)]:
        point, normal = pos + to_matrix(quat) @ point, to_matrix(quat) @ normal
    return np.append(normal, normal @ point)


def _warn_of_doubled_floors(planes: list[Placed]) -> None:
    for a, b in itertools.combinations(planes, 2):
        if a.entity is not b.entity and np.allclose(
            plane_equation(a), plane_equation(b), atol=1e-6
        ):
            warnings.warn(
                f"The floor is doubled: {a.label} and {b.label} coincide, so contact with it is "
                "twice as stiff. Remove one of the planes.",
                JaxsimWarning,
                stacklevel=2,
            )
            return
