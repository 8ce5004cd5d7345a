"""Primitives divided into tetrahedra, and the check that any such mesh must pass."""

import itertools

import numpy as np

from .. import morphs
from ..errors import AssetError, SceneError, listing
from ..runtime import host_memory
from .solids import primitive

Mesh = tuple[np.ndarray, np.ndarray]
"""Points, and the four points of each tetrahedron."""

DEFAULT_RESOLUTION = 6

_BYTES_A_CELL = 6000
_FLATTEST = 1e-6  # volume over the cube of the longest edge; a regular tetrahedron has 0.118

_AXES = np.eye(3, dtype=int)
_FIVE = np.array(
    [
        [(0, 0, 0), (1, 1, 0), (1, 0, 1), (0, 1, 1)],
        *([corner, *(corner ^ _AXES)] for corner in np.array([*_AXES, (1, 1, 1)])),
    ]
)
_SIX = np.array([np.cumsum([(0, 0, 0), *order], axis=0) for order in itertools.permutations(_AXES)])


def require_room(name: str, n_cells: float) -> None:
    if n_cells * _BYTES_A_CELL > host_memory():
        raise SceneError(
            f"Entity {name!r} would take {6 * n_cells:.3g} tetrahedra, more than memory holds. "
            "Lower the morph's resolution=."
        )


def _lattice(counts: np.ndarray, is_round: bool) -> Mesh:
    """The cube from -1 to 1. Cells are mirror images of their neighbours, or of other octants.

    Five tetrahedra to a cell bend best. A round shape takes six about an outward diagonal, so that
    none has all of its corners on the surface, where it would be flattened.
    """
    cells = np.indices(counts.tolist()).reshape(3, -1).T
    mirrored = (2 * cells < counts if is_round else cells % 2)[:, None, None]
    corners = cells[:, None, None] + ((_SIX if is_round else _FIVE) ^ mirrored)
    tets = np.ravel_multi_index(tuple(corners.reshape(-1, 3).T), counts + 1).reshape(-1, 4)
    return np.indices((counts + 1).tolist()).reshape(3, -1).T * (2 / counts) - 1, tets


def _rounded(points: np.ndarray) -> np.ndarray:
    """Each square or cube about the origin becomes a circle or a sphere."""
    length = np.linalg.norm(points, axis=1, keepdims=True)
    return np.asarray(points * np.abs(points).max(axis=1, keepdims=True) / np.maximum(length, 1e-9))


def mesh_primitive(name: str, morph: morphs.Morph) -> Mesh:
    size, resolution = primitive(morph).size, morph.resolution or DEFAULT_RESOLUTION
    is_round = not isinstance(morph, morphs.Box)
    wanted = np.array(resolution) * (1.0 if isinstance(resolution, tuple) else size / size.max())
    require_room(name, np.maximum(wanted, 2).prod())
    counts = np.maximum(np.round(wanted), 1 if morph.resolution else 4 if is_round else 2).astype(
        int
    )
    if is_round:
        counts += counts % 2
    if isinstance(morph, morphs.Capsule):
        counts[:2] = cap = counts[:2].max()
        if morph.height < 2 * morph.radius / cap:  # too short for cells of its own
            points, tets = _lattice(np.full(3, cap), is_round)
            ball = _rounded(points) * morph.radius
            return ball + np.sign(points.round(9)) * (0, 0, morph.height / 2), tets
        counts[2] = max(counts[2], cap + 2)
    points, tets = _lattice(counts, is_round)
    if isinstance(morph, morphs.Capsule):
        straight = 1 - cap / counts[2]
        along = np.clip(points[:, 2:], -straight, straight) * (0, 0, 1)
        ends = _rounded((points - along) / (1, 1, 1 - straight))
        return ends * morph.radius + along * (morph.height / 2 / straight), tets
    axes = 2 if isinstance(morph, morphs.Cylinder) else 3
    if is_round:
        points[:, :axes] = _rounded(points[:, :axes])
    return points * size / 2, tets


def checked(points: np.ndarray, tets: np.ndarray, source: str) -> Mesh:
    """The mesh with no unused point, and each tetrahedron wound to a positive volume."""
    if not len(tets) or tets.min() < 0 or tets.max() >= len(points):
        raise AssetError(f"{source} has no tetrahedra, or some name no vertex. Mesh it again.")
    used, tets = np.unique(tets, return_inverse=True)
    points, tets = points[used], tets.reshape(-1, 4)
    if not np.isfinite(points).all():
        raise AssetError(f"{source} has non-finite vertices. Mesh it again.")
    corners = points[tets]
    volume = np.linalg.det(corners[:, 1:] - corners[:, :1]) / 6
    pairs = itertools.combinations(range(4), 2)
    longest = np.max([np.linalg.norm(corners[:, a] - corners[:, b], axis=1) for a, b in pairs], 0)
    if len(flat := np.flatnonzero(np.abs(volume) <= _FLATTEST * longest**3)):
        raise AssetError(
            f"{source} has degenerate tetrahedra, with almost no volume: {listing(flat.tolist())}. "
            "Mesh it again with better shapes, or at another resolution."
        )
    if len(np.unique(np.sort(tets, axis=1), axis=0)) < len(tets):
        raise AssetError(f"{source} has the same tetrahedron more than once. Mesh it again.")
    return points, np.where((volume < 0)[:, None], tets[:, [0, 2, 1, 3]], tets)


def surface_of(tets: np.ndarray) -> np.ndarray:
    """The faces that belong to only one tetrahedron, wound to face outward."""
    faces = tets[:, [[1, 2, 3], [0, 3, 2], [0, 1, 3], [0, 2, 1]]].reshape(-1, 3)
    _, first, count = np.unique(np.sort(faces, axis=1), True, return_counts=True, axis=0)
    return np.asarray(faces[np.sort(first[count == 1])])
