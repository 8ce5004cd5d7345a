"""The particles and constraints that each PBD material makes of its body."""

from typing import Any, NamedTuple

import numpy as np

from ..description import EntityDescription
from ..solvers.pbd.model import LOOSE
from .colouring import edges_of, hinges_of

GRAIN = 0.9  # in spacings, which leaves room for them to start out of line
_COVER = 1.45  # of a face's circumradius: no particle of that size fits between its corners


class Body(NamedTuple):
    measure: np.ndarray
    size: np.ndarray
    tables: dict[str, np.ndarray]  # by their names in `PBDModel`; (constraints, corners)


def _to_corners(cells: np.ndarray, values: np.ndarray, fn: Any) -> np.ndarray:
    result = np.zeros(cells.max() + 1)
    fn.at(result, cells, values[:, None])
    return result


def _rope(points: np.ndarray, segments: np.ndarray) -> Body:
    lengths = np.linalg.norm(points[segments[:, 1]] - points[segments[:, 0]], axis=1)
    tables = {"edges": segments, "joints": np.column_stack([segments[:-1], segments[1:, 1]])}
    size = _to_corners(segments, lengths, np.maximum)
    return Body(_to_corners(segments, lengths / 2, np.add), size, tables)


def _cloth(points: np.ndarray, faces: np.ndarray) -> Body:
    sides = points[np.roll(faces, 1, axis=1)] - points[faces]
    area = np.linalg.norm(np.cross(sides[:, 0], sides[:, 1]), axis=1) / 2
    a, b, c = np.sort(np.linalg.norm(sides, axis=2), axis=1).T
    farthest = np.where(a**2 + b**2 > c**2, a * b * c / (4 * area), c / 2)  # from any corner
    tables = {"edges": edges_of(faces), "hinges": hinges_of(faces), "faces": faces}
    size = _COVER * _to_corners(faces, farthest, np.maximum)
    return Body(_to_corners(faces, area / 3, np.add), size, tables)


def _solid(points: np.ndarray, tets: np.ndarray) -> Body:
    volume = np.linalg.det(points[tets[:, 1:]] - points[tets[:, :1]]) / 6
    tables = {"edges": edges_of(tets), "tets": tets}
    return Body(_to_corners(tets, volume / 4, np.add), np.zeros(len(points)), tables)


def body_of(entity: EntityDescription) -> Body:
    body, law = entity.body, getattr(entity.material, "_law")  # noqa: B009
    points, n = body.points.array, len(body.points)
    if law in LOOSE:
        return Body(np.full(n, body.volume), np.full(n, GRAIN * body.spacing), {})
    if law == "elastic":
        return _solid(points, body.tets.array)
    return (_cloth if law == "cloth" else _rope)(points, body.cells.array)
