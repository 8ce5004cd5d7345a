"""jaxsim: a differentiable physics simulator in pure JAX."""

from . import (
    envs,
    force_fields,
    handles,
    materials,
    morphs,
    optim,
    options,
    recorders,
    renderers,
    sensors,
    surfaces,
)
from .description import SceneDescription
from .errors import (
    AssetError,
    JaxsimError,
    JaxsimWarning,
    SceneError,
    SerializationError,
    SimulationError,
)
from .io.difference import state_diff
from .io.states import state_from_bytes, state_to_bytes
from .io.training import load_tree, save_tree
from .optim.gradient_check import check_gradient
from .runtime import init
from .scene.rollouts import save_trajectory
from .scene.scene import Scene
from .scene.trajectory import Trajectory
from .scene.values import with_values
from .sim.check import check
from .sim.hosts import gather
from .sim.model import Model
from .sim.rollout import rollout, scan
from .sim.state import SimState
from .sim.step import step
from .sim.tangent import TangentSpace, linearize
from .sim.trees import broadcast, combine, partition, randomize, reset, states_equal, take
from .solvers.core.status import Status
from .solvers.fem.state import FEMSolverState
from .solvers.mpm.state import MPMSolverState
from .solvers.pbd.state import PBDSolverState
from .solvers.rigid.state import RigidSolverState
from .solvers.smoke.state import SmokeSolverState
from .solvers.sph.state import SPHSolverState
from .version import __version__ as __version__
from .viewer.page import show

__all__ = [
    "AssetError",
    "FEMSolverState",
    "JaxsimError",
    "JaxsimWarning",
    "MPMSolverState",
    "Model",
    "PBDSolverState",
    "RigidSolverState",
    "SPHSolverState",
    "Scene",
    "SceneDescription",
    "SceneError",
    "SerializationError",
    "SimState",
    "SimulationError",
    "SmokeSolverState",
    "Status",
    "TangentSpace",
    "Trajectory",
    "broadcast",
    "check",
    "check_gradient",
    "combine",
    "envs",
    "force_fields",
    "gather",
    "handles",
    "init",
    "linearize",
    "load_tree",
    "materials",
    "morphs",
    "optim",
    "options",
    "partition",
    "randomize",
    "recorders",
    "renderers",
    "reset",
    "rollout",
    "save_trajectory",
    "save_tree",
    "scan",
    "sensors",
    "show",
    "state_diff",
    "state_from_bytes",
    "state_to_bytes",
    "states_equal",
    "step",
    "surfaces",
    "take",
    "with_values",
]
