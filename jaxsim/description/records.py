"""What all parts of a description are made of."""

import hashlib
import math
from typing import Any, ClassVar, Self

import pydantic

Vector = tuple[float, float, float]
Quaternion = tuple[float, float, float, float]
Matrix = tuple[Vector, Vector, Vector]
Range = tuple[float, float]

ZERO: Vector = (0.0, 0.0, 0.0)
IDENTITY: Quaternion = (1.0, 0.0, 0.0, 0.0)
UNBOUNDED: Range = (-math.inf, math.inf)


class Record(pydantic.BaseModel):
    """Readers pass NumPy values; they are stored as tuples."""

    model_config = pydantic.ConfigDict(frozen=True, extra="forbid", defer_build=True)

    INDICES: ClassVar[dict[str, str]] = {}  # each field that is a row, and the kind of that row

    def __init__(self, **values: Any) -> None:
        super().__init__(
            **{k: v.tolist() if hasattr(v, "tolist") else v for k, v in values.items()}
        )

    def replace(self, **changes: Any) -> Any:
        return type(self)(**{**{k: getattr(self, k) for k in type(self).model_fields}, **changes})

    def _shifted(self, starts: dict[str, int]) -> Self:
        """With its rows counted from `starts`. A row of -1 names none, and stays."""

        def moved(row: Any, start: int) -> Any:
            if isinstance(row, tuple):
                return tuple(moved(each, start) for each in row)
            return row + start if row >= 0 else row

        rows = {name: moved(getattr(self, name), starts[k]) for name, k in self.INDICES.items()}
        return self.model_copy(update=rows)


class Softness(Record):
    solref: tuple[float, float] = (0.02, 1.0)
    solimp: tuple[float, float, float, float, float] = (0.9, 0.95, 0.001, 0.5, 2.0)


def digest(text: str) -> str:
    return hashlib.sha256(text.encode()).hexdigest()[:16]
