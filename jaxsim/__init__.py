"""jaxsim: a differentiable physics simulator in pure JAX."""

from . import materials, morphs, options
from .description import SceneDescription
from .errors import (
    AssetError,
    JaxsimError,
    JaxsimWarning,
    SceneError,
    SerializationError,
    SimulationError,
)
from .runtime import init
from .scene.scene import Scene
from .sim.check import check
from .sim.model import Model
from .sim.rollout import rollout, scan
from .sim.state import SimState
from .sim.step import step
from .sim.trees import broadcast, combine, partition, randomize, reset, states_equal, take
from .solvers.core.status import Status
from .solvers.rigid.state import RigidSolverState

__version__ = "0.1.0"

__all__ = [
    "AssetError",
    "JaxsimError",
    "JaxsimWarning",
    "Model",
    "RigidSolverState",
    "Scene",
    "SceneDescription",
    "SceneError",
    "SerializationError",
    "SimState",
    "SimulationError",
    "Status",
    "broadcast",
    "check",
    "combine",
    "init",
    "materials",
    "morphs",
    "options",
    "partition",
    "randomize",
    "reset",
    "rollout",
    "scan",
    "states_equal",
    "step",
    "take",
]
