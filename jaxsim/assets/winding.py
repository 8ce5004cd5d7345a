"""Which points are inside a surface that may have holes, by its generalised winding number.

That is the solid angle of the surface over 4 pi (Jacobson, Kavan and Sorkine-Hornung, 2013). A
patch that is far from a point counts as a dipole (Barill et al., 2018).
"""

import numpy as np
import trimesh
from scipy.sparse import coo_array
from scipy.sparse.csgraph import connected_components

_LEAF = 24  # faces
_FEW = 8192  # pairs of a face and a point, which cost less to sum than to divide further
_FAR = 2.5  # radii of a patch
_BLOCK = 1 << 14  # points


def oriented(vertices: np.ndarray, faces: np.ndarray) -> trimesh.Trimesh:
    """The mesh with equal vertices merged, and with neighbouring faces wound alike."""
    mesh = trimesh.Trimesh(vertices, faces)
    if mesh.is_winding_consistent:
        return mesh
    (a, b), edges, n = mesh.face_adjacency.T, mesh.face_adjacency_edges, len(mesh.faces)

    def runs_forward(face: np.ndarray) -> np.ndarray:
        corners = mesh.faces[face]
        return np.any((corners == edges[:, :1]) & (np.roll(corners, -1, 1) == edges[:, 1:]), axis=1)

    # Face i is node i as it is and node n + i flipped. Those that go together are joined.
    clash = n * (runs_forward(a) == runs_forward(b))
    ends = np.append(a, a + n), np.append(b + clash, b + n - clash)
    sides = connected_components(coo_array((np.ones(2 * len(a)), ends), (2 * n, 2 * n)), False)[1]
    kept = np.bincount(sides[:n], mesh.area_faces, sides.max() + 1)  # the larger share stays
    flip = (kept[sides[:n]], sides[:n]), (kept[sides[n:]], sides[n:])
    flipped = (flip[0][0] < flip[1][0]) | ((flip[0][0] == flip[1][0]) & (flip[0][1] > flip[1][1]))
    return trimesh.Trimesh(
        mesh.vertices, np.where(flipped[:, None], mesh.faces[:, ::-1], mesh.faces)
    )


def _exact(triangles: np.ndarray, points: np.ndarray) -> np.ndarray:
    """Van Oosterom and Strackee's formula."""
    a, b, c = (triangles[None, :, k] - points[:, None] for k in range(3))
    la, lb, lc = (np.sqrt(np.vecdot(x, x)) for x in (a, b, c))
    cosine = la * lb * lc + np.vecdot(a, b) * lc + np.vecdot(b, c) * la + np.vecdot(c, a) * lb
    return np.asarray(2 * np.arctan2(np.vecdot(a, np.cross(b, c)), cosine).sum(axis=1))


def _solid_angle(triangles: np.ndarray, points: np.ndarray) -> np.ndarray:
    areas = np.cross(triangles[:, 1] - triangles[:, 0], triangles[:, 2] - triangles[:, 0]) / 2
    centres = triangles.mean(axis=1)
    centre = np.average(centres, axis=0, weights=np.linalg.norm(areas, axis=1) + 1e-300)
    distance = np.linalg.norm(centre - points, axis=1)
    near = distance <= _FAR * np.linalg.norm(triangles - centre, axis=2).max()
    angle = (centre - points) @ areas.sum(axis=0) / np.where(near, 1, distance) ** 3
    if not near.any():
        return np.asarray(angle)
    if len(triangles) <= _LEAF or len(triangles) * near.sum() <= _FEW:
        blocks = np.array_split(points[near], near.sum() // _BLOCK + 1)
        angle[near] = np.concatenate([_exact(triangles, block) for block in blocks])
    else:
        order = np.argsort(centres[:, np.ptp(centres, axis=0).argmax()], kind="stable")
        angle[near] = sum(
            _solid_angle(triangles[h], points[near]) for h in np.array_split(order, 2)
        )
    return np.asarray(angle)


def is_inside(mesh: trimesh.Trimesh, points: np.ndarray) -> np.ndarray:
    """A surface that is inside out counts the same."""
    return np.abs(_solid_angle(np.asarray(mesh.triangles), points)) > 2 * np.pi
