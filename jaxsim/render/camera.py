"""A camera, as `Scene.add_camera` returns it."""

import math
from typing import Any

import jax.numpy as jnp
import numpy as np
from jax import Array

from ..description import CameraDescription
from ..entities.world import World
from ..errors import SceneError
from ..recorders.film import Reel
from ..renderers import RayTracer
from ..sim.batching import choose_mesh
from ..sim.model import Model
from ..sim.state import SimState
from ..sim.values import as_array, is_traced, require
from ..solvers.core.arrays import matmul
from . import moments
from .camera_pose import CameraPose, rigid_transform
from .lens import Lens, as_image, pixels, rays_of
from .picture import Images, Moment, Shot, pictures

_SENSOR = 0.024  # m: the height of a full frame, which gives a thin lens its focal length
_SAMPLES = {"plain": 1, "smoothed": 4, "blurred": 24, "traced": 24}


def _camera_of(scene: Any, index: int) -> Any:
    return scene.visualizer.cameras[index]


def _setting(name: str) -> Any:
    return property(lambda self: getattr(self.desc.settings, name))


class Camera(CameraPose):
    """Its pose is saved with the scene, but is no part of the state."""

    model, res, fov, near, far = map(_setting, ("model", "res", "fov", "near", "far"))
    aperture, GUI, env_idx, debug = map(_setting, ("aperture", "GUI", "env_idx", "debug"))

    def __init__(self, world: World, desc: CameraDescription) -> None:
        super().__init__(world, desc)
        self._last: tuple[tuple[Any, ...], Shot, Images] | None = None
        self._reel = Reel(world.scene._recorders, lambda: self._draw(Images(1, 0, 0, 0)).rgb)

    def __repr__(self) -> str:
        return f"<Camera, {self.model}, {self.res[0]}x{self.res[1]}>"

    def __reduce__(self) -> tuple[Any, ...]:
        return _camera_of, (self._world.scene, self.idx)

    @property
    def idx(self) -> int:
        return int(self._world.scene.visualizer.cameras.index(self))

    @property
    def f(self) -> float:
        """The focal length in pixels; for a fisheye, pixels in a radian."""
        half = math.radians(self.fov) / 2
        return float(self.res[1] / 2 / (half if self.model == "fisheye" else math.tan(half)))

    @property
    def cx(self) -> float:
        """Pixel (row i, column j) has its middle at (j + 0.5, i + 0.5)."""
        return float(self.res[0] / 2)

    @property
    def cy(self) -> float:
        return float(self.res[1] / 2)

    @property
    def intrinsics(self) -> np.ndarray:
        """(3, 3). A fisheye's are those of OpenCV's equidistant model, with no distortion."""
        return np.array([[self.f, 0, self.cx], [0, self.f, self.cy], [0, 0, 1]])

    @property
    def focus_dist(self) -> float:
        return self.desc.settings.focus_dist or self._distance

    @property
    def _is_traced(self) -> bool:
        return isinstance(self._world.scene.options.renderer, RayTracer)

    @property
    def spp(self) -> int:
        """Rays for each pixel of `rgb`, without `antialiasing`."""
        kind = "traced" if self._is_traced else "blurred" if self.model == "thinlens" else "plain"
        return self.desc.settings.spp or _SAMPLES[kind]

    @property
    def denoise(self) -> bool:
        own = self.desc.settings.denoise
        return self._is_traced if own is None else own

    def _lens(self, dtype: Any) -> Lens:
        radius = _SENSOR * self.f / self.res[1] / (2 * self.aperture)
        return Lens(*np.array([self.f, self.near, self.far, radius, self.focus_dist], dtype))

    def _moment(
        self, envs_idx: Any, state: SimState, model: Model | None, transform: Any, arrows: bool
    ) -> Moment:
        own, lead = self._world.scene.visualizer._scenery(), state.status.shape
        if transform is None:
            transform, posture = self._transforms(state, model)
        else:
            posture = self._transforms(state, model, free=True)[1]
            if not is_traced(transform := as_array(transform, own.dtype, "transform")):
                require(transform, "transform")
                rigid_transform(transform.reshape(-1, *transform.shape[-2:]), "transform", None)
            if transform.shape not in [(*lead[k:], 4, 4) for k in range(len(lead) + 1)]:
                raise SceneError(
                    f"transform must have shape (4, 4), or the state's leading axes {lead} before "
                    f"that, but has {transform.shape}."
                )
            transform = moments.spread(transform, lead, 2)
        forces = moments.contact_arrows(own, model or self._world.model, state) if arrows else None
        smoke = state.smoke.density if state.smoke else None
        return self._chosen(envs_idx, state, Moment(posture, transform, smoke, forces))

    def _draw(
        self,
        wanted: Images,
        colorize: bool = False,
        antialiasing: bool = False,
        envs_idx: Any = None,
        state: SimState | None = None,
        model: Model | None = None,
        transform: Any = None,
    ) -> Images:
        scene, state = self._world.scene, self._inputs(state, model)
        samples = max(self.spp, _SAMPLES["smoothed"] * bool(antialiasing))
        depth = getattr(scene.options.renderer, "tracing_depth", 0)
        shot = Shot(self.model, self.res, tuple(map(bool, wanted)), samples, depth, self.denoise)
        numbers = scene.visualizer._scenery().numbers[bool(colorize)]
        studio = scene.visualizer._studio(self.debug).replace(segments=numbers)
        moment = self._moment(envs_idx, state, model, transform, bool(wanted.rgb))
        mesh = choose_mesh(math.prod(moment.transform.shape[:-2]))
        return pictures(shot, mesh, studio, self._lens(state.time.dtype), moment)

    def render(
        self,
        rgb: bool = True,
        depth: bool = False,
        segmentation: bool = False,
        normal: bool = False,
        *,
        colorize_seg: bool = False,
        antialiasing: bool = False,
        force_render: bool = False,
        transform: Any = None,
        envs_idx: Any = None,
        state: SimState | None = None,
        model: Model | None = None,
    ) -> Images:
        """Pictures of the scene, or of any state or stack of states.

        With `state=` it is pure, and runs under `jit`, `vmap` and `grad`. Depth and normals have
        derivatives by poses, sizes and particles' places, within each outline.

        Args:
            rgb: This and the next three choose the images; see `Images`.
            depth: See `rgb`.
            segmentation: See `rgb`.
            normal: See `rgb`.
            colorize_seg: Whether `segmentation` has a colour in place of each number.
            antialiasing: Whether `rgb` has at least four rays to a pixel.
            force_render: Render even if nothing has changed since the last call, whose images
                are otherwise returned again.
            transform: In place of the camera's own, for this call. It may be traced.
            envs_idx: The environments to render.
            state: In place of the scene's.
            model: For the sizes of shapes and the offsets of links. By default, sizes are the
                scene's, and link poses are those in the state.
        """
        wanted = Images(rgb, depth, segmentation, normal)
        if not any(wanted):
            raise SceneError("Ask for at least one of rgb, depth, segmentation and normal.")
        if colorize_seg and not segmentation:
            raise SceneError("colorize_seg colours the segmentation. Pass segmentation=True too.")
        flags: Any = (wanted, colorize_seg, antialiasing)
        if any(x is not None for x in (transform, envs_idx, state, model)):
            images = self._draw(
                wanted, colorize_seg, antialiasing, envs_idx, state, model, transform
            )
        else:
            world, visualizer = self._world, self._world.scene.visualizer
            sources = world.state, world.model, self.desc, visualizer._studio(self.debug)
            last = self._last
            if (
                force_render
                or not last
                or last[1] != flags
                or any(a is not b for a, b in zip(last[0], sources))
            ):
                last = sources, flags, self._draw(*flags)
            images, self._last = last[2], None if is_traced(last[2]) else last
        if rgb and not is_traced(images):
            is_batch = self._world.n_envs is not None and self.env_idx is None
            self._reel.keep(images.rgb, 3 + is_batch)
        return images

    def render_pointcloud(
        self,
        world_frame: bool = True,
        envs_idx: Any = None,
        *,
        state: SimState | None = None,
        model: Model | None = None,
    ) -> tuple[Array, Array]:
        """(height, width, 3) points, and a mask of those that are on something.

        They are in the world, or else in the camera's own frame, as `transform` has it.
        """
        depth = self.render(False, True, envs_idx=envs_idx, state=state, model=model).depth
        places, own = pixels(self.res, depth.dtype), jnp.eye(4, dtype=depth.dtype)
        rays, share = rays_of(self.model, self._lens(depth.dtype), own, *places)
        ways = jnp.stack([as_image(c / share, self.res) for c in rays.direction], axis=-1)
        points = ways[(None,) * (depth.ndim - 2)] * depth[..., None]
        if world_frame:
            pose = self.get_transform(envs_idx, state=state, model=model)[..., None, :3, :]
            points = matmul(points, pose[..., :3].swapaxes(-1, -2)) + pose[..., None, :, 3]
        return points, depth < self.far

    def start_recording(self, save_to_filename: Any = None, fps: float | None = None) -> None:
        """Begin a video, or go on after `pause_recording`.

        Given an MP4 or GIF file, `scene.step()` films it in real time, at `fps` or else 30. Without
        one, each `render()` adds a frame, and `stop_recording` takes the file.
        """
        self._reel.start(save_to_filename, fps, float(np.max(self._world.scene.dt)))

    def pause_recording(self) -> None:
        self._reel.pause()

    def stop_recording(self, save_to_filename: Any = None, fps: float | None = None) -> None:
        """Finish the video. Frames from `render()` play at `fps`, or else 60."""
        self._reel.stop(save_to_filename, fps)
