"""Opening any saved file, at its own precision."""

import codecs
import contextlib
from collections.abc import Iterator
from pathlib import Path

import jax

from ..io.archive import Archive, reading
from ..io.states import bare_state
from ..sim.state import SimState


def _start_of(path: Path) -> bytes:
    if not path.is_file():
        return b""
    with reading(str(path)), path.open("rb") as stream:
        return stream.read(64).removeprefix(codecs.BOM_UTF8).lstrip()


def is_saved(path: Path) -> bool:
    """Whether jaxsim wrote it, by its first bytes."""
    return path.suffix.lower() != ".gltf" and _start_of(path).startswith((b"{", b"\x89MCAP"))


@contextlib.contextmanager
def opened(path: Path) -> Iterator[Archive]:
    is_text = _start_of(path).startswith(b"{")
    archive = Archive.of_text(path.read_bytes(), str(path)) if is_text else Archive.open(path)
    with jax.enable_x64(archive.manifest.precision == "float64"), contextlib.closing(archive):
        yield archive


def state_of(archive: Archive, frame: int) -> SimState:
    with reading(archive.name), jax.enable_x64(archive.manifest.precision == "float64"):
        return (
            bare_state(archive) if archive.manifest.kind == "state" else archive.host_state(frame)
        )
