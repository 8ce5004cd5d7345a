"""The FEM solver's model and state, from the descriptions of its entities."""

import dataclasses
from collections.abc import Sequence
from typing import Any

import jax
import numpy as np

from ..description import EntityDescription, SceneDescription
from ..solvers.fem.elements import elements_of
from ..solvers.fem.model import FEMModel, FEMStructure
from ..solvers.fem.state import FEMSolverState
from .deformable import needed_substeps, parameters, pinned, stable_substeps
from .options import substeps
from .surroundings import clearance

_MOST_EXPLICIT_SUBSTEPS = 300  # about what one implicit step costs


@jax.jit
def _longest_step(model: FEMModel) -> jax.Array:
    return elements_of(model).longest_explicit_step()


def row_counts(entity: EntityDescription) -> dict[str, int]:
    body = entity.body
    counts = {"vertices": len(body.points), "elements": len(body.tets)}
    return counts | {"groups": body.n_groups, "entities": 1}


def _is_stiff(model: FEMModel, scene: SceneDescription, for_contact: int) -> bool:
    """Whether explicit substeps would cost more than a solve, unless that many were asked for."""
    options, given = scene.options, substeps(scene.options, "fem")
    headroom = 1 if given else options.sim.stiffness_headroom
    needed = needed_substeps(_longest_step, model, options, headroom)
    solves = 1 if given else for_contact
    return needed > max(given or 0, _MOST_EXPLICIT_SUBSTEPS * solves)


def build(
    entities: Sequence[EntityDescription], scene: SceneDescription, for_contact: int
) -> tuple[FEMModel, FEMSolverState, int]:
    """The model, state and substeps of one environment, in NumPy."""
    options, bodies = scene.options.fem, [entity.body for entity in entities]
    materials: list[Any] = [entity.material for entity in entities]
    for entity in entities:
        clearance(scene, entity, 0.01 * np.ptp(entity.body.points.array, axis=0).min())
    structure = FEMStructure(
        n_vertices=tuple(len(body.points) for body in bodies),
        n_elements=tuple(len(body.tets) for body in bodies),
        n_groups=tuple(body.n_groups for body in bodies),
        laws=tuple(material._law for material in materials),
        damped=tuple(material.damping is not None for material in materials),
        integrator=options.integrator or "explicit",
        bounds=options.bounds,
        iterations=options.iterations,
        tolerance=options.tolerance,
    )
    points: Any = np.concatenate([body.points.array for body in bodies])
    tets: Any = np.concatenate([body.tets.array for body in bodies])
    given = parameters(entities, structure.n_elements, scene.options, ["damping"])
    model = FEMModel(structure, points, tets.astype(np.int32), **given)
    zeros: Any = np.zeros
    state = FEMSolverState(
        pos=points,
        vel=zeros(points.shape),
        pinned=pinned(entities),
        target=points,
        support=zeros(points.shape),
        actuation=zeros(sum(structure.n_groups)),
    )
    stiff = not options.integrator and _is_stiff(model, scene, for_contact)
    if stiff or options.integrator == "implicit":
        model = model.replace(structure=dataclasses.replace(structure, integrator="implicit"))
        return model, state, substeps(scene.options, "fem") or 1
    remedy = 'use FEMOptions(integrator="implicit")'
    return model, state, stable_substeps(_longest_step, model, scene.options, "fem", remedy)
