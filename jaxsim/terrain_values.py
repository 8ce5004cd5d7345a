"""The arrays, grids and tables that a `Terrain` takes, checked and made immutable."""

from typing import Annotated, Any

import numpy as np
from pydantic import AfterValidator, BeforeValidator

from .data import Data
from .validation import plain


class _Table(dict[str, Any]):
    """A dictionary that cannot change, and so has a hash."""

    def __hash__(self) -> int:  # type: ignore[override]
        return hash(frozenset(self.items()))

    def __reduce__(self) -> tuple[Any, ...]:
        return _Table, (dict(self),)

    def _refuse(self, *_: Any, **__: Any) -> Any:
        raise TypeError("A morph is frozen. Use .replace(...) for a copy.")

    __setitem__ = __delitem__ = __ior__ = clear = pop = popitem = setdefault = update = _refuse


def checked_heights(values: Any) -> Data:
    try:
        array = np.asarray(values)
    except (TypeError, ValueError):
        array = np.array(None)
    if array.dtype.kind not in "biuf":
        raise ValueError(
            "height_field must be an array of numbers, not traced. For an image use file="
        )
    if array.ndim != 2 or min(array.shape) < 2:
        raise ValueError(
            f"height_field must be 2-D and at least 2 by 2, but has shape {array.shape}"
        )
    if len(bad := np.argwhere(~np.isfinite(array))):
        raise ValueError(f"height_field is NaN or infinite at {bad[0].tolist()}. Fill it in")
    return Data(array, np.float64)


def _names(value: Any) -> Any:
    grid = np.array(plain(value), object)
    if grid.ndim not in (0, 2) or not grid.size or not all(isinstance(x, str) for x in grid.flat):
        raise ValueError("must be one name, or rows of names that are equally long")
    return grid.tolist()


_Number = Annotated[float, BeforeValidator(plain)]
_Parameters = Annotated[dict[str, _Number], AfterValidator(_Table)]
TileNames = Annotated[str | tuple[tuple[str, ...], ...], BeforeValidator(_names)]
TileParameters = Annotated[dict[str, _Parameters], AfterValidator(_Table)]
