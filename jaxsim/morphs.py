"""The shape of an entity, and where it starts."""

import os
from typing import Annotated, Any, Literal, Self

import numpy as np
from pydantic import BeforeValidator, Field, InstanceOf, model_validator

from .data import Data
from .terrain_values import TileNames, TileParameters, checked_heights
from .validation import (
    Count,
    Extents,
    Frozen,
    NonNegative,
    Positive,
    Quaternion,
    Seed,
    Sides,
    Vector,
    plain,
)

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
    "Terrain",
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


class FileMorph(Morph):
    """The base of the morphs whose file may hold meshes.

    Attributes:
        file: A relative path starts at the working folder.
        decompose: Whether a concave rigid mesh is divided into convex pieces, or collides as its
            hull. None divides a `Mesh`, a URDF with no moving joint, and whatever has `concavity`.
        concavity: About how far a piece may be from the mesh, as a share of the mesh's longest
            side. None is 0.04.
        hull_error: How far a hull may shrink as it is simplified, in metres. None is 0.25% of the
            mesh's longest side, and 0 keeps every vertex.
    """

    file: _Path
    decompose: bool | None = None
    concavity: Annotated[float, Field(ge=0.005, le=0.5), BeforeValidator(plain)] | None = None
    hull_error: NonNegative | None = None

    @model_validator(mode="after")
    def _concavity_has_a_use(self) -> Self:
        if self.decompose is False and self.concavity is not None:
            raise ValueError("concavity has no effect with decompose=False. Leave out one of them")
        if not self.collision and self.concavity is not None:
            raise ValueError("concavity has no effect with collision=False. Leave out one of them")
        return self

    def decomposes(self, by_default: bool) -> bool:
        """Whether its meshes are divided."""
        wanted = by_default or self.concavity is not None
        return self.collision and (wanted if self.decompose is None else self.decompose)


class Mesh(FileMorph):
    """A mesh file. A rigid one collides as convex pieces. Cloth is its faces; others fill it."""

    scale: Annotated[
        Extents, BeforeValidator(lambda s: s if hasattr(s, "__len__") else (s, s, s))
    ] = (1.0, 1.0, 1.0)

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


class URDF(FileMorph):
    """A robot in a URDF file. `packages` gives the folders of `package://` names, if needed."""

    packages: dict[str, _Path] = Field(default_factory=dict)


class MJCF(FileMorph):
    """All bodies of a MuJoCo XML file, its floor included."""


class Terrain(Morph):
    """Fixed ground with a height at each point of a grid. `pos` is the corner of sample [0, 0].

    Give one of `height_field`, `file` and `subterrain_types`.

    Attributes:
        height_field: Heights indexed [x, y], in units of `vertical_scale`.
        file: A greyscale image of 8 or 16 bits. Black is 0, white is 1, and its top is at +y.
        subterrain_types: The kind of every tile, such as "stairs_terrain", or a grid of them.
        horizontal_scale: Metres between samples.
        vertical_scale: Metres for a value of 1 in the array or the image. None is 1.
        n_subterrains: Tiles along x and y. None is the shape of the grid, or one tile.
        subterrain_size: Of each tile, in metres. None is (12, 12).
        subterrain_parameters: For each kind, its parameters by name, in SI units.
        seed: Of the random kinds. None is 0.
    """

    fixed: Literal[True] = True
    height_field: InstanceOf[Data] | None = None
    file: _Path | None = None
    subterrain_types: TileNames | None = None
    horizontal_scale: Positive = 0.25
    vertical_scale: Positive | None = None
    n_subterrains: Annotated[tuple[Count, Count], BeforeValidator(plain)] | None = None
    subterrain_size: Sides | None = None
    subterrain_parameters: TileParameters | None = None
    seed: Seed | None = None

    @model_validator(mode="before")
    @classmethod
    def _holds_its_array(cls, values: Any) -> Any:
        given = values.get("height_field")
        return values if given is None else values | {"height_field": checked_heights(given)}

    @model_validator(mode="after")
    def _has_one_source(self) -> Self:
        given = {name for name, value in self if value is not None}
        sources = [name for name in ("height_field", "file", "subterrain_types") if name in given]
        if len(sources) != 1:
            got = " and ".join(sources) or "none"
            raise ValueError(f"give one of height_field, file and subterrain_types, but got {got}")
        tiled = {"n_subterrains", "subterrain_size", "subterrain_parameters", "seed"}
        if self.subterrain_types is None and (idle := sorted(given & tiled)):
            raise ValueError(
                f"{idle[0]} goes with subterrain_types, not {sources[0]}. Leave it out"
            )
        if self.subterrain_types is not None and self.vertical_scale is not None:
            raise ValueError("generated heights are in metres. Leave out vertical_scale")
        shape = np.shape(self.subterrain_types or "")
        if shape and self.n_subterrains not in (None, shape):
            raise ValueError(
                f"subterrain_types has shape {shape}. Make n_subterrains that, or None"
            )
        return self
