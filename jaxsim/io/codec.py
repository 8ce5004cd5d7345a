"""Descriptions and user data as JSON. Their arrays go beside it, and are named in it.

Records are walked by their declared fields, so a new morph, material or solver needs nothing here.
"""

import enum
import functools
import math
import typing
from collections.abc import Iterator
from typing import Any

import numpy as np

from ..data import Data
from ..description import Record
from ..errors import SerializationError
from ..validation import Frozen
from .container import Damaged
from .payloads import Arrays


def _descendants(cls: Any) -> Iterator[Any]:
    for child in cls.__subclasses__():
        yield child
        yield from _descendants(child)


def _tag(cls: type) -> str:
    return f"{cls.__module__.split('.')[1]}.{cls.__qualname__}"


@functools.cache
def _settings() -> dict[str, type[Frozen]]:
    """The only classes that a file can name: jaxsim's own settings, such as morphs."""
    modules = ("morphs", "materials", "options", "surfaces", "force_fields", "renderers", "sensors")
    homes = (["jaxsim", name] for name in modules)
    return {
        _tag(cls): cls
        for home in homes
        for cls in _descendants(Frozen)
        if cls.__module__.split(".")[:2] == home
    }


def public_name(settings: Frozen) -> str:
    """Such as "morphs.Box"."""
    cls = type(settings)
    if not cls.__module__.startswith("jaxsim.") or _settings().get(_tag(cls)) is not cls:
        raise SerializationError(
            f"{cls.__qualname__} is your own class, and a file holds no code. Use jaxsim's "
            "classes in the scene, and keep what you add to them in user_data."
        )
    return _tag(cls)


def _fields(model: Any, arrays: Arrays) -> dict[str, Any]:
    values = vars(model)
    return {name: encode(values[name], arrays) for name in _names(model.__class__)}


@functools.cache
def _names(cls: Any) -> tuple[str, ...]:
    return tuple(cls.model_fields)


def encode(value: Any, arrays: Arrays) -> Any:
    """`value` as strict JSON. Its arrays are added to `arrays`."""
    kind = type(value)
    if kind is float:
        return value if math.isfinite(value) else {"$float": str(value)}
    if value is None or kind in (str, int, bool):
        return value
    if isinstance(value, tuple | list):
        return [encode(item, arrays) for item in value]
    if isinstance(value, Record):
        return _fields(value, arrays)
    if isinstance(value, Frozen):
        given = sorted(value.model_fields_set)
        return {"$type": public_name(value), "$given": given, **_fields(value, arrays)}
    if isinstance(value, enum.Enum):
        return value.name.lower()
    if isinstance(value, dict):
        return {"$" * k.startswith("$") + k: encode(v, arrays) for k, v in value.items()}
    if isinstance(value, np.generic):
        return encode(value.item(), arrays)
    if isinstance(value, Data) or hasattr(value, "__array__"):
        data = value if isinstance(value, Data) else Data(value)
        arrays[data.digest] = data.array
        return {"$array": data.digest}
    if plain := next((base for base in (str, int, float) if isinstance(value, base)), None):
        return encode(plain(value), arrays)
    name = getattr(value, "__qualname__", repr(value))
    raise SerializationError(
        f"The scene holds {name}, which is Python code, and a file holds no code. Take it out."
    )


def _settings_from(tag: str, given: list[str], values: dict[str, Any]) -> Frozen:
    if tag not in _settings():
        raise Damaged(f"it names {tag!r}, which this jaxsim does not have")
    cls = _settings()[tag]
    if not set(given) <= set(values):
        raise Damaged(f"a {tag} lacks values that it says were given")
    return cls.model_construct(set(given), **dict(cls(**values)))


def decode(value: Any, arrays: Any) -> Any:
    """Undo `encode`, but leave records as dictionaries. `arrays(name)` gives an array."""
    if isinstance(value, list):
        return [decode(item, arrays) for item in value]
    if not isinstance(value, dict):
        return value
    if "$float" in value:
        return float(value["$float"])
    if "$array" in value:
        return arrays(value["$array"])
    tags = ("$type", "$given")
    plain = {k.removeprefix("$"): decode(v, arrays) for k, v in value.items() if k not in tags}
    return _settings_from(value["$type"], value["$given"], plain) if "$type" in value else plain


def as_record(cls: Any, values: Any) -> Any:
    """A validated record, from what `decode` gave."""
    return cls(**{name: _typed(cls.model_fields[name].annotation, x) for name, x in values.items()})


def _typed(annotation: Any, value: Any) -> Any:
    """Turn names back into members of enums, in nested records too. Pydantic does the rest."""
    if not isinstance(value, str | list | dict):
        return value
    options = [a for a in typing.get_args(annotation) or [annotation] if isinstance(a, type)]
    for option in options:
        if issubclass(option, enum.Enum) and isinstance(value, str):
            return option[value.upper()]
        if issubclass(option, Record) and isinstance(value, list):
            return [as_record(option, item) for item in value]
        if issubclass(option, Record) and isinstance(value, dict):  # noqa: SIM102
            if set(value) <= set(_names(option)):
                return as_record(option, value)
    return value
