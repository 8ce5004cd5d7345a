"""Sheets, meshes and lines as the triangles of cloth and the segments of rope."""

import warnings
from pathlib import Path

import numpy as np

from .. import morphs
from ..errors import AssetError, JaxsimWarning
from .mesh import read_surface, require_faces
from .mesh_file import MeshFile
from .mesh_parts import first_alike
from .placing import existing
from .solids import require_room

Mesh = tuple[np.ndarray, np.ndarray]
"""Points, and the points of each triangle or segment."""

_DEFAULT_RESOLUTION = 20
_BYTES_A_POINT = 4000
_COARSER = "Lower the morph's resolution=."
_THINNEST = 1e-4  # a face's height over its longest edge


def line(name: str, morph: morphs.Line) -> Mesh:
    n = morph.resolution or _DEFAULT_RESOLUTION
    require_room(name, n + 1, _COARSER, _BYTES_A_POINT)
    return np.linspace(morph.start, morph.end, n + 1), np.arange(n)[:, None] + (0, 1)


def sheet(name: str, morph: morphs.Sheet) -> Mesh:
    """Diagonals alternate, so that it folds no more easily along one than along the other."""
    size, resolution = np.array(morph.size), morph.resolution or _DEFAULT_RESOLUTION
    wanted = np.array(resolution) * (1.0 if isinstance(resolution, tuple) else size / size.max())
    require_room(name, (wanted + 1).prod(), _COARSER, _BYTES_A_POINT)
    counts = np.maximum(wanted.round(), 1).astype(int)
    flat = (np.indices((counts + 1).tolist()).reshape(2, -1).T / counts - 0.5) * size
    i, j = np.indices(counts.tolist()).reshape(2, -1)
    corners = (i * (counts[1] + 1) + j)[:, None] + (0, counts[1] + 1, counts[1] + 2, 1)
    corners = np.where((i + j)[:, None] % 2, np.roll(corners, 1, axis=1), corners)
    return np.pad(flat, ((0, 0), (0, 1))), corners[:, [[0, 1, 2], [0, 2, 3]]].reshape(-1, 3)


def _mended(points: np.ndarray, faces: np.ndarray, path: Path) -> Mesh:
    firsts = first_alike(points)
    faces = firsts[faces]
    sides = points[np.roll(faces, 1, axis=1)] - points[faces]
    area = np.linalg.norm(np.cross(sides[:, 0], sides[:, 1]), axis=1)
    sound = faces[area > _THINNEST * (sides**2).sum(axis=2).max(axis=1)]
    if not len(sound):
        raise AssetError(f"{path} has no face with any area. Export it again.")
    kept = sound[np.sort(np.unique(np.sort(sound, axis=1), axis=0, return_index=True)[1])]
    used, renumbered = np.unique(kept, return_inverse=True)
    distinct = len(np.unique(firsts))
    repairs = {
        "duplicate vertices": 0 if path.suffix.lower() == ".stl" else len(points) - distinct,
        "faces with no area": len(faces) - len(sound),
        "duplicate faces": len(sound) - len(kept),
        "vertices of no face": distinct - len(used),
    }
    if found := [f"{what} ({count})" for what, count in repairs.items() if count]:
        warnings.warn(
            f"{path} has {', '.join(found)}. The cloth leaves them out, so its particles may not "
            "be numbered as in the file: see find_closest_particle.",
            JaxsimWarning,
            stacklevel=2,
        )
    return points[used], renumbered.reshape(-1, 3)


def from_file(morph: morphs.Mesh) -> Mesh:
    path = existing(morph.file)
    points, faces = read_surface(
        MeshFile(path, morph.file_meshes_are_zup), np.array(morph.scale), as_written=True
    )
    require_faces(points, faces, str(path))
    return _mended(points, faces, path)
