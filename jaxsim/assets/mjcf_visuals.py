"""How the geoms of a compiled MJCF file look."""

import functools
from collections.abc import Mapping
from typing import Any

import mujoco
import numpy as np

from ..data import Data
from ..description import Geom, Paint, Piece, VisualGeom
from ..solvers.geometry.shapes import ShapeType
from .mjcf_support import name_of
from .terrain import terrain_look

_UNSET_RGBA = (0.5, 0.5, 0.5, 1.0)  # any other colour of a geom replaces its material's
_COLOR_LAYERS = [
    int(mujoco.mjtTextureRole.mjTEXROLE_RGB),
    int(mujoco.mjtTextureRole.mjTEXROLE_RGBA),
]


def _texture(m: Any, t: int) -> Data:
    shape = (m.tex_height[t], m.tex_width[t], m.tex_nchannel[t])
    return Data(m.tex_data[m.tex_adr[t] :][: np.prod(shape)].reshape(shape))


def _piece(m: Any, i: int) -> Piece:
    rows = slice(m.mesh_faceadr[i], m.mesh_faceadr[i] + m.mesh_facenum[i])
    vertices, faces, uv = (
        m.mesh_vert[m.mesh_vertadr[i] :][: m.mesh_vertnum[i]],
        m.mesh_face[rows],
        None,
    )
    if m.mesh_texcoordadr[i] >= 0:  # a vertex on a seam has several places in the texture
        corners = np.stack([faces.ravel(), m.mesh_facetexcoord[rows].ravel()], axis=1)
        distinct, inverse = np.unique(corners, axis=0, return_inverse=True)
        vertices, faces = vertices[distinct[:, 0]], inverse.reshape(-1, 3)
        uv = Data(m.mesh_texcoord[m.mesh_texcoordadr[i] + distinct[:, 1]], np.float32)
    return Piece(vertices=Data(vertices, np.float32), faces=Data(faces, np.int32), uv=uv)


def read_visuals(m: Any, geoms: Mapping[int, Geom]) -> list[VisualGeom]:
    """One for each geom, by its index in the compiled file. Any piece stands for a mesh."""
    texture, piece = (functools.cache(functools.partial(read, m)) for read in (_texture, _piece))

    def paint(g: int) -> Paint:
        material, rgba = m.geom_matid[g], m.geom_rgba[g]
        if material < 0:
            return Paint(rgba=rgba)
        rgba = m.mat_rgba[material] if tuple(rgba) == _UNSET_RGBA else rgba
        t = next((int(t) for t in m.mat_texid[material, _COLOR_LAYERS] if t >= 0), None)
        if t is None:
            return Paint(rgba=rgba)
        return Paint(
            rgba=rgba,
            texture=texture(t),
            cube=m.tex_type[t] != mujoco.mjtTexture.mjTEXTURE_2D,
            repeat=m.mat_texrepeat[material],
            repeat_per_metre=bool(m.mat_texuniform[material]),
        )

    def shape(g: int, geom: Geom) -> dict[str, Any]:
        if geom.type == ShapeType.HFIELD:
            return terrain_look(geom)
        if geom.type == ShapeType.MESH:
            return {"size": (1, 1, 1), "pieces": [piece(int(m.geom_dataid[g]))]}
        return {"size": m.geom_size[g] * (1, 1, 0) if geom.type == ShapeType.PLANE else geom.size}

    return [
        VisualGeom(
            name=name_of(m, "geom", g),
            link=geom.link,
            pos=m.geom_pos[g],
            quat=geom.quat,
            paint=paint(g),
            group=m.geom_group[g],
            **{"type": geom.type} | shape(g, geom),
        )
        for g, geom in geoms.items()
    ]
