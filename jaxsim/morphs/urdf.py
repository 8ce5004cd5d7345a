"""The morph of a URDF file."""

from pydantic import Field

from .base import FileMorph, FilePath


class URDF(FileMorph):
    """A robot in a URDF file. `packages` gives the folders of `package://` names, if needed."""

    packages: dict[str, FilePath] = Field(default_factory=dict)
