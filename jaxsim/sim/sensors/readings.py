"""What sensors report: true values with bias, noise and rounding, and those of earlier steps.

The newest reading is worked out when it is asked for, so it follows setters, and a sensor with no
delay, history or drift costs a step nothing. Its noise follows from its key and its age.
"""

import functools
from typing import Any

import jax
import jax.numpy as jnp
from jax import Array, lax

from ...solvers.core import safe
from ..contacts import in_each_state
from ..model import Model
from ..prepared import Prepared
from ..state import SimState
from .measures import truth
from .model import SensorsState
from .scope import Scope

_NOISE, _DRIFT = range(2)


def _own(array: Array, rows: range) -> Array:
    return array[rows.start : rows.stop]


def _normal(memory: SensorsState, index: int, use: int, like: Array) -> Array:
    key = jax.random.wrap_key_data(memory.key[index], impl="threefry2x32")
    key = jax.random.fold_in(key, (2 * memory.age[index] + use).astype(jnp.uint32))
    return jax.random.normal(key, like.shape, like.dtype)


def _newest(scope: Scope, index: int) -> Array:
    own, memory = scope.sensors, scope.state.sensors
    assert memory is not None, "the state has sensors"
    spec, exact = own.structure.specs[index], truth(scope, index)
    noise, bias, step = (_own(x, spec.channels) for x in (own.noise, memory.bias, own.resolution))
    value = exact + bias + noise * _normal(memory, index, _NOISE, exact)
    # Rounding is left out of the derivative, which would otherwise be zero.
    rounding = step * jnp.round(safe.divide(value, step)) - value
    value += lax.stop_gradient(jnp.where(step > 0, rounding, 0.0))
    if spec.kind != "rays":
        return value
    far, is_range = spec.numbers[1], jnp.arange(len(value), dtype=jnp.int32) < len(spec.beams)
    hit = safe.clip(value, 0.0, far * (1 - safe.eps(value)))  # so that it is not taken for a miss
    return jnp.where(is_range & (exact < far), hit, exact)


def _recent(scope: Scope, index: int) -> Array:
    """(steps, channels), the newest first. What is older than the sensor is its first reading."""
    spec, memory = scope.sensors.structure.specs[index], scope.state.sensors
    assert memory is not None, "the state has sensors"
    newest, past = _newest(scope, index)[None], _own(memory.past, spec.memory)
    past = jnp.where(memory.age[index] > 0, past.reshape(-1, len(spec.channels)), newest)
    return jnp.concatenate([newest, past])


@functools.partial(jax.jit, static_argnums=(0, 1))
def read(indices: tuple[int, ...], exact: bool, prepared: Prepared, state: SimState) -> list[Array]:
    """For each of some sensors, (..., channels); with an axis before that if it has a history."""

    def one(scope: Scope, index: int) -> Array:
        if exact:
            return truth(scope, index)
        spec = scope.sensors.structure.specs[index]
        late = _recent(scope, index)[spec.delay :]
        return late if spec.history else late[0]

    def every(model: Model, derived: dict[str, Any], state: SimState) -> list[Array]:
        scope = Scope(model, derived, state)
        return [one(scope, index) for index in indices]

    return in_each_state(every, prepared, state)


def advance(model: Model, derived: dict[str, Any], before: SimState, after: SimState) -> Any:
    """The sensors' state after a step."""
    # XLA then compiles the physics just as it would with no sensors.
    model, derived, before, after = lax.optimization_barrier((model, derived, before, after))
    scope, memory = Scope(model, derived, before), before.sensors
    assert memory is not None, "the state has sensors"
    biases, pasts = [], []
    for index, spec in enumerate(scope.sensors.structure.specs):
        bias = _own(memory.bias, spec.channels)
        if spec.drifts:
            spread = _own(scope.sensors.random_walk, spec.channels) * jnp.sqrt(model.dt)
            bias += spread * _normal(memory, index, _DRIFT, bias)
        biases.append(bias)
        pasts.append(_recent(scope, index)[:-1].ravel() if spec.memory else memory.past[:0])
    memory = memory.replace(
        age=memory.age + 1, bias=jnp.concatenate(biases), past=jnp.concatenate(pasts)
    )
    if memory.acceleration is None or after.rigid is None or before.rigid is None:
        return memory
    return memory.replace(acceleration=(after.rigid.qvel - before.rigid.qvel) / model.dt)
