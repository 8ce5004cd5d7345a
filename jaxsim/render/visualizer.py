"""`scene.visualizer`: the cameras, lights and drawings of a scene."""

from typing import Any

import numpy as np

from ..build.catalogue import Figure
from ..description import MeshLightDescription
from ..entities.world import World
from ..options import VisOptions
from ..renderers import Light, Renderer
from . import debug
from .finishes import Finish
from .picture import Studio
from .scenery import Scenery


class Visualizer:
    """Attributes:
    cameras: In the order that they were added.
    viewer: The viewer, once a scene with `show_viewer=True` is built.
    """

    def __init__(self, world: World) -> None:
        self._world = world
        self.cameras: list[Any] = []
        self.viewer: Any = None
        self._lights: tuple[Light, ...] = ()
        self._mesh_lights: tuple[MeshLightDescription, ...] = ()
        self._drawn: tuple[debug.DebugObject, ...] = ()  # a new tuple after each change
        self._kept: dict[str, tuple[tuple[Any, ...], Any]] = {}

    def __repr__(self) -> str:
        return f"<Visualizer with {len(self.cameras)} cameras>"

    @property
    def options(self) -> VisOptions:
        return self._world.scene.options.vis

    @property
    def renderer(self) -> Renderer:
        return self._world.scene.options.renderer

    @property
    def segmentation_idx_dict(self) -> dict[int, Any]:
        """See `Scene.segmentation_idx_dict`."""
        return dict(sorted((number, key) for key, number in self._scenery().segments.items()))

    def update(self) -> None:
        """Show the current state in the viewer now, if there is one."""
        if self.viewer is not None:
            self.viewer.update()

    def _remembered(self, name: str, sources: tuple[Any, ...], make: Any) -> Any:
        kept = self._kept.get(name)
        if kept is None or any(a is not b for a, b in zip(kept[0], sources)):
            kept = self._kept[name] = sources, make()
        return kept[1]

    def _scenery(self) -> Scenery:
        world, lights = self._world, (self._lights, self._mesh_lights)

        def make() -> Scenery:
            world.scene._require_fresh()
            return Scenery(world.scene.desc, world.model, *lights)

        return self._remembered("scenery", (world.uids, *lights), make)

    def _overlay(self) -> tuple[list[Figure], list[Finish]]:
        scenery, drawn, options = self._scenery(), self._drawn, self.options

        def make() -> Any:
            marks = [marks for own in drawn for marks in own.placed()]
            if options.show_world_frame:
                marks += debug.link_frames([-1], options.world_frame_size)
            if options.show_link_frame:
                count = np.sum([len(e.rows("links")) for e in scenery.layout.entities], dtype=int)
                marks += debug.link_frames(range(count), options.link_frame_size)
            return debug.overlay_of(marks, len(scenery.finishes))

        return self._remembered("overlay", (scenery, drawn), make)

    def _studio(self, with_drawings: bool) -> Studio:
        scenery = self._scenery()
        if not with_drawings:
            return scenery.studio
        overlay = self._overlay()
        return self._remembered("studio", (overlay,), lambda: scenery.with_overlay(*overlay))
