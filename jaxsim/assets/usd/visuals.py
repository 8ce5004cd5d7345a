"""How the shapes of a stage look: UsdPreviewSurface, the common MDL inputs, and displayColor."""

import io
from typing import Any

import numpy as np
import PIL.Image
from pxr import Ar, Sdf, UsdGeom, UsdShade

from ...data import Data
from ...description import Paint, Piece, VisualGeom
from ...errors import AssetError
from ...solvers.geometry.shapes import ShapeType
from .colliders import bound_material
from .shapes import Shape, Triangles, array, read_shape, triangles
from .stage import Prim, Stage

_COLORS = ("diffuseColor", "diffuse_color_constant", "base_color")
_COORDINATES = ("st", "st0", "st_0", "UVMap", "uv")


def _numbers(value: Any, default: tuple[float, ...]) -> np.ndarray:
    """From 0 to 1. A look is not worth an error."""
    given = np.ravel(np.asarray(value))[: len(default)]
    usable = given.dtype.kind in "fiu" and len(given) == len(default) and np.isfinite(given).all()
    return np.clip(given, 0, 1) if usable else np.array(default)


class Visuals:
    """Reads each material and image once."""

    def __init__(self, stage: Stage) -> None:
        self._stage = stage
        self._paints: dict[Prim, Paint | None] = {}
        self._images: dict[str, Data] = {}

    def read(self, prim: Prim, name: str, pose: np.ndarray) -> VisualGeom | None:
        """None for a hidden shape, a guide or a proxy."""
        own = UsdGeom.Imageable(prim)
        hidden = own.ComputeVisibility(self._stage.time) == "invisible"
        if hidden or own.ComputePurpose() not in ("default", "render"):
            return None
        try:
            shape = read_shape(self._stage, prim, pose)
            pieces = self._pieces(prim, shape) if shape.type == ShapeType.MESH else []
        except AssetError as error:
            reason = str(error).removeprefix(str(self._stage.path)).lstrip(":, ")
            self._stage.ignored(prim, f"a visual shape that cannot be read ({reason})", warns=True)
            return None
        paint = None if pieces else self._paint(prim) or self._plain(prim)
        return VisualGeom(name=name, link=0, pieces=pieces, paint=paint, **shape.fields)

    def _value(self, shader: Any, name: str) -> tuple[Any, Any]:
        """An input's value, or else the shader that computes it."""
        own = shader.GetInput(name)
        for source in own.GetValueProducingAttributes() if own else []:
            if UsdShade.Output.IsOutput(source):
                return None, UsdShade.Shader(source.GetPrim())
            return source.Get(self._stage.time), None
        return None, None

    def _image(self, material: Prim, file: Any) -> Data | None:
        if not (isinstance(file, Sdf.AssetPath) and file.path):
            return None
        place = file.resolvedPath  # which may be inside a .usdz
        if place not in self._images:
            asset = Ar.GetResolver().OpenAsset(Ar.ResolvedPath(place)) if place else None
            try:
                with PIL.Image.open(io.BytesIO(asset.GetBuffer() if asset else b"")) as image:
                    pixels = image.convert("RGBA" if image.has_transparency_data else "RGB")
            except (OSError, ValueError, PIL.Image.DecompressionBombError):
                text = f"the texture {file.path}, which is missing or not an image"
                self._stage.ignored(material, text, warns=True)
                return None
            self._images[place] = Data(pixels, np.uint8)
        return self._images[place]

    def _of_material(self, material: Prim) -> Paint | None:
        sources = map(UsdShade.Material(material).ComputeSurfaceSource, ("", "mdl", "mtlx"))
        shader = next((own[0] for own in sources if own[0]), None)
        if shader is None:
            return None
        color, source = self._value(shader, next(filter(shader.GetInput, _COLORS), _COLORS[0]))
        file = self._value(source, "file") if source else self._value(shader, "diffuse_texture")
        texture = self._image(material, file[0])
        if texture is not None:
            color = self._value(source, "scale")[0] if source else None
        elif color is None:
            return None
        opacity = _numbers(self._value(shader, "opacity")[0], (1.0,))
        return Paint(rgba=np.append(_numbers(color, (1.0, 1.0, 1.0)), opacity), texture=texture)

    def _paint(self, prim: Prim) -> Paint | None:
        material = bound_material(self._stage, prim, "")
        if material and material not in self._paints:
            self._paints[material] = self._of_material(material)
        return self._paints.get(material)

    def _primvar(self, prim: Prim, name: str) -> tuple[np.ndarray, str]:
        own = UsdGeom.PrimvarsAPI(prim).FindPrimvarWithInheritance(name)
        if not (own and own.HasAuthoredValue()):
            return np.zeros(0), ""
        return np.asarray(own.ComputeFlattened(self._stage.time)), own.GetInterpolation()

    def _plain(self, prim: Prim) -> Paint | None:
        color, opacity = (self._primvar(prim, f"display{w}")[0] for w in ("Color", "Opacity"))
        rgba = np.append(_numbers(color, (1.0, 1.0, 1.0)), _numbers(opacity, (1.0,)))
        return Paint(rgba=rgba) if color.size else None

    def _at_corners(self, prim: Prim, mesh: Triangles, name: str, width: int) -> np.ndarray | None:
        """A primvar that varies over the mesh, as (triangles, 3, width)."""
        values, how = self._primvar(prim, name)
        rows = {
            "vertex": mesh.faces,
            "varying": mesh.faces,
            "faceVarying": mesh.corners,
            "uniform": np.repeat(mesh.polygon[:, None], 3, axis=1),
        }.get(how)
        if rows is None:
            return None
        fits = values.dtype.kind == "f" and values.shape[1:] == (width,)
        if not (fits and rows.max() < len(values) and np.isfinite(values).all()):
            self._stage.ignored(prim, f"primvars:{name}, which does not fit its mesh")
            return None
        return np.asarray(values[rows])

    def _pieces(self, prim: Prim, shape: Shape) -> list[Piece]:
        """One for each subset of the faces that has a material, and one for the rest."""
        paint = self._paint(prim)
        if prim.GetTypeName() != "Mesh":
            return [_piece(shape.vertices, shape.faces, None, None, paint or self._plain(prim))]
        mesh = triangles(self._stage, prim)
        found = (self._at_corners(prim, mesh, name, 2) for name in _COORDINATES)
        uv = next((own for own in found if own is not None), None)
        colors = None if paint else self._at_corners(prim, mesh, "displayColor", 3)
        paints = [paint or (self._plain(prim) if colors is None else None)]
        which = np.zeros(len(mesh.faces), int)
        for subset in UsdShade.MaterialBindingAPI(prim).GetMaterialBindSubsets():
            own = np.isin(mesh.polygon, array(self._stage, subset.GetPrim(), "indices"))
            which[own] = len(paints)
            paints.append(self._paint(subset.GetPrim()))
        return [
            _piece(
                shape.vertices,
                mesh.faces[own],
                uv[own] if uv is not None and paint and paint.texture is not None else None,
                colors[own] if colors is not None and not paint else None,
                paint,
            )
            for k, paint in enumerate(paints)
            if (own := which == k).any()
        ]


def _piece(points: np.ndarray, faces: np.ndarray, uv: Any, colors: Any, paint: Any) -> Piece:
    """A point whose corners differ in `uv` or in colour becomes several vertices."""
    extras = [own.reshape(faces.size, -1) for own in (uv, colors) if own is not None]
    keys = np.column_stack([faces.ravel(), *extras]) if extras else faces.ravel()
    _, first, inverse = np.unique(keys, axis=0, return_index=True, return_inverse=True)
    if uv is not None:
        uv = Data(uv.reshape(-1, 2)[first] * (1, -1) + (0, 1), np.float32)
    if colors is not None:
        rgba = np.pad(colors.reshape(-1, 3)[first].clip(0, 1), ((0, 0), (0, 1)), constant_values=1)
        colors = Data(np.round(255 * rgba), np.uint8)
    return Piece(
        vertices=Data(points[faces.ravel()[first]], np.float32),
        faces=Data(inverse.reshape(-1, 3), np.int32),
        uv=uv,
        colors=colors,
        paint=paint,
    )
