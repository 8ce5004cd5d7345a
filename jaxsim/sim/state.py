"""`SimState`: everything that the future of a scene depends on."""

import jax
from jax import Array

from ..errors import SceneError
from ..solvers.core.pytree import Struct, array, static
from ..solvers.coupling.model import CouplingState
from ..solvers.fem.state import FEMSolverState
from ..solvers.fields.model import FieldsState
from ..solvers.mpm.state import MPMSolverState
from ..solvers.pbd.state import PBDSolverState
from ..solvers.rigid.state import RigidSolverState
from ..solvers.smoke.state import SmokeSolverState
from ..solvers.sph.state import SPHSolverState
from .layout import Layout
from .model import Model
from .sensors.model import SensorsState


class SimState(Struct):
    """An immutable pytree. In a batch, every leaf has a leading axis of environments."""

    layout: Layout = static()
    time: Array = array(0)  # s
    time_remainder: Array = array(0)  # what rounding left out of `time`
    steps: Array = array(0)
    status: Array = array(0)  # `Status` bits; 0 when healthy
    rigid: RigidSolverState | None = None
    mpm: MPMSolverState | None = None
    fem: FEMSolverState | None = None
    pbd: PBDSolverState | None = None
    sph: SPHSolverState | None = None
    smoke: SmokeSolverState | None = None
    kinematic: RigidSolverState | None = None
    fields: FieldsState | None = None
    sensors: SensorsState | None = None
    coupling: CouplingState | None = None

    @property
    def n_envs(self) -> int | None:
        """The size of the batch, or None for a single environment."""
        return self.status.shape[-1] if self.status.ndim else None


def describe_batch(n_envs: int | None) -> str:
    return "no batch axis" if n_envs is None else f"{n_envs} environments"


def check_pair(model: Model, state: SimState) -> None:
    """Refuse a model and a state that cannot be used together."""
    if not isinstance(model, Model) or not isinstance(state, SimState):
        raise SceneError(
            f"Expected a Model and then a SimState, as scene.build() returns them, but got "
            f"{type(model).__name__} and {type(state).__name__}."
        )
    if model.layout != state.layout:
        difference = model.layout.difference(state.layout)
        raise SceneError(f"Beside the model, the state {difference}. Take both from one build.")
    if model.n_envs not in (None, state.n_envs):
        raise SceneError(
            f"The model has parameters for {model.n_envs} environments, but the state has "
            f"{describe_batch(state.n_envs)}. Match them with js.broadcast or js.take."
        )
    if jax.dtypes.canonicalize_dtype(model.dt.dtype) != model.dt.dtype:
        raise SceneError(
            'The model is float64, but 64-bit mode is off. Call js.init(precision="64").'
        )
    if model.dt.dtype != state.time.dtype:
        raise SceneError(
            f"The model is {model.dt.dtype} but the state is {state.time.dtype}. Build both after "
            "js.init(precision=)."
        )
