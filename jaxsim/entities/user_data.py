"""A user's own values on a scene, an entity or a part. They are no part of a model or a state."""

import abc
from collections.abc import Iterator, MutableMapping
from typing import Any

import jax
import numpy as np

from ..errors import SceneError
from ..sim.values import is_traced

MAX_DEPTH = 32

_DTYPES = {
    *("bool", "float16", "float32", "float64"),
    *(f"{sign}int{bits}" for sign in ("", "u") for bits in (8, 16, 32, 64)),
}


def check_value(value: Any, place: str, depth: int = 0) -> None:
    """Refuse what is neither a JSON value nor an array of numbers."""
    if depth > MAX_DEPTH:
        raise SceneError(f"{place[:60]}... is nested over {MAX_DEPTH} deep, or contains itself.")
    if isinstance(value, dict):
        for key, item in value.items():
            if not isinstance(key, str):
                raise SceneError(f"The keys of {place} must be strings, but one is {key!r}.")
            check_value(item, f"{place}[{key!r}]", depth + 1)
    elif isinstance(value, list | tuple):
        for i, item in enumerate(value):
            check_value(item, f"{place}[{i}]", depth + 1)
    elif isinstance(value, str | int | float | None):
        return
    elif not isinstance(value, np.ndarray | np.generic | jax.Array) or np.ma.isMaskedArray(value):
        raise SceneError(
            f"{place} is a {type(value).__name__}, which cannot be saved. Use strings, numbers, "
            "booleans, None, arrays, and lists and dicts of them."
        )
    elif is_traced(value):
        raise SceneError(f"{place} is traced. Store it outside jit, grad and vmap.")
    elif value.dtype.name not in _DTYPES:
        raise SceneError(
            f"{place} is an array of {value.dtype}, which cannot be saved. Use booleans, integers "
            "or floats; for a random key, jax.random.key_data."
        )


class UserData(MutableMapping[str, Any]):
    """A dictionary from strings to JSON values or arrays, which is saved with the scene."""

    def __init__(self) -> None:
        self._values: dict[str, Any] = {}

    def __getitem__(self, key: str) -> Any:
        return self._values[key]

    def __setitem__(self, key: str, value: Any) -> None:
        check_value({key: value}, "user_data")
        self._values[key] = value

    def __delitem__(self, key: str) -> None:
        del self._values[key]

    def __iter__(self) -> Iterator[str]:
        return iter(self._values)

    def __len__(self) -> int:
        return len(self._values)

    def __repr__(self) -> str:
        return f"UserData({self._values!r})"

    def update(self, *others: Any, **named: Any) -> None:
        """All of the values are stored, or none."""
        values = dict(*others, **named)
        check_value(values, "user_data")
        self._values.update(values)

    def assign(self, values: Any) -> None:
        """Replace everything."""
        if not hasattr(values, "keys"):
            raise SceneError(f"user_data takes a dict, but got {type(values).__name__}.")
        values = dict(values)
        check_value(values, "user_data")
        self._values = values


Owner = tuple[str | None, str | None, int | None]
"""An entity's uid, a kind of part, and its index in the entity; None where it does not apply."""


class HasUserData(abc.ABC):
    @abc.abstractmethod
    def _user_data_place(self) -> tuple[dict[Owner, UserData], Owner]: ...

    @property
    def user_data(self) -> UserData:
        """Your own values, by name. They are saved with the scene, and never reach the physics."""
        store, owner = self._user_data_place()
        return store.setdefault(owner, UserData())

    @user_data.setter
    def user_data(self, values: Any) -> None:
        self.user_data.assign(values)
