"""The parameters of force fields, and which of them are on."""

import math
from collections.abc import Callable

from jax import Array

from ..core.pytree import Struct, array, static


class FieldsModel(Struct):
    """All but `params` have a row for each field. One is None if no field has it."""

    kinds: tuple[str, ...] = static()  # keys of `LAWS`
    functions: tuple[Callable[..., Array] | None, ...] = static()  # of the custom ones
    n_params: tuple[int, ...] = static()
    strength: Array | None = array(1)  # m/s^2
    direction: Array | None = array(2)
    center: Array | None = array(2)
    position: Array | None = array(2)
    radius: Array | None = array(1, between=(0, math.inf))
    falloff_pow: Array | None = array(1, nonnegative=True)
    falloff_min: Array | None = array(1, nonnegative=True)
    falloff_max: Array | None = array(1, between=(0, math.inf))
    linear: Array | None = array(1, nonnegative=True)  # 1/s
    quadratic: Array | None = array(1, nonnegative=True)  # 1/m
    strength_perpendicular: Array | None = array(1)
    strength_radial: Array | None = array(1)
    strength_parallel: Array | None = array(1)
    damping: Array | None = array(1, nonnegative=True)  # 1/s
    frequency: Array | None = array(1, nonnegative=True)  # 1/m
    flow: Array | None = array(1, nonnegative=True)  # 1/s
    seed: Array | None = array(1, nonnegative=True)
    params: Array | None = array(1)  # of all custom fields, one after another


class FieldsState(Struct):
    active: Array = array(1, role="control")  # 0 for a field that is switched off
