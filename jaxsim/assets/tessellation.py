"""Primitives as triangles, and the normals that make a mesh look round."""

import functools

import numpy as np

from ..solvers.geometry.shapes import ShapeType

_SIDES, _RINGS = 32, 8  # round the axis, and from the equator to a pole
_CREASE = np.cos(np.radians(35))
_MOST_NEIGHBOURS = 48  # faces round a vertex that are compared with each


def revolved(radii: np.ndarray, heights: np.ndarray, sides: int = _SIDES) -> np.ndarray:
    """(n, 3, 3): the outward triangles of a profile that runs from the bottom up."""
    angle = np.linspace(0, 2 * np.pi, sides + 1) % (2 * np.pi)
    x, y = radii[:, None] * np.cos(angle), radii[:, None] * np.sin(angle)
    p = np.stack([x, y, np.broadcast_to(heights[:, None], x.shape)], axis=-1)
    a, b, c, d = p[:-1, :-1], p[:-1, 1:], p[1:, 1:], p[1:, :-1]
    corners = np.stack([np.stack([a, b, c], 2), np.stack([a, c, d], 2)]).reshape(-1, 3, 3)
    return np.asarray(corners[np.linalg.norm(doubled_areas(corners), axis=1) > 1e-12])


def doubled_areas(corners: np.ndarray) -> np.ndarray:
    return np.cross(corners[:, 1] - corners[:, 0], corners[:, 2] - corners[:, 0])


@functools.lru_cache(maxsize=256)
def unit_shape(kind: ShapeType, length: float = 0.0, rings: int = _RINGS) -> np.ndarray:
    """(n, 3, 3), at a size of 1. A capsule's straight part reaches `length` either way."""
    if kind in (ShapeType.BOX, ShapeType.PLANE):
        top = np.array([[-1, -1, 1], [1, -1, 1], [1, 1, 1], [-1, 1, 1.0]])[[[0, 1, 2], [0, 2, 3]]]
        faces = [np.roll(own, k, axis=2) for k in range(3) for own in (top, -top[:, ::-1])]
        return np.concatenate(faces) if kind == ShapeType.BOX else top * (1, 1, 0)
    if kind == ShapeType.CYLINDER:
        return revolved(np.array([0, 1, 1, 0.0]), np.array([-1, -1, 1, 1.0]))
    angle = np.linspace(0, np.pi / 2, rings + 1)
    radii, heights = np.cos(angle).round(12), np.sin(angle) + length
    return revolved(np.r_[radii[::-1], radii], np.r_[-heights[::-1], heights], 4 * rings)


def scaled_shape(kind: ShapeType, size: np.ndarray) -> tuple[float, np.ndarray]:
    """The `length` of the unit shape for a size, and the scale that gives it that size."""
    if kind != ShapeType.CAPSULE:
        return 0.0, size
    return round(float(size[2] / size[0]), 2), size[[0, 0, 0]]


def corner_normals(corners: np.ndarray) -> np.ndarray:
    """(n, 3, 3): at each corner, the mean by area of the faces there that meet at no crease."""
    areas = doubled_areas(corners.astype(float)).repeat(3, axis=0)
    points = corners.reshape(-1, 3)
    order = np.lexsort(points.T)
    vertex = np.cumsum(np.r_[0, np.diff(points[order], axis=0).any(axis=1)])
    areas = areas[order]
    units = areas / np.maximum(np.linalg.norm(areas, axis=1, keepdims=True), 1e-300)
    sums, first = areas.copy(), np.arange(len(order))
    for gap in range(1, _MOST_NEIGHBOURS):
        first = first[first + gap < len(order)]
        first = first[vertex[first] == vertex[first + gap]]
        a = first[np.einsum("ij,ij->i", units[first], units[first + gap]) > _CREASE]
        sums[a] += areas[a + gap]
        sums[a + gap] += areas[a]
    normals = np.empty_like(sums)
    normals[order] = sums / np.maximum(np.linalg.norm(sums, axis=1, keepdims=True), 1e-300)
    return normals.reshape(-1, 3, 3)
