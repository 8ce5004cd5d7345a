"""Where a recorder writes, and how often."""

import io
import os
from typing import Annotated, Any, Literal, Self

from pydantic import AfterValidator, BeforeValidator, Field, model_validator

from ..errors import SceneError
from ..validation import Count, Frozen, Positive


def _destination(file: Any) -> Any:
    if isinstance(file, str | os.PathLike) and os.fspath(file):
        return os.fspath(file)
    if isinstance(file, io.TextIOBase) or not hasattr(file, "write"):
        raise ValueError("must be a path, or a file in binary mode")
    return file


_Destination = Annotated[Any, AfterValidator(_destination)]
_Words = Annotated[tuple[str, ...], BeforeValidator(lambda x: (x,) if isinstance(x, str) else x)]


class RecorderOptions(Frozen):
    """The base of all recorders' options.

    Attributes:
        hz: Samples in each simulated second, each taken after the first step that reaches its time.
            None samples after every step.
    """

    hz: Positive | None = None


class FileOptions(RecorderOptions):
    """`path`, or `filename`, is a path or a binary file. Missing folders are made."""

    path: _Destination

    def __init__(self, path: Any = None, *, filename: Any = None, **values: Any) -> None:
        if path is not None and filename is not None:
            raise SceneError(f"{type(self).__name__}: give path or filename, not both.")
        values["path"] = filename if path is None else path
        super().__init__(**values)


class TrajectoryFile(FileOptions):
    """The scene and its states, for `Scene.load_trajectory`.

    Attributes:
        mode: "exact" keeps all that replay needs. "minimal" leaves out caches, what can be
            recomputed, and what was changed in the state between steps.
        envs_idx: The environments to record. By default, all.
        max_size: In bytes. The recording ends, with a warning, before the file grows past it.
    """

    mode: Literal["exact", "minimal"] = "exact"
    envs_idx: Any = None
    max_size: Count | None = None


class CSVFile(FileOptions):
    """A table with a row for each sample, whose first column is `timestamp`.

    Attributes:
        header: Names for the other columns. By default they come from the data.
        save_every_write: Wait until each sample is on the disk, so that it outlasts a power cut.
    """

    header: _Words | None = None
    save_every_write: bool = False


class NPZFile(FileOptions):
    """An array for each key of the data, and `timestamp`. It is written when the recorder stops."""


class VideoFile(FileOptions):
    """An MP4 or a GIF of the images that a function gives, such as `lambda: camera.render().rgb`.

    An image is (height, width), or has 3 or 4 channels, of uint8 or of floats from 0 to 1. A batch
    is laid out in a grid. A binary file is written as MP4.

    Attributes:
        fps: The rate at which it plays. None is real time.
        codec: For MP4, an encoder of FFmpeg's. None is H.264.
        bitrate: For MP4, in megabits a second. None keeps a high, constant quality.
    """

    fps: Annotated[Positive, Field(le=1000)] | None = None
    codec: str | None = None
    bitrate: Positive | None = None

    @property
    def _is_gif(self) -> bool:
        return isinstance(self.path, str) and self.path.lower().endswith(".gif")

    @model_validator(mode="after")
    def _is_a_video(self) -> Self:
        if isinstance(self.path, str) and not self.path.lower().endswith((".mp4", ".gif")):
            raise ValueError(f"the path must end in .mp4 or .gif, but is {self.path!r}")
        if self._is_gif and (self.codec or self.bitrate):
            raise ValueError("a GIF has no codec or bitrate. Leave them out, or write an MP4")
        return self


class MPLLinePlot(RecorderOptions):
    """A live plot against time, with a panel for each key of the data.

    Attributes:
        labels: Names for the lines: a sequence, or for a dict of data, a dict of sequences.
        history_length: How many of the latest samples are shown.
        window_size: In pixels.
        save_to_filename: A picture to write when the recorder stops.
        show_window: None shows the plot if there is a display or a notebook.
    """

    title: str = ""
    labels: _Words | dict[str, _Words] | None = None
    x_label: str = "time, s"
    y_label: str = ""
    history_length: Count = 1000
    window_size: tuple[Count, Count] = (800, 600)
    save_to_filename: _Destination | None = None
    show_window: bool | None = None
