"""The states of actuators, which follow their controls.

| dynamics | rate |
|---|---|
| "integrator" | u |
| "filter" | (u - a) / time, by Euler's step |
| "exact" | the same, solved exactly over a step, and so stable at any time constant |
| "muscle" | `muscles.excitation` |
| "given" | 0, unless a motor sets it |
"""

import jax.numpy as jnp
import numpy as np
from jax import Array

from ..core import safe
from ..core.pytree import Struct
from . import muscles
from .model import RigidModel
from .sites import column


class Rates(Struct):
    """A step of h changes each activation by rate (1 - exp(-decay h)) / decay."""

    rate: Array
    decay: Array

    def change(self, h: Array) -> Array:
        x = self.decay * h
        small = x < safe.eps(x) ** 0.5
        return self.rate * h * jnp.where(small, 1 - x / 2, safe.divide(-jnp.expm1(-x), x))


def rates(model: RigidModel, ctrl: Array, activation: Array) -> Rates:
    assert model.activations is not None, "a state with activations has their model"
    specs, times = model.structure.mechanisms.activations, model.activations.times
    kind, control = column(specs, "dynamics"), ctrl[column(specs, "actuator")]
    quickness = safe.divide(1.0, times[:, 0])
    rate = jnp.where(np.isin(kind, ("filter", "exact")), (control - activation) * quickness, 0.0)
    rate = jnp.where(kind == "integrator", control, rate)
    if "muscle" in kind:
        rate = jnp.where(kind == "muscle", muscles.excitation(control, activation, times), rate)
    return Rates(rate, jnp.where(kind == "exact", quickness, 0.0))


def advance(model: RigidModel, activation: Array, now: Rates, h: Array) -> Array:
    assert model.activations is not None, "a state with activations has their model"
    return safe.clip(activation + now.change(h), *model.activations.range.T)
