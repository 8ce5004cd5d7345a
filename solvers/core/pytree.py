"""Immutable records: `Struct` for arrays, `Static` for the structure that goes with them."""

import dataclasses
import functools
import hashlib
from collections.abc import Iterable
from typing import TYPE_CHECKING, Any, ClassVar, Literal, Self, dataclass_transform

import jax


def array(
    rank: int,
    *,
    role: Literal["", "control", "output", "cache"] = "",
    unbounded: bool = False,
    nonnegative: bool = False,
    semidefinite: bool = False,
    between: tuple[float, float] | None = None,
    default: Any = dataclasses.MISSING,
) -> Any:
    """Declare an array field by its rank in one environment; one more axis means a batch.

    Args:
        rank: The number of axes.
        role: For files. A "control" is set between steps and kept by them. An "output" follows
            from the other fields. A "cache" has a layout that may change, and can be made anew.
        unbounded: Infinite values are meaningful, as in a range that is open at one end.
        nonnegative: Negative values are unphysical, as for a mass.
        semidefinite: The last two axes are a matrix with no negative eigenvalue, as an inertia.
        between: Only values strictly between these two are physical.
        default: None for an array that a scene may lack.
    """
    metadata = {"rank": rank, "role": role, "unbounded": unbounded, "nonnegative": nonnegative}
    return dataclasses.field(
        default=default,
        metadata={**metadata, "semidefinite": semidefinite, "between": between},
    )


def static() -> Any:
    """Declare a hashable field that is part of the compiled program, not of its inputs."""
    return dataclasses.field(metadata={"static": True})


class _Record:
    """A frozen dataclass whose methods are shared. Generating them for each slows the import."""

    if TYPE_CHECKING:  # or `get_type_hints` would list them with each subclass's fields
        _blank: ClassVar[dict[str, Any]]  # each field's default, or MISSING
        _required: ClassVar[frozenset[str]]

    def __init_subclass__(cls) -> None:
        dataclasses.dataclass(init=False, eq=False, repr=False)(cls)
        cls._blank = {field.name: field.default for field in dataclasses.fields(cls)}  # type: ignore[arg-type]
        cls._required = frozenset(k for k, x in cls._blank.items() if x is dataclasses.MISSING)

    def __init__(self, *values: Any, **named: Any) -> None:
        given = dict(zip(self._blank, values), **named)
        if len(given) < len(values) + len(named) or not (
            self._required <= given.keys() <= self._blank.keys()
        ):
            raise TypeError(
                f"{type(self).__name__} takes each of {list(self._blank)} once, but got "
                f"{len(values)} by position, and {list(named)}."
            )
        vars(self).update(self._blank, **given)

    def __setattr__(self, name: str, value: object = None) -> None:
        raise dataclasses.FrozenInstanceError(
            f"{type(self).__name__} is immutable. For a changed copy, use replace({name}=...)."
        )

    __delattr__ = __setattr__

    def __repr__(self) -> str:
        names = (field.name for field in dataclasses.fields(self))  # type: ignore[arg-type]
        return f"{type(self).__name__}({', '.join(f'{x}={getattr(self, x)!r}' for x in names)})"


@dataclass_transform(frozen_default=True, eq_default=False, field_specifiers=(array, static))
class Struct(_Record):
    """Base of frozen dataclasses that are pytrees."""

    def __init_subclass__(cls) -> None:
        super().__init_subclass__()
        jax.tree_util.register_dataclass(cls)

    def replace(self, **changes: Any) -> Self:
        """Return a copy with the named fields changed."""
        return dataclasses.replace(self, **changes)  # type: ignore[type-var]


@dataclass_transform(frozen_default=True, eq_default=False)
class Static(_Record):
    """Base of frozen dataclasses of tuples, strings and integers, compared by content.

    `jit` compares static data on every call, so the content is digested once.
    """

    @functools.cached_property
    def digest(self) -> str:
        return hashlib.sha256(repr(self).encode()).hexdigest()

    def __hash__(self) -> int:
        return hash(self.digest)

    def __eq__(self, other: object) -> bool:
        return isinstance(other, Static) and self.digest == other.digest


def declarations(tree: Any) -> Any:
    """Replace each array of nested `Struct`s with the `dataclasses.Field` that declares it."""
    changes = {}
    for field in dataclasses.fields(tree):
        value = getattr(tree, field.name)
        if isinstance(value, Struct):
            changes[field.name] = declarations(value)
        elif "rank" in field.metadata and value is not None:
            changes[field.name] = field
    return dataclasses.replace(tree, **changes)


def with_leaves(tree: Any, leaves: Iterable[Any]) -> Any:
    """A pytree with the structure of `tree`, and these leaves."""
    return jax.tree.unflatten(jax.tree.structure(tree), leaves)


def same_structure(a: Any, b: Any) -> bool:
    structure: Any = jax.tree.structure(a)
    return bool(structure == jax.tree.structure(b))
