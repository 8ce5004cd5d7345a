"""A recording, opened for reading."""

import operator
import time
from collections.abc import Callable, Iterator
from typing import TYPE_CHECKING, Any, Self

import jax
import numpy as np
from jax import Array

from ..errors import JaxsimError, SceneError, SerializationError
from ..io.archive import Archive, reading
from ..io.payloads import content
from ..sim.model import Model
from ..sim.state import SimState
from .replay import Replay

if TYPE_CHECKING:
    from .scene import Scene


class FrameError(JaxsimError, IndexError):
    """A trajectory has no frame with this index."""


class Trajectory:
    """The frames of a file, read as they are asked for. `Scene.load_trajectory` opens one.

    `trajectory[i]` is `trajectory.state(i)`. Indices may be negative, and a slice gives a stack.

    Attributes:
        scene: The recorded scene, at frame 0 until `seek` moves it.
        mode: "exact" or "minimal".
        hz: The rate that was asked of the recorder, or None for every step.
        envs_idx: Which environments of a larger batch these are, or None.
    """

    def __init__(self, archive: Archive, scene: "Scene") -> None:
        self._archive, self.scene = archive, scene
        manifest = archive.manifest
        self.mode, self.hz, self.envs_idx = manifest.mode, manifest.hz, manifest.envs_idx
        self.seek(0)

    def __repr__(self) -> str:
        return f"<Trajectory of {len(self):,} {self.mode} frames>"

    def __len__(self) -> int:
        return self._archive.n_frames

    def __getitem__(self, index: int | slice) -> SimState:
        return self.state(index)

    def __iter__(self) -> Iterator[SimState]:
        return (self.state(i) for i in range(len(self)))

    def __enter__(self) -> Self:
        return self

    def __exit__(self, *_: object) -> None:
        self.close()

    def close(self) -> None:
        """Let go of the file. `scene` stays usable."""
        self._archive.close()

    def _frames(self, index: Any) -> Any:
        if not self._archive.close.alive:
            raise SerializationError("This trajectory was closed. Load it again.")
        try:
            return range(len(self))[index if isinstance(index, slice) else operator.index(index)]
        except IndexError:
            raise FrameError(f"There is no frame {index}; there are {len(self):,}.") from None
        except (TypeError, ValueError):
            raise SceneError(f"A frame is an integer or a slice of them, not {index!r}.") from None

    def _one(self, index: Any) -> int:
        if isinstance(frame := self._frames(index), range):
            raise SceneError("This call takes one frame, not a slice.")
        return int(frame)

    def _read(self, read: Callable[[int], Any], frames: range) -> Any:
        """Frames stacked into arrays that are made once."""
        first, structure = jax.tree.flatten(read(frames[0] if frames else 0))
        stacks = [np.empty((len(frames), *x.shape), x.dtype) for x in first]
        for k, frame in enumerate(frames):
            for stack, leaf in zip(stacks, jax.tree.leaves(read(frame))):
                stack[k] = leaf
        return jax.device_put(jax.tree.unflatten(structure, stacks))

    def state(self, index: int | slice) -> SimState:
        """The state in a frame. Those of a slice are stacked, as `rollout` stacks them."""
        frames = self._frames(index)
        with reading(self._archive.name):
            if isinstance(frames, range):
                return self._read(self._archive.host_state, frames)
            return self._archive.state(frames)

    def time(self, index: int | slice = slice(None)) -> Array:
        """Simulated seconds in a frame, for each environment. By default, in all frames."""

        def read(frame: int) -> Any:
            return content(self._archive.frame(frame))["time"]

        frames = self._frames(index)
        with reading(self._archive.name):
            if isinstance(frames, range):
                return self._read(read, frames)
            return jax.device_put(read(frames))

    def model(self, index: int) -> Model:
        """The parameters that were in force in a frame."""
        frame = self._one(index)
        with reading(self._archive.name):
            return self._archive.model(frame)

    def seek(self, index: int, *, follow: bool = True) -> SimState:
        """Give `scene` the state and parameters of a frame, and return that state.

        Args:
            index: The frame.
            follow: Whether `scene.step()` then repeats the recorded controls and other changes. It
                does so until you change the scene yourself, or the recording ends.
        """
        frame, archive = self._one(index), self._archive
        with reading(archive.name):
            values = archive.model(frame), archive.state(frame), archive.initial(frame)
        before = self.scene._world.state
        self.scene._jump(*values, Replay(archive, frame) if follow else None)
        for camera in self.scene.cameras:
            if (steps := int(np.min(np.subtract(values[1].steps, before.steps)))) > 0:
                camera._stepped(before, values[1], steps)
        return values[1]

    def play(
        self,
        callback: Callable[[int], Any] | None = None,
        *,
        start: int = 0,
        stop: int | None = None,
    ) -> None:
        """Seek each frame in turn, at the pace of `ViewerOptions(realtime_factor=)`.

        A viewer's controls then pause the recording, and its timeline runs over the frames.

        Args:
            callback: Called with the index of each frame, when `scene` is at it.
            start: The first frame.
            stop: The frame to stop before. By default, play to the end.
        """
        if callback is not None and not callable(callback):
            raise SceneError(f"callback must be a function of a frame's index, not {callback!r}.")
        if (viewer := self.scene.viewer) is not None and viewer.is_alive():
            return viewer._play(self, self._frames(slice(start, stop)), callback)
        factor, due = self.scene.options.viewer.realtime_factor, time.monotonic()
        for k, frame in enumerate(self._frames(slice(start, stop))):
            self.seek(frame)
            if factor is not None and k:
                due += self._archive.frame(frame).steps * float(np.max(self.scene.dt)) / factor
                time.sleep(max(0.0, due - time.monotonic()))
            if callback is not None:
                callback(frame)
