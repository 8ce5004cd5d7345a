"""The class of handle for the entities of each solver."""

from ..description import EntityDescription
from .entity import Entity
from .fem import FEMEntity
from .kinematic import KinematicEntity
from .mpm import MPMEntity
from .pbd import PBDEntity
from .rigid import RigidEntity
from .smoke import SmokeEntity
from .sph import SPHEntity
from .tool import ToolEntity
from .world import World

HANDLES: dict[str, type[Entity]] = {
    "rigid": RigidEntity,
    "mpm": MPMEntity,
    "fem": FEMEntity,
    "pbd": PBDEntity,
    "sph": SPHEntity,
    "smoke": SmokeEntity,
    "kinematic": KinematicEntity,
}


def handle_of(world: World, desc: EntityDescription) -> Entity:
    return (ToolEntity if desc.is_tool else HANDLES[desc.solver])(world, desc)
