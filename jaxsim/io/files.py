"""Opening what users call a file: a path, or a binary stream."""

import contextlib
import io
import os
import secrets
import shutil
import tempfile
from collections.abc import Iterator
from pathlib import Path
from typing import IO, Any

from ..errors import SerializationError

File = str | os.PathLike[str] | IO[bytes]


def is_path(file: Any) -> bool:
    return isinstance(file, str | os.PathLike)


def name_of(file: Any) -> str:
    name = file if is_path(file) else getattr(file, "name", None)
    return str(name) if is_path(name) else "The data"


def _require_stream(file: Any, method: str) -> None:
    if isinstance(file, io.TextIOBase) or not hasattr(file, method):
        hint = " For bytes, use Scene.restore or io.BytesIO." if isinstance(file, bytes) else ""
        raise SerializationError(
            f"Expected a path or a file in binary mode, but got {type(file).__name__}.{hint}"
        )


def open_source(file: File, closer: contextlib.ExitStack) -> IO[bytes]:
    """A stream that can seek. `closer` closes what is opened here, but not a caller's stream."""
    stream: Any = file
    try:
        if isinstance(file, str | os.PathLike):
            stream = closer.enter_context(Path(file).expanduser().open("rb"))
        _require_stream(stream, "read")
        if getattr(stream, "seekable", bool)():
            return stream
        copy = closer.enter_context(tempfile.TemporaryFile())  # noqa: SIM115
        shutil.copyfileobj(stream, copy)
        copy.seek(0)
        return copy
    except (OSError, ValueError) as error:
        cause = getattr(error, "strerror", None) or error
        raise SerializationError(f"{name_of(file)} cannot be read: {cause}.") from None


@contextlib.contextmanager
def writing(file: Any, outcome: str) -> Iterator[None]:
    """Turn a failure of the disk into an error that says what became of the file."""
    try:
        yield
    except OSError as error:
        raise SerializationError(
            f"{name_of(file)} cannot be written: {error.strerror or error}. {outcome} "
            "Check the path, its permissions and the free space."
        ) from error


class Draft:
    """A file that takes the place of `file` at `publish`, so that the old one lasts until then.

    A stream, a pipe or a device cannot be replaced, and is written directly.
    """

    def __init__(self, file: File) -> None:
        self._draft: Path | None = None
        self._owned = is_path(file)
        self.folder: Path | None = None
        if not isinstance(file, str | os.PathLike):
            _require_stream(file, "write")
            self.stream = file
            return
        if os.fspath(file).endswith(("/", os.sep)):
            raise SerializationError(f"{file} names a folder. Add the name of a file.")
        path = Path(file).expanduser()
        if path.exists() and not path.is_file():
            self.stream = path.open("wb")
            return
        self._target = path.resolve()
        self.folder = self._target.parent
        self.folder.mkdir(parents=True, exist_ok=True)
        self._draft = self._target.with_name(f".{path.name[:40]}.{secrets.token_hex(4)}.tmp")
        self.stream = self._draft.open("xb")

    def publish(self) -> None:
        """The stream stays open, and what is written next goes to the published file."""
        self.flush()
        if self._draft is not None:
            os.fsync(self.stream.fileno())
            if self._target.exists():
                shutil.copymode(self._target, self._draft)
            os.replace(self._draft, self._target)
            self._draft = None

    def flush(self) -> None:
        getattr(self.stream, "flush", bool)()

    def close(self) -> None:
        """An unpublished draft is deleted. A failure to write is for `flush` to report."""
        if self._owned:
            with contextlib.suppress(OSError):
                self.stream.close()
        if self._draft is not None:
            self._draft.unlink(missing_ok=True)


@contextlib.contextmanager
def replacing(file: File) -> Iterator[IO[bytes]]:
    """A stream whose content replaces `file` whole, or not at all."""
    outcome = "What was there is unchanged." if is_path(file) else "It is incomplete."
    with writing(file, outcome), contextlib.closing(Draft(file)) as draft:
        yield draft.stream
        draft.publish()
