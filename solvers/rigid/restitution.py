"""Bounces: where a contact should be at the end of a step, and how fast it should go.

Semi-implicit Euler puts positions exactly on a parabola, whose slope at a step is v + a h / 2. So
the time of impact, the speed then, and the flight after it all have closed forms. They are smooth
in the gap and the velocity, which makes the gradient through a bounce right.

Impulses do the work of their mean velocity, before and after. Newton's law of restitution alone can
make that positive, at a contact that was opening, or where friction reverses a slip. Both are ruled
out here, so a bounce gains no energy.
"""

from typing import NamedTuple

import jax.numpy as jnp
from jax import Array

from ..core import safe
from .tresca import Tresca

TOUCHING = 1e-4
"""A gap that counts as closed, in metres."""

_SLOWEST = 1e-3  # m/s; nothing rebounds slower, or it would never come to rest


class Bounce(NamedTuple):
    h: Array
    rates: Array  # (rows, contacts) before the step
    early: Array  # the part of the step for which friction leaves a slip alone
    is_open: Array  # at the end of the step, if nothing acts
    is_fast: Array  # enough to rebound
    gap: Array  # at the end of the step, after a rebound
    velocity: Array  # the same
    loss: Array  # the speed that restitution takes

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
            loss=speed - away,
        )

    def hit(self, stopping: Array) -> Array:
        """Which contacts bounce, given the normal forces that would merely stop them."""
        return self.is_fast & (stopping > 0)

    def applied(
        self, term: Tresca, forces: Array, changes: Array, stopping: Array, final: Array
    ) -> Tresca:
        """`term` for the mean velocity over the step, or if `final` for the one at its end.

        `forces` and `changes` are those of the pass before.
        """
        h, normal, slips, hit = self.h, self.rates[0], self.rates[1:], self.hit(stopping)
        give = safe.divide(forces[0], term.weight)  # the spring's own, which the goal makes up for
        # A rebound into a narrow place must give way to the far wall, so its force has a cap.
        rise = jnp.where(hit, self.gap / h**2 + give, 0.0)
        cap = jnp.where(hit & ~final, 3 * stopping, 0.0)

        gain = safe.divide(jnp.sum(forces[1:] * (2 * slips + h * changes[1:]), axis=0), forces[0])
        away = safe.clip(self.velocity - safe.clip(gain - self.loss, 0.0, jnp.inf), 0.0, jnp.inf)
        ending = [((away - normal) / h + give)[None], term.target[1:] - slips * self.early[None] / h]
        ends = final & jnp.any(hit)
        opening = jnp.where(ends & (normal > 0), normal / h, 0.0)
        target = jnp.concatenate([(term.target[0] - opening)[None], term.target[1:]])
        return term.replace(
            target=jnp.where((final & hit)[None], jnp.concatenate(ending), target),
            weight=jnp.where(ends & self.is_open & (stopping == 0), 0.0, term.weight),
            rise=rise,
            cap=cap,
        )
