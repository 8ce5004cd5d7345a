"""The functions that run before each step, and what is known of their effect on the physics."""

import contextlib
import functools
import inspect
import types
from collections.abc import Callable, Iterator
from typing import Any

import numpy as np

from ..entities.emitter import Emitter
from ..entities.entity import Entity, Part
from ..entities.force_field import ForceFieldHandle
from ..entities.world import World
from ..errors import SceneError

Callback = Callable[[], bool | None]

_CHANGES = ("set_", "control_", "apply_", "fix_", "release_", "update_", "remove_", "emit")


def _is_true(answer: Any) -> bool:
    """A callback that happens to return a number or an array does not mean to veto the step."""
    scalar_bool = getattr(answer, "dtype", None) == np.bool_ and answer.ndim == 0
    return answer is True or bool(scalar_bool and answer)


def _unwrapped(callback: Any) -> Any:
    return _unwrapped(callback.func) if isinstance(callback, functools.partial) else callback


def name_of(callback: Callback) -> str:
    function = _unwrapped(callback)
    return str(getattr(function, "__qualname__", type(function).__qualname__))


def _setters(cls: Any) -> Iterator[str]:
    yield from (name for name in vars(cls) if name.startswith(_CHANGES))
    for child in cls.__subclasses__():
        yield from _setters(child)


def _words(code: types.CodeType) -> Iterator[str]:
    yield from code.co_names
    for constant in code.co_consts:
        if isinstance(constant, types.CodeType):
            yield from _words(constant)


def _named_objects(function: Any, words: set[str]) -> list[Any]:
    found = [getattr(function, "__self__", None)]
    found += [
        value for name, value in getattr(function, "__globals__", {}).items() if name in words
    ]
    for cell in getattr(function, "__closure__", None) or ():
        with contextlib.suppress(ValueError):  # not yet assigned
            found.append(cell.cell_contents)
    return found


def _names_a_setter(callback: Callback, scene: Any, depth: int = 2) -> bool:
    function = _unwrapped(callback)
    function = function if inspect.isroutine(function) else type(function).__call__
    code = getattr(function, "__code__", None)
    words = {function.__name__, *(_words(code) if code else ())}
    objects = _named_objects(function, words)
    changes = {"restore_state", "activate", "deactivate"}
    changes |= {name for cls in (Entity, Part, Emitter, ForceFieldHandle) for name in _setters(cls)}
    if any(x is scene for x in objects):
        changes |= {"reset", "restore_checkpoint"}
    helpers = [x for x in objects if depth and inspect.isfunction(x)]
    return bool(words & changes) or any(_names_a_setter(f, scene, depth - 1) for f in helpers)


class Callbacks:
    def __init__(self, world: World) -> None:
        self._world = world
        self.functions: list[Callback] = []
        self._seen_changing: list[Callback] = []

    def add(self, callback: Callback) -> None:
        if not callable(callback):
            raise SceneError(f"callback must be a function of no arguments, but got {callback!r}.")
        self.functions.append(callback)

    def remove(self, callback: Callback) -> None:
        if callback not in self.functions:
            raise SceneError(f"{name_of(callback)} is not registered. Pass the same function.")
        self.functions.remove(callback)
        self._seen_changing = [f for f in self._seen_changing if f in self.functions]

    def veto(self) -> bool:
        """Run them all, and tell whether any asks to skip the step."""
        world, vetoed = self._world, False
        for callback in tuple(self.functions):
            model, state = world.model, world.state
            vetoed |= _is_true(callback())
            changed = world.model is not model or world.state is not state
            if changed and callback not in self._seen_changing:
                self._seen_changing.append(callback)
        return vetoed

    def changes_physics(self, callback: Callback) -> bool:
        """It has changed the model or the state, or its code calls a setter or a controller."""
        return callback in self._seen_changing or _names_a_setter(callback, self._world.scene)
