"""Writing a trajectory frame by frame, so that a killed process leaves a file that opens."""

import math
import threading
import time
from collections.abc import Callable
from typing import Any

import numpy as np

from ..errors import SerializationError
from ..sim.model import Model
from ..sim.state import SimState
from .arrays import named
from .codec import encode
from .container import Channel, Message, pack
from .contents import Contents, Note, Packer, messages, nanoseconds, note_parts, sections
from .files import Draft, File, name_of, writing
from .manifest import manifest_of, origin_of
from .payloads import changed, message
from .writer import Writer

CHUNK_SIZE = 1 << 17  # a seek unpacks one chunk
FLUSH_SECONDS = 0.25

_SAVED_SO_FAR = "The frames that reached it before can still be opened."


class Full(Exception):
    """The next message would take the file past its greatest size."""


def _bound(items: list[Message]) -> int:
    """No less than the bytes that these messages add to a file, in a chunk of their own."""
    return sum(len(m.data) + len(m.data) // 128 + 80 for m in items) + 320


class _Appender:
    """Gathers messages into chunks. A timer writes those that wait, even if no more arrive."""

    def __init__(self, writer: Writer, draft: Draft, max_size: int | None) -> None:
        self._writer, self._draft, self._max_size = writer, draft, max_size
        self._lock = threading.RLock()
        self._waiting: list[Message] = []
        self._size = 0
        self._timer: threading.Timer | None = None
        self._failure: Exception | None = None

    def _fits(self, size: int) -> bool:
        return self._max_size is None or self._writer.size_bound + size <= self._max_size

    def _write(self) -> None:
        """After a failure nothing more is written, since a torn chunk ends the file."""
        if self._failure is not None:
            raise self._failure
        if self._waiting:
            waiting, self._waiting, self._size = self._waiting, [], 0
            self._failure = OSError("a write was interrupted")
            try:
                self._writer.write(pack(waiting))
                self._draft.flush()
                self._failure = None
            except (OSError, ValueError) as error:  # ValueError: a caller closed its stream
                self._failure = error if isinstance(error, OSError) else OSError(str(error))
                raise self._failure from None

    def _on_time(self) -> None:
        with self._lock:
            self._timer = None
            try:
                self._write()
            except Exception as error:  # for the next call to raise, in the caller's thread
                self._failure = error

    def add(self, items: list[Message]) -> None:
        size = _bound(items)
        with self._lock:
            if self._failure is not None or not self._fits(self._size + size):
                self._write()
                if not self._fits(size):
                    raise Full
            self._waiting += items
            self._size += size
            if self._size >= CHUNK_SIZE:
                self._write()
            elif self._timer is None:
                self._timer = threading.Timer(FLUSH_SECONDS, self._on_time)
                self._timer.daemon = True
                self._timer.start()

    def close(self, *, publish: bool = True) -> None:
        with self._lock:
            if self._timer is not None:
                self._timer.cancel()
            try:
                if publish:
                    self._write()
                    self._writer.finish()
                    self._draft.publish()
            finally:
                self._waiting = []
                self._writer.abandon()
                self._draft.close()


class TrajectoryWriter:
    """Starts with frame 0. Then call `before_step`, and `after_step`, around each step.

    A `live` file replaces what was at its path once it has frame 0, and any other at `close`.
    """

    def __init__(
        self,
        file: File,
        contents: Contents,
        packer: Packer,
        *,
        live: bool,
        mode: str = "exact",
        envs: np.ndarray | None = None,
        max_size: int | None = None,
        **manifest: Any,
    ) -> None:
        assert contents.built is not None, "only a built scene is recorded"
        offsets, self._model, self._initial, self._state = contents.built
        self._file, self._envs, self._exact = file, envs, mode == "exact"
        self._outcome = _SAVED_SO_FAR if live else "What was there is unchanged."
        self._first_parameters = named(self._model, envs)
        self._notes = messages(note_parts(contents.notes))
        self.n_frames, self._steps = 1, 0
        self._since_notes, self._noted_at = 0, -math.inf

        n_envs = self._state.n_envs
        manifest |= {"mode": mode, "origin": origin_of(n_envs)}
        if envs is not None:
            manifest |= {"n_envs": len(envs), "envs_idx": envs, "recorded_from": n_envs}
        head = {Channel.MANIFEST: encode(manifest_of("trajectory", self._state, **manifest), {})}
        shared = [packer.chunk(s) for s in sections(contents, "scene") if s.name == "recipe"]
        rest: list[dict[Channel, Any]] = [
            {
                Channel.ENVS: {
                    "offset": np.asarray(offsets, float)[slice(None) if envs is None else envs]
                }
            },
            {Channel.PARAMETERS: self._first_parameters},
            {Channel.INITIAL: named(self._initial, envs)},
        ]
        chunks = [pack(messages(head)), *shared, pack(self._notes)]
        chunks += [*(pack(messages(parts)) for parts in rest), pack([self._frame(0)])]

        with writing(file, "What was there is unchanged."):
            draft = Draft(file)
            try:
                writer = Writer(draft.stream)
                for chunk in chunks:
                    writer.write(chunk)
                if max_size is not None and writer.size_bound > max_size:
                    raise SerializationError(
                        f"{name_of(file)} needs {writer.size_bound:,} bytes for the scene and its "
                        f"first frame, but max_size={max_size:,}. Raise it; it counts bytes."
                    )
                if live:
                    draft.publish()
            except BaseException:
                draft.close()
                raise
        self._appender = _Appender(writer, draft, max_size)

    def _frame(self, index: int) -> Message:
        arrays = named(self._state, self._envs, () if self._exact else ("cache", "output"))
        return message(Channel.FRAMES, arrays, index, self._steps, nanoseconds(arrays["time"]))

    def _add(self, items: list[Message]) -> None:
        with writing(self._file, self._outcome):
            self._appender.add(items)
        self._since_notes += sum(len(item.data) for item in items)

    def before_step(self, model: Model, initial: SimState, state: SimState) -> None:
        """Record what was changed since the last step."""
        parts = {}
        if model is not self._model:
            parts[Channel.PARAMETERS] = changed(named(model, self._envs), self._first_parameters)
        if initial is not self._initial:
            new, old = named(initial, self._envs), named(self._initial, self._envs)
            parts |= {Channel.INITIAL: new} if changed(new, old) else {}
        if state is not self._state and self._exact:
            edits = changed(named(state, self._envs), named(self._state, self._envs))
            parts |= {Channel.EDITS: edits} if edits else {}
        if parts:
            self._add([message(c, x, self.n_frames, self._steps) for c, x in parts.items()])
        self._model, self._initial = model, initial

    def after_step(self, state: SimState, *, keep: bool, steps: int = 1) -> None:
        self._state, self._steps = state, self._steps + steps
        if keep:
            self._add([self._frame(self.n_frames)])
            self.n_frames, self._steps = self.n_frames + 1, 0

    @property
    def notes_are_due(self) -> bool:
        """User data is written whole, so much of it waits until frames have taken as much room."""
        if (size := sum(len(item.data) for item in self._notes)) > CHUNK_SIZE:
            return self._since_notes >= size
        return time.monotonic() >= self._noted_at + FLUSH_SECONDS

    def note(self, notes: Callable[[], list[Note]]) -> None:
        self._since_notes, self._noted_at = 0, time.monotonic()
        new = messages(note_parts(notes()), self.n_frames - 1 + bool(self._steps))
        if [item.data for item in new] != [item.data for item in self._notes]:
            self._add(new)
            self._notes, self._since_notes = new, 0

    def keep_last_state(self) -> None:
        """Write the state after the last step, if it fell between two frames."""
        if self._steps:
            self.after_step(self._state, keep=True, steps=0)

    def close(self, *, publish: bool = True) -> None:
        with writing(self._file, self._outcome):
            self._appender.close(publish=publish)
