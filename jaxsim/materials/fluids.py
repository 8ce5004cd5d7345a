"""The materials of the SPH and smoke solvers."""

from typing import ClassVar, Self

from pydantic import model_validator

from ..validation import Finite, NonNegative, Positive, Vector
from .base import Soft


class SPH:
    """Liquids of particles, with physical viscosity and surface tension."""

    class Liquid(Soft):
        """By default, water.

        Attributes:
            rho: Density, in kg/m^3.
            mu: Dynamic viscosity, in Pa s.
            gamma: Surface tension, in N/m; water's is 0.073, which matters below a centimetre. None
                spares its cost, and cannot be set later.
        """

        solver: ClassVar[str] = "sph"
        model: ClassVar[str] = "liquid"

        rho: Positive = 1000.0
        mu: NonNegative = 1e-3
        gamma: NonNegative | None = None


class SF:
    """What the air of the smoke solver carries."""

    class Smoke(Soft):
        """A kind of smoke. It starts in its morph, and with `jet_vel` goes on coming from there.

        Attributes:
            density: How thick it is at the start and in its jet. 0 makes the jet a fan.
            buoyancy: The share by which air at density 1 is lighter than clear air. Smoke 30 K
                warmer than the room has 0.1, and a negative one sinks.
            decay: The rate at which it fades, in 1/s.
            jet_vel: The velocity of its jet, in the morph's own frame.
            jet_rate: How quickly air in the jet takes on that velocity and `density`, in 1/s.
        """

        solver: ClassVar[str] = "smoke"

        density: NonNegative = 1.0
        buoyancy: Finite = 0.1
        decay: NonNegative = 0.0
        jet_vel: Vector | None = None
        jet_rate: NonNegative = 50.0

        @property
        def _parameters(self) -> dict[str, float]:
            return {name: x for name, x in super()._parameters.items() if name != "jet_rate"}

        @model_validator(mode="after")
        def _rate_has_a_use(self) -> Self:
            if (
                self.jet_vel is None
                and self.jet_rate != type(self).model_fields["jet_rate"].default
            ):
                raise ValueError("jet_rate= needs jet_vel=, which may be (0, 0, 0)")
            return self
