"""The materials of MPM and FEM, which have stress and strain."""

import math
from typing import Annotated, Any, ClassVar, Literal, Self

from pydantic import AfterValidator, BeforeValidator, Field, model_validator

from ..validation import Count, Direction, Finite, Frozen, NonNegative, Positive, Seed
from .base import Soft


def _as_genesis_spells_it(name: Any) -> Any:
    known = {"corotation": "corotated", "neohooken": "neohookean"}
    known["stable_neohooken"] = "stable_neohookean"
    return known.get(name, name) if isinstance(name, str) else name


def _poisson(nu: float) -> float:
    if not -1 < nu < 0.5:
        raise ValueError("must be above -1 and below 0.5 (0.49 is nearly incompressible)")
    return nu


def _acute(angle: float) -> float:
    if angle >= math.pi / 2:
        raise ValueError("must be in radians, and below a right angle (use math.radians)")
    return angle


_Alias = BeforeValidator(_as_genesis_spells_it)


class Deformable(Soft):
    """The base of MPM and FEM materials.

    Attributes:
        E: Young's modulus, in Pa.
        nu: Poisson's ratio.
        rho: Density, in kg/m^3.
        friction: The Coulomb coefficient against walls. With another entity, the larger counts.
    """

    E: Positive = 1e6
    nu: Annotated[Finite, AfterValidator(_poisson)] = 0.2
    rho: Positive = 1000.0
    friction: NonNegative = 1.0


class Fibred(Frozen):
    """What makes a material a muscle. Actuation a pulls along its fibres with the stress E a.

    Attributes:
        n_groups: How many parts are actuated separately. All starts in group 0; see `set_muscle`.
        muscle_direction: Of the fibres, in the morph's own frame.
    """

    n_groups: Count = 1
    muscle_direction: Direction = (0.0, 0.0, 1.0)


class Particulate(Deformable):
    """The base of MPM materials.

    Attributes:
        sampler: "regular" puts a particle at the centre of each cell of a lattice, and "random"
            anywhere within it.
        seed: Of the random sampler.
    """

    solver: ClassVar[str] = "mpm"

    sampler: Literal["regular", "random"] = "regular"
    seed: Seed = 0

    @model_validator(mode="after")
    def _seed_has_a_use(self) -> Self:
        if self.seed and self.sampler != "random":
            raise ValueError('seed= needs sampler="random"')
        return self


class MPM:
    """Materials of particles, which can flow, tear and merge."""

    class Elastic(Particulate):
        """Jelly and rubber."""

        E: Positive = 3e5
        model: Annotated[Literal["corotated", "neohookean"], _Alias] = "corotated"

    class Muscle(Fibred, Elastic):
        """An elastic material with fibres that contract."""

    class ElastoPlastic(Particulate):
        """Dough and clay. It flows when its von Mises stress reaches the yield stress, in Pa."""

        model: ClassVar[str] = "von_mises"

        von_mises_yield_stress: NonNegative = 1e4

    class Sand(Particulate):
        """Dry grains, by Drucker and Prager's law. `friction_angle` is in radians."""

        model: ClassVar[str] = "sand"

        friction_angle: Annotated[NonNegative, AfterValidator(_acute)] = math.radians(35)

    class Snow(Particulate):
        """Snow, which packs and crumbles.

        Attributes:
            yield_lower: The strain at which it yields in compression.
            yield_higher: The same in tension.
            hardening: It stiffens by exp(hardening x lost share of volume), up to five times.
        """

        model: ClassVar[str] = "snow"

        E: Positive = 1.4e5
        rho: Positive = 400.0
        yield_lower: Annotated[NonNegative, Field(lt=1)] = 0.025
        yield_higher: NonNegative = 0.0075
        hardening: NonNegative = 10.0

    class Liquid(Particulate):
        """A liquid with the bulk modulus E / (3 - 6 nu), and a `viscosity` in Pa s."""

        model: ClassVar[str] = "liquid"

        E: Positive = 3e5
        friction: NonNegative = 0.0
        viscosity: NonNegative = 0.0


class FEM:
    """Materials of tetrahedra, which keep their surface and may be stiff."""

    class Elastic(Deformable):
        """An elastic solid.

        Attributes:
            model: "linear" is right only while the body hardly turns.
            damping: Viscosity over stiffness, in seconds: a mode of angular frequency w has the
                damping ratio `damping * w / 2`. None spares its cost, and cannot be set later.
            self_collision: Whether it touches itself. None is True unless it is nearly convex.
        """

        solver: ClassVar[str] = "fem"

        model: Annotated[Literal["stable_neohookean", "corotated", "linear"], _Alias] = (
            "stable_neohookean"
        )
        damping: NonNegative | None = None
        self_collision: bool | None = None

    class Muscle(Fibred, Elastic):
        """An elastic solid with fibres that contract."""
