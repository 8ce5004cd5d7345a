"""Single shooting: descend the gradient of the whole rollout's cost."""

import dataclasses
import functools
from typing import Any

import jax
import jax.numpy as jnp
from jax import Array

from ..errors import SceneError
from ..sim.batching import Devices
from ..sim.values import as_array, count, require
from .coding import Coding
from .problem import Problem
from .solving import Search, Trial, by_start
from .splines import Spline


@dataclasses.dataclass(frozen=True)
class Shooting:
    """Each start has an optimiser of its own. One that fails goes halfway back to where it held.

    Steps and noise are in units of half of each control's range, or of 1 where it has none.

    Attributes:
        optimizer: Any of optax. By default `optax.adam(0.03)`.
        spline: The form of the controls. By default each row is free.
        smoothing: If above 0, the gradient is the mean over `samples` copies of the controls, with
            noise of this standard deviation. That finds contacts which are narrowly missed.
        samples: How many, in opposite pairs.
        truncate: Stop the gradient after every so many rows. It is then biased, but cannot explode.
    """

    optimizer: Any = None
    _: dataclasses.KW_ONLY
    spline: Spline | None = None
    smoothing: float = 0.0
    samples: int = 8
    truncate: int | None = None

    def __post_init__(self) -> None:
        if self.optimizer is not None and not hasattr(self.optimizer, "update"):
            raise SceneError(
                f"Give an optimiser, such as optax.adam(0.03); got {self.optimizer!r}."
            )
        require(as_array(self.smoothing, float, "smoothing"), "smoothing", sign="non-negative")
        if count(self.samples, "samples", 2) % 2:
            raise SceneError(f"samples come in pairs, so it must be even, but is {self.samples}.")
        if self.samples != Shooting.samples and not self.smoothing:
            raise SceneError("samples= is for smoothing. Give smoothing= too, or leave it out.")
        if self.truncate is not None:
            count(self.truncate, "truncate", 1)

    def search(self, problem: Problem, shape: tuple[int, ...], devices: Devices) -> Search:
        import optax  # it is slow to import

        if problem.cost is None and (self.truncate or shape[1]) < shape[1]:
            raise SceneError(
                "With truncate=, a row feels only the costs of its own stretch, so most would not "
                "feel final_cost. Give the problem a cost=, or leave truncate out."
            )
        coding, copies = Coding(problem, self.spline, shape), self.samples * bool(self.smoothing)
        optimizer = optax.with_extra_args_support(self.optimizer or optax.adam(0.03))
        evaluate = functools.partial(problem.evaluate, truncate=self.truncate)

        def summed(points: Array) -> tuple[Array, Array]:
            flat = coding.controls(points).reshape(-1, *shape[1:])
            costs = evaluate(flat, devices=devices).reshape(points.shape[:2])
            return jnp.sum(jnp.where(jnp.isfinite(costs), costs, 0)), costs

        def alone(points: Array) -> Array:  # for an optimiser that searches along a line
            return evaluate(coding.controls(points)[None], devices=1)[0]

        def update(slope: Array, memory: Any, points: Array, cost: Array) -> Any:
            return optimizer.update(slope, memory, points, value=cost, grad=slope, value_fn=alone)

        def begin(controls: Array) -> Any:
            points = coding.points(controls)
            return points, coding.clip(jnp.zeros_like(points)), jax.vmap(optimizer.init)(points)

        def improve(carry: Any, key: Array) -> tuple[Any, Trial]:
            points, safe, memory = carry
            noise = jax.random.normal(key, (copies // 2, *points.shape), points.dtype)
            noise = jnp.concatenate([jnp.zeros_like(points)[None], noise, -noise])
            slopes, costs = jax.grad(summed, has_aux=True)(points + self.smoothing * noise)
            used = jnp.isfinite(costs) & jnp.isfinite(jnp.sum(slopes**2, axis=(2, 3)))
            slope = jnp.where(used[..., None, None], slopes, 0).sum(axis=0)
            slope /= jnp.maximum(used.sum(axis=0), 1).astype(slope.dtype)[:, None, None]
            change, learnt = jax.vmap(update)(slope, memory, points, costs[0])
            ahead = coding.clip(points + change), points, learnt
            carry = by_start(used[0], ahead, ((points + safe) / 2, safe, memory))
            return carry, Trial(
                coding.controls(points), costs[0], jnp.isfinite(costs[0]) & ~used[0]
            )

        return Search(begin, improve, 1 + copies)
