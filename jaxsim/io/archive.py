"""An open file, read as descriptions, models and states."""

import contextlib
import functools
import io
import warnings
import weakref
from collections.abc import Iterator
from typing import Any, NamedTuple, Self

import jax
import numpy as np

from ..build.options import resolve
from ..build.scene import build_scene, layout_of
from ..data import Data
from ..description import SceneDescription
from ..entities.user_data import check_value
from ..entities.world import placed
from ..errors import JaxsimWarning, SerializationError
from ..sim.layout import EntityLayout, Layout
from ..sim.mapping import refreshed
from ..sim.model import Model, check_values
from ..sim.state import SimState
from .arrays import filled, named
from .codec import as_record, decode
from .container import Channel, Damaged, Message
from .contents import Built, Contents, Note, Recipe
from .files import File, name_of, open_source
from .manifest import Manifest
from .payloads import Arrays, content
from .reader import Reader
from .text import TextReader


@contextlib.contextmanager
def reading(name: str) -> Iterator[None]:
    """Whatever the bytes lead to, the caller gets a `SerializationError`."""
    try:
        yield
    except (SerializationError, Warning):
        raise
    except Damaged as fault:
        raise SerializationError(f"{name} is damaged: {fault}. Use another copy.") from None
    except OSError as error:
        raise SerializationError(f"{name} cannot be read: {error.strerror or error}.") from None
    except Exception as error:
        raise SerializationError(
            f"{name} holds something invalid ({type(error).__name__}: {error}). Use another copy."
        ) from error


class Change(NamedTuple):
    """What a user did to a recorded scene before one of its steps."""

    steps: int  # taken since the frame before
    channel: Channel  # of parameters, the initial state, or edits to the state
    arrays: Arrays


class Archive:
    """Reads on demand. Use its members within `reading` or `once`."""

    def __init__(self, reader: Reader | TextReader) -> None:
        self.reader, self.name = reader, reader.name
        self._closer = contextlib.ExitStack()
        self.close = weakref.finalize(self, self._closer.close)
        self._made: dict[Channel, tuple[bytes, Any]] = {}
        self.manifest: Manifest = as_record(Manifest, self.content(Channel.MANIFEST))
        last = reader.latest(Channel.FRAMES)
        self.n_frames = 0 if last is None else last.frame + 1
        if self.manifest.precision and not self.n_frames:
            raise Damaged("it ends before its first frame")
        if not reader.finished:
            held = f"the {self.n_frames:,} frames that are whole" if last else "its description"
            warnings.warn(
                f"{self.name} has no sound index: it is still being written, or was cut short or "
                f"damaged. It opens with {held}.",
                JaxsimWarning,
                stacklevel=4,
            )

    @classmethod
    def open(cls, file: File) -> Self:
        with contextlib.ExitStack() as closer, reading(name_of(file)):
            archive = cls(Reader(open_source(file, closer), name_of(file)))
            archive._closer.push(closer.pop_all())
            return archive

    @classmethod
    def of_bytes(cls, data: Any) -> Self:
        if not isinstance(data, bytes | bytearray | memoryview):
            raise SerializationError(
                f"Expected bytes, but got {type(data).__name__}. For a path use "
                "Scene.load_checkpoint, and for JSON text Scene.restore_json."
            )
        return cls.open(io.BytesIO(data))

    @classmethod
    def of_text(cls, text: Any, name: str = "The text") -> Self:
        if not isinstance(text, str | bytes):
            raise SerializationError(f"Expected JSON text, but got {type(text).__name__}.")
        with reading(name):
            return cls(TextReader(text, name))

    @contextlib.contextmanager
    def once(self) -> Iterator[Self]:
        """Read within this block, and close the file after it."""
        with contextlib.closing(self), reading(self.name):
            yield self

    def _latest(self, channel: Channel, frame: float = float("inf")) -> Message:
        if (found := self.reader.latest(channel, frame)) is None:
            raise Damaged(f"its {channel.topic} is missing")
        return found

    def content(self, channel: Channel, frame: float = float("inf")) -> Any:
        return content(self._latest(channel, frame))

    # The description.

    @functools.cached_property
    def layout(self) -> Layout:
        rows = self.manifest.layout
        return Layout(tuple(EntityLayout(e.name, e.solver, e.form, e.rows) for e in rows))

    @functools.cached_property
    def recipe(self) -> Recipe:
        if self.manifest.kind == "state":
            raise SerializationError(
                f"{self.name} is a state alone, with no scene. Use js.state_from_bytes."
            )
        assets = {name: Data(array) for name, array in self.content(Channel.ASSETS).items()}
        recipe = as_record(Recipe, decode(self.content(Channel.DESCRIPTION), assets.__getitem__))
        members = (*recipe.entities, *recipe.force_fields, *recipe.sensors)
        for field in ("name", "uid"):
            if len({getattr(member, field) for member in members}) < len(members):
                raise Damaged(f"two of its entities share a {field}")
        return recipe

    @functools.cached_property
    def description(self) -> SceneDescription:
        entities = self.recipe.entities
        options, fields = resolve(self.recipe.options, entities), self.recipe.force_fields
        return SceneDescription(
            options=options, entities=entities, force_fields=fields, sensors=self.recipe.sensors
        )

    def notes(self) -> list[Note]:
        arrays = self.content(Channel.USER_ARRAYS)
        listed = decode(self.content(Channel.USER_DATA), lambda name: np.array(arrays[name]))
        notes = [Note(**entry) for entry in listed]
        bodies = {entity.name: entity.body for entity in self.recipe.entities}
        for note in notes:
            check_value(dict(note.values), "user_data")
            owner = None if note.entity is None else bodies[note.entity]
            if note.part is not None and note.idx_local not in range(
                len(getattr(owner, note.part))
            ):
                raise Damaged("it has user data for a part that its scene has not")
        return notes

    # Models and states.

    def require_frames(self) -> None:
        if not self.n_frames:
            raise SerializationError(
                f"{self.name} holds a description and no state. Open it with Scene.load."
            )
        self.manifest.require_precision(self.name)

    @functools.cached_property
    def as_built(self) -> tuple[Model, SimState]:
        """What the description builds to, for one environment."""
        description = self.description
        self.require_frames()
        if layout_of(description) != self.layout:
            raise Damaged("its arrays are not laid out as its entities are")
        return build_scene(description, np.dtype(self.manifest.precision))

    @functools.cached_property
    def _first_parameters(self) -> Arrays:
        return content(next(self.reader.at(Channel.PARAMETERS, 0)))

    def model_from(self, arrays: Arrays) -> Model:
        """A model from the parameters that differ from the first ones."""
        model = filled(self.as_built[0], self._first_parameters | arrays, self.manifest.n_envs)
        check_values(model)
        return jax.device_put(model)

    def state_from(self, arrays: Arrays, base: SimState | None = None) -> SimState:
        """A state from all of its arrays, or from those that differ from `base`."""
        arrays = arrays if base is None else named(base) | arrays
        return placed(jax.device_put(filled(self.as_built[1], arrays, self.manifest.n_envs)))

    def _remembered(self, channel: Channel, frame: int, make: Any) -> Any:
        """Most frames share a model and an initial state, so each is made once."""
        found = self._latest(channel, frame)
        if channel not in self._made or self._made[channel][0] != found.data:
            self._made[channel] = (found.data, make(content(found)))
        return self._made[channel][1]

    def model(self, frame: int) -> Model:
        return self._remembered(Channel.PARAMETERS, frame, self.model_from)

    def initial(self, frame: int) -> SimState:
        return self._remembered(Channel.INITIAL, frame, self.state_from)

    def frame(self, frame: int) -> Message:
        if (found := self._latest(Channel.FRAMES, frame)).frame != frame:
            raise Damaged(f"its frame {frame} is missing")
        return found

    def host_state(self, frame: int) -> SimState:
        minimal, (model, fresh) = self.manifest.mode == "minimal", self.as_built
        arrays = content(self.frame(frame))
        state = filled(fresh, arrays, self.manifest.n_envs, ("output",) * minimal)
        for solver, _ in model.substeps if minimal else ():
            state = refreshed(self.model(frame), state, solver)
        return state

    def state(self, frame: int) -> SimState:
        return placed(jax.device_put(self.host_state(frame)))

    def changes(self, frame: int) -> list[Change]:
        """What was changed on the way to `frame` from the one before, in order."""
        channels = (Channel.PARAMETERS, Channel.INITIAL, Channel.EDITS)
        found = [Change(m.steps, c, content(m)) for c in channels for m in self.reader.at(c, frame)]
        return sorted(found, key=lambda change: change.steps)

    def built(self, frame: int) -> Built:
        state, offsets = self.state(frame), self.content(Channel.ENVS)["offset"]
        if offsets.shape != (max(self.manifest.n_envs, 1), 3):
            raise Damaged("its envs_offset is not of its environments")
        return Built(np.array(offsets), self.model(frame), self.initial(frame), state)

    def contents(self, frame: int | None) -> Contents:
        """With the state of `frame`, or else not built."""
        return Contents(self.recipe, self.notes(), None if frame is None else self.built(frame))
