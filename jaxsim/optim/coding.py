"""The numbers that a search varies: a spline's points, in the units of the controls' ranges."""

import jax.numpy as jnp
import numpy as np
from jax import Array

from ..errors import SceneError
from .problem import Problem
from .splines import Spline


class Coding:
    """Between (..., horizon, n_controls) controls and (..., points, n_controls) numbers."""

    def __init__(self, problem: Problem, spline: Spline | None, shape: tuple[int, ...]) -> None:
        if not isinstance(spline, Spline | None):
            raise SceneError(f"spline must be a js.optim.Spline(points), but got {spline!r}.")
        self._lower, self._upper, self._unit = problem.limits(shape[-1])
        self._basis = spline.basis(shape[-2]).astype(self._unit.dtype) if spline else None

    def clip(self, points: Array) -> Array:
        return jnp.clip(points, self._lower / self._unit, self._upper / self._unit)

    def points(self, controls: Array) -> Array:
        """Those that fit best."""
        if self._basis is not None:
            controls = jnp.matmul(np.linalg.pinv(self._basis), controls, precision="highest")
        return self.clip(controls / self._unit)

    def controls(self, points: Array) -> Array:
        """On a bound they keep their whole gradient, which `jnp.clip` would halve."""
        if self._basis is not None:
            points = jnp.matmul(self._basis, points, precision="highest")
        controls = points * self._unit
        inside = (points >= self._lower / self._unit - 1e-6) & (
            points <= self._upper / self._unit + 1e-6
        )
        return jnp.where(inside, controls, jnp.clip(controls, self._lower, self._upper))
