"""Height fields: from an array, from an image, or generated in tiles."""

from pathlib import Path
from typing import Any

import numpy as np

from ..data import Data
from ..description import Geom, Piece
from ..errors import AssetError, SceneError, suggestion
from ..morphs import Terrain
from ..runtime import host_memory
from ..solvers.geometry.shapes import ShapeType
from .placing import existing
from .subterrains import KINDS

_TILE = (12.0, 12.0)
_BYTES_A_SAMPLE = 200  # with its triangles, and the copies made on the way


def _image(path: Path) -> np.ndarray:
    """From 0 to 1, indexed [x, y]."""
    from PIL import Image, ImageOps

    try:
        with Image.open(path) as opened:
            image = ImageOps.exif_transpose(opened)
            deep = image.mode[0] in "IF"
            pixels = np.asarray(image if deep else image.convert("RGBA"))
    except Exception as error:  # each format's decoder has errors of its own
        raise AssetError(
            f"{path} cannot be read as an image ({error}). Save it as PNG, or pass an array as "
            "height_field=."
        ) from None
    if deep and (image.mode == "F" or pixels.min() < 0 or pixels.max() > 65535):
        raise AssetError(f"{path} has neither 8 nor 16 bits. Pass its pixels as height_field=.")
    if not deep and ((pixels[..., :3] != pixels[..., :1]).any() or pixels[..., 3].min() < 255):
        raise AssetError(f"{path} has colour or transparency. Save it as a greyscale image.")
    if min(pixels.shape[:2]) < 2:
        raise AssetError(f"{path} is under 2 pixels across, so it spans no ground. Enlarge it.")
    return np.asarray((pixels / 65535 if deep else pixels[..., 0] / 255)[::-1].T)


def _cells(morph: Terrain, tiles: tuple[int, ...]) -> list[int]:
    """Of one tile, along x and y."""
    size, spacing = morph.subterrain_size or _TILE, morph.horizontal_scale
    cells = np.array(size) / spacing
    if (samples := (cells * tiles + 1).prod()) * _BYTES_A_SAMPLE > host_memory():
        raise SceneError(
            f"Terrain: {samples:.3g} heights are more than memory holds. Raise horizontal_scale, "
            "or make it smaller."
        )
    if not np.allclose(cells, cells.round(), rtol=1e-6, atol=0):
        raise SceneError(
            f"Terrain: subterrain_size={size} must be whole multiples of "
            f"horizontal_scale={spacing:g}. Change either."
        )
    return [round(count) for count in cells]


def _generated(morph: Terrain) -> np.ndarray:
    """Neighbours share a row of samples, which is that of the tile with the higher index."""
    grid, given = (
        np.array(morph.subterrain_types, object, ndmin=2),
        morph.subterrain_parameters or {},
    )
    for name in (*grid.ravel(), *given):
        if name not in KINDS:
            raise SceneError(f"Terrain: there is no kind {name!r}. {suggestion(name, KINDS)}")
        if name not in grid:
            raise SceneError(
                f"Terrain: subterrain_parameters has {name!r}, which no tile is. Take it out, or "
                "add it to subterrain_types."
            )
    tiles = morph.n_subterrains or grid.shape
    nx, ny = _cells(morph, tiles)
    x, y = (morph.horizontal_scale * index for index in np.ogrid[: nx + 1, : ny + 1])
    heights = np.zeros((tiles[0] * nx + 1, tiles[1] * ny + 1))
    for (i, j), name in np.ndenumerate(np.broadcast_to(grid, tiles)):
        kind, rng = KINDS[name], np.random.default_rng([morph.seed or 0, i, j])
        try:
            tile = kind(**given.get(name, {})).heights(x, y, rng)
        except ValueError as error:
            cause = str(error).removeprefix(f"{kind.__name__}: ")
            ending = "" if cause.endswith((".", "?")) else ". Change either."
            raise SceneError(
                f"Terrain: in subterrain_parameters[{name!r}], {cause}{ending}"
            ) from None
        heights[i * nx : (i + 1) * nx + 1, j * ny : (j + 1) * ny + 1] = tile
    return heights


def terrain_shape(morph: Terrain) -> dict[str, Any]:
    """The fields of its geom."""
    if morph.subterrain_types is not None:
        heights = _generated(morph)
    else:
        samples = (
            np.asarray(morph.height_field) if morph.file is None else _image(existing(morph.file))
        )
        heights = samples * (morph.vertical_scale or 1.0)
    x, y = morph.horizontal_scale * (np.array(heights.shape) - 1) / 2
    z = np.abs(heights).max() or morph.horizontal_scale
    return {
        "type": ShapeType.HFIELD,
        "size": (x, y, z),
        "pos": (x, y, 0.0),
        "heights": Data(heights / z, np.float64),
    }


def terrain_look(geom: Geom) -> dict[str, Any]:
    """The fields of a visual geom that has the triangles of a height field."""
    heights = np.asarray(geom.heights)
    nx, ny = heights.shape
    x, y = np.meshgrid(np.linspace(-1, 1, nx), np.linspace(-1, 1, ny), indexing="ij")
    corners = np.arange(nx * ny).reshape(nx, ny)[:-1, :-1].reshape(-1, 1)
    faces = (corners + np.array([0, ny, 1, ny, ny + 1, 1])).reshape(-1, 3)
    vertices = np.stack([x, y, heights], axis=-1).reshape(-1, 3)
    piece = Piece(vertices=Data(vertices, np.float32), faces=Data(faces, np.int32))
    return {"type": ShapeType.MESH, "size": geom.size, "pieces": (piece,)}
