"""Meshes, reduced to a convex hull and the moments of the solid."""

from pathlib import Path
from typing import Any

import numpy as np
import trimesh
from scipy.spatial import ConvexHull, QhullError

from ..data import Data
from ..description import Hull
from ..errors import AssetError
from ..solvers.geometry.mass import spread_from_inertia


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

    With `as_written`, no vertex is merged, dropped or moved in the order.
    """
    options = {"process": False, "maintain_order": True} if as_written else {}
    scene, unit = open_mesh(path, materials=False, **options)
    for part in scene.geometry.values():
        part.visual = (
            trimesh.visual.ColorVisuals()
        )  # or joining the parts would pack their textures
    mesh = scene.to_mesh()
    return np.asarray(mesh.vertices) * unit * scale, np.asarray(mesh.faces)


def read_mesh(path: Path, scale: np.ndarray) -> tuple[Hull, np.ndarray, np.ndarray]:
    """See `summarize`."""
    return summarize(*read_surface(path, scale), str(path))


def require_faces(vertices: np.ndarray, faces: np.ndarray, source: str) -> None:
    if not len(faces) or not np.isfinite(vertices).all():
        raise AssetError(f"{source} has no faces, or has non-finite vertices. Export it again.")


def summarize(
    vertices: np.ndarray, faces: np.ndarray, source: str
) -> tuple[Hull, np.ndarray, np.ndarray]:
    """The hull, and the centre and half-extents of the box that it is scaled to.

    A closed mesh has the moments of the solid inside it, and an open one those of its hull.
    """
    require_faces(vertices, faces, source)
    try:
        corners = ConvexHull(vertices).vertices
    except QhullError:
        raise AssetError(
            f"{source} has no volume. Give it thickness and a nonzero scale."
        ) from None
    centre, size = (vertices.max(axis=0) + vertices.min(axis=0)) / 2, np.ptp(vertices, axis=0) / 2
    unit = (vertices - centre) / size
    solid = trimesh.Trimesh(unit, faces)
    if solid.is_watertight and solid.volume < 0:
        solid.invert()
    if not solid.is_volume:
        solid = solid.convex_hull
    spread = spread_from_inertia(np, solid.moment_inertia / solid.volume)
    hull = Hull(
        vertices=Data(unit[corners]), volume=solid.volume, centroid=solid.center_mass, spread=spread
    )
    return hull, centre, size
