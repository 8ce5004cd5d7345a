"""What all morphs share."""

import os
from typing import Annotated, Any, Self

import numpy as np
from pydantic import BeforeValidator, Field, model_validator

from ..validation import (
    Frozen,
    NonNegative,
    Quaternion,
    Vector,
    plain,
)

FilePath = Annotated[
    str, BeforeValidator(lambda p: os.fspath(p) if isinstance(p, os.PathLike) else p)
]
_Mask = Annotated[int, Field(ge=0, lt=2**32)]


def counts(n: int, word: str) -> BeforeValidator:
    def check(value: Any) -> Any:
        counts = np.asarray(value)
        if counts.shape not in ((), (n,)) or counts.dtype.kind not in "iu" or counts.min() < 1:
            raise ValueError(f"must be a positive integer, or {word}")
        return counts.tolist()

    return BeforeValidator(check)


_Resolution = Annotated[int | tuple[int, ...], counts(3, "three")]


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

    file: FilePath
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

    def _decomposes(self, by_default: bool) -> bool:
        """Whether its meshes are divided."""
        wanted = by_default or self.concavity is not None
        return self.collision and (wanted if self.decompose is None else self.decompose)
