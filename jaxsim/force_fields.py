"""Fields that accelerate whatever is in them, whatever its mass. Strengths are in m/s^2.

A direction may have any length but 0. `Scene.add_force_field` returns the handle that switches a
field and changes its numbers.
"""

from collections.abc import Callable
from typing import Annotated, Any, ClassVar

from pydantic import BeforeValidator

from .errors import SceneError
from .validation import Direction, Finite, Frozen, NonNegative, Positive, Seed, Vector, plain

__all__ = [
    "Constant",
    "Custom",
    "Drag",
    "ForceField",
    "Noise",
    "Point",
    "Turbulence",
    "Vortex",
    "Wind",
]

_ORIGIN = (0.0, 0.0, 0.0)


class ForceField(Frozen):
    """The base of all force fields."""

    _law: ClassVar[str]

    @property
    def _parameters(self) -> dict[str, Any]:
        """The numbers that `set_parameters` can change."""
        return {name: value for name, value in self if name != "func" and value != ()}

    def activate(self) -> None:
        raise SceneError("Switch a field with the handle that scene.add_force_field returns.")

    def deactivate(self) -> None:
        self.activate()


class Constant(ForceField):
    """The same everywhere."""

    _law: ClassVar[str] = "constant"

    direction: Direction = (1.0, 0.0, 0.0)
    strength: Finite = 1.0


class Wind(Constant):
    """The same within `radius` of the line through `center`. It fades over the outer tenth."""

    _law: ClassVar[str] = "wind"

    radius: Positive = 1.0
    center: Vector = _ORIGIN


class Point(ForceField):
    """Towards `position`. At r metres from it, the strength is divided by (1 + r)^falloff_pow."""

    _law: ClassVar[str] = "point"

    strength: Finite = 1.0
    position: Vector = _ORIGIN
    falloff_pow: NonNegative = 0.0


class Drag(ForceField):
    """Against the velocity v: (linear + quadratic |v|) v."""

    _law: ClassVar[str] = "drag"

    linear: NonNegative = 0.0
    quadratic: NonNegative = 0.0


class Vortex(ForceField):
    """About the line through `center` along `direction`.

    Attributes:
        strength_perpendicular: Round the line, by the right hand.
        strength_radial: Towards it.
        strength_parallel: Along it.
        damping: A linear drag, in 1/s.
        falloff_pow: At r metres beyond `falloff_min`, all are divided by (1 + r) to this power.
        falloff_max: The distance at which they end. They fade over its outer tenth.
    """

    _law: ClassVar[str] = "vortex"

    direction: Direction = (0.0, 0.0, 1.0)
    center: Vector = _ORIGIN
    strength_perpendicular: Finite = 20.0
    strength_radial: Finite = 0.0
    strength_parallel: Finite = 0.0
    damping: NonNegative = 0.0
    falloff_pow: NonNegative = 2.0
    falloff_min: NonNegative = 0.01
    falloff_max: Positive = 1e6


class Noise(ForceField):
    """Uniform within `strength` on each axis, and new for each point at each step."""

    _law: ClassVar[str] = "noise"

    strength: Finite = 1.0
    seed: Seed = 0


class Turbulence(ForceField):
    """Smooth random swirls with no divergence.

    Attributes:
        strength: Their root mean square.
        frequency: About how many there are in a metre.
        flow: Up to how many times a second they change. With 0 they stand still.
    """

    _law: ClassVar[str] = "turbulence"

    strength: Finite = 1.0
    frequency: Positive = 3.0
    flow: NonNegative = 0.0
    seed: Seed = 0


class Custom(ForceField):
    """`strength` times your own function. A scene that has one cannot be saved.

    Attributes:
        func: `func(pos, vel, t)` gives the acceleration of one point, in JAX.
        params: If there are any, `func` takes them as an array after `t`. They are part of the
            model, so they take gradients.
    """

    _law: ClassVar[str] = "custom"

    func: Callable[..., Any]
    strength: Finite = 1.0
    params: Annotated[tuple[Finite, ...], BeforeValidator(plain)] = ()

    def __init__(self, func: Callable[..., Any] | None = None, **values: Any) -> None:
        super().__init__(**{"func": func, **values})
