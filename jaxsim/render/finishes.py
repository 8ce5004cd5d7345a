"""How each label looks, from its entity's surface and its file's paint. The viewer reads it."""

from collections.abc import Sequence
from typing import Any, NamedTuple

import numpy as np

from .. import surfaces
from ..build.catalogue import Label
from ..data import Data
from ..description import EntityDescription, Paint
from ..morphs import Terrain
from ..solvers.geometry.shapes import ShapeType

WHITE = (1.0, 1.0, 1.0)

_PALETTE = (
    (0.87, 0.45, 0.26),
    (0.3, 0.53, 0.78),
    (0.42, 0.68, 0.42),
    (0.9, 0.72, 0.27),
    (0.6, 0.47, 0.75),
    (0.82, 0.36, 0.42),
    (0.3, 0.69, 0.7),
)
_BY_LAW = {"liquid": (0.33, 0.6, 0.88), "sand": (0.84, 0.72, 0.5), "snow": (0.95, 0.96, 0.98)}
_ROBOT, _GROUND, _SMOKE = (0.8, 0.81, 0.83), (0.7, 0.68, 0.62), (0.62, 0.64, 0.68)
_CHEQUERS = np.array([[[214, 216, 219], [196, 199, 204]], [[196, 199, 204], [214, 216, 219]]])
FLOOR = Paint(texture=Data(_CHEQUERS.repeat(128, 0).repeat(128, 1), np.uint8))
"""Squares of half a metre."""


class Finish(NamedTuple):
    """Colours are as a screen shows them, but `emissive` is an amount of light."""

    color: Any
    opacity: float = 1.0
    texture: Data | None = None
    cube: bool = False
    repeat: Any = (1.0, 1.0)
    per_metre: bool = False
    tinted: bool = True  # by the colours of a mesh's vertices
    roughness: float = 0.55
    metallic: float = 0.0
    ior: float = 0.0  # or 0 if light does not pass
    emissive: Any = (0.0, 0.0, 0.0)
    glows: bool = False  # its colour is its light, and it reflects none
    casts_shadow: bool = True
    cone: float | None = None  # of a mesh light: the cosine of the widest angle to its normal
    two_sided: bool = True


def own_color(entities: Sequence[EntityDescription], index: int) -> tuple[float, ...]:
    """For an entity that has none from its surface or its file."""
    entity = entities[index]
    if entity.solver == "smoke":
        return _SMOKE
    if isinstance(entity.morph, Terrain):
        return _GROUND
    if len(getattr(entity.body, "links", ())) > 1:
        return _ROBOT
    place = sum(not hasattr(e.body, "geoms") or not e.morph.fixed for e in entities[:index])
    fixed = entity.morph.fixed and entity.solver == "rigid"
    usual = _ROBOT if fixed else _PALETTE[place % len(_PALETTE)]
    return _BY_LAW.get(getattr(entity.material, "_law", ""), usual)


def _painted(paint: Paint, endless: bool) -> Finish:
    finish = Finish(paint.rgba[:3], paint.rgba[3], paint.texture, paint.cube, paint.repeat)
    return finish._replace(per_metre=paint.repeat_per_metre or endless)


def finish_of(label: Label, entities: Sequence[EntityDescription]) -> Finish:
    entity, is_plane = entities[label.entity], label.kind == ShapeType.PLANE
    surface, endless = entity.surface or surfaces.Default(), is_plane and not all(label.size[:2])
    if surface.texture is not None:
        color = surface.color if surface._has_color else WHITE
        finish = Finish(color, 1.0, surface.texture, False, surface.texture_repeat, endless, False)
    elif surface._has_color:
        finish = Finish(surface.color, tinted=False)
    elif label.paint is not None or is_plane:
        finish = _painted(label.paint or FLOOR, endless)
    else:
        has_colors = label.piece is not None and label.piece.colors is not None
        finish = Finish(WHITE if has_colors else own_color(entities, label.entity))
    given = surface.model_fields_set
    ghost = 0.45 if entity.solver == "kinematic" else 1.0
    opacity = surface.opacity if "opacity" in given else finish.opacity * ghost
    ior, is_lamp = getattr(surface, "ior", 0.0), isinstance(surface, surfaces.Emission)
    return finish._replace(
        color=(0.0, 0.0, 0.0) if is_lamp and "emissive" in given else finish.color,
        repeat=surface.texture_repeat if "texture_repeat" in given else finish.repeat,
        opacity=opacity,
        roughness=0.9 if is_plane and entity.surface is None else surface.roughness,
        metallic=surface.metallic,
        ior=ior,
        emissive=surface.emissive,
        glows=is_lamp,
        casts_shadow=opacity > 0.5 and not ior,
    )
