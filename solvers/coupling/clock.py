"""Solvers with different counts of substeps, on one clock.

A step has as many ticks as the largest count. Contact is found at every tick. A slower solver is
seen where its velocity would have taken it, and saves up its forces until its next substep is due.
"""

from collections.abc import Callable
from typing import NamedTuple, TypeVar

import jax
import jax.numpy as jnp
from jax import Array, lax

T = TypeVar("T")
Load = TypeVar("Load")


class Clock(NamedTuple):
    ticks: int
    substeps: int  # of this solver
    dt: Array  # of a whole step

    def _past(self, tick: Array) -> Array:
        """The share of a substep that has gone by at the start of a tick."""
        return (tick * self.substeps % self.ticks).astype(self.dt.dtype) / self.ticks

    @property
    def is_slow(self) -> bool:
        return self.substeps < self.ticks

    @property
    def substep(self) -> Array:
        return self.dt / self.substeps

    def lag(self, tick: Array) -> Array:
        """How far the solver is behind, in seconds."""
        return self._past(tick) * self.substep

    def blank(self, load: Load) -> Load | None:
        """What is saved up at the start of a step."""
        return jax.tree.map(jnp.zeros_like, load) if self.is_slow else None

    def advance(
        self, tick: Array, substep: Callable[[T, Load], T], carry: T, saved: Load | None, load: Load
    ) -> tuple[T, Load | None]:
        """Feel `load` for a tick. If a substep ends in it, take that under its mean load."""
        if not self.is_slow:
            return substep(carry, load), None
        share, over = self.substeps / self.ticks, self._past(tick + 1)
        due = (tick + 1) * self.substeps // self.ticks > tick * self.substeps // self.ticks
        mean = jax.tree.map(lambda s, x: s + x * (share - jnp.where(due, over, 0.0)), saved, load)
        carry = lax.cond(due, substep, lambda carry, _: carry, carry, mean)
        return carry, jax.tree.map(lambda m, x: jnp.where(due, x * over, m), mean, load)
