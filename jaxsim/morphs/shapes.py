"""The morphs of single bodies."""

from typing import Annotated, Any, Literal, Self

from pydantic import BeforeValidator, model_validator

from ..validation import (
    Count,
    Extents,
    Positive,
    Sides,
    Vector,
    plain,
)
from .base import FileMorph, Morph, counts


class Plane(Morph):
    """An unbounded floor, whose normal is its z axis."""

    fixed: Literal[True] = True


class Box(Morph):
    """A box with full edge lengths `size`."""

    size: Extents


class Ellipsoid(Morph):
    """The ellipsoid that just fits in a box of the same `size`."""

    size: Extents


class Sphere(Morph):
    """A ball."""

    radius: Positive = 0.5


class Cylinder(Morph):
    """A cylinder along z."""

    radius: Positive = 0.5
    height: Positive = 1.0


class Capsule(Morph):
    """A cylinder of `height` along z, with half a ball added at each end."""

    radius: Positive = 0.5
    height: Positive = 1.0


class Sheet(Morph):
    """A rectangle of cloth in its x-y plane. Particles are numbered with y fastest."""

    size: Sides = (1.0, 1.0)
    resolution: Annotated[int | tuple[int, ...], counts(2, "two")] | None = None


class Line(Morph):
    """A straight rope of `resolution` segments. Its ends are in its own frame."""

    start: Vector = (0.0, 0.0, 0.0)
    end: Vector = (1.0, 0.0, 0.0)
    resolution: Count | None = None

    @model_validator(mode="after")
    def _has_a_length(self) -> Self:
        if self.start == self.end:
            raise ValueError("start and end must differ")
        return self


class Nowhere(Morph):
    """The particles of an emitter, which all start switched off. See `Scene.add_emitter`."""

    n_particles: Count
    fixed: Literal[False] = False


class Mesh(FileMorph):
    """A mesh file. A rigid one collides as convex pieces. Cloth is its faces; others fill it.

    Attributes:
        scale: Along x, y and z, once the mesh is in metres with z up.
        file_meshes_are_zup: True takes the axes as they are, and False turns y up to z. None asks
            the format: y is up in glTF, a DAE file says which, and z is up in the others.
    """

    scale: Annotated[
        Extents, BeforeValidator(lambda s: s if hasattr(s, "__len__") else (s, s, s))
    ] = (1.0, 1.0, 1.0)
    file_meshes_are_zup: bool | None = None

    @model_validator(mode="before")
    @classmethod
    def _keeps_a_volume(cls, values: Any) -> Any:
        scale = plain(values.get("scale"))
        if 0 in (scale if isinstance(scale, list) else [scale]):
            raise ValueError(
                f"a scale of zero leaves nothing of {values.get('file', 'the mesh')}. Give a "
                "positive scale, such as 0.001 for millimetres"
            )
        return values
