"""Reading the rigid contacts of a state."""

import jax

from ..solvers.rigid.contact_report import ContactReport, report
from .batching import over_tiles
from .model import Model
from .prepared import Prepared, prepare
from .state import SimState, check_pair
from .step import pull_on


@jax.jit
def _reports(prepared: Prepared, state: SimState) -> ContactReport:
    def one(env: tuple[list[jax.Array], SimState]) -> ContactReport:
        model, derived = Prepared(prepared.structure, prepared.shared, env[0]).unpack()
        assert model.rigid is not None and env[1].rigid is not None, "the caller has checked"
        pulled = derived["rigid"].replace(pull=pull_on("rigid", model, env[1]))
        return report(model.rigid, pulled, env[1].rigid)

    env = (prepared.varying, state)
    return one(env) if state.n_envs is None else over_tiles(one, env)


def rigid_contacts(model: Model, state: SimState) -> ContactReport | None:
    """With the state's batch axis in front. None if nothing in the scene can touch."""
    check_pair(model, state)
    if model.rigid is None or not model.rigid.structure.pairs:
        return None
    return _reports(prepare(model), state)
