"""The rate that `show_FPS` prints."""

import time
from collections.abc import Callable


class RateTracker:
    """Counts steps, and at most once a second gives a line with their smoothed rate."""

    def __init__(self, alpha: float, clock: Callable[[], float] = time.perf_counter) -> None:
        self._alpha, self._clock = alpha, clock
        self._since: float | None = None
        self._steps = 0
        self.rate: float | None = None

    def tick(self, n_envs: int) -> str | None:
        now = self._clock()
        if self._since is None:  # the first step is mostly compilation, so timing starts after it
            self._since = now
            return None
        self._steps += 1
        if now - self._since < 1:
            return None
        latest = self._steps / (now - self._since)
        self.rate = latest if self.rate is None else latest + self._alpha * (self.rate - latest)
        self._since, self._steps = now, 0
        each = f" ({self.rate:,.1f} FPS in each of {n_envs} environments)" if n_envs > 1 else ""
        return f"Running at {self.rate * max(n_envs, 1):,.1f} FPS{each}."
