"""Adding cameras and lights to a scene."""

import warnings
from typing import Any

import numpy as np

from .. import morphs, renderers
from ..assets.load import describe
from ..assets.rotations import to_matrix
from ..assets.tessellation import doubled_areas, scaled_shape, unit_shape
from ..data import Data
from ..description import CameraDescription, MeshLightDescription
from ..errors import JaxsimWarning, SceneError
from ..materials import Kinematic
from ..render.camera import Camera
from ..render.picture import Images
from ..render.visualizer import Visualizer
from .members import SceneMembers

_SHINING = (
    morphs.Box,
    morphs.Sphere,
    morphs.Ellipsoid,
    morphs.Cylinder,
    morphs.Capsule,
    morphs.Mesh,
)


def _triangles(morph: morphs.Morph, options: Any) -> np.ndarray:
    """(n, 3, 3) in the world."""
    shown = morph.replace(visualization=True, fixed=True)
    body = describe("light", "light", shown, Kinematic(), options).body
    look = body.vgeoms[0]
    length, scale = scaled_shape(look.type, np.array(look.size))
    parts = [piece.vertices.array[piece.faces.array] for piece in look.pieces]
    corners = np.concatenate(parts or [unit_shape(look.type, length)]) * scale
    corners = corners[doubled_areas(corners).any(axis=1), :: int(np.sign(scale.prod()))]
    if not len(corners):
        raise SceneError("A mesh light needs a surface, and this one's triangles have no area.")
    return np.asarray(corners @ to_matrix(body.quat).T + body.pos)


class SceneSights(SceneMembers):
    """Cameras and lights may be added before or after the build. They are saved with the scene."""

    visualizer: Visualizer
    _show_viewer: bool
    _recorders: list[Any]

    @property
    def viewer(self) -> Any:
        """The `Viewer`, once a scene with `show_viewer=True` is built; otherwise None."""
        return self.visualizer.viewer

    @property
    def cameras(self) -> list[Camera]:
        return list(self.visualizer.cameras)

    def add_camera(
        self,
        model: str | None = None,
        res: Any = None,
        pos: Any = None,
        lookat: Any = None,
        up: Any = None,
        fov: float | None = None,
        aperture: float | None = None,
        focus_dist: float | None = None,
        GUI: bool | None = None,
        spp: int | None = None,
        denoise: bool | None = None,
        near: float | None = None,
        far: float | None = None,
        env_idx: int | None = None,
        debug: bool | None = None,
    ) -> Camera:
        """Add a camera. What is left as None has the default that is in brackets.

        Args:
            model: "pinhole" (the default), "thinlens" with depth of field, or "fisheye".
            res: Width and height in pixels (320, 320).
            pos: Where it is (0.5, 2.5, 3.5).
            lookat: What it looks at (0.5, 0.5, 0.5).
            up: What is up in the picture (0, 0, 1). If it looks along that, y is.
            fov: From the top of the picture to the bottom, in degrees (30).
            aperture: The f-number of a thin lens in front of a 24 mm high sensor (2.8).
            focus_dist: Of a thin lens, in metres (the distance of `lookat`).
            GUI: Whether the viewer shows its picture (False).
            spp: Rays for each pixel of `rgb` (1; or 24 for a thin lens or a `RayTracer`).
            denoise: Whether `rgb` is filtered (only with a `RayTracer`).
            near: What is nearer is not seen (0.01 m).
            far: Nor what is farther (100 m).
            env_idx: The one environment of a batch that it sees (all of them).
            debug: Whether `rgb` shows what was drawn with `draw_debug_` calls (False).
        """
        given = {name: x for name, x in locals().items() if name in renderers.Camera.model_fields}
        self._world.require_alive()
        own = renderers.Camera(**given)
        if own.GUI and not self._show_viewer:
            warnings.warn(
                "GUI=True shows a camera's picture in the viewer, and this scene has none. Make it "
                "with show_viewer=True, or leave GUI out.",
                JaxsimWarning,
                stacklevel=2,
            )
        self._seen_by(CameraDescription(settings=own, view=Data([own.pos, own.lookat, own.up])))
        self._note_addition()
        return self.cameras[-1]

    def _seen_by(self, desc: CameraDescription) -> None:
        self.visualizer.cameras.append(Camera(self._world, desc))

    def _note_addition(self) -> None:
        self._recipe = None
        if any(getattr(recorder, "has_begun", False) for recorder in self._recorders):
            warnings.warn(
                "A trajectory that is being recorded keeps the cameras and lights that it began "
                "with. To have this one in the file, add it before start_recording.",
                JaxsimWarning,
                stacklevel=3,
            )

    def add_light(
        self,
        pos: Any = None,
        dir: Any = None,
        color: Any = None,
        intensity: float | None = None,
        directional: bool | None = None,
        castshadow: bool | None = None,
        cutoff: float | None = None,
        attenuation: float | None = None,
        radius: float | None = None,
    ) -> None:
        """Add a light. The first light of any kind replaces the two that a scene has by default.

        Args:
            pos: Of a point or a spot light. A directional one has no use for it.
            dir: The way that it shines. With `pos`, it makes a spot light.
            color: Red, green and blue (white).
            intensity: At 1 (the default), a matt white surface that faces it looks white.
            directional: Whether it is as far off as the sun (False).
            castshadow: Whether it casts shadows (True).
            cutoff: The angle from a spot's axis to its edge, in degrees (45).
            attenuation: At a distance d, its light is divided by 1 + attenuation d^2 (0).
            radius: Its size, which softens a `RayTracer`'s shadows: in metres, or for a directional
                light in radians (0.08).
        """
        given = {name: x for name, x in locals().items() if name in renderers.Light.model_fields}
        self._world.require_alive()
        self.visualizer._lights += (renderers.Light(**given),)
        self._note_addition()

    def add_mesh_light(
        self,
        morph: morphs.Morph,
        color: Any = None,
        intensity: float | None = None,
        revert_dir: bool | None = None,
        double_sided: bool | None = None,
        cutoff: float | None = None,
    ) -> None:
        """Add a shape that shines, and touches nothing.

        Args:
            morph: A primitive other than a `Plane`, or a `Mesh`.
            color: Red, green and blue (white).
            intensity: How bright it looks, where 1 is white (20). A larger one gives more light.
            revert_dir: Whether it shines inward, from the back of its faces (False).
            double_sided: Whether it shines from both sides (False).
            cutoff: The whole angle of the cone that each face shines into, in degrees (180).
        """
        given = {k: x for k, x in locals().items() if k in renderers.MeshLight.model_fields}
        self._world.require_alive()
        if not isinstance(morph, _SHINING):
            raise SceneError(f"A mesh light takes a Box, a round shape or a Mesh; got {morph!r}.")
        own, corners = renderers.MeshLight(**given), _triangles(morph, self._options)
        facing = Data((corners[:, ::-1] if own.revert_dir else corners).reshape(-1, 3))
        light = MeshLightDescription(morph=morph, settings=own, corners=facing)
        self.visualizer._mesh_lights += (light,)
        self._note_addition()

    def render_all_cameras(
        self,
        rgb: bool = True,
        depth: bool = False,
        segmentation: bool = False,
        normal: bool = False,
        **options: Any,
    ) -> Images:
        """`Camera.render` for each camera, with the same options. Each image is then a list."""
        if not self.cameras:
            raise SceneError("The scene has no camera. Call add_camera() first.")
        wanted = rgb, depth, segmentation, normal
        images = zip(*(camera.render(*wanted, **options) for camera in self.cameras))
        return Images(*(list(own) if asked else None for own, asked in zip(images, wanted)))

    @property
    def segmentation_idx_dict(self) -> dict[int, Any]:
        """What each number of a segmentation image stands for. 0 is -1, for nothing.

        By `VisOptions(segmentation_level=)`, that is `entity.idx`, or a tuple of it, the link's
        `idx_local`, and that of the visual or collision shape. A soft body has its `idx` alone.
        """
        return self.visualizer.segmentation_idx_dict
