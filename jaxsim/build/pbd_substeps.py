"""How many substeps PBD takes. It is stable at nearly any count, but too few make it soft."""

import math
import warnings
from collections.abc import Sequence
from typing import Any

import jax
import numpy as np

from ..description import EntityDescription, SceneDescription
from ..errors import JaxsimWarning
from ..solvers.pbd.constraints import KINDS
from ..solvers.pbd.model import LOOSE, PBDModel
from ..solvers.pbd.step import longest_step, ties_of
from .deformable import stable_substeps
from .neighbors import max_speed
from .options import substeps
from .pbd_bodies import Body

_STRAIN = 2e-3  # by which a body that cannot stretch does, when it hangs by its own weight
_STRIDES = {"cloth": 0.25, "rope": 0.25, "elastic": 0.03, "liquid": 0.1, "particle": 0.1}
"""Of a substep at top speed, in particle sizes. Those that have a volume must keep it in a blow."""

_MOST_FINER = 4  # times the substeps that are spent to honour a compliance
_LEAST_GRAVITY = 9.81  # in weightless scenes, other loads stand for it

_longest_step = jax.jit(longest_step)


@jax.jit
def _mobilities(model: PBDModel) -> dict[str, jax.Array]:
    return {ties.kind: ties.mobility(model) for ties in ties_of(model)}


def _honouring(model: PBDModel, entities: Sequence[EntityDescription]) -> list[dict[str, float]]:
    """For each entity's compliances above 0, the longest substep at which they are as given."""
    with jax.core.eval_context(), jax.enable_x64(True):  # the same count at either precision
        mobilities = jax.device_get(_mobilities(model))
    stops = np.cumsum(model.structure.n_particles)
    found: list[dict[str, float]] = [{} for _ in entities]
    for kind, mobility in mobilities.items():
        name = KINDS[kind].compliance
        owner = np.searchsorted(stops, getattr(model, kind)[0], side="right")
        for i, entity in enumerate(entities):
            if (compliance := getattr(entity.material, name, 0)) and np.any(owner == i):
                found[i][name] = math.sqrt(2 * compliance / mobility[owner == i].max())
    return found


def _longest_for(
    entity: EntityDescription, body: Body, honouring: dict[str, float], gravity: float, speed: float
) -> float:
    law = getattr(entity.material, "_law")  # noqa: B009
    if law in LOOSE:
        return float(_STRIDES[law] * entity.body.spacing / speed)
    points, edges = entity.body.points.array, body.tables["edges"]
    edge = np.median(np.linalg.norm(points[edges[:, 0]] - points[edges[:, 1]], axis=1))
    length = np.linalg.norm(np.ptp(points, axis=0))
    taut = edge * math.sqrt(_STRAIN / (gravity * length))
    wanted = {"stretch_compliance": taut} | {
        name: step for name, step in honouring.items() if step > taut / _MOST_FINER
    }
    return float(min(_STRIDES[law] * edge / speed, *wanted.values()))


def count(
    model: PBDModel,
    entities: Sequence[EntityDescription],
    bodies: Sequence[Body],
    scene: SceneDescription,
    for_contact: int,
) -> int:
    options, honouring = scene.options, _honouring(model, entities)
    chosen = stable_substeps(_longest_step, model, options, "pbd", "lower the viscosity")
    if not substeps(options, "pbd"):
        own: Any = options.pbd.gravity
        gravity, speed = max(math.hypot(*own), _LEAST_GRAVITY), max_speed(scene, entities)
        chosen = max(chosen, for_contact)
        room = math.sqrt(options.sim.stiffness_headroom)
        for entity, body, steps in zip(entities, bodies, honouring):
            steps = {name: step / room for name, step in steps.items()}
            longest = _longest_for(entity, body, steps, gravity, speed)
            chosen = max(chosen, math.ceil(options.sim.dt / longest))
    for entity, steps in zip(entities, honouring):
        for name, step in steps.items():
            needed = math.ceil(options.sim.dt / step)
            if needed > chosen and name in entity.material.model_fields_set:
                warnings.warn(
                    f"Entity {entity.name!r} is softer than its {name}, which is too small for "
                    f"{chosen} substeps. Give PBDOptions(substeps={needed}), or make it 0, which "
                    "is as stiff as the substeps allow.",
                    JaxsimWarning,
                    stacklevel=2,
                )
    return chosen
