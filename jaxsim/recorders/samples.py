"""What a data function returns, as named arrays."""

from collections.abc import Iterator, Mapping
from typing import Any, NamedTuple

import numpy as np

from ..errors import SceneError, listing

TIME = "timestamp"


class Rows(dict[str, Any]):
    """Columns of one length. Return this from a data function to log any number of rows at once."""


class Sample(NamedTuple):
    """Each array has a leading axis of rows."""

    times: np.ndarray
    arrays: dict[str, np.ndarray]

    @property
    def form(self) -> dict[str, tuple[Any, ...]]:
        return {
            name: ("text" if x.dtype.kind == "U" else "numbers", x.shape[1:])
            for name, x in self.arrays.items()
        }


def _array(value: Any, name: str) -> np.ndarray:
    array = np.array(value)
    if array.dtype.kind not in "biufU":
        raise SceneError(
            f"A data function gave a {type(value).__name__} as {name!r}, which cannot be logged. "
            "Return numbers, text, arrays, or a dict of them."
        )
    return array


def _named(value: Any, name: str) -> Iterator[tuple[str, np.ndarray]]:
    if hasattr(value, "_asdict"):
        value = value._asdict()
    if isinstance(value, Mapping):
        for key, item in value.items():
            yield from _named(item, f"{name}.{key}" if name else str(key))
        return
    name = name or "data"
    if not isinstance(value, list | tuple) or not value:
        yield name, _array(value, name)
        return
    parts = [part for i, item in enumerate(value) for part in _named(item, f"{name}_{i}")]
    plain = [key for key, _ in parts] == [f"{name}_{i}" for i in range(len(value))]
    if plain and len({(x.dtype.kind == "U", x.shape) for _, x in parts}) == 1:
        yield name, np.stack([x for _, x in parts])
    else:  # stacking would fail, or turn numbers into text
        yield from parts


def sample_of(data: Any, time: float) -> Sample:
    pairs = list(_named(data, ""))
    names = [TIME, *(name for name, _ in pairs)]
    if len(set(names)) < len(names):
        twice = {name for name in names if names.count(name) > 1}
        raise SceneError(f"A log would have two columns named {listing(twice)}. Rename the key.")
    if not isinstance(data, Rows):
        return Sample(np.full(1, time), {name: array[None] for name, array in pairs})
    lengths = {array.shape[:1] for _, array in pairs}
    if len(lengths) != 1 or () in lengths:
        raise SceneError("Rows needs columns of one length. Give a list or an array for each.")
    return Sample(np.full(lengths.pop(), time), dict(pairs))


def column_names(name: str, shape: tuple[int, ...]) -> list[str]:
    return ["_".join([name, *map(str, index)]) for index in np.ndindex(shape)]
