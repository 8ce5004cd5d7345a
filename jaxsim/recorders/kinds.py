"""The two kinds of recorder: a log of what a function returns, and a trajectory of the scene."""

import contextlib
import warnings
from collections.abc import Callable, Iterator
from typing import Any

import numpy as np

from ..errors import JaxsimWarning, SceneError, SerializationError
from ..io.contents import Contents, Note, Packer
from ..io.files import name_of
from ..io.recording import Full, TrajectoryWriter
from ..sim.values import indices
from .csv_file import CSVSink
from .npz_file import NPZSink
from .options import CSVFile, MPLLinePlot, NPZFile, RecorderOptions, TrajectoryFile
from .plot import PlotSink
from .recorder import Recorder, Step, claim
from .samples import Sample, sample_of

_SINKS: dict[type, Any] = {CSVFile: CSVSink, NPZFile: NPZSink, MPLLinePlot: PlotSink}


class Log(Recorder):
    def __init__(
        self, data_func: Callable[[], Any], options: RecorderOptions, peers: list[Recorder]
    ) -> None:
        sink = next((sink for kind, sink in _SINKS.items() if isinstance(options, kind)), None)
        if sink is None:
            raise SceneError(
                "add_recorder takes js.recorders.CSVFile, NPZFile, MPLLinePlot or VideoFile, but "
                f"got {type(options).__name__}. A TrajectoryFile goes to start_recording."
            )
        file = getattr(options, "path", getattr(options, "save_to_filename", None))
        claim(file, peers)
        self._data_func, self._sink = data_func, sink(options)
        self._first: Sample | None = None
        super().__init__(options, file, peers)

    @property
    def figure(self) -> Any:
        """The matplotlib figure of a plot, brought up to date."""
        if not isinstance(self._sink, PlotSink):
            raise AttributeError("Only an MPLLinePlot has a figure.")
        self._sink.update_lines()
        return self._sink.figure

    def _check_form(self, sample: Sample) -> None:
        first = self._first
        if first is None or (first.form == sample.form):
            return
        if set(first.arrays) == set(sample.arrays) and not (first.times.size and sample.times.size):
            return
        raise SceneError(
            f"A data function gave {first.form} at first, and now {sample.form}. A log needs the "
            "same keys and shapes each time; for a varying count, return js.recorders.Rows."
        )

    def _record(self, step: Step, *, due: bool) -> None:
        if not due:
            return
        sample = sample_of(self._data_func(), step.timestamp)
        if not self.is_recording:  # the data function stopped it
            return
        self._check_form(sample)
        order = (self._first or sample).arrays
        sample = sample._replace(arrays={name: sample.arrays[name] for name in order})
        try:
            self._sink.write(sample)
        except SerializationError:
            with contextlib.suppress(SerializationError):
                self.stop()
            raise
        if self._first is None or not self._first.times.size:
            self._first = sample

    def _close(self) -> None:
        self._sink.close()


def chosen_envs(envs_idx: Any, n_envs: int | None) -> np.ndarray | None:
    if envs_idx is None:
        return None
    if n_envs is None:
        raise SceneError("envs_idx needs a batch. Build with n_envs=, or leave envs_idx out.")
    if not len(envs := np.asarray(indices(envs_idx, n_envs, "envs_idx"))):
        raise SceneError("envs_idx chooses no environment. Give at least one, or None for all.")
    return envs


class Recording(Recorder):
    """It waits until `begin`, since it can be made before the scene is built."""

    options: TrajectoryFile

    def __init__(
        self,
        options: TrajectoryFile,
        contents: Callable[..., Contents],
        packer: Packer,
        peers: list[Recorder],
    ) -> None:
        claim(options.path, peers)
        self._contents, self._packer = contents, packer
        self._writer: TrajectoryWriter | None = None
        self._uids: set[str] = set()
        self._last_notes: list[Note] = []
        super().__init__(options, options.path, peers)

    @property
    def has_begun(self) -> bool:
        return self._writer is not None

    def _notes(self) -> list[Note]:
        """Of the entities that are recorded. One that was removed since keeps what it last had."""
        recipe, notes, _ = self._contents(with_state=False)
        present = {None, *(e.name for e in recipe.entities if e.uid in self._uids)}
        removed = [note for note in self._last_notes if note.entity not in present]
        self._last_notes = [note for note in notes if note.entity in present] + removed
        return self._last_notes

    def begin(self) -> None:
        options = self.options
        try:
            now = self._contents()
            self._uids, self._last_notes = {e.uid for e in now.recipe.entities}, now.notes
            envs = chosen_envs(options.envs_idx, now.built.state.n_envs if now.built else None)
            settings: Any = {"mode": options.mode, "max_size": options.max_size, "hz": options.hz}
            self._writer = TrajectoryWriter(
                options.path, now, self._packer, live=True, envs=envs, **settings
            )
        except BaseException:
            self._retire()
            raise

    @contextlib.contextmanager
    def _ending_on_failure(self, writer: TrajectoryWriter) -> Iterator[None]:
        """A recording with a gap could not be replayed, so it ends at its first failure."""
        try:
            yield
        except BaseException as error:
            if self.is_recording:
                self._retire()
            if not isinstance(error, Full):
                with contextlib.suppress(SerializationError):
                    writer.close()
                raise
            writer.close()
            warnings.warn(
                f"{name_of(self.options.path)} has reached max_size={self.options.max_size:,} "
                f"bytes. The recording has ended, with {writer.n_frames:,} frames.",
                JaxsimWarning,
                stacklevel=2,
            )

    def _record(self, step: Step, *, due: bool) -> None:
        writer = self._writer
        assert writer is not None, "a scene is built before it steps"
        with self._ending_on_failure(writer):
            writer.before_step(step.model, step.initial, step.before)
            writer.after_step(step.after, keep=due)
            if writer.notes_are_due:
                with contextlib.suppress(SceneError):  # `stop` reports a value that cannot be saved
                    writer.note(self._notes)

    def _close(self) -> None:
        if (writer := self._writer) is None:
            warnings.warn(
                f"Nothing was recorded to {name_of(self.options.path)}: the scene was not built.",
                JaxsimWarning,
                stacklevel=3,
            )
            return
        with self._ending_on_failure(writer):
            writer.keep_last_state()
            writer.note(self._notes)
            writer.close()
