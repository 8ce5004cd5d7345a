"""The base of frozen, validated settings, and the field types that they share."""

from typing import Annotated, Any, Self

import pydantic
from pydantic import AfterValidator, BeforeValidator, Field

from .errors import SceneError, suggestion


def plain(value: Any) -> Any:
    """NumPy and JAX values as Python's own."""
    if isinstance(value, list | tuple):
        return [plain(item) for item in value]
    try:
        return value.tolist() if hasattr(value, "tolist") else value
    except (TypeError, AttributeError):
        raise ValueError("cannot be traced; build first, then use a setter with model=") from None


Finite = Annotated[float, Field(allow_inf_nan=False), BeforeValidator(plain)]
Positive = Annotated[float, Field(gt=0, allow_inf_nan=False), BeforeValidator(plain)]
NonNegative = Annotated[float, Field(ge=0, allow_inf_nan=False), BeforeValidator(plain)]
Count = Annotated[int, Field(ge=1), BeforeValidator(plain)]
Seed = Annotated[int, Field(ge=0, lt=2**31), BeforeValidator(plain)]


def _nonzero(direction: tuple[float, ...]) -> tuple[float, ...]:
    if not any(direction):
        raise ValueError("must not be zero")
    return direction


def length(n: int) -> BeforeValidator:
    def check(value: Any) -> Any:
        value = plain(value)
        if not isinstance(value, list) or len(value) != n:
            raise ValueError(f"needs {n} numbers")
        return value

    return BeforeValidator(check)


Vector = Annotated[tuple[Finite, Finite, Finite], length(3)]
Direction = Annotated[Vector, AfterValidator(_nonzero)]
Sides = Annotated[tuple[Positive, Positive], length(2)]
Switches = Annotated[tuple[bool, bool, bool], length(3)]
Extents = Annotated[tuple[Positive, Positive, Positive], length(3)]
Quaternion = Annotated[tuple[Finite, Finite, Finite, Finite], length(4)]
Share = Annotated[float, Field(ge=0, le=1), BeforeValidator(plain)]
Color = Annotated[tuple[Share, Share, Share], length(3)]
Indices = Annotated[
    tuple[Annotated[int, Field(ge=0)], ...],
    BeforeValidator(lambda value: list(value) if isinstance(value, range) else plain(value)),
]


class Frozen(pydantic.BaseModel):
    """Settings that cannot change. Passing None leaves a field unset."""

    model_config = pydantic.ConfigDict(frozen=True, extra="forbid", defer_build=True)

    def __init__(self, *positional: Any, **values: Any) -> None:
        name, fields = type(self).__name__, type(self).model_fields
        if positional:
            raise SceneError(f"{name} takes keyword arguments only: {', '.join(fields)}.")
        try:
            super().__init__(
                **{k: v for k, v in values.items() if v is not None or k not in fields}
            )
        except pydantic.ValidationError as error:
            problems = (self._explain(dict(detail)) for detail in error.errors())
            raise SceneError(f"{name}: {' '.join(problems)}") from None

    @classmethod
    def _explain(cls, detail: dict[str, Any]) -> str:
        message = detail["msg"].removeprefix("Value error, ").rstrip(".")
        if not detail["loc"]:
            return f"{message}."
        field = detail["loc"][0]
        if detail["type"] == "extra_forbidden":
            return f"there is no argument {field!r}. {suggestion(field, cls.model_fields)}"
        if detail["type"] == "missing":
            return f"{field}= is required."
        return f"{field} {message.removeprefix('Input ')}, but got {detail['input']!r}."

    def __setattr__(self, name: str, value: Any) -> None:
        raise SceneError(f"{type(self).__name__} is frozen. Use .replace({name}=...) for a copy.")

    def replace(self, **changes: Any) -> Self:
        """A validated copy with some fields changed."""
        kept = {k: v for k, v in self if k not in changes}
        given = {k: v for k, v in kept.items() if k in self.model_fields_set}
        return type(self)(**given, **changes)._with_defaults(**kept)

    def _with_defaults(self, **defaults: Any) -> Self:
        """A copy whose unset fields read as `defaults`, and still count as unset."""
        copy = self.model_copy()
        vars(copy).update({k: v for k, v in defaults.items() if k not in self.model_fields_set})
        return copy
