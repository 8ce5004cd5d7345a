"""`js.show`: a rollout as a page that plays with no server."""

import html
import itertools
import sys
from collections.abc import Sequence
from typing import Any

import jax
import numpy as np

from ..errors import SceneError
from ..io.files import File, replacing
from ..render.camera_pose import plain_array
from ..sim.model import Model
from ..sim.state import SimState, check_pair
from ..sim.values import count, indices, is_traced, require
from . import server
from .puppets import Puppets, aim

_FRAMED = 12  # frames that the first view takes in


def due_frames(times: np.ndarray, fps: float) -> np.ndarray:
    """For each frame of a film in real time, the last of some rising `times` that has come."""
    ticks = times[0] + np.arange(int((times[-1] - times[0]) * fps + 1e-6) + 1) / fps
    return np.searchsorted(times, ticks + 1e-3 / fps, side="right") - 1


def _frames(scene: Any, states: Any) -> Sequence[SimState]:
    current = scene.get_state()
    if isinstance(states, SimState) and not is_traced(states):
        stack = jax.device_get(states)
        states = [stack]
        if stack.status.ndim > current.status.ndim:
            states = [jax.tree.map(lambda x, i=i: x[i], stack) for i in range(len(stack.status))]
    states = (
        list(states) if hasattr(states, "__len__") and not isinstance(states, str | dict) else []
    )
    if not states or not all(
        isinstance(state, SimState) and not is_traced(state) for state in states
    ):
        raise SceneError(
            "states must be a list of states, or what rollout stacks with "
            "observe=lambda model, state: state."
        )
    if (found := {state.status.shape for state in states}) != {current.status.shape}:
        raise SceneError(
            f"Each state must have the scene's batch, {current.status.shape}, but they have "
            f"{sorted(found)}. To show some environments, pass the whole batch and envs_idx=."
        )
    return states


def _page(scene: Any, model: Model, frames: Sequence[SimState], fps: float, envs: Any) -> str:
    steps = np.diff([np.max(state.steps) for state in frames]).clip(1)
    times = np.r_[0, np.cumsum(steps)] * float(np.max(model.dt))
    chosen = np.unique([*due_frames(times, fps), len(frames) - 1])
    own, visualizer = server.start("127.0.0.1", 0), scene.visualizer
    try:
        puppets = Puppets(own, visualizer._scenery(), scene.envs_offset, frames[0].n_envs, envs)
        puppets.pose(model, frames[0], visualizer._overlay())
        few = chosen[:: -(-len(chosen) // _FRAMED)]
        aim(own, puppets, [puppets.postures(model, frames[k]) for k in few])
        recording, pace = own.get_scene_serializer(), scene.options.viewer.realtime_factor or 1
        for last, k in itertools.pairwise(chosen):
            recording.insert_sleep(float(times[k] - times[last]) / (pace if pace < np.inf else 1))
            puppets.pose(model, frames[k], visualizer._overlay())
        return str(recording.as_html()).replace("<head>", f"<head>{server.NO_FADE}", 1)
    finally:
        server.stop(own)


def show(
    scene: Any,
    states: Any = None,
    path: File | None = None,
    *,
    model: Model | None = None,
    envs_idx: Any = None,
    fps: float = 30.0,
    height: int = 480,
) -> None:
    """Play states in a notebook's cell, or save them as one HTML file that needs no server.

    Args:
        scene: The built scene that the states are of.
        states: What `rollout` stacks with `observe=lambda model, state: state`, a list of states,
            or a `Trajectory`. By default, the scene's current state.
        path: The file to write, in place of showing them. It is needed outside a notebook.
        model: The model of the rollout, if it was not `scene.model`.
        envs_idx: The environments to show. By default, those of `VisOptions`.
        fps: The most states that are kept of each simulated second.
        height: Of the cell's output, in pixels.
    """
    if not hasattr(scene, "visualizer"):
        raise SceneError(f"Pass the scene, and then the states; got {type(scene).__name__}.")
    shell = getattr(sys.modules.get("IPython"), "get_ipython", bool)()
    if path is None and not hasattr(shell, "kernel"):
        raise SceneError(
            'Outside a notebook, show needs a file: js.show(scene, states, "run.html").'
        )
    require(plain_array(fps, (), "fps"), "fps", sign="positive")
    frames, model = (
        _frames(scene, scene.get_state() if states is None else states),
        model or scene.model,
    )
    for state in frames:
        check_pair(model, state)
    check_pair(scene.model, frames[0])
    envs = None if envs_idx is None else indices(envs_idx, scene.n_envs or 1, "envs_idx")
    if envs is not None and not len(envs):
        raise SceneError("envs_idx chooses no environment. Give at least one, or None.")
    size, text = count(height, "height", 1), _page(scene, model, frames, fps, envs)
    if path is not None:
        with replacing(path) as stream:
            stream.write(text.encode())
        return
    style = f"width:100%;height:{size}px;border:0"
    frame = f'<iframe srcdoc="{html.escape(text)}" style="{style}"></iframe>'
    sys.modules["IPython"].display.display(
        {"text/html": frame, "text/plain": repr(scene)}, raw=True
    )
