"""The geoms and explicit contact pairs of a compiled MJCF file."""

import functools
import itertools
from collections.abc import Mapping, Sequence
from pathlib import Path
from typing import Any

import mujoco
import numpy as np

from ..data import Data
from ..description import ContactPair, Foil, Geom, Softness
from ..errors import AssetError
from ..morphs import MJCF
from ..solvers.geometry.mass import moments
from ..solvers.geometry.shapes import ShapeType
from .mjcf_support import name_of, touching
from .rotations import multiply, to_matrix

SHAPES = {int(getattr(mujoco.mjtGeom, f"mjGEOM_{kind.name}")): kind for kind in ShapeType}

_SIZES = {ShapeType.SPHERE: [0, 0, 0], ShapeType.CAPSULE: [0, 0, 1], ShapeType.CYLINDER: [0, 0, 1]}


def _common(m: Any, g: int, skipped: int) -> dict[str, Any]:
    return {
        "name": name_of(m, "geom", g),
        "link": m.geom_bodyid[g] - skipped,
        "pos": m.geom_pos[g],
        "quat": m.geom_quat[g],
        "friction": m.geom_friction[g, 0],
        "torsional_friction": m.geom_friction[g, 1],
        "rolling_friction": m.geom_friction[g, 2],
        "frictional": m.geom_condim[g] > 1,
        "condim": max(m.geom_condim[g], 3),
        "margin": m.geom_margin[g],
        "gap": m.geom_gap[g],
        "adhesion": m.geom_adhesion[g],
        "priority": m.geom_priority[g],
        "softness": Softness(solref=m.geom_solref[g], solimp=m.geom_solimp[g]),
        "contype": m.geom_contype[g],
        "conaffinity": m.geom_conaffinity[g],
    }


def _height_field(m: Any, g: int, path: Path) -> dict[str, Any]:
    """MuJoCo splits cells along the other diagonal. A quarter turn about z gives its triangles."""
    i = m.geom_dataid[g]
    shape = m.hfield_nrow[i], m.hfield_ncol[i]
    if min(shape) < 2:
        raise AssetError(f"{path}: hfield {name_of(m, 'hfield', i)!r} needs 2 rows and 2 columns.")
    rows = m.hfield_data[m.hfield_adr[i] :][: np.prod(shape)].reshape(shape)
    return {
        "size": m.hfield_size[i, [1, 0, 2]],
        "quat": multiply(m.geom_quat[g], (1, 0, 0, 1)),
        "heights": Data(rows[:, ::-1], np.float64),
    }


def _with_surface_velocity(m: Any, g: int, geom: Geom) -> Geom:
    """A height field, or a piece of a mesh, has another frame than the file's geom."""
    if not m.geom_surfacevel[g].any():
        return geom
    along, about = m.geom_surfacevel[g].reshape(2, 3) @ to_matrix(m.geom_quat[g]).T
    motion = np.array([along + np.cross(about, geom.pos - m.geom_pos[g]), about])
    return geom.replace(surface_velocity=(motion @ to_matrix(geom.quat)).ravel())


def read_geoms(
    spec: Any, m: Any, geoms: Sequence[int], skipped: int, path: Path, morph: MJCF
) -> dict[int, list[Geom]]:
    """By index in the compiled file. Only a mesh that is divided gives several."""
    authored, touches = {geom.id: geom for geom in spec.geoms}, touching(m)

    @functools.cache
    def mesh(i: int, decompose: bool) -> Any:
        from .rigid_mesh import rigid_mesh, with_volume  # most files have no mesh

        vertices = m.mesh_vert[m.mesh_vertadr[i] :][: m.mesh_vertnum[i]].astype(float)
        faces = m.mesh_face[m.mesh_faceadr[i] :][: m.mesh_facenum[i]]
        source = f"{path}: mesh {name_of(m, 'mesh', i)!r}"
        return rigid_mesh(*with_volume(vertices, faces)[:2], source, morph, decompose)

    def density(g: int, volume: float) -> float:
        own = authored[g]
        return float(own.mass / volume if volume and own.mass >= 0 else own.density)

    def read(g: int) -> list[Geom]:
        kind, fields = SHAPES[m.geom_type[g]], _common(m, g, skipped)
        if kind == ShapeType.MESH:
            own = mesh(int(m.geom_dataid[g]), morph._decomposes(False) and bool(touches[g]))
            return list(own.geoms(density=density(g, own.solid.volume), **fields))
        fields["size"] = m.geom_size[g, _SIZES.get(kind, [0, 1, 2])] * (kind != ShapeType.PLANE)
        if kind == ShapeType.HFIELD:
            fields |= _height_field(m, g, path)
        return [Geom(type=kind, density=density(g, moments(np, kind, fields["size"])[0]), **fields)]

    return {g: [_with_surface_velocity(m, g, piece) for piece in read(g)] for g in geoms}


def read_pairs(m: Any, geoms: Mapping[int, Sequence[Geom]]) -> list[ContactPair]:
    """A pair with a divided mesh holds for each of its pieces."""
    count = itertools.count()
    rows = {g: [next(count) for _ in pieces] for g, pieces in geoms.items()}
    return [
        ContactPair(
            first=first,
            second=second,
            condim=m.pair_dim[p],
            friction=m.pair_friction[p],
            margin=m.pair_margin[p],
            gap=m.pair_gap[p],
            adhesion=m.pair_adhesion[p],
            friction_solref=m.pair_solreffriction[p],
            softness=Softness(solref=m.pair_solref[p], solimp=m.pair_solimp[p]),
        )
        for p in range(m.npair)
        for first, second in itertools.product(rows[m.pair_geom1[p]], rows[m.pair_geom2[p]])
    ]


def read_foils(m: Any, skipped: int) -> list[Foil]:
    """The geoms with `fluidshape="ellipsoid"`."""

    def foil(g: int) -> Foil:
        kind, values = SHAPES[m.geom_type[g]], m.geom_fluid[g]
        radii = m.geom_size[g, _SIZES.get(kind, [0, 1, 2])]
        return Foil(
            link=m.geom_bodyid[g] - skipped,
            pos=m.geom_pos[g],
            quat=m.geom_quat[g],
            radii=radii + np.array([0, 0, radii[0] * (kind == ShapeType.CAPSULE)]),
            drag=values[1:4],
            lift=values[4:6],
            added_mass=values[6:9],
            added_inertia=values[9:12],
        )

    return [foil(g) for g in range(m.ngeom) if m.geom_fluid[g, 0] > 0 and m.geom_bodyid[g]]
