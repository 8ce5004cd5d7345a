"""Reading the triangles of a mesh file."""

from pathlib import Path
from typing import Any

import numpy as np
import trimesh

from ..errors import AssetError


def open_mesh(path: Path, *, materials: bool, **options: bool) -> tuple[Any, float]:
    """A `trimesh.Scene`, and its unit in metres. Only a COLLADA file states one."""
    kind = path.suffix[1:].lower()
    try:
        scene = trimesh.load_scene(path, file_type=kind, skip_materials=not materials, **options)
        stated = kind == "dae" and scene.units
        return scene, trimesh.units.unit_conversion(scene.units, "meters") if stated else 1.0
    except Exception as error:  # each format's parser has errors of its own
        raise AssetError(
            f"{path} cannot be read as a mesh ({error}). Export it as OBJ, STL, PLY, GLB or DAE."
        ) from error


def read_surface(
    path: Path, scale: np.ndarray, *, as_written: bool = False
) -> tuple[np.ndarray, np.ndarray]:
    """The vertices and faces of all its parts. The file's unit is applied before `scale`.

    No vertex is merged or dropped, since trimesh would drop NaN ones with their faces. With
    `as_written`, none is moved in the order either.
    """
    options = {"maintain_order": True} if as_written else {}
    scene, unit = open_mesh(path, materials=False, process=False, **options)
    for part in scene.geometry.values():
        part.visual = (
            trimesh.visual.ColorVisuals()
        )  # or joining the parts would pack their textures
    mesh = scene.to_mesh()
    vertices = np.asarray(mesh.vertices).reshape(-1, mesh.vertices.shape[-1] or 3)
    if vertices.shape[1] != 3:
        raise AssetError(f"{path} has vertices that are not three numbers. Export it again.")
    return vertices * unit * scale, np.asarray(mesh.faces)


def require_faces(vertices: np.ndarray, faces: np.ndarray, source: str) -> None:
    if not len(faces):
        raise AssetError(f"{source} has no faces. Export it as triangles, not points or lines.")
    if not np.isfinite(vertices).all():
        raise AssetError(f"{source} has NaN or infinite vertices. Mend them, and export it again.")
    if faces.min() < 0 or faces.max() >= len(vertices):
        raise AssetError(f"{source} has a face with a vertex that it lacks. Export it again.")
