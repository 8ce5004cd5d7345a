"""The class of handle for the entities of each solver."""

from .entity import Entity
from .fem import FEMEntity
from .mpm import MPMEntity
from .pbd import PBDEntity
from .rigid import RigidEntity
from .smoke import SmokeEntity
from .sph import SPHEntity

HANDLES: dict[str, type[Entity]] = {
    "rigid": RigidEntity,
    "mpm": MPMEntity,
    "fem": FEMEntity,
    "pbd": PBDEntity,
    "sph": SPHEntity,
    "smoke": SmokeEntity,
}
