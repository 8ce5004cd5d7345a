"""Lists every public name with its signature. `python -m tests.public_api` writes docs/api.txt."""

import dataclasses
import enum
import functools
import inspect
import re
import types
from pathlib import Path

import pydantic

import jaxsim as js
from jaxsim.solvers.core.pytree import Struct

PINNED = Path(__file__).parent.parent / "docs" / "api.txt"

# Three fields of models and states that only the solvers read, and what pydantic adds.
INTERNAL = {"layout", "neighbors", "smoke_obstacles", *dir(pydantic.BaseModel)} - {"copy"}
PROTOCOLS = ("__call__", "__contains__", "__enter__", "__getitem__", "__iter__", "__len__")


class Text(str):
    __repr__ = str.__str__


def shown(value):
    """A default, in words that no version of Python or of a library changes."""
    if isinstance(value, type) or inspect.isroutine(value):
        return value.__name__
    plain = value is None or isinstance(value, bool | int | float | str | tuple | list | dict)
    return repr(value) if plain else f"{type(value).__name__}()"


def signature(function):
    def bare(p):
        default = p.default if p.default is p.empty else Text(shown(p.default))
        return p.replace(annotation=p.empty, default=default)

    given = inspect.signature(function).parameters.values()
    return str(inspect.Signature([bare(p) for p in given if p.name not in ("self", "cls")]))


def constructor(cls):
    if issubclass(cls, pydantic.BaseModel):
        fields = [
            name
            if field.is_required()
            else f"{name}={shown(field.get_default(call_default_factory=True))}"
            for name, field in cls.model_fields.items()
        ]
        return f"({', '.join(['*', *fields] if fields else [])})"
    made_by_jaxsim = cls.__name__ in js.handles.__all__ or (
        issubclass(cls, Struct) and cls is not js.optim.Problem
    )
    own = any("__init__" in vars(base) for base in ours(cls))
    return signature(cls.__init__) if own and not made_by_jaxsim else ""


def ours(cls):
    return [base for base in cls.__mro__ if base.__module__.startswith("jaxsim")]


def attributes(cls):
    """What instances hold: fields, and whatever `__init__` assigns."""
    if issubclass(cls, pydantic.BaseModel):
        return set()
    if dataclasses.is_dataclass(cls):
        return {f.name for f in dataclasses.fields(cls) if f.metadata.get("role") != "cache"}
    sources = (inspect.getsource(vars(b)["__init__"]) for b in ours(cls) if writes_init(b))
    return {
        name for text in sources for name in re.findall(r"self\.(\w+)(?:: [^=]+)?(?:,| =)", text)
    }


def writes_init(cls):
    return "__init__" in vars(cls) and not dataclasses.is_dataclass(cls)


def members(cls):
    """Each member's name, and the end of its line."""
    if issubclass(cls, enum.Enum):
        return {name: f" = {member.value}" for name, member in cls.__members__.items()}
    if hasattr(cls, "_fields"):
        found = {name: f" is item {k}" for k, name in enumerate(cls._fields)}
    else:
        found = dict.fromkeys(attributes(cls), "")
    for base in reversed(ours(cls)):
        for name, member in vars(base).items():
            if isinstance(member, property | functools.cached_property):
                found[name] = " can be set" if getattr(member, "fset", None) else ""
            elif isinstance(member, types.FunctionType | classmethod | staticmethod):
                found[name] = signature(getattr(cls, name))
            elif isinstance(member, type):
                found[name] = member
    return {
        name: rest
        for name, rest in found.items()
        if name in PROTOCOLS or not (name.startswith("_") or name in INTERNAL)
    }


def walk(path, value):
    """Each public thing, by its dotted name."""
    if inspect.ismodule(value):
        for name in sorted(value.__all__):
            yield from walk(f"{path}.{name}", getattr(value, name))
        return
    yield path, value
    if isinstance(value, type):
        for name, member in sorted(members(value).items()):
            if isinstance(member, type):
                yield from walk(f"{path}.{name}", member)


def lines():
    public = dict(walk("js", js))
    paths = {value: path for path, value in public.items() if path.endswith(f".{value.__name__}")}
    for path, value in public.items():
        if not isinstance(value, type):
            yield path + signature(value)
        elif paths[value] != path:
            yield f"{path} is {paths[value]}"
        else:
            base = next((base for base in value.__mro__[1:] if base in paths), None)
            inherited = members(base) if base else {}
            yield path + constructor(value) + (f" is a {paths[base]}" if base else "")
            for name, rest in sorted(members(value).items()):
                if isinstance(rest, str) and inherited.get(name) != rest:
                    yield f"{path}.{name}{rest}"


if __name__ == "__main__":
    PINNED.write_text("".join(f"{line}\n" for line in lines()))
