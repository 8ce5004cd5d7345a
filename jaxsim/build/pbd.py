"""The PBD solver's model and state, from the descriptions of its entities."""

from collections.abc import Sequence
from typing import Any

import numpy as np

from ..description import EntityDescription, SceneDescription
from ..options import PBDOptions
from ..solvers.particles import smoothing
from ..solvers.particles.cells import Search
from ..solvers.particles.neighbors import Neighbors
from ..solvers.pbd.constraints import KINDS
from ..solvers.pbd.model import LOOSE, PBDModel, PBDStructure
from ..solvers.pbd.state import PBDSolverState
from . import neighbors, pbd_substeps
from .colouring import coloured
from .deformable import active, emission, emitter_rows, numbers, own_gravity, pinned
from .pbd_bodies import GRAIN, Body, body_of
from .surroundings import clearance

_NUMBERS = ("rho", "friction", "static_friction", "air_resistance", "viscosity")
_SKIN = 0.5  # of a particle's size
_LEAST_CAPACITY = 32
_LAYERS = 4  # of cloth that fit within a particle's reach


def row_counts(entity: EntityDescription) -> dict[str, int]:
    return {"particles": len(entity.body.points), **emitter_rows(entity)}


def _group(index: int, entity: Any) -> int:
    if entity.material._law in LOOSE:
        return 0
    touches_itself = getattr(entity.material, "self_collision", False) and entity.morph.collision
    return index + 1 if touches_itself else -1


def _search(options: PBDOptions, meeting: Sequence[tuple[Any, Body]]) -> Search | None:
    if not meeting:
        return None
    from scipy.spatial import cKDTree  # it is slow to import

    spacing, liquid = options.particle_size, any(e.material._law == "liquid" for e, _ in meeting)
    reaches = [body.size.max() for _, body in meeting] + [smoothing.RADIUS * spacing] * liquid
    skins = [_SKIN * np.median(body.size) for _, body in meeting]
    skin = min(skins + [neighbors.LIQUID_SKIN * spacing] * liquid)
    capacity = neighbors.LIQUID_CAPACITY if liquid else _LEAST_CAPACITY
    for entity, body in meeting:
        if entity.material._law not in LOOSE:
            points = entity.body.points.array
            near = cKDTree(points).query_ball_point(points, body.size + skin)
            counts = np.maximum(np.bincount(np.concatenate(near)), [len(found) for found in near])
            capacity = max(capacity, _LAYERS * (int(counts.max()) - 1))
    return Search(float(max(reaches)), float(skin), options.max_neighbors or int(capacity))


def _tables(bodies: Sequence[Body]) -> dict[str, np.ndarray | None]:
    *starts, n = np.cumsum([0, *(len(body.size) for body in bodies)])
    tables: dict[str, np.ndarray | None] = {}
    for name in (*KINDS, "faces"):
        parts = [body.tables[name] + i for body, i in zip(bodies, starts) if name in body.tables]
        if not sum(map(len, parts)):
            tables[name] = None
        else:
            joined = np.concatenate(parts).astype(np.int32)
            tables[name] = coloured(joined, n) if name in KINDS else joined.T
    return tables


def build(
    entities: Sequence[EntityDescription], scene: SceneDescription, for_contact: int
) -> tuple[PBDModel, PBDSolverState, int]:
    """The model, state and substeps of one environment, in NumPy."""
    options, bodies = scene.options.pbd, [body_of(entity) for entity in entities]
    laws = tuple(getattr(entity.material, "_law") for entity in entities)  # noqa: B009
    counts = tuple(len(body.size) for body in bodies)
    groups = tuple(_group(i, entity) for i, entity in enumerate(entities))
    meeting = [(e, body) for e, body, group in zip(entities, bodies, groups) if group >= 0]
    search, spacing = _search(options, meeting), options.particle_size
    loose = [entity for entity, law in zip(entities, laws) if law in LOOSE]
    neighbors.require_spacing(loose, spacing)
    neighbors.warn_of_contrast([e for e, law in zip(entities, laws) if law == "liquid"])
    radii = {"liquid": smoothing.CLEARANCE * spacing, "particle": GRAIN * spacing / 2}
    radius = [
        np.clip(clearance(scene, entity, 1e-6), 0, radii.get(law, 0))
        for entity, law in zip(entities, laws)
    ]
    points = np.concatenate([entity.body.points.array for entity in entities])
    arrays: dict[str, Any] = {
        "rest_pos": points,
        "measure": np.concatenate([body.measure for body in bodies]),
        "size": np.concatenate([body.size for body in bodies]),
        "radius": np.concatenate(radius),
        **numbers(entities, counts, (*_NUMBERS, *(kind.compliance for kind in KINDS.values()))),
        **own_gravity(scene.options, "pbd"),
        **_tables(bodies),
    }
    model = PBDModel(PBDStructure(counts, laws, groups, spacing, options.bounds, search), **arrays)
    arrays = {
        "pos": points,
        "vel": np.zeros(points.shape),
        "active": active(entities),
        "pinned": pinned(entities),
        "target": points,
        "neighbors": Neighbors.empty(search, len(points)) if search else None,
    }
    count = pbd_substeps.count(model, entities, bodies, scene, for_contact)
    return model, PBDSolverState(**arrays, emission=emission(entities)), count
