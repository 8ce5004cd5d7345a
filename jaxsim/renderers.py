"""How cameras make their pictures, and the settings of cameras and lights."""

from typing import Annotated, Any, Literal, Self

from pydantic import BeforeValidator, Field, model_validator

from .validation import (
    Color,
    Count,
    Direction,
    Frozen,
    NonNegative,
    Positive,
    Vector,
    length,
    plain,
)

__all__ = ["Default", "Rasterizer", "RayTracer"]

_APERTURE, _CUTOFF = 2.8, 45.0
_Angle = Annotated[float, Field(gt=0, le=180), BeforeValidator(plain)]
_Side = Annotated[Count, Field(le=16384)]


def _opaque(color: Any) -> Any:
    """Without a fourth number, if that is an opacity of 1."""
    color = plain(color)
    return color[:3] if isinstance(color, list) and color[3:] == [1] else color


class Renderer(Frozen):
    """The base of renderers. They differ only in `rgb`."""


class Default(Renderer):
    """One ray to a pixel: direct light with hard shadows, and a few reflections and refractions."""


Rasterizer = Default
"""The name that Genesis gives its fast renderer."""


class RayTracer(Renderer):
    """Path tracing: soft shadows, light that bounces, and rough reflections.

    Attributes:
        tracing_depth: The most surfaces that a path meets.
    """

    tracing_depth: Annotated[Count, Field(le=64)] = 6


class Camera(Frozen):
    """The arguments of `Scene.add_camera`."""

    model: Literal["pinhole", "thinlens", "fisheye"] = "pinhole"
    res: Annotated[tuple[_Side, _Side], length(2)] = (320, 320)
    pos: Vector = (0.5, 2.5, 3.5)
    lookat: Vector = (0.5, 0.5, 0.5)
    up: Direction = (0.0, 0.0, 1.0)
    fov: Annotated[float, Field(gt=0, le=360), BeforeValidator(plain)] = 30.0
    aperture: Positive = _APERTURE
    focus_dist: Positive | None = None
    GUI: bool = False
    spp: Count | None = None
    denoise: bool | None = None
    near: Positive = 0.01
    far: Annotated[Positive, Field(le=1e6)] = 100.0
    env_idx: Annotated[int, Field(ge=0), BeforeValidator(plain)] | None = None
    debug: bool = False

    @model_validator(mode="after")
    def _fit_together(self) -> Self:
        if self.model != "thinlens" and (self.aperture != _APERTURE or self.focus_dist):
            raise ValueError('aperture and focus_dist need model="thinlens"')
        if self.model != "fisheye" and self.fov >= 180:
            raise ValueError('fov must be below 180 degrees, unless model="fisheye"')
        if self.near >= self.far:
            raise ValueError("near must be less than far")
        if self.pos == self.lookat:
            raise ValueError("pos and lookat are the same point. Move one of them")
        return self


class Light(Frozen):
    """The arguments of `Scene.add_light`."""

    pos: Vector | None = None
    dir: Direction | None = None
    color: Color = (1.0, 1.0, 1.0)
    intensity: NonNegative = 1.0
    directional: bool = False
    castshadow: bool = True
    cutoff: _Angle = _CUTOFF
    attenuation: NonNegative = 0.0
    radius: NonNegative = 0.08

    @model_validator(mode="after")
    def _has_a_place(self) -> Self:
        if self.directional and self.dir is None:
            raise ValueError("a directional light needs dir=")
        if not self.directional and self.pos is None:
            raise ValueError("give pos=, or directional=True")
        if self.directional and self.attenuation:
            raise ValueError("a directional light is infinitely far, so it has no attenuation")
        if self.cutoff != _CUTOFF and (self.directional or self.dir is None):
            raise ValueError("cutoff is for a spot light, which has pos= and dir=")
        return self


class MeshLight(Frozen):
    """The arguments of `Scene.add_mesh_light`, but for its morph."""

    color: Annotated[Color, BeforeValidator(_opaque)] = (1.0, 1.0, 1.0)
    intensity: NonNegative = 20.0
    revert_dir: bool = False
    double_sided: bool = False
    cutoff: _Angle = 180.0
