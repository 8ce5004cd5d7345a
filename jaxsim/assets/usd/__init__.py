"""USD stages with UsdPhysics. Only this file may be imported without usd-core."""

import importlib.util
from pathlib import Path
from typing import Any, NamedTuple

from ...description import RigidBodies
from ...errors import AssetError
from ...morphs import USD


class Part(NamedTuple):
    name: str
    body: RigidBodies
    options: dict[str, dict[str, Any]]  # that the stage asks for


def read_usd(
    path: Path,
    morph: USD,
    density: float | None = None,
    *,
    dynamics: bool = True,
    apart: bool = False,
) -> list[Part]:
    """One part, or if `apart`, one for the scenery and one for each mechanism.

    `density` is for colliders whose mass the stage leaves open. Without `dynamics`, masses,
    colliders and forces are not read, and so may be anything.
    """
    if importlib.util.find_spec("pxr") is None:
        raise AssetError(
            f"Reading {path} needs usd-core. Install it with `pip install usd-core`, or with the "
            'extra: `pip install -e ".[usd]"` in the clone.'
        )
    from .reader import read

    return read(path, morph, density, dynamics, apart)
