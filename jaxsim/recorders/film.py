"""Videos of a running scene: of any function's images, and of a camera's."""

import contextlib
import tempfile
import warnings
from collections.abc import Callable
from typing import IO, Any

import numpy as np

from ..errors import JaxsimWarning, SceneError, SerializationError
from ..io.files import name_of
from .options import VideoFile
from .recorder import Recorder, Step, claim
from .video import VideoWriter, as_frame


class Film(Recorder):
    options: VideoFile

    def __init__(
        self, data_func: Callable[[], Any], options: VideoFile, peers: list[Recorder]
    ) -> None:
        claim(options.path, peers)
        self._data_func, self._writer, self.is_paused = data_func, VideoWriter(options), False
        super().__init__(options, options.path, peers)

    def _record(self, step: Step, *, due: bool) -> None:
        if due and not self.is_paused:
            try:
                self._writer.add(self._data_func(), min(self.options.hz or np.inf, 1 / step.dt))
            except SerializationError:
                self._retire()
                raise

    def _close(self) -> None:
        self._writer.close()
        if not self._writer.n_frames:
            warnings.warn(
                f"{name_of(self.options.path)} was not written, since no step gave it a frame.",
                JaxsimWarning,
                stacklevel=3,
            )


class Reel:
    """A camera's recording: a `Film`, or frames that wait on disk for a file to be named."""

    def __init__(self, peers: list[Recorder], frame: Callable[[], Any]) -> None:
        self._peers, self._frame = peers, frame
        self._film: Film | None = None
        self._spool: IO[bytes] | None = None
        self._count, self._is_paused = 0, False

    def _is_running(self) -> bool:
        return self._spool is not None or (self._film is not None and self._film.is_recording)

    def _require_running(self) -> None:
        if not self._is_running():
            raise SceneError("The camera is not recording. Call start_recording() first.")

    def _hold(self, paused: bool) -> None:
        self._is_paused = paused
        if self._film is not None:
            self._film.is_paused = paused

    def start(self, file: Any, fps: float | None, dt: float) -> None:
        if self._is_running():
            if not self._is_paused or file is not None or fps is not None:
                raise SceneError("The camera is recording already. Call stop_recording() first.")
        elif file is not None:
            options = VideoFile(path=file, hz=30 if fps is None else fps)
            options = options.replace(hz=min(options.hz or np.inf, 1 / dt))
            self._film = Film(self._frame, options, self._peers)
        elif fps is not None:
            raise SceneError("Give fps with the file: here, or to stop_recording.")
        else:
            self._spool, self._count = tempfile.TemporaryFile(), 0  # noqa: SIM115
        self._hold(False)

    def pause(self) -> None:
        self._require_running()
        self._hold(True)

    def keep(self, image: Any, rank: int) -> None:
        """A frame has `rank` axes: 3, or 4 for a batch. Any before those are time."""
        if self._spool is not None and not self._is_paused:
            for own in np.asarray(image).reshape(-1, *image.shape[-rank:]):
                np.save(self._spool, as_frame(own))
                self._count += 1

    def stop(self, file: Any, fps: float | None) -> None:
        """After an error, the frames are still there for another try."""
        self._require_running()
        if self._spool is None:
            if file is not None or fps is not None:
                raise SceneError("start_recording has set the file and fps. Leave them out here.")
            assert self._film is not None, "it is running"
            return self._film.stop()
        if file is None:
            raise SceneError('Name the video, as in stop_recording("run.mp4").')
        if not self._count:
            raise SceneError("There are no frames. Call camera.render() for each, then stop.")
        options = VideoFile(path=file, fps=fps)
        claim(options.path, self._peers)
        self._spool.seek(0)
        try:
            with contextlib.closing(VideoWriter(options)) as writer:
                for _ in range(self._count):
                    writer.add(np.load(self._spool), 60)
        finally:
            self._spool.seek(0, 2)
        self._spool.close()
        self._spool = None
