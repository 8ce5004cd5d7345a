"""The viewer's controls and its tree of entities.

Names and user data go only into labels and text fields, which a browser never reads as markup.
"""

import reprlib
from collections.abc import Callable, Iterator
from typing import Any

import numpy as np

from ..sim.state import SimState

_MOST_ENTITIES = 300
_brief = reprlib.Repr()
_brief.maxstring = _brief.maxother = 300


def _printable(text: str) -> str:
    return text.encode(errors="replace").decode()


def _numbers(values: Any) -> str:
    return " ".join(f"{round(float(x), 3) + 0.0:g}" for x in np.ravel(values))


def _state_lines(entity: Any, state: SimState, env: int) -> Iterator[str]:
    rows, part = state.layout.by_name[entity.name].rows, getattr(state, entity.desc.solver)

    def own(field: str, kind: str) -> np.ndarray:
        return np.asarray(getattr(part, field))[env if state.n_envs else ...][rows(kind)]

    if hasattr(entity, "links"):
        yield f"pos  {_numbers(own('links_pos', 'links')[entity.desc.body.base])}"
        yield f"quat  {_numbers(own('links_quat', 'links')[entity.desc.body.base])}"
        if rows("dofs"):
            yield from (
                f"qpos  {_numbers(own('qpos', 'qs'))}",
                f"qvel  {_numbers(own('qvel', 'dofs'))}",
            )
    elif hasattr(part, "pos"):
        kind = "vertices" if entity.desc.solver == "fem" else "particles"
        active = (
            own("active", kind) != 0 if hasattr(part, "active") else np.ones(len(rows(kind)), bool)
        )
        yield f"{active.sum():,} of {len(active):,} {kind}"
        for field in ("pos", "vel") if active.any() else ():
            yield f"mean {field}  {_numbers(own(field, kind)[active].mean(axis=0))}"
    else:
        yield f"most density  {_numbers(own('density', 'entities').max())}"


def _data_lines(scene: Any, entity: Any) -> Iterator[str]:
    for (uid, part, index), data in list(scene._world.user_data.items()):
        if uid == (entity and entity.uid):
            owner = "" if part is None else f"{getattr(entity, part)[index].name}: "
            yield from (f"{owner}{key} = {_brief.repr(x)}" for key, x in list(data.items()))


def _tree(entity: Any) -> str:
    depths: list[int] = []
    for link in entity.desc.body.links:
        depths.append(0 if link.parent < 0 else depths[link.parent] + 1)
    return "\n".join(f"{' ' * min(d, 20)}{link.name}" for d, link in zip(depths, entity.links))


class Panel:
    """`commands` has a function for each button, by its label, and for "Timeline"."""

    def __init__(
        self, gui: Any, commands: dict[str, Callable[..., None]], later: Callable[..., None]
    ) -> None:
        self._gui, self._entities, self._images = gui, None, dict[int, Any]()
        self._fields: list[tuple[Any, Any, Any]] = []
        self._status = gui.add_text("Status", "", disabled=True)
        for labels in (("Play", "Pause", "Step"), ("Capture", "Restore")):
            buttons = gui.add_button_group("Run" if "Play" in labels else "State", labels)
            buttons.on_click(_in_order(lambda event: later(commands[event.target.value])))
        self._slider = gui.add_slider("Timeline", 0, 1, 1, 0)
        self._progress: tuple[int, int] | None = None

        def scrub(index: float) -> None:
            commands["Timeline"](index)
            self._progress = None

        self._slider.on_update(
            _in_order(lambda event: later(scrub, event.target.value) if event.client else None)
        )

    def list_entities(self, scene: Any) -> None:
        gui = self._gui
        if self._entities is not None:
            self._entities.remove()
        self._entities, self._fields, entities = gui.add_folder("Entities"), [], scene.entities

        def text(label: str, value: str = "") -> Any:
            return gui.add_text(label, _printable(value), multiline=True, disabled=True)

        with self._entities:
            last = max(scene.n_envs - 1, 1)
            self._env = gui.add_number(
                "Environment", 0, min=0, max=last, step=1, visible=scene.n_envs > 1
            )
            self._fields.append((None, None, text("Scene's data")))
            for entity in entities[:_MOST_ENTITIES]:
                with gui.add_folder(_printable(entity.name), expand_by_default=len(entities) < 4):
                    text(
                        "Kind",
                        f"{type(entity.material).__qualname__} {type(entity.morph).__name__}",
                    )
                    if len(getattr(entity, "links", ())) > 1:
                        text("Links", _tree(entity))
                    self._fields.append((entity, text("State"), text("User data")))
            if len(entities) > _MOST_ENTITIES:
                text("Not listed", f"{len(entities) - _MOST_ENTITIES:,} more")

    def show_progress(self, status: str, cursor: int, length: int) -> None:
        self._status.value = status
        if self._progress != (cursor, length):  # so that it leaves a slider in the user's hand
            self._progress = cursor, length
            self._slider.max, self._slider.value = max(length - 1, 1), cursor

    def show_details(self, scene: Any, state: SimState) -> None:
        env = min(max(int(self._env.value), 0), (state.n_envs or 1) - 1)
        for entity, own, data in self._fields:
            if own is not None:
                own.value = "\n".join(_state_lines(entity, state, env))
            data.value = _printable("\n".join(_data_lines(scene, entity)))
            data.visible = bool(data.value)

    def show_image(self, index: int, image: np.ndarray) -> None:
        if index in self._images:
            self._images[index].image = image
        else:
            self._images[index] = self._gui.add_image(
                image, label=f"Camera {index}", format="jpeg", order=-1
            )


def _in_order(handle: Callable[[Any], Any]) -> Callable[[Any], Any]:
    """viser runs coroutines one after another, and plain functions on any thread."""

    async def ordered(event: Any) -> None:
        handle(event)

    return ordered
