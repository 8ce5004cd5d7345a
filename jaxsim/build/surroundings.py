"""The walls and planes round deformable entities, which each solver meets by itself."""

import itertools
import warnings

import numpy as np

from ..description import EntityDescription, SceneDescription
from ..errors import JaxsimWarning, SceneError, listing
from ..solvers.geometry.shapes import ShapeType
from .collision_pairs import Placed, masks_agree, plane_equation
from .meetings import COUPLED, rigid_geoms


def planes_met(scene: SceneDescription, solver: str) -> dict[int, Placed]:
    """By their rows among the rigid geoms."""
    own, found = [entity for entity in scene.entities if entity.solver == solver], {}
    for item in (item for item in rigid_geoms(scene, solver) if item.geom.type == ShapeType.PLANE):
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


def warn_of_missing_contact(scene: SceneDescription) -> None:
    smoke, soft = ([e for e in scene.entities if e.solver in own] for own in (["smoke"], COUPLED))
    pairs = itertools.product(smoke, soft)
    if missing := [f"{a.name} and {b.name}" for a, b in pairs if masks_agree(a, b)]:
        warnings.warn(
            "Only rigid bodies and tools are obstacles for smoke. These pass through each other: "
            f"{listing(missing, most=3)}. If that is meant, part them with contype= and "
            "conaffinity= on the morphs.",
            JaxsimWarning,
            stacklevel=2,
        )
