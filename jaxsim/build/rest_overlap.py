"""The links of a robot whose shapes overlap by design, and so are not meant to collide."""

import numpy as np
from scipy.optimize import linprog
from scipy.spatial import ConvexHull
from scipy.spatial.transform import Rotation

from ..assets.outer_points import outer_points
from ..assets.rotations import to_matrix
from ..description import Geom, RigidBodies
from ..solvers.rigid.topology import JointType

DEPTH = 5e-4
"""Shapes overlap if a ball of this diameter fits in both, in metres."""

Links = frozenset[int]


def _link_frames(body: RigidBodies, part: float) -> list[tuple[np.ndarray, np.ndarray]]:
    """With each hinge this `part` of the way from its start to the middle of its range."""
    frames: list[tuple[np.ndarray, np.ndarray]] = []
    for i, link in enumerate(body.links):
        pos, turn = frames[link.parent] if link.parent >= 0 else (np.zeros(3), np.eye(3))
        pos, turn = pos + turn @ link.pos, turn @ to_matrix(link.quat)
        for joint in (joint for joint in body.joints if joint.link == i):
            middle = np.mean(joint.limit) if np.isfinite(joint.limit).all() else joint.start
            at = joint.start + part * (middle - joint.start)
            if joint.type == JointType.SLIDE:
                pos = pos + turn @ np.multiply(joint.axis, joint.start - joint.reference)
            elif joint.type == JointType.HINGE:
                move = np.multiply(joint.axis, at - joint.reference)
                turned = turn @ Rotation.from_rotvec(move).as_matrix()
                pos, turn = pos + (turn - turned) @ joint.anchor, turned
        frames.append((pos, turn))
    return frames


def _overlap(a: np.ndarray, b: np.ndarray) -> bool:
    if np.any(np.minimum(a.max(0), b.max(0)) - np.maximum(a.min(0), b.min(0)) < DEPTH):
        return False
    planes = np.concatenate([ConvexHull(points).equations for points in (a, b)])
    inside = np.column_stack([planes[:, :3], np.ones(len(planes))])
    largest_ball = linprog([0, 0, 0, -1], inside, -planes[:, 3], bounds=(None, None))
    return bool(largest_ball.success and 2 * largest_ball.x[3] > DEPTH)


def _overlapping(body: RigidBodies, pairs: list[tuple[Geom, Geom]], part: float) -> set[Links]:
    frames, points = _link_frames(body, part), {}
    for geom in {id(geom): geom for pair in pairs for geom in pair}.values():
        pos, turn = frames[geom.link]
        own = outer_points(geom) @ to_matrix(geom.quat).T + geom.pos
        points[id(geom)] = own @ turn.T + pos
    return {frozenset((a.link, b.link)) for a, b in pairs if _overlap(points[id(a)], points[id(b)])}


def overlapping_links(body: RigidBodies, pairs: list[tuple[Geom, Geom]]) -> set[Links]:
    """Those that overlap at the start, and still do with hinges at or halfway to mid-range.

    The start alone would not do: at zero, a Panda's hand is folded into its forearm. Shapes that
    part only after a long turn overlap at their joint, and pushing them apart would fling the limb.
    """
    first = _overlapping(body, pairs, 0)
    pairs = [(a, b) for a, b in pairs if {a.link, b.link} in first]
    return _overlapping(body, pairs, 0.5) | _overlapping(body, pairs, 1)
