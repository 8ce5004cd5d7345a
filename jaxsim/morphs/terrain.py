"""The morph of uneven ground."""

from typing import Annotated, Any, Literal, Self

import numpy as np
from pydantic import BeforeValidator, InstanceOf, model_validator

from ..data import Data
from ..terrain_values import TileNames, TileParameters, checked_heights
from ..validation import (
    Count,
    Positive,
    Seed,
    Sides,
    plain,
)
from .base import FilePath, Morph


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
    file: FilePath | None = None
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
