"""`jaxsim render`: a video of a saved trajectory, or a picture of its last frame."""

import contextlib
from pathlib import Path
from typing import Any

import jax
import numpy as np
from tqdm import tqdm

from .. import renderers, runtime
from ..errors import SceneError
from ..io.files import replacing
from ..recorders.options import VideoFile
from ..recorders.video import VideoWriter, as_frame
from ..render import framing, moments
from ..scene.scene import Scene
from ..scene.trajectory import Trajectory
from ..sim.posture import geom_table
from ..viewer.page import due_frames
from .opening import opened
from .text import counted, plain

_FOV, _FRAMED = 35.0, 24  # degrees; frames that a new camera takes in


def _camera(trajectory: Trajectory, given: dict[str, Any], index: int | None, env: int) -> Any:
    """One of the scene's, or a new one that sees all that happens."""
    scene = trajectory.scene
    if index is not None and index >= len(scene.cameras):
        raise SceneError(
            f"--camera is {index}, but the scene has {counted(len(scene.cameras), 'camera')}."
        )
    if index is not None or (scene.cameras and not {"pos", "lookat"} & set(given)):
        camera = scene.cameras[index or 0]
        view = {key: given.pop(key) for key in ("pos", "lookat") if key in given}
        camera._describe(settings=camera.desc.settings.replace(**given))
        if view:
            camera.set_pose(**view)
        return camera
    stack, geoms = trajectory[:: -(-len(trajectory) // _FRAMED)], geom_table(scene.model)
    postures = jax.device_get(moments.postures(stack, geoms))
    postures = jax.tree.map(lambda x: x[:, env], postures) if scene.n_envs else postures
    box = framing.bounds(scene.visualizer._scenery(), postures, np.zeros((len(stack.status), 3)))
    pos, lookat = framing.view_of(box, _FOV)
    far = 100 + 4 * float(np.linalg.norm(pos - lookat))
    usual: Any = {"res": (640, 480), "pos": pos, "lookat": lookat, "fov": _FOV, "far": far}
    return scene.add_camera(**usual | given)


def run(
    path: Path,
    out: Path | None,
    fps: float,
    index: int | None,
    env: int | None,
    traced: bool,
    **given: Any,
) -> int:
    out, given = out or Path(path.stem + ".mp4"), {k: v for k, v in given.items() if v is not None}
    if out.suffix.lower() not in (".mp4", ".gif", ".png"):
        raise SceneError(f"--out must end in .mp4, .gif or .png, but is {out}.")
    runtime.init()
    with opened(path) as archive:
        archive.require_frames()
        display: Any = {"renderer": renderers.RayTracer()} if traced else {}
        scene = Scene._from(archive, 0, display)
        trajectory = Trajectory(archive, scene)
        if (env or 0) >= (scene.n_envs or 1):
            raise SceneError(f"--env is {env}, but must be below {scene.n_envs or 1}.")
        camera = _camera(trajectory, given, index, env or 0)
        if env is not None or camera.env_idx is None:
            camera._describe(settings=camera.desc.settings.replace(env_idx=env or 0))

        def frame(k: int) -> np.ndarray:
            trajectory.seek(k)
            return as_frame(camera.render(antialiasing=True).rgb)

        if out.suffix.lower() == ".png":
            import PIL.Image

            with replacing(out) as stream:
                PIL.Image.fromarray(frame(-1)).save(stream, "PNG")
            print(plain(f"Wrote {out}."))
            return 0
        steps = [0, *(archive.frame(k).steps for k in range(1, len(trajectory)))]
        chosen = due_frames(np.cumsum(steps) * float(np.max(scene.dt)), fps)
        with contextlib.closing(VideoWriter(VideoFile(path=out, fps=fps))) as writer:
            for k in tqdm(chosen, unit="frame", disable=None):
                writer.add(frame(k), fps)
    print(plain(f"Wrote {counted(len(chosen), 'frame')} to {out}."))
    return 0
