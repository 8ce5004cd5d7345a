"""Reading what takes a solve: the contacts, accelerations and actuators of rigid links."""

import functools
from collections.abc import Callable
from typing import Any

import jax
import jax.numpy as jnp

from ..solvers.rigid import readings
from ..solvers.rigid.accelerations import Accelerations, accelerations
from ..solvers.rigid.contact_report import ContactReport, report
from ..solvers.rigid.forward import Derived, Motion, forward
from ..solvers.rigid.model import RigidModel
from ..solvers.rigid.state import RigidSolverState
from .batching import over_tiles
from .coupled import pull_on, soft_wrench
from .model import Model
from .prepared import Prepared, prepare
from .state import SimState, check_pair


def report_of(
    model: RigidModel, derived: Derived, state: RigidSolverState, motion: Motion | None = None
) -> ContactReport:
    if model.structure.pairs:
        return report(derived, motion or forward(model, derived, state))
    vectors, depth = jnp.zeros((0, 3), state.qpos.dtype), jnp.zeros(0, state.qpos.dtype)
    geoms = jnp.zeros((0, 2), jnp.int32)
    return ContactReport(depth > 0, geoms, vectors, vectors, depth, vectors, vectors)


def acted_on(
    model: Model, derived: dict[str, Any], state: SimState, with_soft: bool
) -> tuple[RigidModel, Derived, RigidSolverState, jax.Array | None]:
    """The rigid solver under all that acts on it in a step, and soft material's part in that."""
    own, wrench = state.rigid, None
    assert model.rigid is not None and own is not None, "the caller has checked"
    if with_soft or (model.coupling is not None and model.coupling.structure.rigid_yields):
        wrench = soft_wrench(model, derived, state)
        own = own.replace(links_wrench=own.links_wrench + wrench)
    return model.rigid, derived["rigid"].replace(pull=pull_on("rigid", model, state)), own, wrench


def in_each_state(fn: Callable[..., Any], prepared: Prepared, state: SimState) -> Any:
    """`fn(model, derived, state)` for one environment, over all the state's leading axes."""

    def one(env: tuple[list[jax.Array], SimState]) -> Any:
        return fn(*Prepared(prepared.structure, prepared.shared, env[0]).unpack(), env[1])

    if state.status.ndim > 1:
        return jax.lax.map(functools.partial(in_each_state, fn, prepared), state)
    env = (prepared.varying, state)
    return over_tiles(one, env) if state.status.ndim else one(env)


@functools.partial(jax.jit, static_argnums=(0, 1))
def _solved(
    read: Callable[..., Any], with_soft: bool, prepared: Prepared, state: SimState
) -> tuple[Any, Any]:
    def one(model: Model, derived: dict[str, Any], state: SimState) -> tuple[Any, Any]:
        *rigid, wrench = acted_on(model, derived, state, with_soft)
        return read(*rigid), wrench

    return in_each_state(one, prepared, state)


def rigid_contacts(
    model: Model, state: SimState, *, with_soft: bool = False
) -> tuple[ContactReport, Any]:
    """With the state's leading axes in front. It has no slots if no rigid shapes can touch.

    With `with_soft`, the second result is the force and torque of soft material on each link.
    """
    check_pair(model, state)
    return _solved(report_of, with_soft, prepare(model), state)


def rigid_accelerations(model: Model, state: SimState) -> Accelerations:
    """With the state's leading axes in front."""
    check_pair(model, state)
    return _solved(accelerations, False, prepare(model), state)[0]


def actuator_forces(model: Model, state: SimState) -> jax.Array:
    """With the state's leading axes in front."""
    check_pair(model, state)
    return _solved(readings.actuator_forces, False, prepare(model), state)[0]
