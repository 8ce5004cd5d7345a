"""The shape of an entity, and where it starts."""

import os
from typing import Annotated, Any, Literal, Self

import numpy as np
from pydantic import BeforeValidator, Field, model_validator

from .validation import Count, Extents, Frozen, Positive, Quaternion, Sides, Vector

__all__ = [
    "MJCF",
    "URDF",
    "Box",
    "Capsule",
    "Cylinder",
    "Ellipsoid",
    "Line",
    "Mesh",
    "Morph",
    "Nowhere",
    "Plane",
    "Sheet",
    "Sphere",
]

_Path = Annotated[str, BeforeValidator(lambda p: os.fspath(p) if isinstance(p, os.PathLike) else p)]
_Mask = Annotated[int, Field(ge=0, lt=2**32)]


def _counts(n: int, word: str) -> BeforeValidator:
    def check(value: Any) -> Any:
        counts = np.asarray(value)
        if counts.shape not in ((), (n,)) or counts.dtype.kind not in "iu" or counts.min() < 1:
            raise ValueError(f"must be a positive integer, or {word}")
        return counts.tolist()

    return BeforeValidator(check)


_Resolution = Annotated[int | tuple[int, ...], _counts(3, "three")]


class Morph(Frozen):
    """The base of all morphs.

    Attributes:
        pos: Position in the world, in metres.
        quat: Orientation as wxyz.
        euler: Orientation in degrees about the world's x, y and z, in that order.
        fixed: Whether the base is held in place. An MJCF file's base otherwise keeps its joints.
        collision: Whether the entity touches anything, itself included.
        visualization: Whether its visual shapes and textures are read, and saved with the scene.
        contype: Two entities collide if the `contype` of either shares a bit with the
            `conaffinity` of the other.
        conaffinity: See `contype`.
        resolution: For FEM, cloth, rope and `PBD.Elastic`, how many cells span the longest side.
            A primitive also takes a count for each axis.
    """

    pos: Vector = (0.0, 0.0, 0.0)
    quat: Quaternion | None = None
    euler: Vector | None = None
    fixed: bool = False
    collision: bool = True
    visualization: bool = True
    contype: _Mask = 0xFFFF
    conaffinity: _Mask = 0xFFFF
    resolution: _Resolution | None = None

    @model_validator(mode="after")
    def _one_orientation(self) -> Self:
        if self.quat is not None and self.euler is not None:
            raise ValueError("give quat or euler, not both")
        if self.quat is not None and not any(self.quat):
            raise ValueError("quat is all zeros; no rotation is (1, 0, 0, 0)")
        return self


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
    resolution: Annotated[int | tuple[int, ...], _counts(2, "two")] | None = None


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


class Mesh(Morph):
    """A mesh file. A rigid one collides as its convex hull. Cloth is its faces; others fill it."""

    file: _Path
    scale: Annotated[
        Extents, BeforeValidator(lambda s: s if hasattr(s, "__len__") else (s, s, s))
    ] = (1.0, 1.0, 1.0)


class URDF(Morph):
    """A robot in a URDF file. `packages` gives the folders of `package://` names, if needed."""

    file: _Path
    packages: dict[str, _Path] = Field(default_factory=dict)


class MJCF(Morph):
    """All bodies of a MuJoCo XML file, its floor included."""

    file: _Path
