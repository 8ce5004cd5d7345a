"""Reading the triangles of a mesh file."""

import io
import warnings
from typing import Any, NamedTuple

import numpy as np
import trimesh

from ..errors import AssetError
from .mesh_file import MeshFile
from .mesh_formats import prepared
from .xml import decoded


class _Beside(trimesh.resolvers.FilePathResolver):
    def __init__(self, file: MeshFile) -> None:
        super().__init__(str(file.path))
        self._file = file

    def get(self, name: str) -> bytes:
        data = self._file.get(name)
        return decoded(data).encode() if name.lower().endswith(".mtl") else data


class Part(NamedTuple):
    vertices: np.ndarray
    faces: np.ndarray
    visual: Any  # trimesh's


def _moved(mesh: Any, pose: np.ndarray) -> Part:
    if mesh.vertices.shape[1:] != (3,) or mesh.faces.shape[1:] != (3,):
        raise ValueError("it has vertices or faces that are not three numbers")
    faces = np.asarray(mesh.faces)
    if faces.min() < 0 or faces.max() >= len(mesh.vertices):
        raise ValueError("it has a face with a vertex that it lacks")
    vertices = np.asarray(mesh.vertices) @ pose[:, :3].T + pose[:, 3]
    return Part(vertices, faces[:, ::-1] if np.linalg.det(pose[:, :3]) < 0 else faces, mesh.visual)


def read_parts(file: MeshFile, *, materials: bool, **options: bool) -> list[Part]:
    """Each use of each part, where its nodes put it, in metres, z up."""
    if file.kind == "dae":  # or trimesh would leave out what is broken, and not say so
        options.setdefault("ignore_broken", False)
    try:
        data, unit, up = prepared(file.data, file.kind, materials)
        with warnings.catch_warnings(action="ignore"):  # the parsers' own, of NumPy's ways
            scene = trimesh.load_scene(
                io.BytesIO(data), file.kind, _Beside(file), skip_materials=not materials, **options
            )
            placed = [scene.graph[node] for node in scene.graph.nodes_geometry]
            parts = [(pose, scene.geometry[name]) for pose, name in placed]
            turn = unit * file.turn(up)
            return [
                _moved(part, turn @ pose[:3])
                for pose, part in parts
                if isinstance(part, trimesh.Trimesh) and len(part.faces)
            ]
    except Exception as error:  # each format's parser has errors of its own
        raise AssetError(
            f"{file.path} cannot be read as a mesh ({error}). Export it as OBJ, STL, PLY, glTF, "
            "GLB or DAE."
        ) from error


def read_surface(
    file: MeshFile, scale: np.ndarray, *, as_written: bool = False
) -> tuple[np.ndarray, np.ndarray]:
    """The vertices and faces of all its parts. `scale` is applied after its unit and up axis.

    No vertex is merged or dropped, since trimesh would drop NaN ones with their faces. With
    `as_written`, none is moved in the order either.
    """
    options = {"maintain_order": True} if as_written else {}
    parts = read_parts(file, materials=False, process=False, **options)
    starts = np.cumsum([0] + [len(part.vertices) for part in parts])
    vertices = np.concatenate([np.zeros((0, 3)), *(part.vertices for part in parts)])
    faces = [np.zeros((0, 3), int), *(part.faces + start for part, start in zip(parts, starts))]
    return vertices * scale, np.concatenate(faces)


def require_faces(vertices: np.ndarray, faces: np.ndarray, source: str) -> None:
    if not len(faces):
        raise AssetError(f"{source} has no faces. Export it as triangles, not points or lines.")
    if not np.isfinite(vertices).all():
        raise AssetError(f"{source} has NaN or infinite vertices. Mend them, and export it again.")
    if faces.min() < 0 or faces.max() >= len(vertices):
        raise AssetError(f"{source} has a face with a vertex that it lacks. Export it again.")
