"""The smoke solver's model and state, from the descriptions of its entities."""

import math
from collections.abc import Sequence
from typing import Any

import numpy as np

from ..assets.placing import orientation
from ..assets.rotations import to_matrix
from ..description import EntityDescription, SceneDescription
from ..errors import SceneError
from ..solvers.coupling.cover import SmokeObstacles
from ..solvers.geometry.shapes import ShapeType
from ..solvers.smoke.grid import Grid
from ..solvers.smoke.model import SmokeModel, SmokeStructure
from ..solvers.smoke.state import SmokeSolverState
from .collision_pairs import masks_agree
from .coupling import obstacles_of
from .deformable import numbers, own_gravity
from .meetings import rigid_geoms
from .options import substeps
from .surroundings import clearance


def row_counts(entity: EntityDescription) -> dict[str, int]:
    return {"entities": 1}


def _region(grid: Grid, entity: EntityDescription) -> np.ndarray:
    """Each sample is a little cube, which is shared among the cells that it overlaps."""
    body, region = entity.body, np.zeros(grid.shape)
    place = (body.points.array - grid.bounds[0]) / grid.spacing
    width = np.minimum(body.volume ** (1 / 3) / np.array(grid.spacing), 1)
    low = np.floor(place - width / 2).astype(int)
    beyond = np.clip((place + width / 2 - low - 1) / width, 0, 1)
    for corner in np.ndindex(2, 2, 2):
        cells = np.clip(low + corner, 0, np.array(grid.shape) - 1)
        np.add.at(region, tuple(cells.T), np.where(corner, beyond, 1 - beyond).prod(axis=1))
    return region * (body.volume / math.prod(grid.spacing))


def obstacles(scene: SceneDescription) -> SmokeObstacles | None:
    """The geoms other than planes that are in the air's way."""
    own, found = [entity for entity in scene.entities if entity.solver == "smoke"], []
    for item in rigid_geoms(scene, "smoke") if own else ():
        meets = {masks_agree(entity, item.entity): entity.name for entity in own}
        if len(meets) > 1:
            raise SceneError(
                f"Entity {meets[True]!r} collides with {item.label} and {meets[False]!r} does not, "
                "but all smoke shares one air. Give them like masks."
            )
        if True in meets and item.geom.type != ShapeType.PLANE:
            found.append(item)
    cores: Any = np.array([i.geom.hull.centroid if i.geom.hull else (0.0,) * 3 for i in found])
    solids = obstacles_of(found)
    return None if solids is None else SmokeObstacles(solids, cores)


def build(
    entities: Sequence[EntityDescription], scene: SceneDescription
) -> tuple[SmokeModel, SmokeSolverState, int]:
    """The model, state and substeps of one environment, in NumPy."""
    options = scene.options.smoke
    materials: list[Any] = [entity.material for entity in entities]
    for entity in entities:
        clearance(scene, entity, 1e-9)
    grid = Grid(options.bounds, options.shape)
    given = numbers(entities, [1] * len(entities), ("density", "buoyancy", "decay"))
    given |= own_gravity(scene.options, "smoke") | {
        "region": np.array([_region(grid, entity) for entity in entities]),
        "center": np.array([entity.body.points.array.mean(axis=0) for entity in entities]),
        "vorticity": np.array(options.vorticity),
    }
    turns = [to_matrix(orientation(entity.morph)) for entity in entities]
    arrays: dict[str, Any] = {
        "vel": np.zeros((3, *grid.shape)),
        "density": given["region"] * given["density"][:, None, None, None],
        "jet_pos": given["center"],
        "jet_vel": np.array([turn @ (m.jet_vel or (0, 0, 0)) for turn, m in zip(turns, materials)]),
        "jet_rate": np.array([m.jet_rate if m.jet_vel else 0.0 for m in materials]),
    }
    model = SmokeModel(SmokeStructure(grid, options.tolerance), **given)
    return model, SmokeSolverState(**arrays), substeps(scene.options, "smoke") or 1
