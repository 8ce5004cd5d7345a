"""Tetrahedra from files: read with meshio, or made inside a surface with fTetWild."""

import importlib
from pathlib import Path
from typing import Any

import numpy as np

from ..errors import AssetError, listing
from . import cached_runs
from .tetrahedra import Mesh, require_room

READERS = {".msh": "gmsh", ".vtk": "vtk", ".vtu": "vtu"}

_INSTALL = {"meshio": "meshio", "pytetwild": "pytetwild pyvista"}
_SOLID_CELLS = ("hexahedron", "wedge", "pyramid", "polyhedron")

_MESHER = """
import numpy as np, pytetwild
given = np.load("in.npz")
edge = float(given["edge"])
points, tets = pytetwild.tetrahedralize(
    given["vertices"], given["faces"].astype("i4"), edge, epsilon=edge / 20, num_threads=1
)
np.savez("out.npz", points=points, tets=tets)
"""
_FTETWILD = cached_runs.Tool(
    "fTetWild", "tetrahedra", _MESHER, ("points", "tets"), "Try another resolution=."
)


def _extra(package: str, path: Path) -> Any:
    try:
        return importlib.import_module(package)
    except ImportError as error:
        raise AssetError(
            f"{path} needs {package} ({error}). Run: pip install {_INSTALL[package]}"
        ) from None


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
    """`surface` is a `trimesh.Trimesh`. It is followed to a twentieth of a cell.

    fTetWild is random and takes no seed, so its result is kept on disk for runs to repeat.
    """
    thickness = np.linalg.svd(surface.vertices - surface.vertices.mean(axis=0), compute_uv=False)
    if len(thickness) < 3 or thickness[2] <= 1e-6 * thickness[0]:
        raise AssetError(f"{path} is flat, so it has no volume to mesh. Give it thickness.")
    size = surface.extents
    require_room(name, float(np.maximum(size / size.max() * resolution, 1).prod()))
    edge = size.max() / resolution / np.linalg.norm(size)
    given = {"vertices": surface.vertices, "faces": surface.faces, "edge": edge}
    points, tets = cached_runs.run(_FTETWILD, given, str(path), lambda: _extra("pytetwild", path))
    return points.astype(float), tets.astype(int)
