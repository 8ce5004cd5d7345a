"""The shape of an entity, and where it starts."""

import os
from typing import Annotated, Any, Literal, Self

import numpy as np
from pydantic import BeforeValidator, Field, model_validator

from .validation import Extents, Frozen, Positive, Quaternion, Vector

__all__ = [
    "MJCF",
    "URDF",
    "Box",
    "Capsule",
    "Cylinder",
    "Ellipsoid",
    "Mesh",
    "Morph",
    "Plane",
    "Sphere",
]

_Path = Annotated[str, BeforeValidator(lambda p: os.fspath(p) if isinstance(p, os.PathLike) else p)]
_Mask = Annotated[int, Field(ge=0, lt=2**32)]


def _counts(value: Any) -> Any:
    counts = np.asarray(value)
    if counts.shape not in ((), (3,)) or counts.dtype.kind not in "iu" or counts.min() < 1:
        raise ValueError("must be a positive integer, or three")
    return counts.tolist()


_Resolution = Annotated[int | tuple[int, int, int], BeforeValidator(_counts)]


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
        resolution: For an FEM material, how many cells span the longest side. A primitive also
            takes a count for each axis.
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


class Mesh(Morph):
    """A mesh file. A rigid one collides as its convex hull; a deformable one is filled."""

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
