"""Writing frames to an MP4 or a GIF. The file appears, whole, when the writer is closed."""

import contextlib
import math
from collections.abc import Iterator
from fractions import Fraction
from typing import Any

import numpy as np

from ..errors import SceneError, SerializationError
from ..io.files import Draft, name_of, writing
from .options import VideoFile

_OUTCOME = "What was there is unchanged."
_TICK = 10  # ms: a GIF counts in these, and browsers slow a frame of fewer than two


def as_frame(image: Any) -> np.ndarray:
    """(height, width, 3) of uint8."""
    array = np.asarray(image) if hasattr(image, "shape") else np.zeros(0)
    array = array[..., None] if array.ndim == 2 else array
    if array.ndim not in (3, 4) or array.shape[-1] not in (1, 3, 4) or not array.size:
        found = f"the shape {image.shape}" if hasattr(image, "shape") else type(image).__name__
        raise SceneError(
            f"A video needs images of (height, width) or (height, width, 3), but got {found}. "
            "From a camera, take render().rgb."
        )
    top = 1 if array.dtype.kind in "fb" else 255
    if array.dtype != np.uint8:
        if array.dtype.kind not in "fbiu" or not ((array >= 0) & (array <= top)).all():
            raise SceneError(
                "An image must be of floats from 0 to 1, or integers to 255. Scale it."
            )
        array = np.round(array * (255 / top)).astype(np.uint8)
    array = np.broadcast_to(array[..., :3], (*array.shape[:-1], 3))
    if array.ndim == 3:
        return np.ascontiguousarray(array)
    across, (count, height, width, _) = math.ceil(math.sqrt(len(array))), array.shape
    grid = np.pad(array, [(0, -count % across), (0, 0), (0, 0), (0, 0)])
    grid = grid.reshape(-1, across, height, width, 3).swapaxes(1, 2)
    return grid.reshape(-1, across * width, 3)


class _Gif:
    """It keeps its frames in memory, at a byte for each pixel."""

    def __init__(self, stream: Any, fps: float) -> None:
        self._stream, self._fps, self._count = stream, fps, 0
        self._frames: list[Any] = []
        self._starts: list[int] = []

    def _now(self) -> int:
        return _TICK * round(1000 * self._count / self._fps / _TICK)

    def add(self, frame: np.ndarray) -> None:
        import PIL.Image

        if not self._starts or self._now() - self._starts[-1] >= 2 * _TICK:
            self._frames.append(PIL.Image.fromarray(frame).quantize(256))
            self._starts.append(self._now())
        self._count += 1

    def finish(self) -> None:
        lengths = np.maximum(np.diff([*self._starts, self._now()]), 2 * _TICK).tolist()
        first, *rest = self._frames
        first.save(self._stream, "GIF", save_all=True, append_images=rest, duration=lengths, loop=0)


class _Mp4:
    def __init__(self, stream: Any, fps: float, options: VideoFile, shape: tuple[int, ...]) -> None:
        import av

        streamed = not getattr(stream, "seekable", bool)()
        flags = {"movflags": "frag_keyframe+empty_moov"} if streamed else {}
        self._file = av.open(stream, "w", format="mp4", options=flags)
        rate = Fraction(fps).limit_denominator(1001)
        self._track: Any = self._file.add_stream(options.codec or "libx264", rate=rate)
        self._spare = ((0, shape[0] % 2), (0, shape[1] % 2), (0, 0))  # encoders need even sides
        encoder: Any = self._track.codec_context
        encoder.height, encoder.width = (side + side % 2 for side in shape[:2])
        encoder.pix_fmt = "yuv420p"
        if options.bitrate:
            encoder.bit_rate = round(1e6 * options.bitrate)
        else:
            encoder.options = {"crf": "18"}

    def add(self, frame: np.ndarray) -> None:
        import av

        picture = av.VideoFrame.from_ndarray(np.pad(frame, self._spare, "edge"), format="rgb24")
        self._file.mux(self._track.encode(picture))

    def finish(self) -> None:
        self._file.mux(self._track.encode(None))
        self._file.close()


def _require_encoder(codec: str) -> None:
    try:
        import av
    except ImportError:
        raise SceneError(
            'Writing MP4 needs PyAV. Run pip install av, or pip install ".[video]" in the clone. '
            "A .gif needs nothing more."
        ) from None
    with contextlib.suppress(ValueError):
        if av.Codec(codec, "w").type == "video":
            return
    raise SceneError(f"FFmpeg has no video encoder {codec!r} here. Leave out codec=.")


class VideoWriter:
    def __init__(self, options: VideoFile) -> None:
        if not options._is_gif:
            _require_encoder(options.codec or "libx264")
        self._options, self.n_frames = options, 0
        self._encoder: _Gif | _Mp4 | None = None
        with writing(options.path, _OUTCOME):
            self._draft = Draft(options.path)

    @contextlib.contextmanager
    def _encoding(self) -> Iterator[None]:
        try:
            with writing(self._options.path, _OUTCOME):
                yield
        except Exception as error:  # FFmpeg's are of many kinds
            self._draft.close()
            self._encoder = None
            if isinstance(error, SerializationError):
                raise
            raise SerializationError(
                f"{name_of(self._options.path)} cannot be encoded: {error}. {_OUTCOME} Try another "
                "codec= or fps=."
            ) from error

    def add(self, image: Any, fps: float) -> None:
        """`fps` counts unless the options have one."""
        frame, own, stream = as_frame(image), self._options, self._draft.stream
        if self.n_frames and frame.shape != self._shape:
            raise SceneError(f"A video began with frames of {self._shape}, but got {frame.shape}.")
        self._shape: tuple[int, ...] = frame.shape
        with self._encoding():
            if self._encoder is None:
                fps = own.fps or fps
                self._encoder = (
                    _Gif(stream, fps) if own._is_gif else _Mp4(stream, fps, own, frame.shape)
                )
            self._encoder.add(frame)
        self.n_frames += 1

    def close(self) -> None:
        """With no frames, no file is written."""
        with contextlib.closing(self._draft), self._encoding():
            if self._encoder is not None:
                self._encoder.finish()
                self._draft.publish()
