"""What an entity is made of. The material decides which solver moves it."""

from typing import Annotated, ClassVar

from pydantic import Field

from .validation import Frozen, NonNegative, Positive

__all__ = ["Material", "Rigid"]


class Material(Frozen):
    """The base of all materials."""

    solver: ClassVar[str]


class Rigid(Material):
    """A rigid or articulated body.

    Attributes:
        rho: Density in kg/m^3. Robot files give their own masses, and refuse this.
        friction: The Coulomb coefficient. Two shapes use the larger. If set, it replaces a file's.
        restitution: The "mujoco" contact law has none, and refuses a value above 0.
    """

    solver: ClassVar[str] = "rigid"

    rho: Positive = 1000.0
    friction: NonNegative = 1.0
    restitution: Annotated[float, Field(ge=0, le=1)] = 0.0
