"""The list of what there is to see in a scene, for cameras, ray sensors and the viewer."""

import functools
import warnings
from collections.abc import Iterator, Sequence
from typing import Any, NamedTuple

import numpy as np

from ..assets.placing import orientation
from ..assets.rotations import to_matrix
from ..assets.terrain import terrain_look
from ..assets.tessellation import doubled_areas
from ..assets.tetrahedra import surface_of
from ..data import Data
from ..description import (
    IDENTITY,
    EntityDescription,
    Geom,
    Paint,
    Particles,
    Piece,
    RigidBodies,
    Tetrahedra,
    VisualGeom,
)
from ..errors import JaxsimWarning, SceneError
from ..sim.layout import Layout
from ..sim.posture import first_link, point_rows
from ..solvers.geometry.shapes import ShapeType
from .colouring import edges_of

_SHOWN_GROUPS = 3  # by MJCF's custom


class Label(NamedTuple):
    """What a ray has hit: one shape, or one piece of a mesh."""

    entity: int  # or -1 for what is drawn beside the entities
    link: int = -1  # in the entity
    shape: int = -1  # among its vgeoms, or its geoms where those are shown
    kind: ShapeType = ShapeType.MESH
    size: Any = (1.0, 1.0, 1.0)
    paint: Paint | None = None
    piece: Piece | None = None


class Figure(NamedTuple):
    """A row of `Carried`. A mesh has a label for each piece, from `label` on."""

    kind: ShapeType
    label: int
    pos: Any
    quat: Any
    size: Any
    pieces: tuple[Piece, ...] = ()
    smooth: bool = True
    link: int = -1
    geom: int = -1
    gate: int = -1


class SoftFigure(NamedTuple):
    label: int
    cells: np.ndarray  # (n, 1 to 3) points, counted as in a `Posture`
    radius: float
    rest: np.ndarray  # (n, 3) where each cell starts
    smooth: bool = True
    blob: tuple[float, float] | None = None  # the spacing and the volume of its particles
    uv: np.ndarray | None = None  # (n, 3, 2) of a textured skin


class Catalogue(NamedTuple):
    labels: list[Label]
    rigid: list[Figure]
    soft: list[SoftFigure]


def modes_of(entity: EntityDescription) -> tuple[str, ...]:
    """The values of `vis_mode` that it can have. The first is its default."""
    if entity.solver in ("smoke", "kinematic"):
        return ("visual",)
    if isinstance(entity.body, RigidBodies):
        return "visual", "collision"
    if isinstance(entity.body, Particles):
        return "particle", "recon", "visual", "collision"
    return "visual", "collision", "particle"


def with_looks(entity: EntityDescription, surface: Any, vis_mode: Any, contact: Any) -> Any:
    """With the arguments of `add_entity` that concern pictures, checked."""
    if vis_mode is not None and vis_mode not in (modes := modes_of(entity)):
        raise SceneError(
            f"Entity {entity.name!r} cannot have vis_mode={vis_mode!r}. Its modes are "
            f"{', '.join(map(repr, modes))}."
        )
    if contact and entity.solver != "rigid":
        raise SceneError(
            f"visualize_contact shows contacts between rigid shapes, and {entity.name!r} is not "
            "rigid. Leave it out."
        )
    has_skin = getattr(entity.material, "_law", "") != "rope" and vis_mode != "particle"
    has_skin &= not isinstance(entity.body, Particles) and entity.solver != "smoke"
    if getattr(surface, "texture", None) is not None and not has_skin:
        warnings.warn(
            f"Entity {entity.name!r} has no skin to hold a texture, so it is drawn in one colour. "
            "Give its surface a color= instead.",
            JaxsimWarning,
            stacklevel=3,
        )
    if surface is None and vis_mode is None and not contact:
        return entity
    return entity.replace(surface=surface, vis_mode=vis_mode, visualize_contact=bool(contact))


@functools.lru_cache(maxsize=4096)
def _hull_piece(vertices: Data) -> Piece:
    from scipy.spatial import ConvexHull  # it is slow to import

    hull = ConvexHull(vertices.array, qhull_options="QJ")
    faces = hull.simplices
    outward = np.sum(doubled_areas(vertices.array[faces]) * hull.equations[:, :3], axis=1) > 0
    faces = np.where(outward[:, None], faces, faces[:, ::-1])
    return Piece(vertices=Data(vertices, np.float32), faces=Data(faces, np.int32))


def _look_of(geom: Geom) -> VisualGeom:
    fields = {
        k: getattr(geom, k) for k in ("name", "type", "link", "size", "pos", "quat", "variant")
    }
    if geom.hull is not None:
        fields["pieces"] = (_hull_piece(geom.hull.vertices),)
    return VisualGeom(**fields | (terrain_look(geom) if geom.heights is not None else {}))


def _twin(look: VisualGeom, beside: list[tuple[int, Geom]]) -> tuple[int, Geom] | None:
    """The geom whose changes of size a visual shape follows: its like, or its link's one mesh."""
    own = [(i, geom) for i, geom in beside if geom.variant == look.variant]
    for i, geom in own:
        alike = (geom.type, geom.size, geom.pos) == (look.type, look.size, look.pos)
        only_mesh = len(own) == 1 and bool(look.pieces) and bool(geom.hull or geom.heights)
        if (alike or only_mesh) and geom.quat == look.quat and min(geom.size) > 0:
            return i, geom
    return None


def _rigid(
    index: int, entity: EntityDescription, mode: str, layout: Layout, labels: list[Label]
) -> Iterator[Figure]:
    body, geoms = entity.body, layout.by_name[entity.name].rows("geoms")
    of_link: dict[int, list[tuple[int, Geom]]] = {}
    for i, geom in enumerate(body.geoms):
        of_link.setdefault(geom.link, []).append((i, geom))
    looks = [(i, look) for i, look in enumerate(body.vgeoms) if look.group < _SHOWN_GROUPS]
    if shows_geoms := mode == "collision" or (not looks and entity.morph.visualization):
        shown = [(i, g) for i, g in enumerate(body.geoms) if g.collides or mode != "collision"]
        looks = [(i, _look_of(geom)) for i, geom in shown]
    for i, look in looks:
        link = first_link(layout, entity.name) + look.link
        smooth = getattr(entity.surface, "smooth", True)
        figure = Figure(look.type, len(labels), look.pos, look.quat, look.size, look.pieces, smooth)
        for piece in look.pieces or (None,):
            from_mesh = piece.paint if piece else None
            paint = from_mesh if from_mesh and (len(look.pieces) > 1 or from_mesh.texture) else None
            paint = paint or look.paint or from_mesh
            labels.append(Label(index, look.link, i, look.type, look.size, paint, piece))
        beside = [(i, body.geoms[i])] if shows_geoms else of_link.get(look.link, [])
        if twin := _twin(look, beside):
            offset, size = np.subtract(look.pos, twin[1].pos) @ to_matrix(look.quat), twin[1].size
            relative: Any = {"pos": offset / size, "size": np.divide(look.size, size)}
            figure = figure._replace(geom=geoms[twin[0]], quat=IDENTITY, **relative)
        if body.variants:
            gate = next(k for k, geom in enumerate(body.geoms) if geom.variant == look.variant)
            figure = figure._replace(gate=geoms[gate])
        yield figure._replace(link=link)


def _wrapped(entity: EntityDescription, corners: np.ndarray) -> np.ndarray:
    """(n, 3, 2): a texture is laid on each side of the body's own box, as on a rigid `Box`."""
    own = corners @ to_matrix(orientation(entity.morph))
    low, high = own.min(axis=(0, 1)), own.max(axis=(0, 1))
    x, y, z = np.moveaxis((own - (low + high) / 2) / np.maximum(high - low, 1e-9), 2, 0)
    normals = doubled_areas(own)
    axis = np.abs(normals).argmax(axis=1)[:, None]
    sign = np.sign(np.take_along_axis(normals, axis, axis=1))
    return 0.5 + np.stack(
        [np.choose(axis, (y * sign, -x * sign, x)), -np.choose(axis, (z, z, y))], 2
    )


def _soft(entity: EntityDescription, mode: str, label: int, start: int, scale: float) -> SoftFigure:
    body, points = entity.body, entity.body.points.array
    each = np.arange(len(points))[:, None]
    if isinstance(body, Particles):
        blob = (body.spacing, body.volume) if mode in ("recon", "visual") else None
        return SoftFigure(label, start + each, 0.55 * scale * body.spacing, points, blob=blob)
    cells = surface_of(body.tets.array) if isinstance(body, Tetrahedra) else body.cells.array
    ends = points[edges_of(cells)]
    radius = 0.3 * scale * float(np.median(np.linalg.norm(ends[:, 0] - ends[:, 1], axis=1)))
    cells = each if mode == "particle" else cells
    smooth = getattr(entity.surface, "smooth", True)
    textured = cells.shape[1] == 3 and getattr(entity.surface, "texture", None) is not None
    uv = _wrapped(entity, points[cells]) if textured else None
    return SoftFigure(label, start + cells, radius, points[cells].mean(axis=1), smooth, uv=uv)


def catalogue_of(
    entities: Sequence[EntityDescription],
    layout: Layout,
    *,
    touched: bool = False,
    particle_scale: float = 1.0,
) -> Catalogue:
    """What is seen; or with `touched`, what collides, as sensors meet it."""
    found = Catalogue([], [], [])
    for index, entity in enumerate(entities):
        mode = "collision" if touched else entity.vis_mode or modes_of(entity)[0]
        shown = entity.morph.visualization or entity.vis_mode == "collision"
        if entity.solver == "smoke" or not (entity.morph.collision if touched else shown):
            continue
        if isinstance(entity.body, RigidBodies):
            found.rigid.extend(_rigid(index, entity, mode, layout, found.labels))
        else:
            start = point_rows(layout, entity.name).start
            found.soft.append(own := _soft(entity, mode, len(found.labels), start, particle_scale))
            width = 0.0 if own.uv is None else float(np.ptp(own.rest, axis=0).max())
            found.labels.append(Label(index, size=(width,) * 3))
    return found
