"""The model and the state of sensors, from their descriptions, in NumPy."""

import math
import zlib
from collections.abc import Iterator
from typing import Any, NamedTuple

import jax.numpy as jnp
import numpy as np

from ..assets.rotations import from_euler, multiply, to_matrix
from ..description import IDENTITY, ZERO, SceneDescription, SensorDescription, Site
from ..errors import SceneError, suggestion
from ..runtime import host_memory
from ..sensors import FLAWS
from ..sim.layout import Layout
from ..sim.posture import first_link
from ..sim.sensors.model import (
    FileSensorSpec,
    Frame,
    SensorsModel,
    SensorSpec,
    SensorsState,
    SensorsStructure,
)
from ..sim.state import SimState
from ..solvers.geometry.shapes import ShapeType
from .catalogue import Catalogue, catalogue_of
from .collision_pairs import Placed, placed_geoms
from .coupling import obstacles_of
from .figures import figures_of

_PREFIXES = {"lin_acc": "acc_", "ang_vel": "gyro_", "mag": "mag_"}
_EXACT = ("depth", "pos", "quat")  # fields that have no flaws
_ACCELERATED = ("imu", "accelerometer", "framelinacc", "frameangacc")


class Plan(NamedTuple):
    """What follows from one sensor's options."""

    fields: dict[str, tuple[int, ...]]
    flaws: dict[str, np.ndarray]  # for each channel
    beams: np.ndarray
    numbers: tuple[float, ...]
    delay: int
    n_past: int  # readings

    @property
    def n_channels(self) -> int:
        return len(self.flaws["bias"])


def _body(sensor: SensorDescription, scene: SceneDescription) -> Any:
    return next(entity.body for entity in scene.entities if entity.name == sensor.entity)


def _declared(sensor: SensorDescription, scene: SceneDescription) -> list[Any]:
    own = {declared.name: declared for declared in _body(sensor, scene).sensors}
    if not own:
        raise SceneError(f"Entity {sensor.entity!r} has no sensors from a file. See jaxsim check.")
    for name in (names := getattr(sensor.options, "names") or own):  # noqa: B009
        if name not in own:
            raise SceneError(f"{sensor.entity!r} has no sensor {name!r}. {suggestion(name, own)}")
    return [own[name] for name in dict.fromkeys(names)]


def _dofs(sensor: SensorDescription, scene: SceneDescription) -> tuple[int, ...]:
    count = _body(sensor, scene).topology.n_dofs
    chosen = getattr(sensor.options, "dofs_idx_local") or tuple(range(count))  # noqa: B009
    if not chosen or max(chosen) >= count:
        raise SceneError(
            f"Entity {sensor.entity!r} has {count} degrees of freedom. A JointTorque needs some, "
            "and its dofs_idx_local must be below that."
        )
    return chosen


def _measured(sensor: SensorDescription, scene: SceneDescription) -> tuple[Any, Any, Any]:
    """Its fields, its beams and its numbers."""
    own: Any = sensor.options
    match own.KIND:
        case "imu":
            return dict.fromkeys(_PREFIXES, (3,)), (), own.magnetic_field
        case "contact" | "contact_force":
            return {"force": () if own.KIND == "contact" else (3,)}, (), ()
        case "joint_torque":
            return {"torque": (len(_dofs(sensor, scene)),)}, (), ()
        case "distance":
            beams = np.pad(own.probe_local_pos, ((0, 0), (0, 3)))
            return {"distance": (len(beams),)}, beams, (own.probe_radius,)
        case "tactile":
            axes = (side * ((np.arange(n) + 0.5) / n - 0.5) for side, n in zip(own.size, own.shape))
            x, y = np.meshgrid(*axes, indexing="ij")
            beams = np.stack(np.broadcast_arrays(x, y, -own.thickness, 0, 0, 1), axis=-1)
            numbers = (own.size[0] / 2, own.size[1] / 2, own.thickness)
            return {"depth": own.shape, "force": (*own.shape, 3)}, beams, numbers
        case "rays":
            beams = np.concatenate(own.pattern.rays(), axis=-1)
            fields = {"distances": beams.shape[:-1], "pos": (3,), "quat": (4,)}
            return fields, beams, (own.min_range, own.max_range)
    return {declared.name: (declared.size,) for declared in _declared(sensor, scene)}, (), ()


def _flaws(own: Any, fields: dict[str, tuple[int, ...]], flaw: str) -> Iterator[np.ndarray]:
    for field, shape in fields.items():
        name = _PREFIXES[field] + flaw if own.KIND == "imu" else flaw
        value = 0.0 if field in _EXACT and own.KIND != "file" else getattr(own, name)
        if np.shape(value) not in ((), shape[-1:]):
            raise SceneError(
                f"{type(own).__name__}: {name} has {len(value)} numbers, but {field!r} has the "  # type: ignore[arg-type]
                f"shape {shape}. Give one, or one for each place along its last axis."
            )
        yield np.broadcast_to(value, shape).ravel()


def plan_of(sensor: SensorDescription, scene: SceneDescription) -> Plan:
    own, dt = sensor.options, scene.options.sim.dt
    if abs((steps := own.delay / dt) - round(steps)) > 1e-3:
        raise SceneError(
            f"Sensor {sensor.name!r} has delay={own.delay:g}, which is no whole number of steps of "
            f"{dt:g} s. Use {math.floor(steps) * dt:g} or {math.ceil(steps) * dt:g}."
        )
    fields, beams, numbers = _measured(sensor, scene)
    flaws = {flaw: np.concatenate([*_flaws(own, fields, flaw)]).astype(float) for flaw in FLAWS}
    n_past = round(steps) + max(own.history_length - 1, 0)
    if 32 * n_past * len(flaws["bias"]) > host_memory():
        raise SceneError(
            f"Sensor {sensor.name!r} would keep {n_past:,} readings, more than memory holds. Lower "
            "its delay or history_length."
        )
    return Plan(fields, flaws, np.reshape(beams, (-1, 6)), numbers, round(steps), n_past)


def row_counts(sensor: SensorDescription, scene: SceneDescription) -> dict[str, int]:
    plan = plan_of(sensor, scene)
    return {"sensors": 1, "channels": plan.n_channels, "memory": plan.n_past * plan.n_channels}


class _Builder:
    def __init__(self, scene: SceneDescription, layout: Layout) -> None:
        self.scene, self.layout, self.names = scene, layout, [e.name for e in scene.entities]
        self.felt: list[Placed] = []
        self._catalogue: Catalogue | None = None

    def hidden(self, entity: str | None, link: int) -> tuple[int, ...]:
        """The labels of a link's shapes. Only once this is called does the model hold figures."""
        self._catalogue = self._catalogue or catalogue_of(
            self.scene.entities, self.layout, touched=True
        )
        own = (None if entity is None else self.names.index(entity), link)
        return tuple(k for k, label in enumerate(self._catalogue.labels) if label[:2] == own)

    def tracked(self, sensor: SensorDescription) -> tuple[int, ...]:
        rigid = [entity for entity in self.scene.entities if entity.solver == "rigid"]
        found = [
            item
            for item in (placed_geoms(rigid) if rigid else ())
            if (
                (item.entity.name, item.geom.link) in sensor.others
                if sensor.others
                else item.entity.name != sensor.entity
            )
        ]
        if not found:
            raise SceneError(
                f"Sensor {sensor.name!r} has no rigid shape to measure a distance to. Add one, or "
                "name links that collide in track_link_idx=."
            )
        self.felt += [item for item in found if item.geom.type != ShapeType.PLANE]
        return tuple(item.row for item in found)

    def declared(self, sensor: SensorDescription) -> Iterator[FileSensorSpec]:
        body, rows = _body(sensor, self.scene), self.layout.by_name[str(sensor.entity)].rows

        def frame(site: Site | None) -> Frame:
            if site is None:
                return Frame(-1, ZERO, IDENTITY)
            if site.link >= 0:
                return Frame(rows("links")[site.link], site.pos, site.quat)
            pos, quat = body.pos + to_matrix(body.quat) @ site.pos, multiply(body.quat, site.quat)
            return Frame(-1, tuple(pos.tolist()), tuple(quat.tolist()))

        for own in _declared(sensor, self.scene):
            kind = "qs" if own.kind in ("jointpos", "ballquat") else "dofs"
            kind = {"tend": "tendons", "actu": "actuators"}.get(own.kind[:4], kind)
            hidden = self.hidden(sensor.entity, own.frame.link) if own.kind == "rangefinder" else ()
            places = frame(own.frame), frame(own.reference), rows(kind).start + own.row
            yield FileSensorSpec(own.kind, *places, own.numbers, own.cutoff, hidden)

    def spec(self, sensor: SensorDescription, plan: Plan, first_beam: int) -> SensorSpec:
        kind, rows, entity = (
            sensor.options.KIND,
            self.layout.by_name[sensor.name].rows,
            sensor.entity,
        )
        more: dict[str, Any] = {}
        if kind in ("rays", "tactile"):
            more["hidden"] = self.hidden(entity, sensor.link)
        elif kind == "distance":
            more["rows"] = self.tracked(sensor)
        elif kind == "joint_torque":
            dofs = self.layout.by_name[str(entity)].rows("dofs")
            more["rows"] = tuple(dofs[k] for k in _dofs(sensor, self.scene))
        elif kind == "file":
            more["file"] = tuple(self.declared(sensor))
        return SensorSpec(
            kind,
            -1 if entity is None else first_link(self.layout, entity) + sensor.link,
            tuple(plan.fields.items()),
            rows("channels"),
            rows("memory"),
            range(first_beam, first_beam + len(plan.beams)),
            plan.delay,
            sensor.options.history_length,
            bool(plan.flaws["random_walk"].any()),
            plan.numbers,
            **more,
        )


def build(scene: SceneDescription, layout: Layout) -> tuple[SensorsModel, SensorsState]:
    builder, options = _Builder(scene, layout), [sensor.options for sensor in scene.sensors]
    plans = [plan_of(sensor, scene) for sensor in scene.sensors]
    starts = np.cumsum([0, *(len(plan.beams) for plan in plans)]).tolist()
    specs = tuple(map(builder.spec, scene.sensors, plans, starts))
    flaws: Any = {flaw: np.concatenate([plan.flaws[flaw] for plan in plans]) for flaw in FLAWS}
    bias, catalogue = flaws.pop("bias"), builder._catalogue
    turns = [from_euler(np.radians(getattr(own, "euler_offset", ZERO))) for own in options]
    arrays: Any = {
        "offset_pos": np.array([getattr(own, "pos_offset", ZERO) for own in options], float),
        "offset_quat": np.array(turns),
        "beams": np.concatenate([plan.beams for plan in plans]).astype(float),
    }
    model = SensorsModel(
        SensorsStructure(specs, len(catalogue.labels) if catalogue else 0),
        **arrays | flaws,
        figures=figures_of(catalogue) if catalogue else None,
        obstacles=obstacles_of(builder.felt),
    )
    kinds = {own.kind for spec in specs for own in (spec, *spec.file)}  # type: ignore[attr-defined]
    n_dofs = sum(len(e.rows("dofs")) for e in layout.entities if e.solver == "rigid")
    seeds = [
        zlib.crc32(sensor.name.encode(errors="replace")) if own.seed is None else own.seed
        for sensor, own in zip(scene.sensors, options)
    ]
    memory: Any = (
        np.array([(seed, 0) for seed in seeds], np.uint32),
        np.zeros(len(specs), np.int32),
        bias,
        np.zeros(sum(len(spec.memory) for spec in specs)),
        np.zeros(n_dofs) if kinds.intersection(_ACCELERATED) else None,
    )
    return model, SensorsState(*memory)


def with_own_noise(batch: SimState) -> SimState:
    """Each environment's keys differ."""
    if batch.sensors is None:
        return batch
    key = np.array(batch.sensors.key)
    key[..., 1] = np.arange(len(key))[:, None]
    return batch.replace(sensors=batch.sensors.replace(key=jnp.asarray(key)))
