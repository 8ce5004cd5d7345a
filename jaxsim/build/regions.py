"""The space that a geom or a soft entity takes up in one environment, in NumPy."""

import functools
import itertools
from functools import cached_property
from typing import Any

import numpy as np

from ..data import Points
from ..solvers.geometry.height_field import THICKNESS
from ..solvers.geometry.shapes import ShapeType
from .collision_pairs import Placed
from .meetings import Body

_CUBE = np.array([*itertools.product((-1.0, 0.0, 1.0), repeat=3)])
_AROUND = np.array([x / np.linalg.norm(x) for x in _CUBE if np.abs(x).sum() in (1, 3)])
_LATTICE = np.array([*itertools.product(np.linspace(-1, 1, 7), repeat=3)])
_GAP = 0.9  # in spacings: no point among particles is further from the nearest


def tree_of(points: np.ndarray) -> Any:
    from scipy.spatial import cKDTree  # it is slow to import

    return cKDTree(points)


def matrices(wxyz: np.ndarray) -> np.ndarray:
    """Of (n, 4) quaternions, without SciPy."""
    unit = wxyz / np.linalg.norm(wxyz, axis=1, keepdims=True)
    cross = np.cross(np.eye(3), unit[:, None, 1:])
    return np.asarray(np.eye(3) + 2 * (unit[:, :1, None] * cross + cross @ cross))


@functools.lru_cache(maxsize=256)
def _hull_planes(vertices: Points) -> np.ndarray:
    from scipy.spatial import ConvexHull  # it is slow to import

    return np.asarray(ConvexHull(vertices.array).equations)


def _near_cells(corners: np.ndarray, points: np.ndarray, slack: float = 0.0) -> tuple[Any, Any]:
    """Each cell, with each point that is in a ball round it."""
    centres = corners.mean(axis=1)
    radii = np.linalg.norm(corners - centres[:, None], axis=2).max(axis=1) + slack
    near = tree_of(points).query_ball_point(centres, radii)
    cells = np.repeat(np.arange(len(near)), [len(own) for own in near])
    return cells, np.fromiter(itertools.chain.from_iterable(near), int)


class Shape:
    """A rigid geom. `low` and `high` are the corners of a box round it."""

    def __init__(self, item: Placed, pos: np.ndarray, axes: np.ndarray, size: np.ndarray) -> None:
        self.item, self.entity, self.kind = item, item.entity, item.geom.type
        self.pos, self.axes, self.size = pos, axes, size
        longer = {ShapeType.CAPSULE: size[0], ShapeType.HFIELD: THICKNESS}.get(self.kind, 0)
        self.half = size + np.array([0, 0, longer])
        reach = np.full(3, np.inf) if self.kind == ShapeType.PLANE else np.abs(axes) @ self.half
        self.low, self.high = pos - reach, pos + reach
        self.thickness = np.inf if self.kind.is_ground else 2 * float(self.half.min())

    def depth(self, points: np.ndarray) -> np.ndarray:
        """Negative outside. It may be too near to 0, but is never too far from it."""
        local, size, geom = (points - self.pos) @ self.axes, self.size, self.item.geom
        depth: Any
        if self.kind == ShapeType.PLANE:
            depth = -local[:, 2]
        elif geom.heights is not None:
            depth = np.minimum(self._under_ground(local), (self.half - np.abs(local)).min(axis=1))
        elif geom.hull is not None:
            planes = _hull_planes(geom.hull.vertices)
            normals = planes[:, :3] / np.maximum(size, 1e-9)
            depth = -((local @ normals.T + planes[:, 3]) / np.linalg.norm(normals, axis=1)).max(1)
        elif self.kind == ShapeType.BOX:
            depth = (size - np.abs(local)).min(axis=1)
        elif self.kind == ShapeType.CYLINDER:
            depth = np.minimum(size[0] - np.hypot(*local.T[:2]), size[2] - np.abs(local[:, 2]))
        elif self.kind == ShapeType.CAPSULE:
            local[:, 2] -= np.clip(local[:, 2], -size[2], size[2])
            depth = size[0] - np.linalg.norm(local, axis=1)
        else:
            depth = (1 - np.linalg.norm(local / np.maximum(size, 1e-9), axis=1)) * size.min()
        return np.asarray(depth)

    def _under_ground(self, local: np.ndarray) -> np.ndarray:
        """From the plane of the triangle over each point."""
        assert self.item.geom.heights is not None, "only a height field is asked"
        heights = self.item.geom.heights.array * self.size[2]
        last = np.array(heights.shape) - 1
        cell = 2 * self.size[:2] / last
        place = np.clip((local[:, :2] + self.size[:2]) / cell, 0, last)
        corner = np.minimum(place.astype(int), last - 1)
        far = ((place - corner).sum(axis=1) > 1).astype(int)
        corner += far[:, None]
        (i, j), sign = corner.T, 1 - 2 * far
        rise = ((np.array([heights[i + sign, j], heights[i, j + sign]]) - heights[i, j]) * sign).T
        above = heights[i, j] + (rise * (place - corner)).sum(axis=1) - local[:, 2]
        return np.asarray(above / np.sqrt(1 + ((rise / cell) ** 2).sum(axis=1)))

    def holds(self, points: np.ndarray, depth: float) -> np.ndarray:
        """Which points are that far within it."""
        return self.depth(points) > depth

    @cached_property
    def samples(self) -> np.ndarray:
        """Some points spread through it."""
        points = (_LATTICE * self.half) @ self.axes.T + self.pos
        return points[:0] if self.kind.is_ground else points[self.holds(points, -1e-9)]

    def shares_a_ball(self, other: "Shape", radius: float) -> bool:
        """The lesser of two depths is concave, so a lattice can close in on its peak."""
        small = min(self, other, key=lambda shape: (shape.kind.is_ground, shape.half.prod()))
        centre, half = np.zeros(3), np.maximum(small.half - radius, 0)
        for _ in range(14):
            local = centre + _LATTICE * half
            points = local @ small.axes.T + small.pos
            depths = np.minimum(self.depth(points), other.depth(points))
            if depths.max() > radius or depths.max() + np.linalg.norm(half) / 6 < radius:
                break
            centre, half = local[depths.argmax()], np.minimum(half, half.max() / 2)
        return bool(depths.max() > radius)


class Lump:
    """A soft entity, by those of its points that are switched on."""

    def __init__(self, body: Body, points: np.ndarray) -> None:
        self.body, self.entity, self.points = body, body.entity, points
        self.spacing = body.size if body.is_loose else 0.0
        self.low = points.min(axis=0, initial=np.inf) - self.spacing / 2
        self.high = points.max(axis=0, initial=-np.inf) + self.spacing / 2
        self.is_thin = body.is_thin

    @cached_property
    def thickness(self) -> float:
        if self.is_thin:
            return 2 * self.body.size
        centred = self.points - self.points.mean(axis=0)
        axes = np.concatenate([np.linalg.eigh(centred.T @ centred)[1], np.eye(3)], axis=1)
        return float(np.ptp(centred @ axes, axis=0).min() + self.spacing)

    @cached_property
    def samples(self) -> np.ndarray:
        if self.body.is_loose:
            return self.points
        cells = self.entity.body.tets.array if self.body.is_solid else self.body.cells
        return np.concatenate([self.points, self.points[cells].mean(axis=1)])

    @cached_property
    def _tree(self) -> Any:
        return tree_of(self.points)

    def is_near(self, points: np.ndarray, reach: float) -> np.ndarray:
        return np.asarray(self._tree.query(points, distance_upper_bound=reach)[0] < reach)

    def _contains(self, points: np.ndarray) -> np.ndarray:
        if self.body.is_loose:
            return self.is_near(points, _GAP * self.spacing)
        corners = self.points[self.entity.body.tets.array]
        tet, point = _near_cells(corners, points, 1e-9)
        inverse = np.linalg.pinv(corners[:, 1:] - corners[:, :1])
        weights = np.einsum("ni,nij->nj", points[point] - corners[tet, 0], inverse[tet])
        within = (weights.min(axis=1) > -1e-6) & (weights.sum(axis=1) < 1 + 1e-6)
        return np.isin(np.arange(len(points)), point[within])

    def holds(self, points: np.ndarray, depth: float) -> np.ndarray:
        """Which points are about that far within it: those whose surroundings are too."""
        held = np.full(len(points), not self.is_thin)
        for offset in _AROUND * (depth + self.spacing / 2):
            if held.any():
                held[held] = self._contains(points[held] + offset)
        return held

    def pierces(self, cloth: "Lump", depth: float) -> bool:
        """Whether its edges come to the cloth from that far off, on both sides."""
        if not cloth.body.has_faces:
            return False
        cells, corners = self.body.cells, cloth.points[cloth.body.cells]
        ends = self.points[np.stack([cells, np.roll(cells, 1, axis=1)], axis=-1).reshape(-1, 2)]
        longest = np.linalg.norm(ends[:, 0] - ends[:, 1], axis=1).max()
        face, edge = _near_cells(corners, ends.mean(axis=1), longest / 2)
        sides = corners[:, 1:] - corners[:, :1]
        normal = np.cross(sides[:, 0], sides[:, 1])
        normal /= np.maximum(np.linalg.norm(normal, axis=1, keepdims=True), 1e-30)
        inverse = np.linalg.pinv(np.concatenate([sides, normal[:, None]], axis=1))
        a, b = np.einsum("nei,nij->enj", ends[edge] - corners[face, :1], inverse[face])
        low, high = np.minimum(a, b)[:, 2], np.maximum(a, b)[:, 2]
        along = a[:, 2] / np.where(high > low, a[:, 2] - b[:, 2], np.inf)
        u, v, _ = (a + (b - a) * along[:, None]).T
        hits = np.min([u, v, 1 - u - v, along, 1 - along], axis=0) > -1e-4
        hits &= high > low
        return bool(np.any(hits & (high > depth)) and np.any(hits & (low < -depth)))


Region = Shape | Lump
