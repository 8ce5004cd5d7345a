"""The parameters and the state of sensors. Each number that one measures is a channel."""

import math
from collections.abc import Iterator

from jax import Array

from ...solvers.core.pytree import Static, Struct, array, static
from ...solvers.coupling.model import Obstacles
from ...solvers.rays.figures import Figures


class Frame(Static):
    link: int  # or -1 for the world
    pos: tuple[float, ...]
    quat: tuple[float, ...]


class FileSensorSpec(Static):
    """As `description.FileSensor`, with rows that count across entities."""

    kind: str
    frame: Frame
    reference: Frame
    row: int
    numbers: tuple[float, ...]
    cutoff: float
    hidden: tuple[int, ...]  # as in `SensorSpec`


class SensorSpec(Static):
    kind: str
    link: int  # as a `Posture` counts them, or -1 for the world
    fields: tuple[tuple[str, tuple[int, ...]], ...]  # the names and shapes of what it measures
    channels: range
    memory: range  # in `past`
    beams: range
    delay: int  # steps
    history: int
    drifts: bool
    numbers: tuple[float, ...] = ()
    rows: tuple[int, ...] = ()  # of degrees of freedom, or of geoms
    hidden: tuple[int, ...] = ()  # the labels that its rays pass through
    file: tuple[FileSensorSpec, ...] = ()

    def places(self) -> Iterator[tuple[str, slice, tuple[int, ...]]]:
        """Each field's name, its channels among the sensor's own, and its shape."""
        start = 0
        for name, shape in self.fields:
            yield name, slice(start, start := start + math.prod(shape)), shape


class SensorsStructure(Static):
    specs: tuple[SensorSpec, ...]
    n_labels: int


class SensorsModel(Struct):
    structure: SensorsStructure = static()
    offset_pos: Array = array(2)  # (sensors, 3) in the link's frame, m
    offset_quat: Array = array(2)  # (sensors, 4) wxyz
    noise: Array = array(1, nonnegative=True)  # (channels,)
    random_walk: Array = array(1, nonnegative=True)  # (channels,) in a second
    resolution: Array = array(1, nonnegative=True)  # (channels,)
    beams: Array = array(2, role="cache")  # (rays and probes, 6) origin and direction
    figures: Figures | None = None  # that rays meet
    obstacles: Obstacles | None = None  # that probes feel


class SensorsState(Struct):
    key: Array = array(2)  # (sensors, 2) a seed, and the environment's own number
    age: Array = array(1)  # (sensors,) in steps
    bias: Array = array(1)  # (channels,) with its drift so far
    past: Array = array(1)  # each sensor's earlier readings, the newest first
    acceleration: Array | None = array(1, default=None)  # (dofs,) the mean over the last step


ROWS = {
    **dict.fromkeys(("offset_pos", "offset_quat", "key", "age"), "sensors"),
    **dict.fromkeys(("noise", "random_walk", "resolution", "bias"), "channels"),
    "past": "memory",
}
