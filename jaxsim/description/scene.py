"""Entities and force fields, and the scene that holds them."""

from typing import TYPE_CHECKING, Any, ClassVar, Literal

import pydantic

from ..force_fields import ForceField
from ..materials import Material, Tool
from ..morphs import Morph, Nowhere
from ..options import SceneOptions
from ..sensors import SensorOptions
from ..surfaces import Surface
from .records import (
    Record,
    digest,
)
from .rigid import RigidBodies
from .soft import Particles, Tetrahedra, Web

if TYPE_CHECKING:
    Body = Any  # the entity's solver tells which
else:
    Body = RigidBodies | Particles | Tetrahedra | Web


VisMode = Literal["visual", "collision", "particle", "recon"]


class EntityDescription(Record):
    name: str
    uid: str
    morph: pydantic.SerializeAsAny[Morph]
    material: pydantic.SerializeAsAny[Material]
    body: Body
    file_options: dict[str, dict[str, Any]]  # what its file asks for, by group of options
    surface: pydantic.SerializeAsAny[Surface] | None = None
    vis_mode: VisMode | None = None
    visualize_contact: bool = False

    @pydantic.field_validator("file_options")
    @classmethod
    def _as_options_hold_them(cls, groups: dict[str, dict[str, Any]]) -> dict[str, dict[str, Any]]:
        kinds: Any = {group: SceneOptions.model_fields[group].annotation for group in groups}
        checked = {group: kinds[group](**values) for group, values in groups.items()}
        return {g: {name: getattr(checked[g], name) for name in groups[g]} for g in groups}

    @property
    def solver(self) -> str:
        return self.material.solver

    @property
    def form(self) -> str:
        return str(self.body.form)

    @property
    def is_emitter(self) -> bool:
        return isinstance(self.morph, Nowhere)

    @property
    def is_tool(self) -> bool:
        return isinstance(self.material, Tool)


class FieldDescription(Record):
    """A force field. Models and states find its rows by name, as they do an entity's."""

    solver: ClassVar[str] = "fields"

    name: str
    uid: str
    field: pydantic.SerializeAsAny[ForceField]

    @property
    def form(self) -> str:
        return digest(f"field:{self.field._law};{len(getattr(self.field, 'params', ()))}")


class SensorDescription(Record):
    """Models and states find its rows by name, as they do an entity's."""

    solver: ClassVar[str] = "sensors"

    name: str
    uid: str
    options: pydantic.SerializeAsAny[SensorOptions]
    entity: str | None = None  # that it is on, or None for the world
    link: int = 0  # of that entity
    others: tuple[tuple[str, int], ...] = ()  # the entities and links that its options name

    @property
    def form(self) -> str:
        return digest(f"sensor:{type(self.options).__name__}")


class SceneDescription(Record):
    """The options, entities, force fields and sensors of a scene."""

    options: SceneOptions
    entities: tuple[EntityDescription, ...] = ()
    force_fields: tuple[FieldDescription, ...] = ()
    sensors: tuple[SensorDescription, ...] = ()
