"""A mesh as a rigid body: the convex pieces that collide, and the moments of the whole."""

from typing import Any, NamedTuple

import numpy as np

from ..data import Data
from ..description import Geom, Hull
from ..errors import AssetError
from ..morphs import FileMorph
from ..solvers.geometry.shapes import ShapeType
from .moments import Moments
from .rotations import to_matrix

# Both are shares of the mesh's longest side.
CONCAVITY = 0.04
HULL_ERROR = 0.0025

SHEET = 1e-3  # m


class Convex(NamedTuple):
    hull: Hull
    centre: np.ndarray  # of the box that the hull is scaled to
    size: np.ndarray


class RigidMesh(NamedTuple):
    pieces: list[Convex]
    solid: Moments

    def geoms(
        self, name: str, density: float = Geom.model_fields["density"].default, **fields: Any
    ) -> list[Geom]:
        """`pos` and `quat` place the mesh. The pieces together weigh what it does."""
        pos, axes = fields.pop("pos", 0.0), to_matrix(fields.get("quat", (1, 0, 0, 0)))
        filled = sum(piece.hull.volume * piece.size.prod() for piece in self.pieces)
        several = len(self.pieces) > 1
        return [
            Geom(
                name=f"{name}_piece_{k}" if several else name,
                type=ShapeType.MESH,
                hull=hull,
                size=size,
                pos=pos + axes @ centre,
                density=density * self.solid.volume / filled if several else density,
                **fields,
            )
            for k, (hull, centre, size) in enumerate(self.pieces)
        ]


def _box(points: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    return (points.max(axis=0) + points.min(axis=0)) / 2, np.ptp(points, axis=0) / 2


def _convex(corners: np.ndarray, solid: Moments, origin: np.ndarray, length: float) -> Convex:
    """From corners and moments that are measured from `origin`, in units of `length`."""
    centre, size = _box(corners)
    hull = Hull(
        vertices=Data((corners - centre) / size),
        volume=solid.volume / size.prod(),
        centroid=(solid.centroid - centre) / size,
        spread=solid.spread / np.outer(size, size),
    )
    return Convex(hull, origin + length * centre, length * size)


def with_volume(vertices: np.ndarray, faces: np.ndarray) -> tuple[np.ndarray, np.ndarray, bool]:
    """A flat mesh becomes its outline, `SHEET` thick. The last value tells whether it was flat."""
    from . import hulls

    used = vertices[np.unique(faces)] if len(faces) else vertices
    if not hulls.is_flat(used) or hulls.is_flat(slab := hulls.slab(used, SHEET)):
        return vertices, faces, False
    return slab, hulls.outward_faces(hulls.hull_of(slab)), True


def rigid_mesh(
    vertices: np.ndarray, faces: np.ndarray, source: str, morph: FileMorph, decompose: bool
) -> RigidMesh:
    """A lone piece has the moments of the mesh, and each of several has those of its own hull."""
    from . import hulls  # trimesh is slow to import, and a cached mesh needs none of these
    from .decomposition import convex_pieces
    from .mesh import require_faces
    from .mesh_parts import containers, hull_moments, solid_moments, split

    require_faces(vertices, faces, source)
    used = vertices[np.unique(faces)]
    origin, half = _box(used)
    length = 2 * half.max()
    parts = [] if hulls.is_flat(used) else split((vertices - origin) / length, faces)
    if not parts or hulls.is_flat(points := np.concatenate([part.vertices for part in parts])):
        raise AssetError(
            f"{source} has no volume: all its faces lie in one plane. Give it thickness, or use a "
            "Box or a Plane. If it is only to be seen, pass fixed=True and collision=False."
        )
    inside = containers(parts)
    solid, clouds = solid_moments(parts, inside), [points]
    if decompose:
        outer = [part for part, around in zip(parts, inside) if not around]
        clouds = convex_pieces(outer, morph.concavity or CONCAVITY, source)
    error = HULL_ERROR if morph.hull_error is None else morph.hull_error / length
    corners = [hulls.simplified(cloud, error) for cloud in clouds]
    moments = [hull_moments(own) for own in corners] if len(corners) > 1 else [solid]
    return RigidMesh(
        [_convex(*piece, origin, length) for piece in zip(corners, moments)],
        Moments(
            solid.volume * length**3, origin + length * solid.centroid, solid.spread * length**2
        ),
    )
