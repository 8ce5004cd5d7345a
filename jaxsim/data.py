"""Bulk arrays in a description, such as the vertices of a mesh or the pixels of a texture."""

import hashlib
from functools import cached_property
from typing import Annotated, Any

import numpy as np
from pydantic import AfterValidator, InstanceOf


class Data:
    """A read-only array that is compared and hashed by content. `np.asarray` reads it."""

    def __init__(self, values: Any, dtype: Any = None) -> None:
        self.array = np.array(values, dtype, order="C")
        self.array.flags.writeable = False

    @cached_property
    def digest(self) -> str:
        digest = hashlib.sha256(f"{self.array.dtype.name}{self.array.shape}".encode())
        digest.update(self.array.reshape(-1).view(np.uint8).data)
        return digest.hexdigest()[:32]

    def __array__(self, dtype: Any = None, copy: bool | None = None) -> np.ndarray:
        return np.array(self.array, dtype, copy=copy)

    def __len__(self) -> int:
        return len(self.array)

    def __eq__(self, other: object) -> bool:
        return isinstance(other, Data) and self.digest == other.digest

    def __hash__(self) -> int:
        return hash(self.digest)

    def __reduce__(self) -> tuple[Any, ...]:
        return Data, (self.array,)

    def __repr__(self) -> str:
        return f"<{self.array.dtype} array of shape {self.array.shape}>"


def _shaped(kinds: str, rank: int, *widths: int) -> AfterValidator:
    def check(data: Data) -> Data:
        array = data.array
        if array.dtype.kind not in kinds or array.ndim != rank or array.shape[-1] not in widths:
            raise ValueError(f"{data!r} has the wrong shape or type")
        return data

    return AfterValidator(check)


def _is_grid(data: Data) -> Data:
    if data.array.dtype.kind != "f" or data.array.ndim != 2 or min(data.array.shape) < 2:
        raise ValueError(f"{data!r} has the wrong shape or type")
    return data


Heights = Annotated[InstanceOf[Data], AfterValidator(_is_grid)]
Points = Annotated[InstanceOf[Data], _shaped("f", 2, 3)]
Triangles = Annotated[InstanceOf[Data], _shaped("i", 2, 3)]
Cells = Annotated[InstanceOf[Data], _shaped("i", 2, 2, 3)]
Tets = Annotated[InstanceOf[Data], _shaped("i", 2, 4)]
TexturePoints = Annotated[InstanceOf[Data], _shaped("f", 2, 2)]
Colors = Annotated[InstanceOf[Data], _shaped("u", 2, 4)]
Image = Annotated[InstanceOf[Data], _shaped("u", 3, 1, 3, 4)]
