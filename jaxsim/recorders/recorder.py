"""A recorder's life: when it samples, and how it stops."""

import abc
import atexit
import math
import sys
import warnings
from collections.abc import Callable, Iterable
from pathlib import Path
from typing import Any, NamedTuple, Self, TypeVar

import jax
import numpy as np

from ..errors import JaxsimWarning, SceneError
from ..io.files import is_path
from ..sim.model import Model
from ..sim.state import SimState
from .options import RecorderOptions


class Step(NamedTuple):
    """One step that a scene has just taken."""

    model: Model
    initial: SimState
    before: SimState
    after: SimState
    dt: float

    @property
    def timestamp(self) -> float:
        """The time of the environment that is furthest on: 0.05, where float32 has 0.049999997."""
        times, steps = (np.ravel(x) for x in jax.device_get((self.after.time, self.after.steps)))
        time, nominal = float(times.max()), int(steps[times.argmax()]) * self.dt
        return round(nominal, 12) if math.isclose(time, nominal, rel_tol=2e-7) else time


R = TypeVar("R", bound="Recorder")

_running: dict["Recorder", None] = {}


def each(recorders: Iterable[R], action: Callable[[R], None]) -> None:
    """One recorder's failure costs the others nothing. It is raised after all have run."""
    failures = []
    for recorder in list(recorders):
        try:
            action(recorder)
        except Exception as error:
            failures.append(error)
    for other in failures[1:]:
        failures[0].add_note(f"Another recorder failed too: {other}")
    if failures:
        raise failures[0]


@atexit.register
def _stop_all() -> None:
    try:
        each(_running, Recorder.stop)
    except Exception as error:
        print(f"jaxsim: {error}", file=sys.stderr)


def _place(file: Any) -> Any:
    return Path(file).expanduser().resolve() if is_path(file) else file


def claim(file: Any, own: Iterable["Recorder"]) -> None:
    """Make sure that no recorder is still writing to `file`.

    One of another scene is stopped. In a notebook, it is left over from the last run of the cell.
    """
    for recorder in [r for r in _running if file is not None and r._place == _place(file)]:
        if recorder in own:
            raise SceneError(f"{file} is being recorded. Stop that first, or use another path.")
        recorder.stop()
        warnings.warn(
            f"Another scene was recording to {file}. It has stopped, and the file is replaced.",
            JaxsimWarning,
            stacklevel=3,
        )


class Recorder(abc.ABC):
    """A running recording or log. It stops at `stop`, at the end of a `with` block, or at exit."""

    def __init__(self, options: RecorderOptions, file: Any, peers: list["Recorder"]) -> None:
        self.options, self._place, self._peers = options, _place(file), peers
        self._phase = 0.0  # of the sampling period
        self._warned = False
        peers.append(self)
        _running[self] = None

    def __repr__(self) -> str:
        return f"<Recorder, {'running' if self.is_recording else 'stopped'}: {self.options!r}>"

    def __enter__(self) -> Self:
        return self

    def __exit__(self, *_: object) -> None:
        self.stop()

    @property
    def is_recording(self) -> bool:
        return self in _running

    def stop(self) -> None:
        """Finish the file. The scene's other recorders go on. A second call does nothing."""
        if self.is_recording:
            self._retire()
            self._close()

    def _retire(self) -> None:
        del _running[self]
        self._peers.remove(self)

    def observe(self, step: Step) -> None:
        if not self.is_recording:
            return
        hz = self.options.hz
        advance = 1.0 if hz is None else step.dt * hz
        periods = math.floor(self._phase + advance * 1.001)  # the excess absorbs rounding
        self._phase += advance - periods
        self._record(step, due=periods > 0)
        if advance > 1.001 and not self._warned:
            self._warned = True
            warnings.warn(
                f"hz={hz:g} is above the rate of steps, {1 / step.dt:g}, so there is one sample "
                "for each step. Lower hz or dt.",
                JaxsimWarning,
                stacklevel=2,
            )

    @abc.abstractmethod
    def _record(self, step: Step, *, due: bool) -> None: ...

    @abc.abstractmethod
    def _close(self) -> None: ...
