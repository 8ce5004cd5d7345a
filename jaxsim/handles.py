"""The types of what jaxsim hands out, for annotations and `isinstance`. Users do not make them."""

from .entities.emitter import Emitter
from .entities.entity import Entity
from .entities.fem import FEMEntity
from .entities.force_field import ForceFieldHandle
from .entities.kinematic import KinematicEntity
from .entities.mpm import MPMEntity
from .entities.pbd import PBDEntity
from .entities.rigid import RigidEntity
from .entities.rigid_geom import RigidGeom
from .entities.rigid_mechanisms import RigidEquality, RigidSite, RigidTendon
from .entities.rigid_parts import KinematicJoint, KinematicLink, RigidJoint, RigidLink, RigidVisGeom
from .entities.sensor import Sensor
from .entities.smoke import Jet, SmokeEntity
from .entities.sph import SPHEntity
from .entities.tool import ToolEntity, ToolGeom
from .io.difference import Difference, StateDiff
from .optim.gradient_check import Comparison, GradientReport
from .render.camera import Camera
from .render.debug import DebugObject
from .render.picture import Images
from .scene.solvers import RigidSolverHandle, SolverHandle, ToolSolverHandle
from .scene.tape import Gradients
from .viewer.viewer import Viewer

__all__ = [
    "Camera",
    "Comparison",
    "DebugObject",
    "Difference",
    "Emitter",
    "Entity",
    "FEMEntity",
    "ForceFieldHandle",
    "GradientReport",
    "Gradients",
    "Images",
    "Jet",
    "KinematicEntity",
    "KinematicJoint",
    "KinematicLink",
    "MPMEntity",
    "PBDEntity",
    "RigidEntity",
    "RigidEquality",
    "RigidGeom",
    "RigidJoint",
    "RigidLink",
    "RigidSite",
    "RigidSolverHandle",
    "RigidTendon",
    "RigidVisGeom",
    "SPHEntity",
    "Sensor",
    "SmokeEntity",
    "SolverHandle",
    "StateDiff",
    "ToolEntity",
    "ToolGeom",
    "ToolSolverHandle",
    "Viewer",
]
