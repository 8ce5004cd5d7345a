"""The class of handle for the entities of each solver."""

from .entity import Entity
from .rigid import RigidEntity

HANDLES: dict[str, type[Entity]] = {"rigid": RigidEntity}
