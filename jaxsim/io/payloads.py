"""What a message holds: JSON, or named arrays as safetensors."""

import functools
import json
from typing import Any

import numpy as np
import safetensors.numpy

from ..errors import SerializationError
from .container import Channel, Damaged, Message

Arrays = dict[str, np.ndarray]

MAX_JSON = 32 << 20


@functools.lru_cache(maxsize=64)
def _header(form: tuple[tuple[str, np.dtype, tuple[int, ...]], ...]) -> tuple[bytes, list[str]]:
    """What safetensors writes before arrays of these types and shapes, and their order after it."""
    data = safetensors.numpy.save({name: np.zeros(shape, dtype) for name, dtype, shape in form})
    header = data[: 8 + int.from_bytes(data[:8], "little")]
    entries = json.loads(header[8:])
    return header, sorted(entries, key=lambda name: entries[name]["data_offsets"])


def _safetensors(values: Arrays) -> bytes:
    """Frames all have one header, and making it costs more than copying their numbers."""
    arrays = {name: np.asarray(x, x.dtype.newbyteorder("<"), "C") for name, x in values.items()}
    header, order = _header(tuple((name, x.dtype, x.shape) for name, x in arrays.items()))
    return b"".join([header, *(arrays[name].data for name in order)])


def message(channel: Channel, value: Any, *stamps: int) -> Message:
    """`stamps` are the fields of `Message` after its data."""
    if not channel.is_json:
        return Message(channel, _safetensors(value), *stamps)
    data = json.dumps(value, separators=(",", ":"), sort_keys=True, allow_nan=False).encode()
    if len(data) > MAX_JSON:
        raise SerializationError(
            f"The {channel.topic} would take {len(data):,} bytes of JSON, and the limit is "
            f"{MAX_JSON:,}. Keep bulk numbers in arrays rather than lists."
        )
    return Message(channel, data, *stamps)


def content(item: Message) -> Any:
    channel = Channel(item.channel)
    if not channel.is_json:
        return safetensors.numpy.load(item.data)
    if len(item.data) > MAX_JSON:
        raise Damaged(f"its {channel.topic} is past the limit of {MAX_JSON:,} bytes")
    return json.loads(item.data)


def same_bits(a: np.ndarray, b: np.ndarray) -> bool:
    return a is b or (a.shape == b.shape and a.dtype == b.dtype and a.tobytes() == b.tobytes())


def changed(new: Arrays, old: Arrays) -> Arrays:
    return {name: array for name, array in new.items() if not same_bits(array, old[name])}
