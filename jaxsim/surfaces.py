"""How an entity looks. A surface is saved with its scene, and has no part in the physics."""

from typing import Annotated

from pydantic import AfterValidator

from .validation import Frozen, Vector

__all__ = ["Default", "Surface"]


def _shares(color: tuple[float, ...]) -> tuple[float, ...]:
    if not all(0 <= share <= 1 for share in color):
        raise ValueError("must be red, green and blue, each from 0 to 1")
    return color


class Surface(Frozen):
    """The base of all surfaces. `color` is red, green and blue, each from 0 to 1."""

    color: Annotated[Vector, AfterValidator(_shares)] = (0.7, 0.7, 0.7)


class Default(Surface):
    """A plain colour."""
