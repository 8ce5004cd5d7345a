"""Finding the packages and files that a URDF names, with no ROS installed."""

import contextlib
import os
import re
from collections.abc import Iterator, Mapping
from functools import cached_property
from pathlib import Path
from urllib.parse import unquote

from ..errors import AssetError
from .xml import Element, read_xml

_IN_PACKAGE = re.compile(
    r"(?:(?:package|model)://+([^/]*)|(?:file://)?\$\(find +([^)]*)\))/*(.*)", re.S
)


def _roots(variable: str) -> list[Path]:
    return [Path(entry) for entry in os.environ.get(variable, "").split(os.pathsep) if entry]


def _stated_name(folder: Path) -> str | None:
    """The name in its manifest, which a clone's folder often does not have."""
    with contextlib.suppress(AssetError):
        manifest = Element.parse(read_xml(folder / "package.xml"), "package.xml")
        return str(manifest.node.findtext("name", "").strip())
    return None


def _crawl(root: Path) -> Iterator[Path]:
    """The packages below it. As in ROS, a package holds no other."""
    for folder, inner, files in os.walk(root):
        is_package = "package.xml" in files
        inner[:] = [] if is_package else sorted(name for name in inner if name[0] != ".")
        if is_package:
            yield Path(folder)


def in_any_case(path: Path) -> Path | None:
    """The one path that differs from it only in case, which Windows would open."""
    if os.path.exists(path):
        return path
    if not 1 < len(path.parts) < 100 or not (folder := in_any_case(path.parent)):
        return None
    with contextlib.suppress(OSError, ValueError):
        alike = [name for name in os.listdir(folder) if name.lower() == path.name.lower()]
        return folder / alike[0] if len(alike) == 1 else None
    return None


class Finder:
    """Looks outwards from one robot file. `packages` has the last word on the names in it."""

    def __init__(self, robot: Path, packages: Mapping[str, str]) -> None:
        self._given = {
            name: Path(os.path.expanduser(to)).absolute() for name, to in packages.items()
        }
        self._above = list(dict.fromkeys([*robot.parents, *robot.resolve().parents]))

    @cached_property
    def _names_above(self) -> list[str | None]:
        return [_stated_name(folder) for folder in self._above]

    @cached_property
    def _crawled(self) -> list[tuple[str | None, Path]]:
        found = (folder for root in _roots("ROS_PACKAGE_PATH") for folder in _crawl(root))
        return [(_stated_name(folder), folder) for folder in found]

    def folders(self, package: str) -> Iterator[Path]:
        """Where a package may be, the most certain place first."""
        if package in self._given:
            yield self._given[package]
            return
        for folder, stated in zip(self._above, self._names_above):
            if package in (folder.name, stated):
                yield folder
            yield folder / package
        for root in _roots("ROS_PACKAGE_PATH"):
            yield root if root.name == package else root / package
        yield from (prefix / "share" / package for prefix in _roots("AMENT_PREFIX_PATH"))
        yield from (folder for name, folder in self._crawled if name == package)

    def places(self, filename: str) -> Iterator[Path]:
        """Where a file may be, the most certain place first."""
        for spelling in dict.fromkeys([filename, unquote(filename).replace("\\", "/")]):
            if not (match := _IN_PACKAGE.fullmatch(spelling)):
                yield from (f / spelling.removeprefix("file://") for f in self._above[:3])
                continue
            package, rest = match[1] or match[2] or "", match[3]
            yield from (folder / rest for folder in self.folders(package))
            if package not in self._given:  # a download often sits in a folder of another name
                yield from (folder / rest for folder in self._above[:3])

    def find(self, filename: str) -> Path | None:
        if exact := next(filter(os.path.isfile, self.places(filename)), None):
            return exact
        alike = (in_any_case(place) for place in self.places(filename))
        return next((path for path in alike if path and os.path.isfile(path)), None)
