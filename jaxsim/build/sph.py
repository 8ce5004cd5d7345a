"""The SPH solver's model and state, from the descriptions of its entities."""

import math
from collections.abc import Sequence
from typing import Any

import jax
import numpy as np

from ..description import EntityDescription, SceneDescription
from ..errors import SceneError
from ..options import SPHOptions
from ..solvers.particles import smoothing
from ..solvers.particles.cells import Search
from ..solvers.particles.neighbors import Neighbors
from ..solvers.sph.model import SPHModel, SPHStructure
from ..solvers.sph.state import SPHSolverState
from ..solvers.sph.step import longest_step
from . import neighbors
from .deformable import active, emission, emitter_rows, numbers, own_gravity, stable_substeps
from .options import substeps
from .surroundings import clearance

_SOUND = {"WCSPH": 10, "DFSPH": 30}  # in top speeds: density then varies by 1% and 0.1%
_STRIDE = 0.3  # of a substep at top speed, in spacings

_longest_step = jax.jit(longest_step)


def row_counts(entity: EntityDescription) -> dict[str, int]:
    return {"particles": len(entity.body.points), **emitter_rows(entity)}


def _search(options: SPHOptions) -> Search:
    size, sides = options.particle_size, np.subtract(options.upper_bound, options.lower_bound)
    periods = tuple(float(side) * wraps for side, wraps in zip(sides, options.periodic))
    capacity = options.max_neighbors or neighbors.LIQUID_CAPACITY
    search = Search(smoothing.RADIUS * size, neighbors.LIQUID_SKIN * size, capacity, periods)
    if any(0 < period < 3 * search.radius for period in periods):
        raise SceneError(
            f"A periodic axis must be at least {math.ceil(3 * search.radius / size)} particles "
            f"long, but the domain is {tuple(sides.tolist())} and particle_size={size:g}. Lengthen "
            "it, or lower particle_size."
        )
    return search


def build(
    entities: Sequence[EntityDescription], scene: SceneDescription
) -> tuple[SPHModel, SPHSolverState, int]:
    """The model, state and substeps of one environment, in NumPy."""
    options, counts = scene.options.sph, [len(entity.body.points) for entity in entities]
    size, speed = options.particle_size, neighbors.max_speed(scene, entities)
    neighbors.require_spacing(entities, size)
    neighbors.warn_of_contrast(entities)
    for entity in entities:
        clearance(scene, entity, 1e-9)
    structure = SPHStructure(
        spacing=size,
        bounds=options.bounds,
        search=_search(options),
        incompressible=options.pressure_solver == "DFSPH",
        no_slip=options.boundary == "no_slip",
        iterations=options.iterations,
        tolerance=options.tolerance,
    )
    given = numbers(entities, counts, ("rho", "mu", "gamma")) | own_gravity(scene.options, "sph")
    given["sound_speed"] = np.array(_SOUND[options.pressure_solver] * speed)
    model, n = SPHModel(structure, **given), sum(counts)
    arrays: dict[str, Any] = {
        "pos": np.concatenate([entity.body.points.array for entity in entities]),
        "vel": np.zeros((n, 3)),
        "density": given["rho"],
        "pressure": np.zeros(n),
        "active": active(entities),
        "neighbors": Neighbors.empty(structure.search, n),
    }
    remedy = "lower SPHOptions(max_speed=), mu or gamma"
    count = stable_substeps(_longest_step, model, scene.options, "sph", remedy)
    if not substeps(scene.options, "sph"):
        count = max(count, math.ceil(scene.options.sim.dt * speed / (_STRIDE * size)))
    return model, SPHSolverState(**arrays, emission=emission(entities)), count
