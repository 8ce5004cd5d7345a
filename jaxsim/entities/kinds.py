"""The class of handle for the entities of each solver."""

from .entity import Entity
from .fem import FEMEntity
from .mpm import MPMEntity
from .rigid import RigidEntity

HANDLES: dict[str, type[Entity]] = {"rigid": RigidEntity, "mpm": MPMEntity, "fem": FEMEntity}
