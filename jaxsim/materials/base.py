"""The bases of materials, and those of rigid shapes."""

from typing import Annotated, ClassVar

import numpy as np
from pydantic import Field

from ..validation import Frozen, NonNegative, Positive


class Material(Frozen):
    """The base of all materials."""

    solver: ClassVar[str]


class Rigid(Material):
    """A rigid or articulated body.

    Attributes:
        rho: Density in kg/m^3. Robot files give their own masses, and refuse this.
        friction: The Coulomb coefficient. Two shapes use the larger. If set, it replaces a file's.
        restitution: The speed of rebound over that of impact. Two shapes use the larger. The
            "mujoco" contact law has none, and refuses a value above 0.
        torsional_friction: The most torque against spinning on the spot, over the normal force,
            in metres.
        rolling_friction: The same against rolling.
    """

    solver: ClassVar[str] = "rigid"

    rho: Positive = 1000.0
    friction: NonNegative = 1.0
    restitution: Annotated[float, Field(ge=0, le=1)] = 0.0
    torsional_friction: NonNegative = 0.0
    rolling_friction: NonNegative = 0.0


class Tool(Material):
    """A shape that keeps the velocity it is given. It pushes, and is not pushed.

    Attributes:
        friction: The Coulomb coefficient. Two shapes use the larger.
    """

    solver: ClassVar[str] = "rigid"

    friction: NonNegative = 1.0


class Kinematic(Material):
    """A ghost for display: a shape or a robot that stays as it is posed, and touches nothing."""

    solver: ClassVar[str] = "kinematic"


class Soft(Material):
    """The base of the materials that flow or change shape."""

    @property
    def _law(self) -> str:
        """The name of its constitutive law in the solver."""
        return str(getattr(self, "model"))  # noqa: B009

    @property
    def _parameters(self) -> dict[str, float]:
        """The numbers that `set_material` can change."""
        return {name: value for name, value in self if isinstance(value, float)}

    def _disorder(self, count: int) -> np.ndarray:
        """(count, 3): how far its particles are placed from their lattice, in spacings."""
        return np.zeros((count, 3))
