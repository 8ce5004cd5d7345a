"""What a scene is made of: entities, emitters and force fields."""

import hashlib
import itertools
from collections.abc import Sequence
from pathlib import PurePath
from typing import Any

from ..assets.load import describe, describe_stage
from ..assets.variants import combined
from ..build.catalogue import with_looks
from ..build.options import resolve
from ..build.rigid_trees import attachments
from ..description import EntityDescription, FieldDescription
from ..entities.emitter import Emitter
from ..entities.entity import Entity, find
from ..entities.force_field import ForceFieldHandle, check_field
from ..entities.kinds import handle_of
from ..entities.sensor import Sensor
from ..entities.world import World
from ..errors import SceneError
from ..force_fields import ForceField
from ..io.contents import Recipe
from ..materials import PBD, SPH, Material
from ..materials.continuum import Particulate
from ..morphs import USD, Morph, Nowhere
from ..options import SceneOptions
from ..surfaces import Surface
from . import inputs


def digest(*parts: object) -> str:
    return hashlib.sha256(repr(parts).encode()).hexdigest()[:16]


def _check_surface(surface: object) -> None:
    if not isinstance(surface, Surface | None):
        raise SceneError(f"surface must be one of js.surfaces, or None; got {surface!r}.")


class SceneMembers:
    def __init__(self, options: SceneOptions) -> None:
        self._given = self._options = options
        self._world = World(self)
        self._entities: list[Entity] = []
        self._fields: list[ForceFieldHandle] = []
        self._sensors: list[Sensor] = []
        self._added = self._fields_added = 0
        self._stale = False
        self._recipe: Recipe | None = None

    @property
    def is_built(self) -> bool:
        return self._world.is_built

    @property
    def _members(self) -> list[Entity | ForceFieldHandle | Sensor]:
        return [*self._entities, *self._fields, *self._sensors]

    @property
    def _uids(self) -> frozenset[str]:
        return frozenset(member.uid for member in self._members)

    def add_entity(
        self,
        morph: Morph | Sequence[Morph],
        material: Material | None = None,
        surface: Surface | None = None,
        *,
        name: str | None = None,
        vis_mode: str | None = None,
        visualize_contact: bool = False,
    ) -> Any:
        """Read a morph's files and add it. In a built scene, call `rebuild` afterwards.

        A list of morphs of one link each gives each environment one of them, in equal runs.

        `vis_mode` is what is drawn: its "visual" or its "collision" shapes, a ball for each
        "particle", or a surface that is reconstructed round those ("recon"). `visualize_contact`
        draws the forces of its contacts with rigid shapes.

        Returns:
            A handle, such as a `RigidEntity`.
        """
        self._world.require_alive()
        morphs: Any = morph if isinstance(morph, list | tuple) and morph else [morph]
        if not all(isinstance(each, Morph) for each in morphs):
            raise SceneError(f"morph must be one of js.morphs, such as Sphere(); got {morph!r}.")
        _check_surface(surface)
        if name is None:
            name = self._free_name(
                PurePath(getattr(morphs[0], "file", None) or type(morphs[0]).__name__.lower()).stem
            )
        uid = self._next_uid(name)
        descs = [describe(name, uid, each, material, self._options) for each in morphs]
        desc = combined(descs) if len(descs) > 1 else descs[0]
        return self._add(with_looks(desc, surface, vis_mode, visualize_contact))

    def add_stage(
        self, morph: USD, material: Material | None = None, surface: Surface | None = None
    ) -> list[Any]:
        """Add each mechanism and each loose body of a USD stage as an entity of its own.

        Each is named after its prim. Static shapes come first, as one entity named after the file.
        """
        self._world.require_alive()
        if not isinstance(morph, USD):
            raise SceneError(f"add_stage takes a js.morphs.USD; got {morph!r}. Use add_entity.")
        _check_surface(surface)
        added = []
        for desc in describe_stage(morph, material):
            name = self._free_name(desc.name)
            added.append(
                self._add(desc.replace(name=name, uid=self._next_uid(name), surface=surface))
            )
        return added

    def add_emitter(
        self,
        material: Material,
        max_particles: int = 20000,
        surface: Surface | None = None,
        *,
        name: str | None = None,
        vis_mode: str | None = None,
    ) -> Emitter:
        """Add a source of particles. They are its `entity`, and all cost time even while off.

        Args:
            material: Any of MPM or SPH, `PBD.Liquid` or `PBD.Particle`.
            max_particles: How many it has. When all are in use, it takes the oldest again.
            surface: How they look.
            name: Of its entity.
            vis_mode: "particle", or "recon" for a surface round them.
        """
        if not isinstance(material, Particulate | SPH.Liquid | PBD.Liquid | PBD.Particle):
            raise SceneError(
                "An emitter takes an MPM or SPH material, PBD.Liquid or PBD.Particle, but got "
                f"{material!r}."
            )
        morph = Nowhere(n_particles=inputs.count(max_particles, "max_particles", 1))
        name = self._free_name("emitter") if name is None else name
        return Emitter(self.add_entity(morph, material, surface, name=name, vis_mode=vis_mode))

    def add_force_field(self, field: ForceField, *, name: str | None = None) -> ForceFieldHandle:
        """Add a field that acts on every solver, switched on. In a built scene, then `rebuild`."""
        self._world.require_alive()
        check_field(field)
        name = self._free_name(field._law) if name is None else name
        self._require_free(name)
        desc = FieldDescription(
            name=name, uid=digest("field", str(name), self._fields_added), field=field
        )
        self._fields.append(ForceFieldHandle(self._world, desc))
        self._fields_added += 1
        self._set_entities(self.entities)
        return self._fields[-1]

    def remove_force_field(self, field: ForceFieldHandle | str) -> None:
        """Remove one, by handle or name. In a built scene, call `rebuild` afterwards."""
        found = field if isinstance(field, ForceFieldHandle) else self.get_force_field(field)
        if found not in self._fields:
            raise SceneError(f"{found!r} is not in this scene. See scene.force_fields.")
        self._fields.remove(found)
        self._set_entities(self.entities)

    def get_force_field(self, name: str) -> ForceFieldHandle:
        return find(self._fields, name, "force field", "the scene")

    def copy_entity(self, entity: Entity, *, name: str | None = None) -> Any:
        """Add an entity as it was added to another scene, or to this one. No file is read."""
        self._world.require_alive()
        if not isinstance(entity, Entity):
            raise SceneError(f"copy_entity takes an entity's handle, but got {entity!r}.")
        name = entity.name if name is None else name
        return self._add(entity.desc.replace(uid=self._next_uid(name), name=name))

    def _free_name(self, stem: str) -> str:
        taken = {member.name for member in self._members}
        return next(name for k in itertools.count() if (name := f"{stem}_{k}") not in taken)

    def _require_free(self, name: str) -> None:
        if not isinstance(name, str) or not name:
            raise SceneError(f"name must be a string that is not empty, but got {name!r}.")
        if any(member.name == name for member in self._members):
            kind = "an entity" if name in self.entity_names else "a force field or a sensor"
            raise SceneError(f"There is already {kind} named {name!r}. Choose another name.")

    def _next_uid(self, name: str) -> str:
        self._require_free(name)
        return digest(str(name), self._added)

    def _add(self, desc: EntityDescription) -> Entity:
        entity = handle_of(self._world, desc)
        self._set_entities([*self._entities, entity])
        self._added += 1
        return entity

    def remove_entity(self, entity: Entity | Emitter | str) -> None:
        """Remove an entity, by handle or name. In a built scene, call `rebuild` afterwards."""
        entity = entity.entity if isinstance(entity, Emitter) else entity
        found = entity if isinstance(entity, Entity) else self.get_entity(entity)
        if found not in self._entities:
            raise SceneError(f"Entity {found.name!r} is not in this scene. See scene.entities.")
        for own in (sensor.desc for sensor in self._sensors):
            if found.name in (own.entity, *dict(own.others)):
                raise SceneError(
                    f"Sensor {own.name!r} needs entity {found.name!r}. Call remove_sensor first."
                )
        self._set_entities([other for other in self._entities if other is not found])

    def _mount(self, entity: Any, desc: EntityDescription) -> None:
        """Attach an entity. It moves behind its parent, with all that is attached to it."""
        parent, moving = desc.body.mount.entity, {entity.name}
        for other in self._entities:
            if (mount := getattr(other.desc.body, "mount", None)) and mount.entity in moving:
                moving.add(other.name)
        if parent in moving:
            raise SceneError(f"Entity {entity.name!r} cannot carry itself. Choose another parent.")
        place = self.entity_names.index(parent) + 1
        ahead = sorted(self._entities[:place], key=lambda other: other.name in moving)
        built = entity.uid in self._world.uids  # then it is new to the next build
        entity._become(desc.replace(uid=digest(desc.uid, parent)) if built else desc)
        self._set_entities(ahead + self._entities[place:])

    def _set_entities(self, entities: list[Entity]) -> None:
        attachments([entity.desc for entity in entities if entity.desc.solver == "rigid"])
        self._options = resolve(self._given, [entity.desc for entity in entities])
        self._entities[:], self._recipe = entities, None
        self._stale = self.is_built and self._uids != self._world.uids

    def get_entity(self, name: str | None = None, *, uid: str | None = None) -> Any:
        """The entity with this name, or this uid."""
        if (name is None) == (uid is None):
            raise SceneError("Give either a name or uid=.")
        if name is not None:
            return find(self._entities, name, "entity", "the scene")
        for entity in self._entities:
            if entity.uid == uid:
                return entity
        raise SceneError(f"There is no entity with uid {uid!r}. See scene.entities.")

    @property
    def entities(self) -> list[Any]:
        return list(self._entities)

    @property
    def entity_names(self) -> list[str]:
        return [entity.name for entity in self._entities]

    @property
    def emitters(self) -> list[Emitter]:
        return [Emitter(entity) for entity in self.entities if entity.desc.is_emitter]

    @property
    def force_fields(self) -> list[ForceFieldHandle]:
        return list(self._fields)
