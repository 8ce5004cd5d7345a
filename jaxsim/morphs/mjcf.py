"""The morph of an MJCF file."""

from .base import FileMorph


class MJCF(FileMorph):
    """All bodies of a MuJoCo XML file, its floor included."""
