"""How a mesh file looks: its triangles, colours and textures."""

import warnings
from pathlib import Path
from typing import Any

import numpy as np
import PIL.Image

from ..data import Data
from ..description import Paint, Piece
from ..errors import AssetError, JaxsimWarning, listing
from .mesh_file import MeshFile

_BAD_IMAGE = (OSError, ValueError, SyntaxError, PIL.Image.DecompressionBombError)


def _pixels(image: PIL.Image.Image) -> Data:
    return Data(image.convert("RGBA" if image.has_transparency_data else "RGB"), np.uint8)


def read_texture(path: Path) -> Data:
    try:
        with PIL.Image.open(path) as image:
            return _pixels(image)
    except _BAD_IMAGE as error:
        raise AssetError(f"{path} cannot be read as an image ({error}). Save it as PNG.") from None


def _paint(material: Any, has_uv: bool) -> Paint | None:
    image = getattr(material, "baseColorTexture", None) or getattr(material, "image", None)
    if image is not None and image.format is None:  # trimesh made it up
        return None
    color = getattr(material, "baseColorFactor", None)
    rgba = np.ones(4) if color is None else np.asarray(color) / 255
    if stated := getattr(material, "kwargs", None):  # the lines of an MTL file
        rgba[:3] = np.resize(stated.get("kd", 1.0), 3)
        rgba[3] = float(stated.get("d", [1])[-1])
    return Paint(rgba=rgba, texture=_pixels(image) if image is not None and has_uv else None)


def _piece(vertices: np.ndarray, faces: np.ndarray, visual: Any) -> Piece:
    import trimesh

    look: dict[str, Any] = {}
    kind = visual.kind if visual else None
    if kind == "texture":
        if visual.uv is not None and len(visual.uv) == len(vertices):
            look["uv"] = Data(np.asarray(visual.uv)[:, :2] * (1, -1) + (0, 1), np.float32)
        if "color" in visual.vertex_attributes:
            look["colors"] = Data(trimesh.visual.to_rgba(visual.vertex_attributes["color"]))
        look["paint"] = _paint(visual.material, "uv" in look)
    elif kind == "face":  # each face needs corners of its own
        look["colors"] = Data(visual.face_colors.repeat(3, axis=0), np.uint8)
        vertices, faces = vertices[faces.ravel()], np.arange(faces.size).reshape(-1, 3)
    elif kind == "vertex":
        look["colors"] = Data(visual.vertex_colors, np.uint8)
    return Piece(vertices=Data(vertices, np.float32), faces=Data(faces, np.int32), **look)


def pieces_of(file: MeshFile) -> tuple[Piece, ...]:
    """One piece for each part that has a material of its own. With a bad one, all are bare."""
    from .mesh import read_parts  # trimesh is slow to import

    try:
        pieces = tuple(_piece(*part) for part in read_parts(file, materials=True))
    except (AssetError, *_BAD_IMAGE):  # images are decoded only now
        parts = read_parts(file, materials=False)
        pieces = tuple(_piece(vertices, faces, None) for vertices, faces, _ in parts)
        file.has_bad_materials = True
    if not pieces:
        raise AssetError(f"{file.path} has no faces. Export it again.")
    return pieces


def lack_of(file: MeshFile) -> str | None:
    """Once it has been read: a sentence on the materials and textures that it lacks."""
    if file.has_bad_materials:
        return f"{file.path} is shown bare, since one of its materials is broken. Export it again."
    if missing := [name for name, digest in file.named.items() if not digest]:
        return f"{file.path} is shown without {listing(missing)}. Put that beside it."
    return None


def read_pieces(file: MeshFile) -> tuple[Piece, ...]:
    """As `pieces_of`, with a warning of what it lacks."""
    pieces = pieces_of(file)
    if lack := lack_of(file):
        warnings.warn(lack, JaxsimWarning, stacklevel=2)
    return pieces
