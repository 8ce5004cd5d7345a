"""Taking out of a scene what is saved of it, and putting that into another."""

from ..entities.force_field import ForceFieldHandle
from ..entities.kinds import handle_of
from ..entities.sensor import Sensor
from ..entities.user_data import UserData, check_value
from ..errors import SceneError, SerializationError
from ..io.contents import Built, Contents, Note, Recipe
from ..sim.model import Model
from .core import SceneCore


class SceneContents(SceneCore):
    def _notes(self) -> list[Note]:
        held = [(owner, dict(data)) for owner, data in self._world.user_data.items() if data]
        if not held:
            return []
        names = {None: None} | {entity.uid: entity.name for entity in self._entities}
        notes = [Note(names[uid], part, i, data) for (uid, part, i), data in held if uid in names]
        for note in notes:  # a list or a dict may have changed since it was stored
            try:
                check_value(note.values, "user_data")
            except SceneError as error:
                owner = "the scene" if note.entity is None else f"entity {note.entity!r}"
                raise SerializationError(f"In {owner}, {error}") from None
        return sorted(notes, key=lambda n: (n.entity or "", n.part or "", n.idx_local or 0))

    def _take_notes(self, notes: list[Note]) -> None:
        uids = {None: None} | {entity.name: entity.uid for entity in self._entities}
        store = self._world.user_data
        for data in store.values():
            data.clear()
        for note in notes:
            owner = (uids[note.entity], note.part, note.idx_local)
            store.setdefault(owner, UserData()).assign(note.values)

    def _contents(self, *, with_state: bool = True) -> Contents:
        world, built = self._world, None
        world.require_alive()
        if self._recipe is None:
            entities = [entity.desc for entity in self._entities]
            self._recipe = Recipe(
                options=self._given,
                entities=entities,
                entities_added=self._added,
                fields_added=self._fields_added,
                force_fields=[field.desc for field in self._fields],
                sensors=[sensor.desc for sensor in self._sensors],
                cameras=[camera.desc for camera in self.cameras],
                lights=self.visualizer._lights,
                mesh_lights=self.visualizer._mesh_lights,
            )
        if with_state and self.is_built:
            self._require_fresh()
            built = Built(self.envs_offset, world.model, world.initial, world.state)
        return Contents(self._recipe, self._notes(), built)

    def _adopt(self, contents: Contents, as_built: Model | None) -> None:
        """Fill a new scene with what was saved of another."""
        recipe, notes, built = contents
        self._fields = [ForceFieldHandle(self._world, desc) for desc in recipe.force_fields]
        self._sensors = [Sensor(self._world, desc) for desc in recipe.sensors]
        self.visualizer._lights, self.visualizer._mesh_lights = recipe.lights, recipe.mesh_lights
        for camera in recipe.cameras:
            self._seen_by(camera)
        self._set_entities([handle_of(self._world, desc) for desc in recipe.entities])
        self._added, self._as_built = recipe.entities_added, as_built
        self._fields_added = recipe.fields_added
        self._take_notes(notes)
        if built:
            self._world.start(built.model, built.state, built.initial, self._uids)
            self.envs_offset = built.envs_offset
            self._open_viewer()
