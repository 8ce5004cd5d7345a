"""The MPM solver's model and state, from the descriptions of its entities."""

import dataclasses
from collections.abc import Sequence
from typing import Any

import jax
import numpy as np

from ..description import EntityDescription, SceneDescription
from ..options import MPMOptions
from ..solvers.mpm.grid import Grid
from ..solvers.mpm.laws import Matter
from ..solvers.mpm.model import MPMModel, MPMStructure
from ..solvers.mpm.particles import longest_explicit_step
from ..solvers.mpm.state import MPMSolverState
from .deformable import active, emission, emitter_rows, parameters, pinned, stable_substeps
from .surroundings import clearance

_longest_step = jax.jit(longest_explicit_step)


def row_counts(entity: EntityDescription) -> dict[str, int]:
    counts = {"particles": len(entity.body.points), "groups": entity.body.n_groups}
    return counts | {"entities": 1} | emitter_rows(entity)


def grid_of(options: MPMOptions) -> Grid:
    return Grid(options.bounds, 1 / options.grid_density)


def build(
    entities: Sequence[EntityDescription], scene: SceneDescription
) -> tuple[MPMModel, MPMSolverState, int]:
    """The model, state and substeps of one environment, in NumPy."""
    bodies = [entity.body for entity in entities]
    counts = tuple(len(body.points) for body in bodies)
    structure = MPMStructure(
        n_particles=counts,
        n_groups=tuple(body.n_groups for body in bodies),
        laws=tuple(getattr(entity.material, "_law") for entity in entities),  # noqa: B009
        grid=grid_of(scene.options.mpm),
    )
    # A particle that starts nearer to a plane than its radius is made smaller, not thrown out.
    radii = [np.clip(clearance(scene, e, 1e-9), 0, e.body.spacing / 2) for e in entities]
    optional = [field.name for field in dataclasses.fields(Matter)[1:]]
    arrays: dict[str, Any] = {
        "volume": np.repeat([body.volume for body in bodies], counts),
        "radius": np.concatenate(radii),
    }
    model = MPMModel(structure, **arrays, **parameters(entities, counts, scene.options, optional))
    n = sum(counts)
    arrays = {
        "pos": np.concatenate([body.points.array for body in bodies]),
        **{name: np.zeros((n, 3)) for name in ("vel", "shear")},
        "C": np.zeros((n, 3, 3)),
        "F": np.tile(np.eye(3), (n, 1, 1)),
        "plastic": np.zeros(n),
        "active": active(entities),
        "pinned": pinned(entities),
        "actuation": np.zeros(sum(structure.n_groups)),
    }
    count = stable_substeps(_longest_step, model, scene.options, "mpm", "lower E or grid_density")
    return model, MPMSolverState(**arrays, emission=emission(entities)), count
