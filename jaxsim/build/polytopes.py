"""The tables of vertices and faces that the convex collider reads."""

import itertools
from collections.abc import Collection, Sequence
from typing import Any, NamedTuple

import numpy as np
from scipy.spatial import ConvexHull

from ..solvers.geometry.shapes import Polytopes, ShapeType

MOST_CORNERS = 8
"""A face with more is cut down to these, inside its own outline."""

_COPLANAR = 2e-3  # radians


class _Polytope(NamedTuple):
    vertices: np.ndarray
    normals: np.ndarray = np.zeros((1, 3))
    faces: Sequence[np.ndarray] = (np.zeros((1, 3)),)


def _outline(points: np.ndarray, normal: np.ndarray) -> np.ndarray:
    """The corners of a convex face, anticlockwise."""
    offsets = points - points.mean(axis=0)
    x = offsets[np.argmax(np.linalg.norm(offsets, axis=1))]
    corners = points[np.argsort(np.arctan2(offsets @ np.cross(normal, x), offsets @ x))]
    while len(corners) > 3:
        before, after = np.roll(corners, 1, axis=0), np.roll(corners, -1, axis=0)
        ears = np.cross(corners - before, after - corners) @ normal
        if len(corners) <= MOST_CORNERS and ears.min() > 1e-9:
            break
        corners = np.delete(corners, ears.argmin(), axis=0)
    return corners


def _hull(vertices: np.ndarray) -> _Polytope:
    hull = ConvexHull(vertices)
    a, b, c = vertices[hull.simplices].swapaxes(0, 1)
    areas, normals = np.linalg.norm(np.cross(b - a, c - a), axis=1), hull.equations[:, :3]
    faces, left = [], np.ones(len(areas), bool)
    for i in np.argsort(-areas, kind="stable"):
        if left[i]:
            own = left & (normals @ normals[i] > 1 - _COPLANAR**2 / 2)
            outline = _outline(vertices[np.unique(hull.simplices[own])], normals[i])
            faces.append((areas[own].sum(), normals[i], outline))
            left &= ~own
    _, face_normals, outlines = zip(*sorted(faces, key=lambda face: -face[0]))
    return _Polytope(vertices, np.array(face_normals), outlines)


def _primitive(kind: ShapeType) -> _Polytope:
    ends = np.array([(0.0, 0, 1), (0, 0, -1)])
    if kind == ShapeType.BOX:
        return _hull(np.array(list(itertools.product((-1.0, 1.0), repeat=3))))
    if kind == ShapeType.CYLINDER:
        turns = 2 * np.pi * np.arange(MOST_CORNERS) / MOST_CORNERS
        rim = np.stack([np.cos(turns), np.sin(turns), 0 * turns], axis=1)
        return _Polytope(ends, ends, (rim + ends[0], rim[::-1] + ends[1]))
    if kind == ShapeType.HFIELD:  # the prism under a triangle, with its top as its only face
        top = np.array([(0.0, 0, 0), (1, 0, 0), (0, 1, 0)])
        return _Polytope(np.concatenate([top, top + ends[1]]), ends[:1], (top,))
    return _Polytope(ends if kind == ShapeType.CAPSULE else np.zeros((1, 3)))


def _padded(arrays: Sequence[np.ndarray], least: int = 1) -> Any:
    most = max(least, *map(len, arrays))
    return np.array([a[np.minimum(np.arange(most), len(a) - 1)] for a in arrays])


def tabulate(kinds: Collection[ShapeType], hulls: Sequence[np.ndarray]) -> Polytopes:
    """For a scene with these kinds of shape, and these hulls in the rows from that of a mesh."""
    rows = [
        _primitive(kind if kind in kinds else ShapeType.SPHERE)
        for kind in ShapeType
        if kind < ShapeType.MESH
    ] + [_hull(vertices) for vertices in hulls]
    corners = max(4, *(len(face) for row in rows for face in row.faces))
    return Polytopes(
        _padded([row.vertices for row in rows]).swapaxes(1, 2),
        _padded([row.normals for row in rows]).swapaxes(1, 2),
        _padded([_padded(row.faces, corners) for row in rows]),
    )
