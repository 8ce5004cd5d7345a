"""What the builders of SPH and PBD share: the neighbour list, top speed, and checks."""

import warnings
from collections.abc import Sequence

import numpy as np

from ..description import EntityDescription, SceneDescription
from ..errors import JaxsimWarning, SceneError
from .collision_pairs import plane_equation
from .surroundings import planes_met

LIQUID_SKIN = 0.3  # in spacings
LIQUID_CAPACITY = 72  # 51 on average at rest, and up to 60

_MOST_CONTRAST = 20
_UNKNOWN_WAY = 1.0  # m: of the fall from an emitter, or the run through a field
_SLOWEST = 1.0  # m/s


def max_speed(scene: SceneDescription, entities: Sequence[EntityDescription]) -> float:
    """The option, or else the speed from a fall to the floor and a run through all force fields."""
    options = getattr(scene.options, entities[0].solver)
    if options.max_speed:
        return float(options.max_speed)
    numbers = (item for field in scene.force_fields for item in field.field._parameters.items())
    pull = sum(abs(value) for name, value in numbers if name.startswith("strength"))
    span = np.ptp(options.bounds, axis=0).max() if options.bounds else np.inf
    g = float(np.linalg.norm(options.gravity))
    work = pull * min(span, _UNKNOWN_WAY) + (g * _height(scene, entities) if g else 0)
    return max(_SLOWEST, float(np.sqrt(2 * work)))


def _height(scene: SceneDescription, entities: Sequence[EntityDescription]) -> float:
    options = getattr(scene.options, entities[0].solver)
    up, heights = np.array(options.gravity) / -np.linalg.norm(options.gravity), [0.0]
    floors = [plane_equation(item) for item in planes_met(scene, entities[0].solver).values()]
    for axis, closed in enumerate(options._walled):
        normal = np.eye(3)[axis]
        if closed:
            floors += [np.append(normal, options.lower_bound[axis])]
            floors += [-np.append(normal, options.upper_bound[axis])]
    floors = [floor for floor in floors if floor[:3] @ up > 0.5]
    for entity in entities:
        points = entity.body.points.array
        if entity.is_emitter:
            span = np.subtract(*options.bounds) @ up if options.bounds else np.inf
            heights.append(min(abs(span), _UNKNOWN_WAY))
        else:
            above = [((points @ floor[:3] - floor[3]) / (floor[:3] @ up)).max() for floor in floors]
            heights.append(min(above, default=np.ptp(points, axis=0).max()))
    return float(max(heights))


def require_spacing(entities: Sequence[EntityDescription], spacing: float) -> None:
    for entity in entities:
        if entity.body.spacing != spacing:
            raise SceneError(
                f"Entity {entity.name!r} was made for particle_size={entity.body.spacing:g}, but "
                f"this scene has {spacing:g}. Add it anew from its morph and material."
            )


def warn_of_contrast(entities: Sequence[EntityDescription]) -> None:
    by_density = {getattr(entity.material, "rho"): entity.name for entity in entities}  # noqa: B009
    if by_density and max(by_density) > _MOST_CONTRAST * min(by_density):
        warnings.warn(
            f"Entity {by_density[max(by_density)]!r} is over {_MOST_CONTRAST} times as dense as "
            f"{by_density[min(by_density)]!r}, which will jitter or be thrown about where they "
            "meet. Bring their rho closer; air needs no particles.",
            JaxsimWarning,
            stacklevel=2,
        )
