"""Finding the mesh files that a URDF names."""

import os
from collections.abc import Iterator, Mapping
from pathlib import Path


def _roots(variable: str) -> list[Path]:
    return [Path(entry) for entry in os.environ.get(variable, "").split(os.pathsep) if entry]


def candidates(filename: str, urdf: Path, packages: Mapping[str, str]) -> Iterator[Path]:
    """Where `filename` may be, the most certain place first."""
    if not filename.startswith("package://"):
        yield urdf.parent / filename.removeprefix("file://")
        return
    package, _, rest = filename.removeprefix("package://").partition("/")
    if package in packages:
        yield Path(packages[package]).expanduser() / rest
        return
    above = list(urdf.resolve().parents)
    shares = [prefix / "share" for prefix in _roots("AMENT_PREFIX_PATH")]
    for root in above + _roots("ROS_PACKAGE_PATH") + shares:
        yield root / rest if root.name == package else root / package / rest
    # A downloaded package often sits in a folder of another name.
    for root in above[:2]:
        yield root / rest
