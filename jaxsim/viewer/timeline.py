"""The states that the viewer's slider runs over."""

import collections
from typing import Any

import jax

_MOST_BYTES = 256e6


class History:
    """The latest states of a live scene. A step from an earlier one drops those after it."""

    def __init__(self, scene: Any) -> None:
        self._scene, self.cursor = scene, -1
        size = sum(leaf.nbytes for leaf in jax.tree.leaves(scene.get_state()))
        room = min(scene.options.viewer.history_length, max(int(_MOST_BYTES / size), 2))
        self._kept: collections.deque[Any] = collections.deque(maxlen=room)
        self.note()

    def __len__(self) -> int:
        return len(self._kept)

    def note(self) -> None:
        world = self._scene._world
        while len(self._kept) > self.cursor + 1:
            self._kept.pop()
        if not self._kept or self._kept[-1][1] is not world.state:
            self._kept.append((world.model, world.state, world.initial))
        self.cursor = len(self._kept) - 1

    def go(self, index: int) -> None:
        self.cursor = min(index, len(self) - 1)
        self._scene._jump(*self._kept[self.cursor], None)


class Frames:
    """Those of a recording."""

    def __init__(self, trajectory: Any) -> None:
        self.trajectory, self.cursor = trajectory, 0

    def __len__(self) -> int:
        return len(self.trajectory)

    def note(self) -> None:
        """A recording stays as it is."""

    def go(self, index: int) -> None:
        self.cursor = min(index, len(self) - 1)
        self.trajectory.seek(self.cursor)
