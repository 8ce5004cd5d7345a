"""Which geoms of a scene may touch."""

import itertools
import warnings
from collections.abc import Container, Sequence
from typing import NamedTuple

import numpy as np

from ..assets.rotations import to_matrix
from ..description import EntityDescription, Geom
from ..errors import JaxsimWarning
from ..morphs import URDF
from ..options import RigidOptions
from ..solvers.geometry.shapes import ShapeType
from .rigid_trees import merged


class Placed(NamedTuple):
    """Links count across the entities."""

    row: int
    geom: Geom
    entity: EntityDescription
    link: int
    lineage: frozenset[int]  # that link, and all above it
    body: int  # the nearest link above that has a joint, or -1 if the geom never moves
    parent: int  # the same for the parent of `body`
    tree: int

    @property
    def label(self) -> str:
        return f"{self.geom.type.name.lower()} {self.entity.name}/{self.geom.name}"

    def is_joined_to(self, other: "Placed") -> bool:
        """Whether they are of one entity, or of two that are attached."""
        return self.entity is other.entity or not self.lineage.isdisjoint(other.lineage)

    @property
    def yields(self) -> bool:
        """Whether a push can move it."""
        return self.body >= 0 and not self.entity.is_tool


Pair = tuple[Placed, Placed]


def placed_geoms(entities: Sequence[EntityDescription], also: Container[int] = ()) -> list[Placed]:
    """Those that collide, and those in the rows `also`."""
    placed: list[Placed] = []
    topology = merged(entities).topology
    body, jointed = {-1: -1}, set(topology.joint_link)
    for link, parent in enumerate(topology.link_parent):
        body[link] = link if link in jointed else body[parent]
    starts = itertools.accumulate((len(entity.body.links) for entity in entities), initial=0)
    for start, entity in zip(starts, entities):
        for geom in entity.body.geoms:
            link = start + geom.link
            above = body[topology.link_parent[body[link]]] if body[link] >= 0 else -1
            lineage = frozenset(np.flatnonzero(topology.ancestors[link]).tolist())
            where = (link, lineage, body[link], above, int(topology.link_tree[link]))
            placed.append(Placed(len(placed), geom, entity, *where))
    return [item for item in placed if item.geom.collides or item.row in also]


def masks_agree(a: EntityDescription, b: EntityDescription) -> bool:
    first, second = a.morph, b.morph
    shared = first.contype & second.conaffinity or second.contype & first.conaffinity
    return bool(shared and first.collision and second.collision)


def _allowed(a: Placed, b: Placed) -> bool:
    """By masks, and by what a file excludes."""
    if a.entity is not b.entity:
        return a.geom.collides and b.geom.collides and masks_agree(a.entity, b.entity)
    if not (a.geom.contype & b.geom.conaffinity or b.geom.contype & a.geom.conaffinity):
        return False
    return {(a.geom.link, b.geom.link), (b.geom.link, a.geom.link)}.isdisjoint(
        a.entity.body.excludes
    )


def _may_touch(a: Placed, b: Placed, options: RigidOptions) -> bool:
    if not ((allowed := _allowed(a, b)) and a.is_joined_to(b)):
        return allowed
    own = a.entity.body if a.entity is b.entity else None
    if a.body >= 0 and b.body >= 0:
        adjacent = a.body == b.parent or b.body == a.parent
        adjacent = a.body == b.body or (adjacent and not (own and own.parents_collide))
        return not adjacent and (options.enable_self_collision or a.tree != b.tree)
    still, moving = (a, b) if a.body < 0 else (b, a)
    if still.link not in moving.lineage:
        return True
    # A fixed base is part of its robot.
    adjacent = moving.parent < 0 and not (own and own.fixed_parents_collide)
    return options.enable_self_collision and not adjacent


def listed_pairs(entities: Sequence[EntityDescription]) -> list[tuple[int, int]]:
    """The rows of the geoms of each `ContactPair`."""
    starts = itertools.accumulate((len(entity.body.geoms) for entity in entities), initial=0)
    return [
        (start + pair.first, start + pair.second)
        for start, entity in zip(starts, entities)
        for pair in entity.body.contact_pairs
    ]


def _without_rest_overlap(pairs: list[Pair], entities: Sequence[EntityDescription]) -> list[Pair]:
    """A URDF has no way to say which links overlap by design, and neither has `attach`."""
    own = [
        (a.row, b.row)
        for a, b in pairs
        if (isinstance(a.entity.morph, URDF) if a.entity is b.entity else a.is_joined_to(b))
    ]
    if not own:
        return pairs
    from .rest_overlap import overlapping_links  # SciPy's geometry is slow to import

    whole = merged(entities)
    links = overlapping_links(whole, [(whole.geoms[a], whole.geoms[b]) for a, b in own])
    return [(a, b) for a, b in pairs if {a.link, b.link} not in links]


def find_pairs(entities: Sequence[EntityDescription], options: RigidOptions) -> list[Pair]:
    """Each has the lower type of shape first."""
    if not options.enable_collision:
        return []
    listed = {frozenset(pair) for pair in listed_pairs(entities)}
    placed = sorted(placed_geoms(entities, set().union(*listed)), key=lambda item: item.geom.type)
    _warn_of_doubled_floors([item for item in placed if item.geom.type == ShapeType.PLANE])
    pairs = [
        (a, b)
        for a, b in itertools.combinations(placed, 2)
        if (a.yields or b.yields)
        and not b.geom.type.is_ground
        and (_may_touch(a, b, options) or {a.row, b.row} in listed)
    ]
    return pairs if options.enable_neutral_collision else _without_rest_overlap(pairs, entities)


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
