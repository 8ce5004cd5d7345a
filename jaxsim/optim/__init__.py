"""Trajectory optimisation and system identification, for any solver."""

from .identification import Fit, identify
from .ilqr import ILQR
from .mppi import MPPI
from .problem import Feedback, Problem
from .shooting import Shooting
from .solving import Execution, Method, Search, Solution, Trial, receding_horizon, solve
from .splines import Spline

__all__ = [
    "ILQR",
    "MPPI",
    "Execution",
    "Feedback",
    "Fit",
    "Method",
    "Problem",
    "Search",
    "Shooting",
    "Solution",
    "Spline",
    "Trial",
    "identify",
    "receding_horizon",
    "solve",
]
