"""Which colliders a stage keeps apart: filtered pairs, collision groups and joints."""

from typing import Any

import numpy as np
from pxr import UsdPhysics

from . import mujoco_schemas
from .contents import Collider, Contents, ancestry
from .graph import articulations
from .joints import Connection
from .stage import Prim, Stage, schemas

_SELF_COLLISION = ("physxArticulation:enabledSelfCollisions", "newton:selfCollisionEnabled")


def _by_group(stage: Stage, groups: list[Prim], colliders: list[Collider]) -> np.ndarray:
    """Groups that share a `mergeGroup` are one. An inverted one meets only those that it lists."""
    merged = {own: str(stage.raw(own, "physics:mergeGroup") or own.GetPath()) for own in groups}
    members = {name: np.zeros(len(colliders), bool) for name in merged.values()}
    for group in groups:
        query = (
            UsdPhysics.CollisionGroup(group).GetCollidersCollectionAPI().ComputeMembershipQuery()
        )
        inside = [query.IsPathIncluded(own.prim.GetPath()) for own in colliders]
        members[merged[group]] |= np.array(inside, bool)
    apart = np.zeros((len(colliders),) * 2, bool)
    for name, own in members.items():
        listed, inverted = np.zeros(len(colliders), bool), False
        for group in (group for group in groups if merged[group] == name):
            inverted |= stage.flag(group, "physics:invertFilteredGroups", False)
            for other in stage.targets(group, "physics:filteredGroups", required=False):
                listed |= members[merged[other]] if other in merged else False
        apart |= np.outer(own, listed ^ inverted)
    return apart


def kept_apart(
    stage: Stage, contents: Contents, colliders: list[Collider], connections: list[Connection]
) -> np.ndarray:
    """For each two colliders, whether they pass through each other."""
    under: dict[Prim, list[int]] = {}
    owned: dict[Prim, list[int]] = {}
    for k, collider in enumerate(colliders):
        owned.setdefault(collider.body, []).append(k)
        for prim in ancestry(collider.prim):
            under.setdefault(prim, []).append(k)

    def of(prim: Prim) -> list[int]:
        """A body stands for its own colliders, and not for those of bodies nested in it."""
        return (owned if prim in contents.bodies else under).get(prim, [])

    bits = [mujoco_schemas.masks(stage, own.settings) for own in colliders]
    meet = np.bitwise_and.outer(*np.array(bits, np.uint32).reshape(-1, 2).T) > 0
    apart = ~(meet | meet.T) | _by_group(stage, contents.groups, colliders)
    for prim in contents.prims:
        if "PhysicsFilteredPairsAPI" in schemas(prim):
            for other in stage.targets(prim, "physics:filteredPairs", required=False):
                apart[np.ix_(of(prim), of(other))] = True
    for own in connections:
        if not stage.flag(own.prim, "physics:collisionEnabled", False):
            sides = [
                of(body) if body else [k for k in of(end) if colliders[k].settings == end]
                for body, end in zip(own.bodies, own.ends)
            ]
            apart[np.ix_(*sides)] = True
        elif None not in own.bodies:
            stage.ignored(own.prim, "physics:collisionEnabled: a link never meets its parent")
    for root, bodies in articulations(contents.bodies, connections):
        if not all(stage.flag(root, name, True) for name in _SELF_COLLISION):
            inside = [k for body in bodies for k in of(body)]
            apart[np.ix_(inside, inside)] = True
    return np.asarray(apart | apart.T)


def _masks(apart: np.ndarray) -> list[dict[str, int]]:
    """A `contype` and a `conaffinity` for each: colliders that are treated alike share a bit."""
    if not apart.any():
        return [{}] * len(apart)
    _, first, kinds = np.unique(apart, axis=0, return_index=True, return_inverse=True)
    meets = [sum(1 << int(k) for k in np.flatnonzero(~apart[row, first])) for row in first]
    return [{"contype": 1 << kind, "conaffinity": meets[kind]} for kind in kinds.ravel().tolist()]


def excludes_and_masks(apart: np.ndarray, link: np.ndarray) -> tuple[Any, list[dict[str, int]]]:
    """Two links are excluded if no shapes of theirs meet. The other filters become masks."""
    links, which = np.unique(link, return_inverse=True)
    owns = np.eye(len(links))[which]
    whole = owns.T @ ~apart @ owns == 0
    rest = apart & ~whole[np.ix_(which, which)] & (link[:, None] != link)
    return links[np.argwhere(np.triu(whole, 1))], _masks(rest)
