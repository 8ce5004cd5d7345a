"""Model predictive path integral control (Williams et al. 2017), which needs no gradient."""

import dataclasses

import jax
import jax.numpy as jnp
from jax import Array

from ..sim.batching import Devices
from ..sim.values import as_array, count, require
from .coding import Coding
from .problem import Problem
from .solving import Search, Trial
from .splines import Spline


@dataclasses.dataclass(frozen=True, kw_only=True)
class MPPI:
    """Moves the controls to a mean of noisy copies, weighted by exp(-cost / temperature).

    Attributes:
        samples: Rollouts for each start in an iteration. One has no noise.
        noise: Its standard deviation, in units of half of each control's range, or else of 1.
        temperature: In units of the gap from the least cost to the median, so no scale of cost
            needs tuning.
        spline: The form of the controls. By default each row is free.
    """

    samples: int = 64
    noise: float = 0.2
    temperature: float = 0.2
    spline: Spline | None = None

    def __post_init__(self) -> None:
        count(self.samples, "samples", 2)
        for name in ("noise", "temperature"):
            require(as_array(getattr(self, name), float, name), name, sign="positive")

    def search(self, problem: Problem, shape: tuple[int, ...], devices: Devices) -> Search:
        coding = Coding(problem, self.spline, shape)

        def improve(mean: Array, key: Array) -> tuple[Array, Trial]:
            noise = jax.random.normal(key, (self.samples, *mean.shape), mean.dtype).at[0].set(0)
            controls = coding.controls(points := coding.clip(mean + self.noise * noise))
            costs = problem.evaluate(controls.reshape(-1, *shape[1:]), devices=devices)
            costs = costs.reshape(points.shape[:2])
            held, least = jnp.isfinite(costs), costs.min(axis=0)
            gap = jnp.nanmedian(jnp.where(held, costs, jnp.nan), axis=0) - least
            scale = self.temperature * jnp.maximum(gap, jnp.finfo(gap.dtype).tiny ** 0.5)
            weights = jnp.where(held, jnp.exp((least - costs) / scale), 0)
            shares = weights / jnp.maximum(weights.sum(axis=0), 1)
            mean += jnp.sum(shares[..., None, None] * (points - mean), axis=0)
            return mean, Trial(controls[costs.argmin(axis=0), jnp.arange(shape[0])], least)

        return Search(coding.points, improve, self.samples)
