"""Bounces: where a contact should be at the end of a step, and how fast it should go.

Semi-implicit Euler puts positions exactly on a parabola, whose slope at a step is v + a h / 2. So
the time of impact, the speed then, and the flight after it all have closed forms. They are smooth
in the gap and the velocity, which makes the gradient through a bounce right.

Newton's law of restitution can gain energy where friction reverses a slip. So the impulse of the
rebound is found with no friction, and then applied along with friction, which can only take away.
"""

from typing import NamedTuple

import jax.numpy as jnp
from jax import Array

from ..core import safe
from .tresca import Tresca

TOUCHING = 1e-4
"""A gap that counts as closed, in metres."""

_SLOWEST = 1e-3  # m/s; nothing rebounds slower, or it would never come to rest
_ALWAYS = 1e15  # m/s^2; a rise that is never reached


class Bounce(NamedTuple):
    h: Array
    rates: Array  # (rows, contacts) before the step
    early: Array  # the part of the step for which friction leaves a slip alone
    is_open: Array  # at the end of the step, if nothing acts
    is_fast: Array  # enough to rebound
    gap: Array  # at the end of the step, after a rebound
    velocity: Array  # the same

    @staticmethod
    def of(
        gap: Array, rates: Array, early: Array, free: Array, restitution: Array, h: Array
    ) -> "Bounce":
        """`free` is the acceleration of each gap while nothing touches."""
        ahead, approach = jnp.where(gap > 0, gap, 0.0), -(rates[0] + free * h / 2)
        speed = safe.sqrt(approach**2 - 2 * free * ahead)
        after = h - safe.clip(safe.divide(2 * ahead, approach + speed), 0.0, h)
        away = restitution * speed
        return Bounce(
            h,
            rates,
            early,
            is_open=gap + h * rates[0] > TOUCHING,
            is_fast=(approach > 0) & (away > jnp.abs(free) * h + _SLOWEST),
            gap=(away + free * after / 2) * after,
            velocity=away + free * (after - h / 2),
        )

    def hit(self, stopping: Array) -> Array:
        """Which contacts bounce, given the normal forces that would merely stop them."""
        return self.is_fast & (stopping > 0)

    def in_flight(self, term: Tresca, stopping: Array, normal_force: Array) -> Tresca:
        """`term` for the mean velocity over the step. `normal_force` is of the pass before."""
        hit, give = self.hit(stopping), safe.divide(normal_force, term.weight)
        rise = jnp.where(hit, self.gap / self.h**2 + give, 0.0)
        # A rebound into a narrow place must give way to the far wall, so its force has a cap.
        return term.replace(rise=rise, cap=jnp.where(hit, 3 * stopping, 0.0))

    def at_end(self, term: Tresca, stopping: Array, push: Array, finding: Array) -> Tresca:
        """`term` for the velocity at the end: `finding` the rebound's force, or given as `push`."""
        h, hit, normal = self.h, self.hit(stopping), self.rates[0]
        goal = jnp.where(finding, self.velocity, 0.0)
        hits = [
            ((goal - normal) / h)[None],
            term.target[1:] - self.rates[1:] * self.early[None] / h,
        ]
        # A contact that was opening, and is then held shut, would do work.
        opening = jnp.where(jnp.any(hit) & (normal > 0), normal / h, 0.0)
        others = [(term.target[0] - opening)[None], term.target[1:]]
        return term.replace(
            target=jnp.where(hit[None], jnp.concatenate(hits), jnp.concatenate(others)),
            weight=jnp.where(jnp.any(hit) & self.is_open & (stopping == 0), 0.0, term.weight),
            bounds=tuple(jnp.where(hit & finding, 0.0, bound) for bound in term.bounds),
            rise=jnp.full_like(push, _ALWAYS),
            cap=push,
        )

    def push(self, term: Tresca, stopping: Array, normal_force: Array) -> Array:
        """The force that was found, with what the spring's own give kept back."""
        short = safe.divide(safe.divide(normal_force, term.weight), term.target[0])
        return jnp.where(self.hit(stopping), normal_force * (1 + safe.clip(short, 0.0, 0.01)), 0.0)
