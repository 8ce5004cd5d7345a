"""The connected parts of a mesh, and the moments of the solid that they enclose."""

from typing import NamedTuple

import numpy as np
import trimesh
from scipy.sparse import coo_array
from scipy.sparse.csgraph import connected_components
from scipy.spatial import cKDTree

from .hulls import hull_of, outward_faces
from .moments import Moments
from .winding import is_inside, oriented

_SAME = 1e-6  # of the mesh's size: vertices that are nearer are one
_WIDEST_LIDS = 0.6  # of a part's area. A hemisphere's lid is 0.5, and a flat patch's is 1


class Part(NamedTuple):
    """Its faces are wound outwards, if it encloses anything."""

    vertices: np.ndarray
    faces: np.ndarray
    lids: np.ndarray  # triangles that close its holes, each with the middle of its hole last
    encloses: bool  # with its lids; a flat patch does not
    inverted: bool  # in the file

    @property
    def closed(self) -> np.ndarray:
        return np.concatenate([self.vertices[self.faces], self.lids])


def _components(edges: np.ndarray, n: int) -> np.ndarray:
    graph = coo_array((np.ones(len(edges)), tuple(edges.T)), shape=(n, n))
    return np.asarray(connected_components(graph, directed=False)[1])


def first_alike(points: np.ndarray) -> np.ndarray:
    """For each point, the first that is in the same place."""
    close = cKDTree(points).query_pairs(_SAME * np.ptp(points, axis=0).max(), output_type="ndarray")
    labels = _components(close, len(points))
    return np.asarray(np.unique(labels, return_index=True)[1][labels])


def _edges(faces: np.ndarray) -> np.ndarray:
    return faces[:, [0, 1, 1, 2, 2, 0]].reshape(-1, 2)


def rim_of(faces: np.ndarray) -> np.ndarray:
    """The edges that more faces run along one way than back, each pointing back."""
    start, end = _edges(faces).T
    n = faces.max() + 1
    keys, edge = np.unique(np.minimum(start, end) * n + np.maximum(start, end), return_inverse=True)
    excess = np.bincount(edge, np.sign(end - start)).astype(int)
    rim = np.stack(np.divmod(keys, n), axis=1)
    return np.where(excess[:, None] > 0, rim[:, ::-1], rim).repeat(np.abs(excess), axis=0)


def _lids(vertices: np.ndarray, faces: np.ndarray) -> np.ndarray:
    """A fan over each hole."""
    if not len(rim := rim_of(faces)):
        return np.zeros((0, 3, 3))
    hole = np.unique(_components(rim, len(vertices))[rim[:, 0]], return_inverse=True)[1]
    middles = np.stack([np.bincount(hole, x) / np.bincount(hole) for x in vertices[rim[:, 0]].T], 1)
    return np.concatenate([vertices[rim], middles[hole, None]], axis=1)


def _volumes(triangles: np.ndarray) -> np.ndarray:
    """Of the tetrahedra between the origin and each."""
    return np.asarray(np.linalg.det(triangles) / 6)


def _part(vertices: np.ndarray, faces: np.ndarray) -> Part:
    used, faces = np.unique(faces, return_inverse=True)
    vertices, faces = vertices[used], faces.reshape(-1, 3)
    lids = _lids(vertices, faces)
    volume = _volumes(vertices[faces]).sum() + _volumes(lids).sum()
    area, open_area = (trimesh.triangles.area(own).sum() for own in (vertices[faces], lids))
    encloses = open_area <= _WIDEST_LIDS * area and abs(volume) > 1e-7 * area**1.5
    if volume < 0:
        faces, lids = faces[:, ::-1], lids[:, [1, 0, 2]]
    return Part(vertices, faces, lids, bool(encloses), bool(volume < 0))


def _distinct_rows(rows: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    """The index and the inverse of `np.unique(rows, axis=0)`, which is several times slower."""
    order = np.lexsort(rows.T[::-1])
    is_new = np.ones(len(rows), bool)
    is_new[1:] = (rows[order[1:]] != rows[order[:-1]]).any(axis=1)
    inverse = np.empty(len(rows), int)
    inverse[order] = np.cumsum(is_new) - 1
    return order[is_new], inverse


def split(vertices: np.ndarray, faces: np.ndarray) -> list[Part]:
    """With equal vertices merged, and the winding mended. The mesh's size is about 1."""
    first, index = _distinct_rows(vertices)
    vertices = vertices[first]
    faces = first_alike(vertices)[index[faces]]
    faces = faces[(faces != np.roll(faces, 1, axis=1)).all(axis=1)]
    distinct = _distinct_rows(np.sort(faces, axis=1))[0]
    if len(distinct) < 0.55 * len(faces):  # it is written twice, once for each side
        faces = faces[np.sort(distinct)]
    if not len(faces):
        return []
    mesh = oriented(vertices, faces)
    vertices, faces = np.asarray(mesh.vertices), np.asarray(mesh.faces)
    label = _components(_edges(faces), len(vertices))[faces[:, 0]]
    order = np.argsort(label, kind="stable")
    starts = np.flatnonzero(np.diff(label[order])) + 1
    return [_part(vertices, own) for own in np.split(faces[order], starts)]


def containers(parts: list[Part]) -> list[list[int]]:
    """For each part, the closed ones that it lies wholly inside."""
    low, high = (np.array([end(p.vertices, axis=0) for p in parts]) for end in (np.min, np.max))
    found: list[list[int]] = [[] for _ in parts]
    for k, outer in enumerate(parts):
        if len(outer.lids) or not outer.encloses:
            continue
        inner = np.flatnonzero(((low > low[k]) & (high < high[k])).all(axis=1))
        for n_probes in (8, 200):  # a few rule most out
            if len(inner):
                probes = [
                    parts[i].vertices[:: len(parts[i].vertices) // n_probes + 1] for i in inner
                ]
                mesh = trimesh.Trimesh(outer.vertices, outer.faces, process=False)
                inside = is_inside(mesh, np.concatenate(probes))
                ends = np.cumsum([len(own) for own in probes])
                inner = inner[[own.all() for own in np.split(inside, ends[:-1])]]
        for i in inner:
            found[i].append(k)
    return found


def _moments(triangles: np.ndarray) -> Moments:
    """Sums over tetrahedra. The mean of r r^T in one is (sum of v v^T + s s^T) / 20, s = sum v."""
    volumes, sums = _volumes(triangles), triangles.sum(axis=1)
    volume = volumes.sum()
    centroid = volumes @ sums / (4 * volume)
    points = np.concatenate([triangles, sums[:, None]], axis=1).reshape(-1, 3)
    second = (points.T * volumes.repeat(4)) @ points / (20 * volume)
    return Moments(float(volume), centroid, (second + second.T) / 2 - np.outer(centroid, centroid))


def hull_moments(points: np.ndarray) -> Moments:
    return _moments(points[outward_faces(hull_of(points))])


def solid_moments(parts: list[Part], inside: list[list[int]]) -> Moments:
    """Of what the parts enclose once their holes have lids, or else of their hull.

    A part inside another is a cavity if it is wound the other way, and otherwise adds nothing.
    """
    areas = np.array([trimesh.triangles.area(p.vertices[p.faces]).sum() for p in parts])
    windings = np.array([-1 if part.inverted else 1 for part in parts])
    surfaces = []
    for part, winding, around in zip(parts, windings, inside):
        before = windings[around].sum()
        if part.encloses and (before == 0 or before + winding == 0):
            surfaces.append(part.closed[:, ::-1] if before else part.closed)
    if areas[[part.encloses for part in parts]].sum() >= areas.sum() / 2 and surfaces:
        solid = _moments(np.concatenate(surfaces))
        if solid.volume > 0 and np.linalg.eigvalsh(solid.spread)[0] > 0:
            return solid
    return hull_moments(np.concatenate([part.vertices for part in parts]))
