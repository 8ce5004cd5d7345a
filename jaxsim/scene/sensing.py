"""Adding sensors to a scene, and reading them all."""

from typing import Any

from ..build.sensors import plan_of
from ..description import SceneDescription, SensorDescription
from ..entities.entity import Entity, Part, find
from ..entities.sensor import Sensor, read_all
from ..errors import SceneError
from ..sensors import SensorOptions
from ..sim.model import Model
from ..sim.state import SimState
from .members import SceneMembers, digest

_ANYWHERE = ("rays", "distance")  # these may be in the world, or on a kinematic entity


def _at(items: list[Any], index: int, what: str) -> Any:
    if index >= len(items):
        raise SceneError(f"{what} is {index}, but must be below {len(items)}.")
    return items[index]


def _on_link(options: Any, link: Any) -> Any:
    """The options of a sensor that was put on one link, and not on a whole entity."""
    if options.KIND == "file":
        raise SceneError("FromFile goes on an entity, not on a link. Choose sensors with names=.")
    if options.KIND != "joint_torque":
        return options
    if options.dofs_idx_local is not None:
        raise SceneError("Put a JointTorque on a link, or give dofs_idx_local=, but not both.")
    if not (dofs := [k for joint in link.joints for k in joint.dofs_idx_local]):
        raise SceneError(f"Link {link.name!r} has no joint. Put the JointTorque on one that has.")
    return options.replace(dofs_idx_local=dofs)


class SceneSensing(SceneMembers):
    def _link_of(self, anchor: Any, options: SensorOptions) -> Any:
        kind, entity, index = type(options).__name__, anchor, options.link_idx_local
        if anchor is not None and options.entity_idx is not None:
            raise SceneError("Give the entity or link, or entity_idx=, but not both.")
        if isinstance(anchor, Part) and anchor.kind == "links":
            if index is not None:
                raise SceneError("Give the link, or link_idx_local=, but not both.")
            entity, index = anchor.entity, anchor.idx_local
        elif options.entity_idx is not None:
            entity = _at(self._entities, options.entity_idx, "entity_idx")
        if entity is None and options.KIND in _ANYWHERE and index is None:
            return None
        solvers = ("rigid", "kinematic") if options.KIND in _ANYWHERE else ("rigid",)
        if not isinstance(entity, Entity) or entity.desc.solver not in solvers:
            raise SceneError(
                f"{kind} goes on a rigid entity or link, as in add_sensor(robot.base_link, "
                f"js.sensors.{kind}()), but got {entity!r}."
            )
        if entity not in self._entities:
            raise SceneError(f"Entity {entity.name!r} is not in this scene. Add it first.")
        owner: Any = entity
        return owner.base_link if index is None else _at(owner.links, index, "link_idx_local")

    def add_sensor(self, *arguments: Any, name: str | None = None) -> Sensor:
        """`add_sensor(options)`, or `add_sensor(entity or link, options)`.

        The options are one of `js.sensors`. In a built scene, call `rebuild` afterwards.
        """
        self._world.require_alive()
        anchor, options = (None, None, *arguments)[-2:]
        if (
            len(arguments) > 2
            or not isinstance(options, SensorOptions)
            or not hasattr(options, "KIND")
        ):
            raise SceneError(
                "add_sensor takes one of js.sensors, such as IMU(), and before it the entity or "
                f"link that it is on; got {arguments!r}."
            )
        link = self._link_of(anchor, options)
        if isinstance(anchor, Part) or options.link_idx_local is not None:
            options = _on_link(options, link)
        links = [own for e in self.entities if e.desc.solver == "rigid" for own in e.links]
        tracked = [
            _at(links, k, "track_link_idx") for k in getattr(options, "track_link_idx", None) or ()
        ]
        name = self._free_name(type(options).__name__.lower()) if name is None else name
        self._require_free(name)
        desc = SensorDescription(
            name=name,
            uid=digest("sensor", str(name), self._fields_added),
            options=options.replace(entity_idx=None, link_idx_local=None),
            entity=link and link.entity.name,
            link=link.idx_local if link else 0,
            others=[(own.entity.name, own.idx_local) for own in tracked],
        )
        entities = [entity.desc for entity in self._entities]
        # Until the build, a file may yet change the time step that a delay must fit.
        undelayed = desc.replace(options=options.replace(delay=0.0))
        plan_of(undelayed, SceneDescription(options=self._options, entities=entities))
        self._sensors.append(Sensor(self._world, desc))
        self._fields_added += 1
        self._set_entities(self.entities)
        return self._sensors[-1]

    def remove_sensor(self, sensor: Sensor | str) -> None:
        """Remove one, by handle or name. In a built scene, call `rebuild` afterwards."""
        found = sensor if isinstance(sensor, Sensor) else self.get_sensor(sensor)
        if found not in self._sensors:
            raise SceneError(f"{found!r} is not in this scene. See scene.sensors.")
        self._sensors.remove(found)
        self._set_entities(self.entities)

    def get_sensor(self, name: str) -> Sensor:
        return find(self._sensors, name, "sensor", "the scene")

    @property
    def sensors(self) -> list[Sensor]:
        return list(self._sensors)

    def read_sensors(
        self,
        envs_idx: Any = None,
        *,
        is_ground_truth: bool = False,
        state: SimState | None = None,
        model: Model | None = None,
    ) -> dict[str, Any]:
        """The reading of each sensor, by its name. They share the work of contacts and rays."""
        if not self._sensors:
            return {}
        found = read_all(self._sensors, bool(is_ground_truth), envs_idx, state, model)
        return {sensor.name: reading for sensor, reading in zip(self._sensors, found)}
