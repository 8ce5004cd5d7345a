"""Where a morph's file is, and how the morph is turned."""

from pathlib import Path

import numpy as np

from ..errors import AssetError
from ..morphs import Morph
from .rotations import from_euler


def existing(file: str) -> Path:
    path = Path(file).expanduser().absolute()
    if not path.is_file():
        raise AssetError(f"There is no file {path}. A relative path starts at the working folder.")
    return path


def orientation(morph: Morph) -> np.ndarray:
    """A unit wxyz."""
    quat = np.array(morph.quat or from_euler(np.radians(morph.euler or (0, 0, 0))))
    return np.asarray(quat / np.linalg.norm(quat))
