"""What is saved of a scene, and the messages that it becomes."""

from collections.abc import Callable, Iterator
from typing import Any, NamedTuple

import numpy as np
from pydantic import InstanceOf

from ..description import (
    CameraDescription,
    EntityDescription,
    FieldDescription,
    MeshLightDescription,
    Record,
    SensorDescription,
)
from ..options import SceneOptions
from ..renderers import Light
from ..sim.model import Model
from ..sim.state import SimState
from .arrays import named
from .codec import encode
from .container import Channel, Message, Packed, pack
from .manifest import manifest_of, origin_of
from .payloads import Arrays, message
from .writer import Head


class Recipe(Record):
    """All that a scene holds before it is built, except its user data."""

    options: SceneOptions  # as given, before MJCF files supply what is unset
    entities: tuple[EntityDescription, ...]
    entities_added: int  # removed ones included; the next uid follows from it
    force_fields: tuple[FieldDescription, ...] = ()
    fields_added: int = 0  # and sensors
    sensors: tuple[SensorDescription, ...] = ()
    cameras: tuple[CameraDescription, ...] = ()
    lights: tuple[InstanceOf[Light], ...] = ()
    mesh_lights: tuple[MeshLightDescription, ...] = ()


class Note(NamedTuple):
    """The user data of the scene, of an entity, or of one of its parts."""

    entity: str | None
    part: str | None  # such as "links"
    idx_local: int | None
    values: dict[str, Any]


class Built(NamedTuple):
    envs_offset: np.ndarray
    model: Model
    initial: SimState
    state: SimState


class Contents(NamedTuple):
    recipe: Recipe
    notes: list[Note]
    built: Built | None


Parts = dict[Channel, Any]


def recipe_parts(recipe: Recipe) -> Parts:
    assets: Arrays = {}
    return {Channel.DESCRIPTION: encode(recipe, assets), Channel.ASSETS: assets}


def note_parts(notes: list[Note]) -> Parts:
    arrays: Arrays = {}
    listed = encode([note._asdict() for note in notes], arrays)
    return {Channel.USER_DATA: listed, Channel.USER_ARRAYS: arrays}


def nanoseconds(time: np.ndarray) -> int:
    latest = float(time.max()) * 1e9
    return round(latest) if 0 <= latest < 2**63 else 0


def messages(parts: Parts, frame: int = 0) -> list[Message]:
    return [
        message(channel, value, frame, 0, nanoseconds(value["time"]))
        if channel == Channel.FRAMES
        else message(channel, value, frame)
        for channel, value in parts.items()
    ]


class Section(NamedTuple):
    """The parts that share a chunk. They stay the same for as long as `key` does."""

    name: str
    key: Any  # an immutable object, bytes that are compared, or None if nothing tells
    parts: Callable[[], Parts]


def sections(contents: Contents, kind: str) -> Iterator[Section]:
    """In the order of a file. The frame is last, so a file that has it has all it needs."""
    recipe, notes, built = contents
    state = built.state if built else None

    def manifest() -> Parts:
        origin = origin_of(state.n_envs) if state and kind == "trajectory" else None
        return {Channel.MANIFEST: encode(manifest_of(kind, state, origin=origin), {})}

    # A build makes a new initial state, so that stands for the layout, batch and precision.
    yield Section("manifest", built.initial if built and kind == "snapshot" else None, manifest)
    yield Section("recipe", recipe, lambda: recipe_parts(recipe))
    yield Section("notes", None if notes else b"", lambda: note_parts(notes))
    if built:
        offsets = np.asarray(built.envs_offset, float)
        yield Section("envs", offsets.tobytes(), lambda: {Channel.ENVS: {"offset": offsets}})
        yield Section("model", built.model, lambda: {Channel.PARAMETERS: named(built.model)})
        yield Section("initial", built.initial, lambda: {Channel.INITIAL: named(built.initial)})
        yield Section("frame", None, lambda: {Channel.FRAMES: named(built.state)})


class Packer:
    """Compresses sections, and remembers those that seldom change, such as the description."""

    def __init__(self) -> None:
        self._kept: dict[str, tuple[Any, Packed]] = {}
        self._head: Head | None = None

    def chunk(self, section: Section) -> Packed:
        name, key, parts = section
        if key is None:
            return pack(messages(parts()))
        kept = self._kept.get(name)
        if kept is None or not (kept[0] == key if isinstance(key, bytes) else kept[0] is key):
            kept = self._kept[name] = (key, pack(messages(parts())))
        return kept[1]

    def chunks(self, contents: Contents, kind: str) -> list[Packed]:
        return [self.chunk(section) for section in sections(contents, kind)]

    def snapshot(self, contents: Contents) -> bytes:
        *first, last = self.chunks(contents, "snapshot")
        if self._head is None or self._head.chunks != first:
            self._head = Head(first)
        return self._head.ended_by(last)
