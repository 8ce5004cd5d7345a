"""Controls from fewer numbers."""

import dataclasses

import numpy as np

from ..errors import SceneError
from ..sim.values import count


@dataclasses.dataclass(frozen=True)
class Spline:
    """A clamped B-spline on even knots. It stays within any bounds that its points keep.

    Attributes:
        points: How many rows of numbers stand for the whole horizon.
        degree: 0 for steps, 1 for straight lines, 3 for smooth curves.
    """

    points: int
    degree: int = 3

    def __post_init__(self) -> None:
        count(self.points, f"points, at degree {self.degree},", count(self.degree, "degree", 0) + 1)

    def basis(self, horizon: int) -> np.ndarray:
        """(horizon, points): the controls are `basis @ points`."""
        from scipy.interpolate import BSpline  # it is slow to import

        if horizon < self.points:
            raise SceneError(
                f"The spline has {self.points} points, and the horizon only {horizon} rows. Use "
                "fewer points, or no spline."
            )
        knots = np.pad(np.linspace(0, 1, self.points - self.degree + 1), self.degree, mode="edge")
        times = np.linspace(0, 1, horizon) if self.degree else (np.arange(horizon) + 0.5) / horizon
        return np.asarray(BSpline.design_matrix(times, knots, self.degree).toarray())
