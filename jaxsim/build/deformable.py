"""What the builders of MPM and FEM share: parameters by row, and the count of substeps."""

import math
from collections.abc import Callable, Sequence
from typing import Any

import jax
import numpy as np

from ..description import EntityDescription
from ..errors import SceneError
from ..options import SceneOptions
from .options import substeps

_ROUNDING = 1.001  # so that a count that passes here passes in a float32 step


def parameters(
    entities: Sequence[EntityDescription],
    counts: Sequence[int],
    options: SceneOptions,
    optional: Sequence[str],
) -> dict[str, Any]:
    """The fields of a model that materials give. An `optional` one is 0 where it has no use."""
    given: list[dict[str, Any]] = [getattr(e.material, "parameters") for e in entities]  # noqa: B009
    fields: dict[str, Any] = {
        name: np.repeat([own.get(name, 0.0) for own in given], counts)
        if any(name in own for own in given)
        else None
        for name in ("E", "nu", "rho", *optional)
    }
    fields |= dict.fromkeys(("muscle_direction", "muscle_group"))
    if any(entity.body.n_groups for entity in entities):
        fields["muscle_direction"] = np.repeat(
            [e.body.muscle_direction for e in entities], counts, 0
        )
        fields["muscle_group"] = np.zeros(sum(counts), np.int32)
    gravity = getattr(options, entities[0].solver).gravity
    fields["gravity"] = np.array(gravity) if gravity != options.sim.gravity else None
    return fields | {"friction": np.array([own["friction"] for own in given])}


def pinned(entities: Sequence[EntityDescription]) -> Any:
    counts = [len(entity.body.points) for entity in entities]
    return np.repeat([entity.morph.fixed for entity in entities], counts).astype(np.int32)


def needed_substeps(
    longest_step: Callable[[Any], Any], model: Any, options: SceneOptions, headroom: float = 1.0
) -> int:
    with jax.core.eval_context(), jax.enable_x64(True):  # the same count at either precision
        longest = float(longest_step(model.replace(E=model.E * headroom)))
    if not options.sim.dt < longest * 1e7:
        raise SceneError(
            f"The material is stable only in substeps of {longest:.3g} s, over ten million to a "
            "step. Check the units of E, rho and the sizes."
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
