"""`jaxsim diff`: how two files differ."""

import itertools
from collections.abc import Iterator
from pathlib import Path
from typing import Any

import jax
import numpy as np

from ..io.archive import Archive, reading
from ..io.codec import encode
from ..io.container import Channel
from ..io.difference import state_diff
from .opening import opened, state_of

_MOST_LINES = 20
_ABSENT = object()


def _brief(value: Any) -> str:
    text = "absent" if value is _ABSENT else repr(value)
    return text if len(text) <= 60 else f"{text[:57]}..."


def _changes(a: Any, b: Any, place: str) -> Iterator[str]:
    if isinstance(a, dict) and isinstance(b, dict):
        for key in a | b:
            step = f".{key}" if key.isidentifier() else f"[{key!r}]"
            yield from _changes(a.get(key, _ABSENT), b.get(key, _ABSENT), place + step)
    elif isinstance(a, list) and isinstance(b, list) and any(isinstance(x, dict) for x in a + b):
        for i, pair in enumerate(itertools.zip_longest(a, b, fillvalue=_ABSENT)):
            yield from _changes(*pair, f"{place}[{i}]")
    elif repr(a) != repr(b):
        yield f"{place.lstrip('.')}: {_brief(a)} and {_brief(b)}"


def _described(archive: Archive) -> dict[str, Any]:
    with reading(archive.name):
        entities = {entity.name: entity for entity in archive.recipe.entities}
        notes = {
            " ".join(str(x) for x in note[:3] if x is not None) or "scene": note.values
            for note in archive.notes()
        }
        found = {"options": archive.description.options, "entities": entities, "user_data": notes}
        found["force_fields"] = {field.name: field for field in archive.recipe.force_fields}
        found["sensors"] = {sensor.name: sensor for sensor in archive.recipe.sensors}
        found |= {key: getattr(archive.recipe, key) for key in ("cameras", "lights", "mesh_lights")}
        if archive.n_frames:
            found["envs_offset"] = archive.content(Channel.ENVS)["offset"].tolist()
        return encode(found, {})


def _in_force(archive: Archive, what: str, frame: int) -> Any:
    with reading(archive.name), jax.enable_x64(archive.manifest.precision == "float64"):
        return getattr(archive, what)(frame)


def _sections(a: Archive, b: Archive) -> Iterator[tuple[str, list[Any]]]:
    scenes = "state" not in (a.manifest.kind, b.manifest.kind)
    if scenes:
        yield "The scenes differ", list(_changes(_described(a), _described(b), ""))
    elif a.manifest.kind != b.manifest.kind:
        print("One file is a state alone, so only states are compared.")
    beside_last = min(a.n_frames, b.n_frames) == 1  # a checkpoint stands beside a last frame
    if a.n_frames != b.n_frames and not beside_last:
        yield "The lengths differ", [f"{a.n_frames:,} and {b.n_frames:,} frames"]
    pairs = [(i, i) for i in range(min(a.n_frames, b.n_frames))]
    if beside_last:
        pairs = [(a.n_frames - 1, b.n_frames - 1)]
    readers: dict[str, Any] = {"states": state_of}
    if scenes:
        readers["parameters"] = lambda archive, i: _in_force(archive, "model", i)
        readers["initial states"] = lambda archive, i: _in_force(archive, "initial", i)
    for what, read in readers.items():
        last: tuple[Any, Any] = (None, None)
        for i, j in pairs:
            x, y = read(a, i), read(b, j)
            if not (x is last[0] and y is last[1]) and (found := state_diff(x, y)):
                frames = f"first differ in frame {i}" if i == j else f"of frames {i} and {j} differ"
                moment = f", at {np.max(x.time):g} s" if what == "states" else ""
                yield f"The {what} {frames}{moment}", found
                break
            last = x, y


def run(first: Path, second: Path) -> int:
    with opened(first) as a, opened(second) as b:
        sections = [(title, lines) for title, lines in _sections(a, b) if lines]
    for title, lines in sections:
        more = [f"and {len(lines) - _MOST_LINES} more"] * (len(lines) > _MOST_LINES)
        print(f"{title}:", *lines[:_MOST_LINES], *more, sep="\n  ")
    if not sections:
        print("There is no difference.")
    return int(bool(sections))
