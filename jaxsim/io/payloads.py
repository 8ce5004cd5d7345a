"""What a message holds: JSON, or named arrays as safetensors."""

import json
from typing import Any

import numpy as np
import safetensors.numpy

from ..errors import SerializationError
from .container import Channel, Damaged, Message

Arrays = dict[str, np.ndarray]

MAX_JSON = 32 << 20


def message(channel: Channel, value: Any, *stamps: int) -> Message:
    """`stamps` are the fields of `Message` after its data."""
    if not channel.is_json:
        arrays = {name: np.asarray(array, order="C") for name, array in value.items()}
        return Message(channel, safetensors.numpy.save(arrays), *stamps)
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
