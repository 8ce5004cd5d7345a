"""`jaxsim info`: what a file holds."""

from collections.abc import Iterator
from pathlib import Path
from typing import Any

import numpy as np

from ..errors import listing
from ..io.archive import Archive, reading
from ..io.arrays import named
from ..io.container import Channel
from ..solvers.core.status import Status
from .opening import opened
from .text import counted

_SHORT: Any = {"float": "{:g}".format}


def _numbers(values: Any) -> str:
    text = np.array2string(np.asarray(values), separator=", ", threshold=12, formatter=_SHORT)
    return " ".join(text.split())


def _rows(archive: Archive) -> Iterator[tuple[str, str]]:
    manifest, reader = archive.manifest, archive.reader
    kind = "checkpoint" if (manifest.kind, archive.n_frames) == ("trajectory", 1) else manifest.kind
    ending = "" if reader.finished else ", unfinished"
    yield "kind", f"{kind}, format {reader.format}, {counted(reader.size, 'byte')}{ending}"
    if origin := manifest.origin:
        devices = f"{origin.devices} x {origin.platform!r}"
        yield "written by", f"jaxsim {origin.jaxsim!r} with JAX {origin.jax!r}, on {devices}"
    if archive.n_frames:
        first, last = archive.content(Channel.FRAMES, 0), archive.content(Channel.FRAMES)
        rate = f", at {manifest.hz:g} Hz" if manifest.hz else ""
        yield "frames", f"{archive.n_frames:,}, {manifest.mode}, {manifest.precision}{rate}"
        yield "time", f"{np.max(first['time']):g} s to {np.max(last['time']):g} s"
        batch = str(manifest.n_envs or "no batch")
        if manifest.envs_idx is not None:
            batch += f": {listing(manifest.envs_idx)} of {manifest.recorded_from}"
        yield "environments", batch
        status = Status(int(np.bitwise_or.reduce(last["status"], axis=None)))
        yield "last status", str(status.name)
    if manifest.kind == "state":
        yield "entities", listing(archive.layout.by_name, most=50)
        return
    sim = archive.description.options.sim
    values: Any = {"dt": sim.dt, "gravity": sim.gravity}
    if archive.n_frames:
        values = named(archive.model(archive.n_frames - 1))
    yield "physics", ", ".join(f"{name}={_numbers(values[name])}" for name in ("dt", "gravity"))
    assets = archive.content(Channel.ASSETS).values()
    yield "assets", f"{counted(len(assets), 'array')}, {sum(x.nbytes for x in assets):,} bytes"
    yield "entities", str(len(archive.description.entities))
    for entity in archive.description.entities:
        source = f" from {entity.morph.file!r}" if hasattr(entity.morph, "file") else ""
        made = f"{type(entity.material).__qualname__} {type(entity.morph).__name__}"
        points = f", {len(entity.body.points):,} points" if hasattr(entity.body, "points") else ""
        yield "", f"{entity.name!r}: {made}{source}{points}"
    for field in archive.description.force_fields:
        yield "force field", f"{field.name!r}: {type(field.field).__name__}"
    for sensor in archive.description.sensors:
        yield "sensor", f"{sensor.name!r}: {type(sensor.options).__name__}"
    for camera in archive.recipe.cameras:
        yield "camera", "{}, {}x{}".format(camera.settings.model, *camera.settings.res)
    for note in archive.notes():
        owner = "the scene" if note.entity is None else repr(note.entity)
        part = "" if note.part is None else f" {note.part}[{note.idx_local}]"
        yield "user data", f"on {owner}{part}: {listing(note.values)}"


def run(path: Path) -> int:
    with opened(path) as archive, reading(archive.name):
        rows = list(_rows(archive))
    print("\n".join(f"{label:<14}{text}" for label, text in rows))
    return 0
