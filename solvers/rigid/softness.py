"""Soft constraints, as the Computation chapter of MuJoCo's manual defines them.

A constraint with violation r and rate v aims at the acceleration -b v - k d(r) r, and holds to it
with the weight d / ((1 - d) A). The impedance d(r) rises from 0 to 1 as the constraint hardens,
and A is the inverse inertia that the constraint acts on.
"""

import jax.numpy as jnp
from jax import Array

from ..core import safe
from ..core.pytree import Struct, array

_LEAST, _MOST = 1e-4, 0.9999


class Softness(Struct):
    """How constraints yield, in MuJoCo's terms."""

    solref: Array = array(2)  # (n, 2) time constant and damping ratio, or -stiffness and -damping
    solimp: Array = array(2)  # (n, 5) impedance at 0 and at width; width, midpoint, power


class Response(Struct):
    """`Softness` in the form that a step uses."""

    stiffness: Array
    damping: Array
    inverse_inertia: Array
    onset: Array  # the impedance at no violation
    full: Array  # the impedance at `width` and beyond
    width: Array
    midpoint: Array
    power: Array

    def impedance(self, violation: Array) -> Array:
        """Two power curves that meet at the midpoint."""
        x = jnp.abs(violation) / self.width
        early = x <= self.midpoint
        span = jnp.where(early, self.midpoint, 1 - self.midpoint)
        base = jnp.maximum(jnp.where(early, x, 1 - x) / span, safe.eps(x))
        curve = span * jnp.exp(self.power * jnp.log(base))
        return self.onset + jnp.where(early, curve, 1 - curve) * (self.full - self.onset)

    def weight(self, impedance: Array) -> Array:
        return impedance / ((1 - impedance) * self.inverse_inertia)

    def at(self, violation: Array, rate: Array) -> tuple[Array, Array]:
        """The target acceleration and its weight."""
        impedance = self.impedance(violation)
        target = -self.damping * rate - self.stiffness * impedance * violation
        return target, self.weight(impedance)


def response(softness: Softness, inverse_inertia: Array, dt: Array) -> Response:
    """A time constant below two steps cannot be integrated, and is raised to that."""
    onset, full, width, midpoint, power = jnp.unstack(softness.solimp, axis=1)
    onset, full, midpoint = (safe.clip(x, _LEAST, _MOST) for x in (onset, full, midpoint))
    first, second = jnp.unstack(softness.solref, axis=1)
    standard = first > 0
    time_constant = safe.clip(first, 2 * dt, jnp.inf)
    ratio = jnp.where(standard, second, 1.0)
    flat, mean = width <= 1e-15, (onset + full) / 2
    return Response(
        stiffness=jnp.where(standard, (time_constant * ratio) ** -2, -first) / full**2,
        damping=jnp.where(standard, 2 / time_constant, -second) / full,
        inverse_inertia=jnp.maximum(inverse_inertia, 1e-15),
        onset=jnp.where(flat, mean, onset),
        full=jnp.where(flat, mean, full),
        width=jnp.where(flat, 1.0, width),
        midpoint=midpoint,
        power=safe.clip(power, 1.0, jnp.inf),
    )


def average(a: Softness, b: Softness) -> Softness:
    """The mean of two surfaces; but a stiffness given directly wins, and of two, the larger."""
    standard = (a.solref[:, :1] > 0) & (b.solref[:, :1] > 0)
    solref = jnp.where(standard, (a.solref + b.solref) / 2, jnp.minimum(a.solref, b.solref))
    return Softness(solref, (a.solimp + b.solimp) / 2)


def _harmonic_mean(a: Array, b: Array) -> Array:
    return safe.divide(2 * a * b, a + b)


def _spring_and_damper(softness: Softness) -> tuple[Array, Array]:
    first, second = jnp.unstack(softness.solref, axis=1)
    return (
        jnp.where(first > 0, safe.divide(1.0, (first * second) ** 2), -first),
        jnp.where(first > 0, safe.divide(2.0, first), -second),
    )


def series(a: Softness, b: Softness) -> Softness:
    """Two compliant surfaces in series: the softer one dominates."""
    (ka, ba), (kb, bb) = _spring_and_damper(a), _spring_and_damper(b)
    k = _harmonic_mean(ka, kb)
    ratio_a, ratio_b = safe.divide(ba, 2 * safe.sqrt(ka)), safe.divide(bb, 2 * safe.sqrt(kb))
    ratio = safe.divide(kb * ratio_a + ka * ratio_b, ka + kb)
    no_spring = jnp.where(ka > 0, bb, jnp.where(kb > 0, ba, _harmonic_mean(ba, bb)))
    damping = jnp.where(k > 0, 2 * safe.sqrt(k) * ratio, no_spring)
    solref = jnp.where(
        (a.solref[:, :1] > 0) & (b.solref[:, :1] > 0),
        jnp.stack([safe.divide(2.0, damping), ratio], axis=1),
        jnp.stack([-k, -damping], axis=1),
    )
    impedances = _harmonic_mean(a.solimp[:, :2], b.solimp[:, :2])
    return Softness(solref, jnp.concatenate([impedances, (a.solimp + b.solimp)[:, 2:] / 2], axis=1))
