"""The points and cells of soft bodies and fluids."""

from functools import cached_property
from typing import Any, Self

import numpy as np
import pydantic

from ..data import Cells, Points, Tets
from .records import (
    ZERO,
    Record,
    Vector,
    digest,
)


class Particles(Record):
    """A shape filled with particles, in the world."""

    points: Points
    volume: float  # of each
    spacing: float
    n_groups: int = 0  # of muscle
    muscle_direction: Vector = ZERO  # unit

    @property
    def form(self) -> str:
        return digest(f"particles:{len(self.points)};{self.n_groups}")


def _require_all_points(points: Any, cells: Any) -> None:
    if not np.array_equal(np.unique(cells), np.arange(len(points))):
        raise ValueError("the cells must use every point, and no other")


class Tetrahedra(Record):
    """A shape divided into tetrahedra, in the world. Each has a positive volume."""

    points: Points
    tets: Tets
    n_groups: int = 0  # of muscle
    muscle_direction: Vector = ZERO  # unit

    @pydantic.model_validator(mode="after")
    def _uses_its_points(self) -> Self:
        _require_all_points(self.points, self.tets)
        return self

    @cached_property
    def form(self) -> str:
        return digest(f"tets:{self.tets.digest};{self.n_groups}")


class Web(Record):
    """The triangles of cloth, or the segments of a rope from end to end, in the world."""

    points: Points
    cells: Cells

    @pydantic.model_validator(mode="after")
    def _uses_its_points(self) -> Self:
        _require_all_points(self.points, self.cells)
        return self

    @cached_property
    def form(self) -> str:
        return digest(f"web:{self.cells.digest}")
