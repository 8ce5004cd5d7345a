"""A mesh file on disk, the files that it names, and which way is up in it."""

import hashlib
import os
from pathlib import Path
from urllib.parse import unquote

import numpy as np

from ..errors import AssetError
from .packages import in_any_case

MOST_BYTES = 1 << 30

TO_Z_UP = {
    "X": np.array([[0.0, -1, 0], [0, 0, -1], [1, 0, 0]]),
    "Y": np.array([[1.0, 0, 0], [0, 0, -1], [0, 1, 0]]),
    "Z": np.eye(3),
}
"""For each up axis, the rotation that COLLADA defines to bring it to z."""

# All that a mesh may name outside its own folder, since what it names ends up in saved scenes.
_SHARED = (".mtl", ".png", ".jpg", ".jpeg", ".tga", ".bmp", ".tif", ".tiff", ".gif", ".webp")


def _read(path: Path) -> bytes:
    try:
        if path.stat().st_size > MOST_BYTES:
            raise AssetError(f"{path} is past the limit of {MOST_BYTES >> 30} GiB. Simplify it.")
        return path.read_bytes()
    except OSError as error:
        raise AssetError(f"{path} cannot be read: {error.strerror}.") from None


class MeshFile:
    """`zup` says whether z or y is up in it. None leaves that to the format."""

    def __init__(self, path: Path, zup: bool | None = None) -> None:
        self.path, self.zup, self.kind = path, zup, path.suffix[1:].lower()
        self.data = _read(path)
        self.named: dict[str, str] = {}  # the digest of each file asked for; "" if it is missing
        self.has_bad_materials = False

    @property
    def is_placeholder(self) -> bool:
        """The bare STL header that CAD exporters write for a link with no part."""
        return self.kind == "stl" and len(self.data) >= 80 and self.data[80:] in (b"", bytes(4))

    def turn(self, stated_up: str) -> np.ndarray:
        return TO_Z_UP[stated_up if self.zup is None else "Z" if self.zup else "Y"]

    def _place_of(self, name: str) -> Path | None:
        folder = self.path.parent
        plain = unquote(name).strip().strip('"').replace("\\", "/").removeprefix("file://")
        last = plain.rpartition("/")[2]  # of a path on the author's machine
        after_options = plain.rpartition(" ")[2] if plain.startswith("-") else last
        for spelling in dict.fromkeys([name, plain, last, after_options]):
            place = in_any_case(folder / spelling)
            if place and os.path.isfile(place):
                is_inside = Path(os.path.normpath(place)).is_relative_to(os.path.normpath(folder))
                if is_inside or place.suffix.lower() in _SHARED:
                    return place
        return None

    def get(self, name: str) -> bytes:
        """A material, texture or buffer that it names."""
        self.named[name] = ""
        if not (place := self._place_of(name)):
            raise FileNotFoundError(f"there is no file {name!r} beside it")
        data = _read(place)
        self.named[name] = hashlib.sha256(data).hexdigest()
        return data

    def still_names(self, named: dict[str, str]) -> bool:
        """Whether the files that it once named are as they were."""
        for name in named:
            try:
                self.get(name)
            except (OSError, AssetError):
                continue
        return all(self.named[name] == digest for name, digest in named.items())
