"""How a mesh file looks: its triangles, colours and textures."""

from pathlib import Path
from typing import Any

import numpy as np
import PIL.Image
import trimesh

from ..data import Data
from ..description import Paint, Piece
from ..errors import AssetError
from .mesh import open_mesh


def _pixels(image: PIL.Image.Image) -> Data:
    return Data(image.convert("RGBA" if image.has_transparency_data else "RGB"), np.uint8)


def read_texture(path: Path) -> Data:
    try:
        with PIL.Image.open(path) as image:
            return _pixels(image)
    except (OSError, ValueError, PIL.Image.DecompressionBombError) as error:
        raise AssetError(f"{path} cannot be read as an image ({error}). Save it as PNG.") from None


def _look(visual: Any, n_vertices: int) -> dict[str, Any]:
    if not isinstance(visual, trimesh.visual.TextureVisuals):
        return {"colors": Data(visual.vertex_colors, np.uint8)} if visual.defined else {}
    material = visual.material
    image = getattr(material, "baseColorTexture", None) or getattr(material, "image", None)
    color = getattr(material, "baseColorFactor", getattr(material, "diffuse", None))
    rgba = (1.0, 1.0, 1.0, 1.0) if color is None else np.asarray(color) / 255
    if visual.uv is None or len(visual.uv) != n_vertices:
        return {"paint": Paint(rgba=rgba)}
    uv = Data(np.asarray(visual.uv)[:, :2] * (1, -1) + (0, 1), np.float32)
    return {"uv": uv, "paint": Paint(rgba=rgba, texture=None if image is None else _pixels(image))}


def read_pieces(path: Path) -> tuple[Piece, ...]:
    """One piece for each part of the file that has a material of its own."""
    scene, unit = open_mesh(path, materials=True)
    try:
        pieces = tuple(
            Piece(
                vertices=Data(part.vertices * unit, np.float32),
                faces=Data(part.faces, np.int32),
                **_look(part.visual, len(part.vertices)),
            )
            for part in scene.dump()
            if isinstance(part, trimesh.Trimesh) and len(part.faces)
        )
    except (OSError, ValueError) as error:  # images are decoded only now
        raise AssetError(f"{path} has a bad material ({error}). Export it again.") from None
    if not pieces:
        raise AssetError(f"{path} has no faces. Export it again.")
    return pieces
