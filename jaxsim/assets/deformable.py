"""From a morph and a deformable material to particles, tetrahedra or a web in the world."""

from pathlib import Path
from typing import Any

import numpy as np

from .. import morphs
from ..data import Data
from ..description import Particles, Tetrahedra, Web
from ..errors import SceneError
from ..materials import FEM, PBD
from ..materials.base import Soft
from ..materials.continuum import Fibred
from ..options import SceneOptions
from . import tetrahedra, volume_files
from .mesh_file import TO_Z_UP, MeshFile
from .placing import existing, orientation
from .rotations import to_matrix
from .solids import Solid, fill, pack, primitive, require_room


def _is_volume(path: Path) -> bool:
    return path.suffix.lower() in volume_files.READERS


def _volume_mesh(morph: morphs.Mesh, path: Path) -> tetrahedra.Mesh:
    points, tets = volume_files.read_tetrahedra(path)
    points = points @ TO_Z_UP["Y" if morph.file_meshes_are_zup is False else "Z"].T
    return tetrahedra.checked(points * morph.scale, tets, str(path))


def _surface(morph: morphs.Mesh, path: Path) -> Any:
    from .mesh import read_surface, require_faces  # trimesh is slow to import
    from .winding import oriented

    if _is_volume(path):
        points, tets = _volume_mesh(morph, path)
        return oriented(points, tetrahedra.surface_of(tets))
    vertices, faces = read_surface(MeshFile(path, morph.file_meshes_are_zup), np.array(morph.scale))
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


def _loose(name: str, morph: morphs.Morph, material: Any, options: SceneOptions) -> dict[str, Any]:
    """Particles that fill a solid, or that wait for an emitter in the middle of the domain."""
    own = getattr(options, material.solver)
    spacing, finer = own.spacing, f"{type(own).__name__}({own.FINENESS}=)"
    if isinstance(morph, morphs.Nowhere) and material.solver != "smoke":
        require_room(name, morph.n_particles, "Lower max_particles=.")
        middle = np.mean(own.bounds, axis=0) if own.bounds else np.zeros(3)
        points, volume = np.tile(middle, (morph.n_particles, 1)), spacing**3
    elif material.solver in ("sph", "pbd"):
        points, volume = pack(name, _solid(morph), spacing, finer), spacing**3
        points += spacing * material._disorder(len(points))
    else:
        seed = material.seed if getattr(material, "sampler", "") == "random" else None
        points, volume, spacing = fill(name, _solid(morph), spacing, seed, finer)
    return {"points": points, "volume": volume, "spacing": spacing}


def _web(name: str, morph: morphs.Morph, law: str) -> tuple[np.ndarray, np.ndarray]:
    from . import cloth  # SciPy and trimesh are slow to import

    match law, morph:
        case "rope", morphs.Line():
            return cloth.line(name, morph)
        case "cloth", morphs.Sheet():
            return cloth.sheet(name, morph)
        case "cloth", morphs.Mesh():
            if morph.resolution is not None:
                raise SceneError(
                    f"Cloth takes the triangles of {morph.file}. Leave out resolution=."
                )
            return cloth.from_file(morph)
    raise SceneError(
        f"A {type(morph).__name__} cannot be {law}. PBD.Cloth takes a Sheet or a Mesh, and "
        "PBD.Rope a Line."
    )


def deformable_body(
    name: str, morph: morphs.Morph, material: Soft, options: SceneOptions
) -> Particles | Tetrahedra | Web:
    for argument in ("decompose", "concavity", "hull_error"):
        if getattr(morph, argument, None) is not None:
            raise SceneError(
                f"{argument}= shapes the hulls of a rigid mesh. Leave it out of one that is "
                f"{type(material).__qualname__}."
            )
    if isinstance(morph, morphs.Terrain):
        raise SceneError("A Terrain is rigid. Give it the material Rigid(), or none.")
    turn, fields = to_matrix(orientation(morph)), dict[str, Any]()
    if isinstance(material, Fibred):
        direction = turn @ material.muscle_direction / np.linalg.norm(material.muscle_direction)
        fields.update(n_groups=material.n_groups, muscle_direction=direction)
    if morph.fixed and material.solver in ("sph", "smoke"):
        raise SceneError(f"{type(material).__qualname__} cannot be held. Leave out fixed=.")

    def placed(points: np.ndarray) -> Data:
        return Data(points @ turn.T + morph.pos)

    if isinstance(material, PBD.Cloth | PBD.Rope):
        points, cells = _web(name, morph, material._law)
        return Web(points=placed(points), cells=Data(cells, "i4"))
    if isinstance(material, FEM.Elastic | PBD.Elastic):
        points, tets = _tetrahedra(name, morph)
        return Tetrahedra(points=placed(points), tets=Data(tets, "i4"), **fields)
    if morph.resolution is not None:
        raise SceneError(
            "resolution= divides a shape for FEM, cloth, rope or PBD.Elastic. Leave it out; the "
            "solver's options give the size of particles and cells."
        )
    fields |= _loose(name, morph, material, options)
    return Particles(**fields | {"points": placed(fields["points"])})
