"""Tetrahedra from files: read with meshio, or made inside a surface with fTetWild."""

import contextlib
import importlib
import tempfile
from pathlib import Path
from typing import Any

import numpy as np

from ..errors import AssetError, listing
from .tetrahedra import Mesh, require_room

READERS = {".msh": "gmsh", ".vtk": "vtk", ".vtu": "vtu"}

_SOLID_CELLS = ("hexahedron", "wedge", "pyramid", "polyhedron")


def _extra(package: str, path: Path) -> Any:
    try:
        return importlib.import_module(package)
    except ImportError as error:
        raise AssetError(f"{path} needs {package} ({error}). Run: pip install {package}") from None


def read_tetrahedra(path: Path) -> Mesh:
    """A quadratic tetrahedron is read by its four corners."""
    reader = getattr(_extra("meshio", path), READERS[path.suffix.lower()])
    try:
        mesh = reader.read(str(path))
    except Exception as error:  # each format's parser has errors of its own
        raise AssetError(
            f"{path} cannot be read as a mesh ({error!r}). Export it again."
        ) from error
    kinds = sorted({block.type for block in mesh.cells})
    tets = [block.data[:, :4] for block in mesh.cells if block.type.startswith("tetra")]
    if not tets or mesh.points.shape[1] != 3 or any(k.startswith(_SOLID_CELLS) for k in kinds):
        raise AssetError(
            f"{path} must be a solid of tetrahedra alone, but has {listing(kinds)}. Mesh it again, "
            "or give its surface as OBJ or STL."
        )
    return np.asarray(mesh.points, float), np.concatenate(tets).astype(int)


def mesh_surface(name: str, path: Path, surface: Any, resolution: int) -> Mesh:
    """`surface` is a `trimesh.Trimesh`. It is followed to a twentieth of a cell."""
    wild, size = _extra("pytetwild", path), surface.extents
    require_room(name, float(np.maximum(size / size.max() * resolution, 1).prod()))
    edge = size.max() / resolution / np.linalg.norm(size)
    with tempfile.TemporaryDirectory() as folder, contextlib.chdir(folder):  # it leaves files
        points, tets = wild.tetrahedralize(
            np.array(surface.vertices, float),
            np.array(surface.faces, np.int32),
            edge_length_fac=edge,
            epsilon=edge / 20,
            num_threads=1,
        )
    return np.asarray(points, float), np.asarray(tets, int)
