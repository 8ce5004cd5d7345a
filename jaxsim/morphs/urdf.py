"""The morph of a URDF file."""

from pydantic import Field

from .base import FileMorph, FilePath


class URDF(FileMorph):
    """A robot in a URDF or xacro file.

    Attributes:
        packages: The folders of `package://` and `$(find)` names, where they are not found.
        xacro_args: Values for the file's `<xacro:arg>`. Giving any, even `{}`, has xacro expand a
            file whose name does not end in `.xacro`. xacro evaluates Python from the file.
        file_meshes_are_zup: True takes the axes of each mesh as they are, and False turns y up to
            z. None turns only glTF.
    """

    packages: dict[str, FilePath] = Field(default_factory=dict)
    xacro_args: dict[str, bool | int | float | FilePath] | None = None
    file_meshes_are_zup: bool | None = None
