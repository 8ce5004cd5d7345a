"""Expanding a xacro file into URDF. xacro evaluates the Python expressions that the file holds."""

import contextlib
import io
import os
from collections.abc import Mapping
from pathlib import Path
from typing import Any
from unittest import mock
from xml.dom import expatbuilder

from ..errors import AssetError, listing, suggestion
from .packages import Finder
from .xml import Element, read_xml


class _Arguments(dict[str, str]):
    """Notes which of them the file asks about."""

    def __init__(self, given: Mapping[str, Any]) -> None:
        super().__init__(
            {k: str(v).lower() if type(v) is bool else str(v) for k, v in given.items()}
        )
        self.asked: set[str] = set()

    def __contains__(self, name: object) -> bool:
        self.asked.add(str(name))
        return super().__contains__(name)

    def __getitem__(self, name: str) -> str:
        self.asked.add(name)
        return super().__getitem__(name)


def _parse(_: None, filename: str) -> Any:
    """In place of xacro's own, so that each included file is read as a URDF is."""
    text = read_xml(Path(filename))
    Element.parse(text, filename)  # for its errors, which give the line
    return expatbuilder.parseString(text, namespaces=False)


def expand(path: Path, arguments: Mapping[str, Any], finder: Finder) -> tuple[str, list[str]]:
    """The URDF, and the lines that xacro printed."""
    try:
        import xacro
        import xacrodoc.packages  # gives xacro a `$(find)` that needs no ROS
    except ImportError:
        raise AssetError(
            f"{path} is a xacro file, which needs the extra `xacro`. Run "
            '`pip install ".[xacro]"` in the clone of jaxsim, or `pip install xacrodoc`.'
        ) from None

    def find(package: str) -> str:
        if folder := next(filter(os.path.isdir, finder.folders(package)), None):
            return folder.as_posix()
        raise AssetError(
            f"package {package!r} is not at {listing(map(str, finder.folders(package)), 20)}. Pass "
            "packages={name: folder} to the morph"
        )

    given, printed = _Arguments(arguments), io.StringIO()
    with (
        mock.patch.object(xacrodoc.packages, "get_path", find),
        mock.patch.object(xacro, "parse", _parse),
        contextlib.redirect_stderr(printed),
    ):
        try:
            text = xacro.process_file(str(path), mappings=given).documentElement.toprettyxml()
        except Exception as error:  # an expression may raise anything
            inner = [str(name) for name in xacro.filestack[1:]]
            place = f", in {inner[-1]}" if inner else ""
            hint = " Pass it in xacro_args." * ("Undefined substitution argument" in str(error))
            cause = " ".join(str(error).split()).rstrip(".") or type(error).__name__
            raise AssetError(f"xacro cannot expand {path}{place}: {cause}.{hint}") from None
    if idle := sorted(set(arguments) - given.asked):
        raise AssetError(f"{path} has no argument {idle[0]!r}. {suggestion(idle[0], given.asked)}")
    lines = (line for line in text.splitlines() if line.strip())
    return "\n".join(lines), printed.getvalue().splitlines()
