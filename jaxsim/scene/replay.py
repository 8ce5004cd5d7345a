"""Doing again, step by step, what a user did to a scene while it was recorded."""

from ..io.archive import Archive, Change, reading
from ..io.container import Channel
from ..sim.model import Model
from ..sim.state import SimState


class Replay:
    """Follows a file from one of its frames. The caller takes each step."""

    def __init__(self, archive: Archive, frame: int) -> None:
        self._archive = archive
        self.frame = frame  # the last one that was reached
        self.steps = 0  # taken since then
        self._length = 0
        self._changes: dict[int, list[Change]] = {}

    @property
    def has_ended(self) -> bool:
        return self.frame == self._archive.n_frames - 1 or not self._archive.close.alive

    def before_step(
        self, model: Model, state: SimState, initial: SimState
    ) -> tuple[Model, SimState, SimState]:
        """These three, with the changes that were made before the next step."""
        archive = self._archive
        with reading(archive.name):
            if not self.steps:
                self._length, self._changes = archive.frame(self.frame + 1).steps, {}
                for change in archive.changes(self.frame + 1):
                    self._changes.setdefault(change.steps, []).append(change)
            for _, channel, arrays in self._changes.get(self.steps, ()):
                if channel == Channel.PARAMETERS:
                    model = archive.model_from(arrays)
                elif channel == Channel.INITIAL:
                    initial = archive.state_from(arrays)
                else:
                    state = archive.state_from(arrays, state)
        return model, state, initial

    def after_step(self) -> None:
        self.steps += 1
        if self.steps >= self._length:
            self.frame, self.steps = self.frame + 1, 0
