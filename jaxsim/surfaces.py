"""How an entity looks. A surface is saved with its scene, and has no part in the physics."""

import os
from pathlib import Path
from typing import Annotated, Any, ClassVar

import numpy as np
from pydantic import AfterValidator, BeforeValidator, Field

from .data import Data, Image
from .validation import Frozen, NonNegative, Share, Sides, Vector, length

__all__ = [
    "Aluminium",
    "Copper",
    "Default",
    "Emission",
    "Glass",
    "Gold",
    "Iron",
    "Metal",
    "Rough",
    "Smooth",
    "Surface",
    "Water",
]


def _shares(color: tuple[float, ...]) -> tuple[float, ...]:
    if not all(0 <= share <= 1 for share in color):
        raise ValueError("must be red, green and blue, each from 0 to 1")
    return color


def _pixels(given: Any) -> Data:
    if isinstance(given, str | os.PathLike):
        import PIL.Image

        try:
            with PIL.Image.open(Path(given).expanduser()) as image:
                return Data(image.convert("RGBA" if image.has_transparency_data else "RGB"))
        except (OSError, SyntaxError, PIL.Image.DecompressionBombError) as error:
            raise ValueError(f"must be an image that can be read ({error})") from None
    array = np.asarray(given)
    array = array[..., None] if array.ndim == 2 else array
    top = 1 if array.dtype.kind in "fb" else 255
    if array.ndim != 3 or not array.size or array.shape[2] not in (1, 3, 4):
        raise ValueError("must be a path, or an array of (height, width, 1, 3 or 4)")
    if array.dtype.kind not in "fbiu" or not ((array >= 0) & (array <= top)).all():
        raise ValueError("must hold floats from 0 to 1, or integers from 0 to 255")
    return Data(np.round(array * (255 / top)), np.uint8)


_Color = Annotated[Vector, AfterValidator(_shares)]
_Radiance = Annotated[tuple[NonNegative, NonNegative, NonNegative], length(3)]


class Surface(Frozen):
    """The base of all surfaces.

    Attributes:
        color: Red, green and blue, each from 0 to 1, as a screen shows them. It replaces a file's
            colours and textures. Unset, those stay, and a plain shape gets a colour of its own.
        texture: An image, as a path or an array. It multiplies `color` if that is given too.
        texture_repeat: How often any texture fits a shape, or a metre of an endless plane.
        opacity: Below 1, what is behind shows through.
        roughness: From 0 for a mirror's finish to 1 for chalk's.
        metallic: 1 for a metal, whose reflections have its colour.
        emissive: Light that it gives off. 1 is the white of a screen.
        smooth: Whether a mesh is shaded as round where its faces meet at shallow angles.
    """

    IS_TINTED: ClassVar[bool] = False  # whether its own `color` counts while that is unset

    color: _Color = (0.7, 0.7, 0.7)
    texture: Annotated[Image, BeforeValidator(_pixels)] | None = None
    texture_repeat: Sides = (1.0, 1.0)
    opacity: Share = 1.0
    roughness: Share = 0.55
    metallic: Share = 0.0
    emissive: _Radiance = (0.0, 0.0, 0.0)
    smooth: bool = True

    @property
    def _has_color(self) -> bool:
        return self.IS_TINTED or "color" in self.model_fields_set


class Default(Surface):
    """Satin plastic."""


class Rough(Surface):
    """With no highlights."""

    roughness: Share = 1.0


class Smooth(Surface):
    """Glossy plastic."""

    roughness: Share = 0.15


class Metal(Surface):
    """Polished steel, unless given another `color`."""

    IS_TINTED: ClassVar[bool] = True

    color: _Color = (0.82, 0.83, 0.85)
    roughness: Share = 0.15
    metallic: Share = 1.0


class Iron(Metal):
    color: _Color = (0.76, 0.76, 0.76)
    roughness: Share = 0.35


class Aluminium(Metal):
    color: _Color = (0.96, 0.96, 0.97)
    roughness: Share = 0.25


class Copper(Metal):
    color: _Color = (0.98, 0.8, 0.7)


class Gold(Metal):
    color: _Color = (1.0, 0.88, 0.58)


class Glass(Surface):
    """It bends the light that passes through, and tints it with `color`.

    Attributes:
        ior: The index of refraction.
    """

    IS_TINTED: ClassVar[bool] = True

    color: _Color = (0.96, 0.99, 0.98)
    roughness: Share = 0.0
    ior: Annotated[float, Field(ge=1, le=4)] = 1.5


class Water(Glass):
    color: _Color = (0.62, 0.83, 0.96)
    ior: Annotated[float, Field(ge=1, le=4)] = 1.33


class Emission(Surface):
    """It glows with `emissive`, or else with its `color` or `texture`, and reflects nothing."""

    IS_TINTED: ClassVar[bool] = True

    color: _Color = (1.0, 1.0, 1.0)
