"""Cameras and lights as they are saved. They have no part in the model or the state."""

from typing import Annotated

import pydantic

from ..data import Data, Points
from ..morphs import Morph
from ..renderers import Camera, MeshLight
from .records import Record, Vector


def _ending_in(*shape: int) -> pydantic.AfterValidator:
    def check(data: Data) -> Data:
        if data.array.dtype.kind != "f" or data.array.shape[-2:] != shape or data.array.ndim > 3:
            raise ValueError(f"{data!r} has the wrong shape or type")
        return data

    return pydantic.AfterValidator(check)


class Seat(Record):
    """The link that a camera rides on."""

    entity: str
    link: int
    offset: Annotated[pydantic.InstanceOf[Data], _ending_in(4, 4)]


class Following(Record):
    entity: str
    start: Vector  # where the entity was, when the camera had its `view`
    fixed_axis: tuple[float | None, float | None, float | None]
    smoothing: float | None
    fix_orientation: bool


class CameraDescription(Record):
    settings: pydantic.InstanceOf[Camera]
    view: Annotated[
        pydantic.InstanceOf[Data], _ending_in(3, 3)
    ]  # pos, lookat, up; or by environment
    seat: Seat | None = None
    following: Following | None = None


class MeshLightDescription(Record):
    morph: pydantic.SerializeAsAny[Morph]
    settings: pydantic.InstanceOf[MeshLight]
    corners: (
        Points  # three for each triangle, in the world, anticlockwise from the side that shines
    )
