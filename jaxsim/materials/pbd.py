"""The materials of the PBD solver."""

from typing import Any, ClassVar, Self

import numpy as np
from pydantic import model_validator

from ..validation import NonNegative, Positive
from .base import Soft


class Frictional(Soft):
    """The base of PBD materials.

    Attributes:
        friction: The Coulomb coefficient, also taken as `kinetic_friction=`. With a plane the
            larger of the two counts, and between particles the mean.
        static_friction: A larger one that holds until it slips. None spares its cost, and cannot be
            set later.
    """

    solver: ClassVar[str] = "pbd"

    friction: NonNegative = 0.3
    static_friction: NonNegative | None = None

    @model_validator(mode="before")
    @classmethod
    def _as_genesis_names_it(cls, values: dict[str, Any]) -> dict[str, Any]:
        if "friction" in values:
            return values
        return {"friction" if k == "kinetic_friction" else k: v for k, v in values.items()}

    @model_validator(mode="after")
    def _sticks_no_less_than_it_slides(self) -> Self:
        if self.static_friction is not None and self.static_friction < self.friction:
            raise ValueError(f"static_friction must be at least friction={self.friction:g}")
        return self


class PBD:
    """Particles that constraints tie together. A compliance is the inverse of a stiffness."""

    class Cloth(Frictional):
        """Fabric, from a `Sheet` or a `Mesh`.

        Attributes:
            rho: Mass for each unit of area, in kg/m^2.
            stretch_compliance: Of each edge, in m/N.
            bending_compliance: Of the fold at each edge, in rad/(N m). Silk has about 1e6, denim
                1e4, and card 10.
            air_resistance: The pressure of still air on it, over the square of its speed along its
                normal, in kg/m^3.
            self_collision: Whether it touches itself. Layers stay about an edge apart.
        """

        model: ClassVar[str] = "cloth"

        rho: Positive = 0.2
        stretch_compliance: NonNegative = 0.0
        bending_compliance: NonNegative = 1e4
        air_resistance: NonNegative = 0.7
        self_collision: bool = True

    class Rope(Frictional):
        """Cord, from a `Line`. It does not resist twist.

        Attributes:
            rho: Mass for each unit of length, in kg/m.
            stretch_compliance: Of each segment, in m/N.
            bending_compliance: Of the angle between two segments, in rad/(N m).
            self_collision: Whether it touches itself. Strands stay about a segment apart.
        """

        model: ClassVar[str] = "rope"

        rho: Positive = 0.05
        stretch_compliance: NonNegative = 0.0
        bending_compliance: NonNegative = 1e4
        self_collision: bool = True

    class Elastic(Frictional):
        """A soft solid of tetrahedra, each of which keeps its volume.

        Attributes:
            rho: Density, in kg/m^3.
            stretch_compliance: Of each edge, in m/N.
            volume_compliance: The volume that each tetrahedron loses to a pressure, in m^3/Pa.
        """

        model: ClassVar[str] = "elastic"

        rho: Positive = 1000.0
        stretch_compliance: NonNegative = 5e-3
        volume_compliance: NonNegative = 0.0

    class Liquid(Frictional):
        """A liquid with `rho` in kg/m^3, and a `viscosity` in Pa s."""

        model: ClassVar[str] = "liquid"

        rho: Positive = 1000.0
        friction: NonNegative = 0.0
        viscosity: NonNegative = 1e-3

    class Particle(Frictional):
        """Loose grains that do not roll, with `rho` in kg/m^3 as they are first packed."""

        model: ClassVar[str] = "particle"

        rho: Positive = 1000.0

        def _disorder(self, count: int) -> np.ndarray:
            """Exactly in line, grains would stand in columns of any height."""
            return np.random.default_rng(0).uniform(-0.048, 0.048, (count, 3))
