"""From a morph and a deformable material to particles or tetrahedra in the world."""

from pathlib import Path
from typing import Any

import numpy as np

from .. import morphs
from ..data import Data
from ..description import Particles, Tetrahedra
from ..errors import SceneError
from ..materials import Deformable, Fibred, Particulate
from ..options import SceneOptions
from . import tetrahedra, volume_files
from .placing import existing, orientation
from .rotations import to_matrix
from .solids import Solid, fill, primitive


def _is_volume(path: Path) -> bool:
    return path.suffix.lower() in volume_files.READERS


def _volume_mesh(morph: morphs.Mesh, path: Path) -> tetrahedra.Mesh:
    points, tets = volume_files.read_tetrahedra(path)
    return tetrahedra.checked(points * morph.scale, tets, str(path))


def _surface(morph: morphs.Mesh, path: Path) -> Any:
    from .mesh import read_surface, require_faces  # trimesh is slow to import
    from .winding import oriented

    if _is_volume(path):
        points, tets = _volume_mesh(morph, path)
        return oriented(points, tetrahedra.surface_of(tets))
    vertices, faces = read_surface(path, np.array(morph.scale))
    require_faces(vertices, faces, str(path))
    return oriented(vertices, faces)


def _solid(morph: morphs.Morph) -> Solid:
    if not isinstance(morph, morphs.Mesh):
        return primitive(morph)
    from .winding import is_inside

    mesh = _surface(morph, existing(morph.file))
    volume = abs(mesh.volume) if mesh.is_watertight else None
    return Solid(mesh.bounds.mean(axis=0), mesh.extents, lambda p: is_inside(mesh, p), volume)


def _tetrahedra(name: str, morph: morphs.Morph) -> tetrahedra.Mesh:
    if not isinstance(morph, morphs.Mesh):
        return tetrahedra.checked(*tetrahedra.mesh_primitive(name, morph), f"Entity {name!r}")
    path = existing(morph.file)
    if _is_volume(path):
        if morph.resolution is not None:
            raise SceneError(f"{path} has its own tetrahedra. Leave out resolution=.")
        return _volume_mesh(morph, path)
    if isinstance(morph.resolution, tuple):
        raise SceneError("A Mesh takes one number as its resolution=, for its longest side.")
    resolution = morph.resolution or tetrahedra.DEFAULT_RESOLUTION
    mesh = volume_files.mesh_surface(name, path, _surface(morph, path), resolution)
    return tetrahedra.checked(*mesh, f"The inside of {path}")


def deformable_body(
    name: str, morph: morphs.Morph, material: Deformable, options: SceneOptions
) -> Particles | Tetrahedra:
    turn, fields = to_matrix(orientation(morph)), dict[str, Any]()
    if isinstance(material, Fibred):
        direction = turn @ material.muscle_direction / np.linalg.norm(material.muscle_direction)
        fields.update(n_groups=material.n_groups, muscle_direction=direction)
    if not isinstance(material, Particulate):
        points, tets = _tetrahedra(name, morph)
        return Tetrahedra(points=Data(points @ turn.T + morph.pos), tets=Data(tets, "i4"), **fields)
    spacing = options.mpm.particle_size or 0.5 / options.mpm.grid_density
    seed = material.seed if material.sampler == "random" else None
    points, volume, spacing = fill(name, _solid(morph), spacing, seed)
    placed = Data(points @ turn.T + morph.pos)
    return Particles(points=placed, volume=volume, spacing=spacing, **fields)
