"""`jaxsim view`: a robot, a saved scene or a trajectory, in a browser."""

import contextlib
from pathlib import Path
from typing import Any

import numpy as np

from .. import morphs, runtime
from ..assets.placing import existing
from ..errors import SceneError, SimulationError
from ..options import ViewerOptions
from ..render import framing, moments
from ..scene.scene import Scene
from ..scene.trajectory import Trajectory
from ..sim.posture import geom_table
from .check import kind_of
from .opening import is_saved, opened
from .text import plain

_MESHES = (".obj", ".stl", ".ply", ".glb", ".gltf", ".dae")


def _robot(path: Path, fixed: bool, options: ViewerOptions) -> Scene:
    """On a floor just below it, unless its file has ground."""
    kind = morphs.Mesh if path.suffix.lower() in _MESHES else kind_of(path)
    scene = Scene(viewer_options=options, show_viewer=True)
    robot = scene.add_entity(kind(file=path, fixed=fixed))
    if not any(geom.type.is_ground for geom in robot.geoms):
        alone = Scene()
        alone.copy_entity(robot)
        model, state = alone.build(n_envs=1)
        postures = moments.postures(state, geom_table(model))
        low = framing.bounds(alone.visualizer._scenery(), postures, np.zeros((1, 3)))[0, 2]
        scene.add_entity(morphs.Plane(pos=(0, 0, low - 0.002)))
    scene.build()
    return scene


def _simulate(scene: Scene) -> None:
    while scene.viewer.is_alive():
        try:
            scene.step()
        except SimulationError as error:
            print(plain(f"jaxsim: {error} The scene is back at its start, and paused."), flush=True)
            scene.reset()
            scene.viewer.pause()
        _wait_if_alone(scene.viewer)


def _wait_if_alone(viewer: Any) -> None:
    if not viewer.is_attached():
        print(f"jaxsim: waiting for a browser at {viewer.url}; Ctrl-C ends this", flush=True)
        viewer.wait_for_client()


def run(path: Path, fixed: bool, options: ViewerOptions) -> int:
    path, trajectory = existing(str(path)), None
    runtime.init()
    with contextlib.ExitStack() as stack, contextlib.suppress(KeyboardInterrupt):
        if not is_saved(path):
            scene = _robot(path, fixed, options)
        elif fixed:
            raise SceneError(f"--fixed is for robot and mesh files, and {path} is a saved scene.")
        else:
            archive = stack.enter_context(opened(path))
            own = archive.recipe.options.viewer.replace(
                **{k: v for k, v in options if k in options.model_fields_set}
            )
            display: Any = {"viewer_options": own.replace(host=options.host), "show_viewer": True}
            scene = Scene._from(archive, 0 if archive.n_frames else None, display)
            if not scene.is_built:
                scene.build()
            if archive.n_frames > 1:
                trajectory = Trajectory(archive, scene)
        stack.callback(scene.viewer.stop)
        _wait_if_alone(scene.viewer)
        while trajectory is not None and scene.viewer.is_alive():
            trajectory.play()
            _wait_if_alone(scene.viewer)
        _simulate(scene)
    return 0
