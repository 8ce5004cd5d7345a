"""What the builders of SPH and PBD share: the sizes of the neighbour list, and sound starts."""

import warnings
from collections.abc import Sequence

import numpy as np

from ..description import EntityDescription, SceneDescription
from ..errors import JaxsimWarning, SceneError, listing
from .collision_pairs import plane_equation
from .surroundings import planes_met

LIQUID_SKIN = 0.3  # in spacings
LIQUID_CAPACITY = 72  # 51 on average at rest, and up to 60

_EMITTER_HEIGHT = 1.0  # m
_SLOWEST = 1.0  # m/s


def max_speed(scene: SceneDescription, entities: Sequence[EntityDescription]) -> float:
    """The option, or the speed of a fall from the highest particle to the floor."""
    options = getattr(scene.options, entities[0].solver)
    g = float(np.linalg.norm(options.gravity))
    if options.max_speed or not g:
        return float(options.max_speed or _SLOWEST)
    up, heights = np.array(options.gravity) / -g, [0.0]
    floors = [plane_equation(item) for item in planes_met(scene, entities[0].solver).values()]
    for axis, closed in enumerate(options.walled):
        normal = np.eye(3)[axis]
        if closed:
            floors += [np.append(normal, options.lower_bound[axis])]
            floors += [-np.append(normal, options.upper_bound[axis])]
    floors = [floor for floor in floors if floor[:3] @ up > 0.5]
    for entity in entities:
        points = entity.body.points.array
        if entity.is_emitter:
            span = np.subtract(*options.bounds) @ up if options.bounds else np.inf
            heights.append(min(abs(span), _EMITTER_HEIGHT))
        else:
            above = [((points @ floor[:3] - floor[3]) / (floor[:3] @ up)).max() for floor in floors]
            heights.append(min(above, default=np.ptp(points, axis=0).max()))
    return max(_SLOWEST, float(np.sqrt(2 * g * max(heights))))


def require_spacing(entities: Sequence[EntityDescription], spacing: float) -> None:
    for entity in entities:
        if entity.body.spacing != spacing:
            raise SceneError(
                f"Entity {entity.name!r} was made for particle_size={entity.body.spacing:g}, but "
                f"this scene has {spacing:g}. Add it anew from its morph and material."
            )


def without_overlap(entities: Sequence[EntityDescription], spacing: float) -> list[np.ndarray]:
    """Which particles of each start switched on. Where two overlap, the later takes the place."""
    from scipy.spatial import cKDTree  # it is slow to import

    active = [np.full(len(e.body.points), not e.is_emitter) for e in entities]
    placed, found = [i for i, entity in enumerate(entities) if not entity.is_emitter], []
    for later in placed[1:]:
        tree = cKDTree(entities[later].body.points.array)
        for i in (i for i in placed if i < later):
            distance = tree.query(entities[i].body.points.array, distance_upper_bound=spacing)[0]
            if count := np.count_nonzero(active[i] & (covered := distance < 0.95 * spacing)):
                found.append(f"{count} of {entities[i].name}, within {entities[later].name}")
                active[i] &= ~covered
    if found:
        warnings.warn(
            "Some particles start within an entity that was added later, and are switched off: "
            f"{listing(found, most=3)}. To keep them, move the entities apart.",
            JaxsimWarning,
            stacklevel=2,
        )
    return active
