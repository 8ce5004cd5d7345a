"""Gradient descent on a batch of control sequences, through the simulator."""

from typing import Any, NamedTuple

import jax
import jax.numpy as jnp
import numpy as np
import optax
from jax import Array
from tqdm import tqdm

from ..errors import SimulationError
from ..sim.check import check
from ..sim.model import Model
from ..sim.rollout import rollout
from ..sim.state import SimState
from ..sim.trees import broadcast
from .task import Task

SECONDS = 1.0
HOLD = 0.05  # seconds for which each control is held
EFFORT, TILT = 0.05, 4.0  # weights in the loss, beside metres travelled


class Result(NamedTuple):
    controls: np.ndarray  # (steps, controls) of the best iterate
    distance: float
    losses: np.ndarray  # (iterations, starts); infinite where a rollout failed


def optimise(task: Task, iterations: int, starts: int, seed: int) -> Result:
    """Minimise -distance + effort + tilt from several starts, and keep the best iterate seen."""
    model, robot = task.scene.model, task.robot
    start = broadcast(task.scene.get_state(), starts)
    steps = max(1, round(SECONDS / task.scene.dt))
    knot_of_step = np.arange(steps) // max(1, round(HOLD / task.scene.dt))
    x0, upright = robot.get_pos()[0], robot.get_quat()

    def controls(knots: Array) -> Array:
        return task.centre[None, None] + task.half_range[None, None] * knots[knot_of_step]

    def tilt(model: Model, state: SimState) -> Array:
        return 1 - jnp.sum(robot.get_quat(state=state) * upright) ** 2

    def objective(knots: Array) -> tuple[Array, tuple[Array, Array, SimState]]:
        final, tilts = rollout(model, start, controls(knots), control=task.apply, observe=tilt)
        distance = robot.get_pos(state=final)[:, 0] - x0
        loss = -distance + EFFORT * jnp.mean(knots**2, axis=(0, 2)) + TILT * tilts.mean(axis=0)
        return loss.sum(), (jnp.where(final.status == 0, loss, jnp.inf), distance, final)

    optimiser = optax.adam(optax.cosine_decay_schedule(0.05, iterations, alpha=0.1), b2=0.95)

    @jax.jit
    def improve(knots: Array, memory: Any) -> tuple[Array, Any, tuple[Array, Array, SimState]]:
        gradient, report = jax.grad(objective, has_aux=True)(knots)
        # An impact can make one start's gradient huge. Adam then sees only its direction.
        size = jnp.sqrt(jnp.sum(gradient**2, axis=(0, 2), keepdims=True))
        gradient = jnp.where(jnp.isfinite(size), gradient / jnp.maximum(size, 1e-12), 0.0)
        updates, memory = optimiser.update(gradient, memory)
        return jnp.clip(knots + updates, -1, 1), memory, report

    shape = (knot_of_step[-1] + 1, starts, len(task.centre))
    knots = 0.05 * jax.random.normal(jax.random.key(seed), shape)
    memory = optimiser.init(knots)
    compiled = improve.lower(knots, memory).compile()  # now, so that the bar times the steps
    losses, best, least = [], None, np.inf
    with tqdm(range(iterations), desc="Optimising", unit="step") as progress:
        for _ in progress:
            tried, memory = jax.device_get((knots, memory))
            knots, memory, (loss, distance, final) = compiled(tried, memory)
            losses.append(np.asarray(loss))
            if losses[-1].min() < least:
                k, least = losses[-1].argmin(), losses[-1].min()
                best = (
                    np.asarray(controls(jnp.asarray(tried)))[:, k],
                    float(np.asarray(distance)[k]),
                )
                progress.set_postfix_str(f"best {best[1]:.2f} m")
    if best is None:
        check(final)
        raise SimulationError("No rollout had a finite loss. Look at the model's masses and gears.")
    return Result(*best, np.array(losses))
