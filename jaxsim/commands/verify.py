"""`jaxsim verify`: check the sums of a file, then simulate it again."""

import contextlib
from collections.abc import Callable
from pathlib import Path
from typing import Any

import jax
import numpy as np

from .. import runtime
from ..errors import SceneError
from ..io.archive import Archive, reading
from ..io.arrays import named
from ..io.difference import state_diff
from ..io.manifest import Manifest, origin_of
from ..scene.replay import Replay
from ..sim.model import Model
from ..sim.state import SimState
from ..sim.step import step
from ..sim.trees import states_equal, take
from .opening import opened, state_of
from .text import counted

_ROUNDING = {"float32": 1e-3, "float64": 1e-9}  # in one step, relative to an array's largest value


def _stepper(manifest: Manifest) -> Callable[[Model, SimState], SimState]:
    """A step with the batch size and devices of the recording, on which its last bits depend."""
    wanted = manifest.origin.devices if manifest.origin else 1
    if wanted > 1:
        with contextlib.suppress(SceneError):  # JAX has started already
            runtime.init(cpu_devices=min(wanted, 256))
    devices = min(wanted, len(jax.devices())) if manifest.n_envs else None
    if manifest.envs_idx is None or manifest.recorded_from is None:
        return lambda model, state: step(model, state, devices=devices)
    recorded = np.array(manifest.envs_idx)
    sources = np.zeros(manifest.recorded_from, int)
    sources[recorded] = np.arange(len(recorded))
    return lambda model, state: take(
        step(*take((model, state), sources), devices=devices), recorded
    )


def _close(a: Any, b: Any, tolerance: float) -> bool:
    ours, theirs = (named(state, without=("cache",)) for state in (a, b))
    return all(
        np.allclose(x, y, rtol=0, atol=tolerance * max(1, np.abs(y).max(initial=0)), equal_nan=True)
        for x, y in zip(ours.values(), theirs.values())
    )


def _simulate(archive: Archive) -> int:
    manifest, advance = archive.manifest, _stepper(archive.manifest)
    replay, exact = Replay(archive, 0), True
    model, state, initial = archive.model(0), archive.state(0), archive.initial(0)
    while not replay.has_ended:
        model, state, initial = replay.before_step(model, state, initial)
        state = advance(model, state)
        replay.after_step()
        if replay.steps or states_equal(state, recorded := archive.state(replay.frame)):
            continue
        if manifest.source == "rollout" and _close(
            state, recorded, _ROUNDING[state.time.dtype.name]
        ):
            state, exact = recorded, False
            continue
        print(f"Frame {replay.frame} is the first that differs, at {np.max(recorded.time):g} s:")
        print(state_diff(state, recorded))
        if manifest.source == "rollout":
            print("A rollout's file has its controls, but no other change that its callbacks made.")
        here = origin_of(manifest.recorded_from or manifest.n_envs or None)
        if manifest.origin != here:
            print(f"It was written with {manifest.origin}, and this is {here}.")
        return 1
    how = "bit for bit" if exact else "to rounding, which is as closely as steps follow a rollout"
    print(f"All {archive.n_frames:,} frames replay {how}.")
    return 0


def run(path: Path) -> int:
    with opened(path) as archive, reading(archive.name):
        manifest, status = archive.manifest, 0
        chunks = archive.reader.check_sums()
        print(
            f"The checksums of {counted(chunks, 'chunk')} are right."
            if chunks
            else "Text has no checksums."
        )
        if archive.n_frames > 1 and manifest.mode == "exact":
            status = _simulate(archive)
        if manifest.kind == "state":
            state_of(archive, 0)
        else:
            archive.contents(archive.n_frames - 1 if archive.n_frames else None)
        if archive.n_frames < 2:
            print("It opens, and has no steps to simulate again.")
        elif manifest.mode != "exact":
            print('It opens. Only a recording with mode="exact" can be simulated again.')
        if not archive.reader.finished:
            print("The file is unfinished or damaged after that, so frames may be missing.")
        return status or int(not archive.reader.finished)
