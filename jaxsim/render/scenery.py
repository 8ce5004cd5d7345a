"""What a built scene looks like: on the host for the viewer, and as tables for cameras."""

from collections.abc import Sequence
from functools import cached_property
from typing import Any, TypeVar

import jax
import numpy as np

from ..build.catalogue import Catalogue, Figure, Label, catalogue_of
from ..build.figures import figures_of, linear
from ..description import IDENTITY, ZERO, MeshLightDescription, SceneDescription
from ..renderers import Light, RayTracer
from ..sim.model import Model
from ..solvers.geometry.shapes import ShapeType
from . import debug
from .finishes import Finish, finish_of, own_color
from .haze import Haze
from .lights import cone_of, lights_of
from .paints import paints_of
from .picture import Studio
from .shading import Sky

T = TypeVar("T")

HORIZON, _ZENITH = (0.89, 0.91, 0.94), (0.62, 0.73, 0.88)
CONTACT_COLOR = (0.9, 0.1, 0.45, 1.0)


def _lamp(light: MeshLightDescription) -> Finish:
    own = light.settings
    return Finish(
        (0.0, 0.0, 0.0),
        emissive=tuple(linear(own.color) * own.intensity),
        glows=True,
        casts_shadow=False,
        cone=cone_of(own.cutoff),
        two_sided=own.double_sided,
    )


def segment_colors(count: int) -> np.ndarray:
    """Black for 0, and hues that are far apart for the numbers after it."""
    hue = np.arange(count)[:, None] * 0.618034 + np.array([0, 2 / 3, 1 / 3])
    colors = np.clip(np.abs(hue % 1 * 6 - 3) - 1, 0, 1) * 0.7 + 0.25
    colors *= 1 - 0.2 * (np.arange(count)[:, None] // 7 % 3)
    return np.asarray(255 * colors * (np.arange(count)[:, None] > 0), np.uint8)


class Scenery:
    """It lasts as long as the build and the lights do.

    Its labels are those of the entities, of mesh lights, and then one for contacts.
    """

    def __init__(
        self,
        desc: SceneDescription,
        model: Model,
        lights: Sequence[Light],
        mesh_lights: Sequence[MeshLightDescription],
    ) -> None:
        self.entities, self.options, self.layout = desc.entities, desc.options, model.layout
        self.lights, self.mesh_lights, self.dtype = lights, mesh_lights, model.dt.dtype
        self.grid = model.smoke.structure.grid if model.smoke else None
        scale = desc.options.vis.particle_size_scale
        self.catalogue = labels, rigid, _ = catalogue_of(
            self.entities, self.layout, particle_scale=scale
        )
        self.finishes = [finish_of(label, self.entities) for label in labels]
        for light in mesh_lights:
            pieces = (debug.piece_of(light.corners.array.reshape(-1, 3, 3)),)
            rigid.append(Figure(ShapeType.MESH, len(labels), ZERO, IDENTITY, (1, 1, 1), pieces))
            labels.append(Label(-1))
            self.finishes.append(_lamp(light))
        self.contact_label = len(labels)
        labels.append(Label(-1))
        self.finishes.append(debug.marker(CONTACT_COLOR))

    def stored(self, tree: T) -> T:
        """On the device, at the scene's precision, even while a caller is traced."""
        with jax.core.eval_context():
            return jax.tree.map(
                lambda x: jax.device_put(x.astype(self.dtype) if x.dtype.kind == "f" else x), tree
            )

    @cached_property
    def segments(self) -> dict[Any, int]:
        """The number of each entity, link or shape that can be seen."""
        keys = dict.fromkeys(map(self._segment, self.catalogue.labels))
        return {key: k + 1 for k, key in enumerate(key for key in keys if key != -1)} | {-1: 0}

    def _segment(self, label: Label) -> Any:
        depth = ("entity", "link", "geom").index(self.options.vis.segmentation_level) + 1
        return label.entity if depth == 1 or label.link < 0 else tuple(label[:depth])

    @cached_property
    def numbers(self) -> tuple[Any, Any]:
        """`Studio.segments`: plain, and in colour."""
        plain = [self.segments[self._segment(label)] for label in self.catalogue.labels]
        numbers = np.array([*plain, 0], np.int32)
        return self.stored((numbers, segment_colors(len(self.segments))[numbers]))

    @cached_property
    def haze(self) -> Haze | None:
        if self.grid is None:
            return None
        depth = self.options.vis.smoke_opacity / np.ptp(self.grid.bounds, axis=0).max()
        colors, extinction = [], []
        for index, entity in enumerate(self.entities):
            if entity.solver == "smoke":
                surface: Any = entity.surface
                has_color = surface is not None and surface._has_color
                colors.append(surface.color if has_color else own_color(self.entities, index))
                extinction.append(
                    depth * entity.morph.visualization * getattr(surface, "opacity", 1)
                )
        return Haze(self.grid, linear(colors), np.array(extinction))

    @cached_property
    def studio(self) -> Studio:
        vis, paints = self.options.vis, paints_of(self.catalogue.labels, self.finishes)
        labels = zip(self.catalogue.labels, self.finishes)
        textured = any(x.kind == ShapeType.MESH and own.texture is not None for x, own in labels)
        sky: Any = linear([vis.background_color or HORIZON, vis.background_color or _ZENITH])
        traced = isinstance(self.options.renderer, RayTracer)
        return self.stored(
            Studio(
                figures_of(self.catalogue, shaded=True, textured=textured),
                None,
                paints,
                lights_of(self.lights, self.mesh_lights, vis.shadow, traced),
                Sky(sky[0], sky[1], np.array(vis.ambient_light)),  # type: ignore[arg-type]
                self.haze,
                self.numbers[0],
            )
        )

    def with_overlay(self, figures: list[Figure], finishes: list[Finish]) -> Studio:
        if not figures:
            return self.studio
        own, more = self.studio.paints, paints_of([Label(-1)] * len(finishes), finishes)
        rows = {
            name: np.concatenate([np.asarray(getattr(own, name))[:-1], getattr(more, name)])
            for name in ("materials", "mappings", "starts", "casts_shadow")
        }
        paints = own.replace(is_layered=own.is_layered or more.is_layered, **self.stored(rows))
        overlay = self.stored(figures_of(Catalogue([], figures, []), shaded=True))
        return self.studio.replace(overlay=overlay, paints=paints)
