"""Tetrahedra from files: read with meshio, or made inside a surface with fTetWild."""

import contextlib
import hashlib
import importlib
import shutil
import subprocess
import sys
import tempfile
import warnings
from pathlib import Path
from typing import Any

import numpy as np

from ..data import Data
from ..errors import AssetError, JaxsimWarning, listing
from ..runtime import cache_folder
from .tetrahedra import Mesh, require_room

READERS = {".msh": "gmsh", ".vtk": "vtk", ".vtu": "vtu"}

_INSTALL = {"meshio": "meshio", "pytetwild": "pytetwild pyvista"}
_SOLID_CELLS = ("hexahedron", "wedge", "pyramid", "polyhedron")

# In a process of its own, since it leaves files about, and a crash would end the user's.
_MESHER = """
import numpy as np, pytetwild
given = np.load("in.npz")
edge = float(given["edge"])
points, tets = pytetwild.tetrahedralize(
    given["vertices"], given["faces"].astype("i4"), edge, epsilon=edge / 20, num_threads=1
)
np.savez("out.npz", points=points, tets=tets)
"""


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


def _loaded(path: Path) -> Mesh:
    with np.load(path) as made:
        return made["points"].astype(float), made["tets"].astype(int)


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
    content = _MESHER + "".join(Data(value).digest for value in given.values())
    kept = cache_folder() / "tetrahedra" / f"{hashlib.sha256(content.encode()).hexdigest()}.npz"
    with contextlib.suppress(Exception):  # whatever is wrong with it, it can be made again
        return _loaded(kept)
    _extra("pytetwild", path)
    with tempfile.TemporaryDirectory() as folder:
        np.savez(Path(folder, "in.npz"), **given)
        command = [sys.executable, "-c", _MESHER]
        result = subprocess.run(command, cwd=folder, capture_output=True, text=True, check=False)
        if result.returncode:
            cause = result.stderr.strip().rpartition("\n")[2] or f"status {result.returncode}"
            raise AssetError(f"fTetWild cannot mesh {path} ({cause}). Try another resolution=.")
        try:
            kept.parent.mkdir(parents=True, exist_ok=True)
            shutil.copyfile(Path(folder, "out.npz"), kept)
        except OSError as error:
            warnings.warn(
                f"The tetrahedra of {path} cannot be kept ({error}), so the next run will make "
                "others. Set XDG_CACHE_HOME to a folder that can be written.",
                JaxsimWarning,
                stacklevel=2,
            )
        return _loaded(Path(folder, "out.npz"))
