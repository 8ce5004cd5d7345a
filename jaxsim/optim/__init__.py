"""Trajectory optimisation and system identification, for any solver."""

from .identification import Fit, identify
from .ilqr import ILQR
from .mppi import MPPI
from .problem import Problem
from .shooting import Shooting
from .solving import Execution, Method, Solution, receding_horizon, solve
from .splines import Spline

__all__ = [
    "ILQR",
    "MPPI",
    "Execution",
    "Fit",
    "Method",
    "Problem",
    "Shooting",
    "Solution",
    "Spline",
    "identify",
    "receding_horizon",
    "solve",
]
