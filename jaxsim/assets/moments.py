"""The moments of a solid."""

from typing import NamedTuple

import numpy as np


class Moments(NamedTuple):
    volume: float
    centroid: np.ndarray
    spread: np.ndarray  # the mean of r r^T about the centroid
