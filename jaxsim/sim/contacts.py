"""Reading the rigid contacts of a state."""

from typing import Any

import jax
import jax.numpy as jnp

from ..solvers.rigid.contact_report import ContactReport, report
from .batching import over_tiles
from .coupled import pull_on
from .model import Model
from .prepared import Prepared, prepare
from .state import SimState, check_pair


@jax.jit
def _reports(prepared: Prepared, state: SimState) -> ContactReport:
    def one(env: tuple[list[jax.Array], SimState]) -> ContactReport:
        model, derived = Prepared(prepared.structure, prepared.shared, env[0]).unpack()
        assert model.rigid is not None and env[1].rigid is not None, "the caller has checked"
        pulled = derived["rigid"].replace(pull=pull_on("rigid", model, env[1]))
        return report(model.rigid, pulled, env[1].rigid)

    def stacked(state: SimState) -> Any:
        if state.status.ndim > 1:
            return jax.lax.map(stacked, state)
        env = (prepared.varying, state)
        return over_tiles(one, env) if state.status.ndim else one(env)

    return stacked(state)


def rigid_contacts(model: Model, state: SimState) -> ContactReport:
    """With the state's leading axes in front. It has no slots if nothing in the scene can touch."""
    check_pair(model, state)
    if model.rigid is not None and model.rigid.structure.pairs:
        return _reports(prepare(model), state)
    slots = (*state.status.shape, 0)
    vectors, depth = jnp.zeros((*slots, 3), state.time.dtype), jnp.zeros(slots, state.time.dtype)
    geoms = jnp.zeros((*slots, 2), jnp.int32)
    return ContactReport(depth > 0, geoms, vectors, vectors, depth, vectors, vectors)
