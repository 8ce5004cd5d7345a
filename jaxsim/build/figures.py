"""From a catalogue to the tables that rays are cast at, in NumPy."""

import functools
from collections.abc import Sequence
from typing import Any

import jax
import numpy as np

from ..assets.tessellation import corner_normals, doubled_areas
from ..description import Piece
from ..solvers.core.arrays import runs_of
from ..solvers.geometry.shapes import ShapeType
from ..solvers.rays import tree
from ..solvers.rays.figures import BlobSpec, Carried, Cells, Figures
from ..solvers.rays.meshes import Forest, edges_of
from .catalogue import Catalogue, Figure, SoftFigure


def linear(color: Any) -> np.ndarray:
    """Amounts of light, from the shares that a screen is sent (sRGB)."""
    color = np.asarray(color, float)
    return np.where(color > 0.04045, ((color + 0.055) / 1.055) ** 2.4, color / 12.92)


def uv_of(piece: Piece) -> np.ndarray:
    """A piece that has none gets them from above, across its own bounds."""
    if piece.uv is not None:
        return piece.uv.array
    flat = piece.vertices.array[:, :2] * (1, -1)
    return np.asarray((flat - flat.min(axis=0)) / np.maximum(np.ptp(flat, axis=0), 1e-12))


def _shading(pieces: tuple[Piece, ...], corners: np.ndarray, smooth: bool) -> dict[str, Any]:
    def by_corner(values: Any) -> np.ndarray:
        return np.concatenate([values(piece)[piece.faces.array] for piece in pieces])

    def colors(piece: Piece) -> np.ndarray:
        white = np.ones((len(piece.vertices), 3))
        return white if piece.colors is None else linear(piece.colors.array[:, :3] / 255)

    normals = corner_normals(corners) if smooth else doubled_areas(corners)[:, None].repeat(3, 1)
    return {"normals": normals, "uv": by_corner(uv_of), "colors": by_corner(colors)}


@functools.lru_cache(maxsize=512)
def _trees(pieces: tuple[Piece, ...], shaded: bool, smooth: bool) -> list[Forest]:
    """Of one mesh: one, unless it is too large for one."""
    corners = np.concatenate([piece.vertices.array[piece.faces.array] for piece in pieces])
    columns = {
        "triangles": edges_of(np, corners),
        "piece": np.arange(len(pieces), dtype=np.int32).repeat([len(p.faces) for p in pieces]),
        **(_shading(pieces, corners, smooth) if shaded else {}),
    }
    order, most, trees = tree.median_order(corners.mean(axis=1)), tree.LEAF * tree.MOST_LEAVES, []
    for rows in np.split(order, range(most, len(order), most)):
        filled = np.pad(rows, (0, -len(rows) % tree.LEAF), mode="edge")
        own = {k: x[filled].reshape(len(filled), -1) for k, x in columns.items()}
        own = {k: x.ravel() if k == "piece" else x.astype(corners.dtype) for k, x in own.items()}
        nodes = tree.nodes_of(np, corners[rows].min(axis=1), corners[rows].max(axis=1))
        trees.append(Forest(nodes, **own))
    return trees


def carried(figures: Sequence[Figure]) -> Carried | None:
    """In the order that they have."""
    if not figures:
        return None
    columns: dict[str, Any] = {
        name: np.array([getattr(figure, name) for figure in figures], dtype)
        for dtype, names in ((np.int32, "link geom gate label"), (float, "pos quat size"))
        for name in names.split()
    }
    return Carried(runs_of((figure.kind for figure in figures), [1] * len(figures)), **columns)


def _meshes(
    figures: Sequence[Figure], shaded: bool, textured: bool
) -> tuple[Carried | None, Forest | None]:
    places: dict[Any, list[tuple[int, int, int]]] = {}
    trees, copies, starts, n_nodes, n_leaves = [], [], [], 0, 0
    for figure in figures:
        if (key := (figure.pieces, shaded, figure.smooth)) not in places:
            places[key] = []
            for own in _trees(*key):
                leaves = len(own.piece) // tree.LEAF
                places[key].append((n_nodes, tree.first_leaf(leaves), n_leaves))
                trees.append(own)
                n_nodes, n_leaves = n_nodes + len(own.nodes), n_leaves + leaves
        copies += [figure] * len(places[key])
        starts += places[key]
    if (rows := carried(copies)) is None:
        return None, None
    tinted = any(piece.colors for figure in figures for piece in figure.pieces)
    unused = dict.fromkeys(["uv"] * (not textured) + ["colors"] * (not tinted))
    forest = jax.tree.map(lambda *x: np.concatenate(x), *(t.replace(**unused) for t in trees))
    return rows.replace(starts=np.array(starts, np.int32)), forest


def _cells(soft: Sequence[SoftFigure], width: int, textured: bool) -> Cells | None:
    if not (own := [figure for figure in soft if figure.cells.shape[1] == width]):
        return None
    counts = [len(figure.cells) for figure in own]
    columns: Any = (
        np.concatenate([figure.cells for figure in own]).astype(np.int32),
        np.repeat([float(f.smooth if width == 3 else f.radius) for f in own], counts),
        np.repeat(np.array([figure.label for figure in own], np.int32), counts),
    )
    if textured and any(figure.uv is not None for figure in own):
        uv = [np.zeros((n, 3, 2)) if f.uv is None else f.uv for f, n in zip(own, counts)]
        columns += (np.concatenate(uv).reshape(-1, 6),)
    if width == 3:
        order = tree.median_order(np.concatenate([figure.rest for figure in own]))
        columns = (column[order] for column in columns)
    return Cells(*columns)


def figures_of(catalogue: Catalogue, *, shaded: bool = False, textured: bool = False) -> Figures:
    """Meshes have their corners' normals and colours if `shaded`, and uv if also `textured`."""
    rigid, soft = sorted(catalogue.rigid, key=lambda figure: figure.kind), catalogue.soft
    planes = [figure for figure in rigid if figure.kind == ShapeType.PLANE]
    solids = [figure for figure in rigid if not figure.pieces and figure.kind != ShapeType.PLANE]
    blobs = tuple(
        BlobSpec(int(own.cells[0, 0]), int(own.cells[-1, 0]) + 1, *own.blob, own.label)
        for own in soft
        if own.blob
    )
    meshes = _meshes([figure for figure in rigid if figure.pieces], shaded, textured)
    cells = (_cells(soft, width, textured) for width in (1, 2, 3))
    return Figures(blobs, carried(planes), carried(solids), *meshes, *cells)
