"""Reading what takes a solve: the contacts, accelerations and actuators of rigid links."""

import functools
from collections.abc import Callable
from typing import Any

import jax
import jax.numpy as jnp

from ..solvers.rigid import readings
from ..solvers.rigid.accelerations import Accelerations, accelerations
from ..solvers.rigid.contact_report import ContactReport, report
from ..solvers.rigid.forward import Derived
from ..solvers.rigid.model import RigidModel
from ..solvers.rigid.state import RigidSolverState
from .batching import over_tiles
from .coupled import pull_on, soft_wrench
from .model import Model
from .prepared import Prepared, prepare
from .state import SimState, check_pair


def _report(model: RigidModel, derived: Derived, state: RigidSolverState) -> ContactReport:
    if model.structure.pairs:
        return report(model, derived, state)
    vectors, depth = jnp.zeros((0, 3), state.qpos.dtype), jnp.zeros(0, state.qpos.dtype)
    geoms = jnp.zeros((0, 2), jnp.int32)
    return ContactReport(depth > 0, geoms, vectors, vectors, depth, vectors, vectors)


@functools.partial(jax.jit, static_argnums=(0, 1))
def _solved(
    read: Callable[..., Any], with_soft: bool, prepared: Prepared, state: SimState
) -> tuple[Any, Any]:
    """`read(model, derived, state)` of the rigid solver, under all that acts on it in a step."""

    def one(env: tuple[list[jax.Array], SimState]) -> tuple[Any, Any]:
        model, derived = Prepared(prepared.structure, prepared.shared, env[0]).unpack()
        own, wrench = env[1].rigid, None
        assert model.rigid is not None and own is not None, "the caller has checked"
        if with_soft or (model.coupling is not None and model.coupling.structure.rigid_yields):
            wrench = soft_wrench(model, derived, env[1])
            own = own.replace(links_wrench=own.links_wrench + wrench)
        pulled = derived["rigid"].replace(pull=pull_on("rigid", model, env[1]))
        return read(model.rigid, pulled, own), wrench

    def stacked(state: SimState) -> Any:
        if state.status.ndim > 1:
            return jax.lax.map(stacked, state)
        env = (prepared.varying, state)
        return over_tiles(one, env) if state.status.ndim else one(env)

    return stacked(state)


def rigid_contacts(
    model: Model, state: SimState, *, with_soft: bool = False
) -> tuple[ContactReport, Any]:
    """With the state's leading axes in front. It has no slots if no rigid shapes can touch.

    With `with_soft`, the second result is the force and torque of soft material on each link.
    """
    check_pair(model, state)
    return _solved(_report, with_soft, prepare(model), state)


def rigid_accelerations(model: Model, state: SimState) -> Accelerations:
    """With the state's leading axes in front."""
    check_pair(model, state)
    return _solved(accelerations, False, prepare(model), state)[0]


def actuator_forces(model: Model, state: SimState) -> jax.Array:
    """With the state's leading axes in front."""
    check_pair(model, state)
    return _solved(readings.actuator_forces, False, prepare(model), state)[0]
