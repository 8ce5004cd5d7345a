"""A step of a soft solver, taken apart so that another can act between its substeps."""

from collections.abc import Callable
from typing import Any, NamedTuple

from jax import Array

from ..core.checkpointing import repeat
from ..core.pytree import Struct, array
from ..core.vector import Vec3
from .planes import Planes


class Attached(Struct):
    """A row for each particle or vertex."""

    link: Array = array(1, role="control")  # the rigid link that holds it, or -1
    anchor: Array = array(2, role="control")  # (points, 3) where, in that link's frame, m


class Points(NamedTuple):
    """What stays the same of each particle or vertex through a step."""

    mass: Array
    present: Array
    free: Array  # present, and not pinned
    friction: Array
    drag: Array  # the rate at which a wall with no slip stops it, 1/s


class March(NamedTuple):
    start: Any
    substep: Callable[[Any, Vec3 | None], tuple[Any, Vec3]]
    """Takes an acceleration of each point from outside, and gives that which planes caused."""
    motion: Callable[[Any], tuple[Vec3, Vec3]]  # positions and velocities
    finish: Callable[[Any], tuple[Any, Array]]  # the solver's state, and the status bits raised
    points: Points
    planes: Planes  # with its walls last
    reach: float  # the most distance at which one of those acts, m


def stepping(march: Callable[..., March]) -> Callable[..., tuple[Any, Array]]:
    """The function that takes all of the substeps of `march` at once."""

    def step(model: Any, derived: Any, state: Any, substeps: int, *around: Any) -> Any:
        own = march(model, derived, state, substeps, *around)
        return own.finish(repeat(lambda carry: own.substep(carry, None)[0], own.start, substeps))

    return step
