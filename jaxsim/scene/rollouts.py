"""Saving the states of a rollout as a trajectory."""

from typing import Any

import jax
import numpy as np

from ..entities.world import refuse_tracers
from ..errors import SceneError
from ..io.arrays import leaves_of
from ..io.files import File
from ..io.recording import TrajectoryWriter
from ..recorders.recorder import claim
from ..sim.model import Model
from ..sim.state import SimState
from ..solvers.core.pytree import with_leaves
from . import inputs
from .scene import Scene


def _under_controls(state: SimState, ahead: SimState) -> SimState:
    """A step keeps its controls, so the state after it tells what they were."""
    triples = zip(leaves_of(state), jax.tree.leaves(state), jax.tree.leaves(ahead))
    return with_leaves(state, (b if leaf.role == "control" else a for leaf, a, b in triples))


def save_trajectory(
    path: File,
    scene: Scene,
    states: SimState,
    *,
    start: SimState | None = None,
    model: Model | None = None,
) -> None:
    """Write a stack of states as a trajectory, with one frame for each.

    Args:
        path: A path, which is replaced whole or not at all, or a binary file.
        scene: The scene that the states are of.
        states: What `rollout` stacks with `observe=lambda model, state: state`.
        start: The state that the rollout began from. It becomes frame 0, and `states[i]` frame
            i + 1, as in a recording.
        model: The model of the rollout, if it was not `scene.model`.
    """
    if not isinstance(scene, Scene):
        raise SceneError(f"Pass the path, the scene, then the states; got {type(scene).__name__}.")
    current, contents = scene.get_state(), scene._contents()
    remedy = "Pass what rollout stacks with observe=lambda model, state: state."
    if not isinstance(states, SimState):
        raise SceneError(f"states must be a SimState, but is {type(states).__name__}. {remedy}")
    refuse_tracers(states)
    if states.status.ndim != current.status.ndim + 1 or not len(states.status):
        axes = "(n_steps, n_envs)" if scene.n_envs else "(n_steps,), since the scene has no batch"
        raise SceneError(f"states has leading axes {states.status.shape}, not {axes}. {remedy}")
    stack = jax.device_get(states)
    if {len(x) for x in jax.tree.leaves(stack)} != {len(stack.status)}:
        raise SceneError(f"The arrays of states differ in length. {remedy}")

    def frame(i: int) -> Any:
        return jax.tree.map(lambda x: x[i], stack)

    first = inputs.checked_state(frame(0), current)
    last = first if start is None else inputs.checked_state(start, current)
    model = scene.model if model is None else inputs.checked_model(model, scene.model, current)
    built = contents.built
    assert built is not None, "get_state has raised otherwise"
    contents = contents._replace(built=built._replace(model=model, state=last))
    claim(path, scene._recorders)
    writer = TrajectoryWriter(path, contents, scene._packer, live=False, source="rollout")
    try:
        for i in range(start is None, len(stack.status)):
            state = frame(i)
            writer.before_step(model, built.initial, _under_controls(last, state))
            steps = int(np.min(state.steps - np.asarray(last.steps)))
            writer.after_step(state, keep=True, steps=max(steps, 1))
            last = state
    except BaseException:
        writer.close(publish=False)
        raise
    writer.close()
