"""Reading the contacts of a state's rigid links."""

import functools
from typing import Any

import jax
import jax.numpy as jnp

from ..solvers.rigid.contact_report import ContactReport, report
from .batching import over_tiles
from .coupled import pull_on, soft_wrench
from .model import Model
from .prepared import Prepared, prepare
from .state import SimState, check_pair


def _blank(lead: tuple[int, ...], dtype: Any) -> ContactReport:
    vectors, depth = jnp.zeros((*lead, 0, 3), dtype), jnp.zeros((*lead, 0), dtype)
    geoms = jnp.zeros((*lead, 0, 2), jnp.int32)
    return ContactReport(depth > 0, geoms, vectors, vectors, depth, vectors, vectors)


@functools.partial(jax.jit, static_argnums=0)
def _reports(with_soft: bool, prepared: Prepared, state: SimState) -> tuple[ContactReport, Any]:
    def one(env: tuple[list[jax.Array], SimState]) -> tuple[ContactReport, Any]:
        model, derived = Prepared(prepared.structure, prepared.shared, env[0]).unpack()
        own, wrench = env[1].rigid, None
        assert model.rigid is not None and own is not None, "the caller has checked"
        if with_soft or (model.coupling is not None and model.coupling.structure.rigid_yields):
            wrench = soft_wrench(model, derived, env[1])
            own = own.replace(links_wrench=own.links_wrench + wrench)
        if not model.rigid.structure.pairs:
            return _blank((), model.dt.dtype), wrench
        pulled = derived["rigid"].replace(pull=pull_on("rigid", model, env[1]))
        return report(model.rigid, pulled, own), wrench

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
    return _reports(with_soft, prepare(model), state)
