"""What deformable entities touch: walls and planes, and nothing else."""

import itertools
import warnings

import numpy as np

from ..description import EntityDescription, Particles, SceneDescription
from ..errors import JaxsimWarning, SceneError, listing
from ..solvers.geometry.shapes import ShapeType
from .collision_pairs import Placed, masks_agree, placed_geoms, plane_equation


def _rigid_geoms(scene: SceneDescription) -> list[Placed]:
    rigid = [entity for entity in scene.entities if entity.solver == "rigid"]
    return placed_geoms(rigid) if scene.options.rigid.enable_collision else []


def planes_met(scene: SceneDescription, solver: str) -> dict[int, Placed]:
    """By their rows among the rigid geoms."""
    own, found = [entity for entity in scene.entities if entity.solver == solver], {}
    for item in (item for item in _rigid_geoms(scene) if item.geom.type == ShapeType.PLANE):
        meets = {masks_agree(entity, item.entity): entity.name for entity in own}
        if len(meets) > 1:
            raise SceneError(
                f"Entity {meets[True]!r} collides with {item.label} and {meets[False]!r} does not, "
                f"but all {solver.upper()} entities meet the same planes. Give them like masks."
            )
        if True in meets:
            found[item.row] = item
    return found


def clearance(scene: SceneDescription, entity: EntityDescription, slack: float) -> np.ndarray:
    """How far each of its points is from the nearest wall or plane. None may be `slack` beyond."""
    points, options = entity.body.points.array, getattr(scene.options, entity.solver)
    gaps = [np.full(len(points), np.inf)]
    if entity.is_emitter:
        return gaps[0]
    if options.bounds:
        gaps.append(np.minimum(points - options.lower_bound, options.upper_bound - points).min(1))
        if gaps[-1].min() < -slack:
            low, high = (tuple(x.round(4).tolist()) for x in (points.min(0), points.max(0)))
            raise SceneError(
                f"Entity {entity.name!r} reaches from {low} to {high}, outside the domain from "
                f"{options.lower_bound} to {options.upper_bound}. Move it with pos=, or widen "
                f"{type(options).__name__}(lower_bound=, upper_bound=)."
            )
    for item in planes_met(scene, entity.solver).values():
        equation = plane_equation(item)
        gaps.append(points @ equation[:3] - equation[3])
        if gaps[-1].min() < -slack:
            raise SceneError(
                f"Entity {entity.name!r} starts {-gaps[-1].min():.3g} m inside {item.label}. Move "
                "it out with pos=, which is that of its centre."
            )
    return np.asarray(np.min(gaps, axis=0))


def _always_meet(a: EntityDescription, b: EntityDescription) -> bool:
    """Whether they share a grid or a neighbour list."""
    loose = all(isinstance(entity.body, Particles) for entity in (a, b))
    return loose and a.solver == b.solver


def warn_of_missing_contact(scene: SceneDescription) -> None:
    soft = [entity for entity in scene.entities if entity.solver not in ("rigid", "kinematic")]
    if not soft:
        return
    solid = {g.entity.name: g.entity for g in _rigid_geoms(scene) if g.geom.type != ShapeType.PLANE}
    pairs = [*itertools.combinations(soft, 2), *itertools.product(soft, solid.values())]
    missing = []
    for a, b in pairs:
        if _always_meet(a, b) and not masks_agree(a, b):
            raise SceneError(
                f"Entities {a.name!r} and {b.name!r} share the {a.solver.upper()} solver, so they "
                "always meet. Leave out the contype=, conaffinity= or collision= that parts them."
            )
        if masks_agree(a, b) and not _always_meet(a, b):
            missing.append(f"{a.name} and {b.name}")
    if missing:
        warnings.warn(
            "Deformable entities touch only planes and walls, and loose particles those of their "
            f"own solver. These pass through each other: {listing(missing, most=3)}. If that is "
            "meant, part them with contype= and conaffinity= on the morphs.",
            JaxsimWarning,
            stacklevel=2,
        )
