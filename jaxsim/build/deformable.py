"""What the builders of soft solvers share: parameters by row, and the count of substeps."""

import math
from collections.abc import Callable, Sequence
from typing import Any

import jax
import numpy as np

from ..description import EntityDescription
from ..errors import SceneError
from ..options import SceneOptions
from ..solvers.particles.emission import Emission
from .options import substeps

_ROUNDING = 1.001  # so that a count that passes here passes in a float32 step
_STIFFENING = ("E", "mu", "gamma", "viscosity")


def numbers(
    entities: Sequence[EntityDescription], counts: Sequence[int], names: Sequence[str]
) -> dict[str, Any]:
    """Of the materials, by row. One is 0 where it has no use, and None if it has none anywhere."""
    given: list[dict[str, Any]] = [getattr(e.material, "_parameters") for e in entities]  # noqa: B009
    return {
        name: np.repeat([own.get(name, 0.0) for own in given], counts)
        if any(name in own for own in given)
        else None
        for name in names
    }


def own_gravity(options: SceneOptions, solver: str) -> dict[str, Any]:
    gravity = getattr(options, solver).gravity
    return {"gravity": np.array(gravity) if gravity != options.sim.gravity else None}


def parameters(
    entities: Sequence[EntityDescription],
    counts: Sequence[int],
    options: SceneOptions,
    optional: Sequence[str],
) -> dict[str, Any]:
    """The fields of an MPM or FEM model that materials give."""
    fields = numbers(entities, counts, ("E", "nu", "rho", *optional))
    fields |= dict.fromkeys(("muscle_direction", "muscle_group"))
    if any(entity.body.n_groups for entity in entities):
        fields["muscle_direction"] = np.repeat(
            [e.body.muscle_direction for e in entities], counts, 0
        )
        fields["muscle_group"] = np.zeros(sum(counts), np.int32)
    fields |= numbers(entities, [1] * len(entities), ["friction"])
    return fields | own_gravity(options, entities[0].solver)


def emitter_rows(entity: EntityDescription) -> dict[str, int]:
    return {"emitters": 1} if entity.is_emitter else {}


def emission(entities: Sequence[EntityDescription]) -> Emission | None:
    n = sum(entity.is_emitter for entity in entities)
    arrays: Any = np.zeros(n, np.int32), np.zeros(n)
    return Emission(*arrays) if n else None


def active(entities: Sequence[EntityDescription]) -> Any:
    counts = [len(entity.body.points) for entity in entities]
    return np.repeat([not entity.is_emitter for entity in entities], counts).astype(np.int32)


def pinned(entities: Sequence[EntityDescription]) -> Any:
    counts = [len(entity.body.points) for entity in entities]
    return np.repeat([entity.morph.fixed for entity in entities], counts).astype(np.int32)


def needed_substeps(
    longest_step: Callable[[Any], Any], model: Any, options: SceneOptions, headroom: float = 1.0
) -> int:
    now = {name: getattr(model, name, None) for name in _STIFFENING}
    stiffer = model.replace(**{name: x * headroom for name, x in now.items() if x is not None})
    with jax.core.eval_context(), jax.enable_x64(True):  # the same count at either precision
        longest = float(longest_step(stiffer))
    if not options.sim.dt < longest * 1e7:
        raise SceneError(
            f"The material is stable only in substeps of {longest:.3g} s, over ten million to a "
            "step. Check the units of its numbers and its sizes."
        )
    return max(1, math.ceil(options.sim.dt / longest * _ROUNDING))


def stable_substeps(
    longest_step: Callable[[Any], Any], model: Any, options: SceneOptions, solver: str, remedy: str
) -> int:
    """The count that was asked for, if it is enough, or else one with headroom."""
    if (given := substeps(options, solver)) is None:
        return needed_substeps(longest_step, model, options, options.sim.stiffness_headroom)
    if given < (needed := needed_substeps(longest_step, model, options)):
        raise SceneError(
            f"substeps={given} is unstable for the {solver.upper()} material at dt="
            f"{options.sim.dt:g}: it needs at least {needed}. Give that many, leave substeps "
            f"unset, or {remedy}."
        )
    return given
