"""Slow mesh tools, each run in a process of its own, with results kept on disk by content.

The tools print, leave files about, and may crash, which would end the user's process.
"""

import contextlib
import hashlib
import os
import subprocess
import sys
import tempfile
import warnings
from collections.abc import Callable, Mapping
from pathlib import Path
from typing import Any, NamedTuple

import numpy as np

from ..data import Data
from ..errors import AssetError, JaxsimWarning
from ..runtime import cache_folder


class Tool(NamedTuple):
    name: str
    makes: str  # names its folder in the cache
    script: str  # reads in.npz and writes out.npz
    outputs: tuple[str, ...]
    remedy: str  # for when it fails


def _loaded(path: Path, tool: Tool) -> list[np.ndarray]:
    with path.open("rb") as file, np.load(file) as made:
        return [made[name] for name in tool.outputs]


def keep(data: bytes, kept: Path, what: str) -> None:
    """Renamed into place, so that another process never reads half of it."""
    partial = kept.with_suffix(f".{os.getpid()}.part")
    try:
        kept.parent.mkdir(parents=True, exist_ok=True)
        partial.write_bytes(data)
        partial.replace(kept)
    except OSError as error:
        with contextlib.suppress(OSError):
            partial.unlink()
        warnings.warn(
            f"{what} cannot be kept in {kept.parent} ({error.strerror}), so the next run will "
            "make them anew. Set XDG_CACHE_HOME to a folder that can be written.",
            JaxsimWarning,
            stacklevel=3,
        )


def run(
    tool: Tool, given: Mapping[str, Any], source: str, before: Callable[[], object] = lambda: None
) -> list[np.ndarray]:
    """The tool's outputs for these arrays. `before` is called only if they must be made."""
    content = tool.script + "".join(Data(value).digest for value in given.values())
    kept = cache_folder() / tool.makes / f"{hashlib.sha256(content.encode()).hexdigest()}.npz"
    with contextlib.suppress(Exception):  # whatever is wrong with it, it can be made again
        return _loaded(kept, tool)
    before()
    with tempfile.TemporaryDirectory() as folder:
        np.savez(Path(folder, "in.npz"), **given)
        command, made = [sys.executable, "-c", tool.script], Path(folder, "out.npz")
        result = subprocess.run(
            command, cwd=folder, capture_output=True, text=True, errors="replace", check=False
        )
        if result.returncode or not made.exists():
            cause = result.stderr.strip().rpartition("\n")[2] or f"status {result.returncode}"
            raise AssetError(f"{tool.name} cannot divide {source} ({cause}). {tool.remedy}")
        keep(made.read_bytes(), kept, f"The {tool.makes} of {source}")
        return _loaded(made, tool)
