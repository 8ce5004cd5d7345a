"""A snapshot as JSON text: the same parts as in a file, with each number written out exactly."""

import base64
import json
from collections.abc import Iterator
from typing import Any

import numpy as np

from ..errors import SerializationError
from .container import FORMAT, PROFILE, Channel, Damaged, Message, check_format
from .contents import Contents, messages, sections
from .payloads import same_bits

_WIDTH = 100
_KINDS = "biuf"


def shortest(array: np.ndarray) -> np.ndarray:
    """The float64 values with the fewest digits that round to the values of a float array."""
    with np.errstate(invalid="ignore"):
        wide = array.astype(float)
        if array.dtype == float:
            return wide
        short = array.astype(str).astype(float)
        return np.where(short.astype(array.dtype) == array, short, wide)


def _bits(array: np.ndarray) -> np.ndarray:
    return array.view(f"u{array.itemsize}")


def _numbers(array: np.ndarray) -> Any:
    if array.dtype.kind != "f":
        return array.tolist()
    flat = array.reshape(-1)
    values = shortest(flat).astype(object)
    for i in np.flatnonzero(~np.isfinite(flat)):
        plain = same_bits(flat[i : i + 1], np.array([str(flat[i])], float).astype(flat.dtype))
        values[i] = str(flat[i]) if plain else hex(_bits(flat)[i])
    return values.reshape(array.shape).tolist()


def _encoded(array: np.ndarray, readable: bool) -> dict[str, Any]:
    head = {"dtype": array.dtype.name, "shape": list(array.shape)}
    if readable:
        return head | {"values": _numbers(array)}
    return head | {"base64": base64.b64encode(array.tobytes()).decode()}


def _decoded(entry: dict[str, Any]) -> np.ndarray:
    dtype, shape = np.dtype(entry["dtype"]), entry["shape"]
    if dtype.kind not in _KINDS:
        raise Damaged(f"an array has the type {dtype}")
    if "base64" in entry:
        return np.frombuffer(base64.b64decode(entry["base64"], validate=True), dtype).reshape(shape)
    values = np.array(entry["values"], object).reshape(-1)
    raw = {i: int(x, 16) for i, x in enumerate(values) if isinstance(x, str) and x[:2] == "0x"}
    values[list(raw)] = 0
    array = np.array([float(x) for x in values] if dtype.kind == "f" else list(values), dtype)
    _bits(array)[list(raw)] = np.array(list(raw.values()), _bits(array).dtype)
    return array.reshape(shape)


def _laid_out(value: Any, indent: str = "") -> str:
    """Like `json.dumps(indent=)`, but what is short, or is a row of numbers, stays on one line."""
    nested = isinstance(value, dict) or (
        isinstance(value, list) and any(isinstance(item, dict | list) for item in value)
    )
    if not nested:
        return json.dumps(value, allow_nan=False)
    inner = indent + "  "
    if isinstance(value, dict):
        items = [f"{json.dumps(key)}: {_laid_out(item, inner)}" for key, item in value.items()]
    else:
        items = [_laid_out(item, inner) for item in value]
    opening, closing = "{}" if isinstance(value, dict) else "[]"
    if len(inner) + sum(len(item) + 2 for item in items) <= _WIDTH:
        return opening + ", ".join(items) + closing
    return f"{opening}\n{inner}" + f",\n{inner}".join(items) + f"\n{indent}{closing}"


def to_text(contents: Contents) -> str:
    parts = {c: x for section in sections(contents, "snapshot") for c, x in section.parts().items()}
    document: dict[str, Any] = {"profile": PROFILE, "format": FORMAT}
    for channel in sorted(parts, key=lambda channel: channel == Channel.ASSETS):
        value = parts[channel]
        if channel.is_json:
            value = json.loads(json.dumps(value, sort_keys=True))
        else:
            value = {k: _encoded(value[k], channel != Channel.ASSETS) for k in sorted(value)}
        document[channel.topic] = value
    return _laid_out(document) + "\n"


class TextReader:
    """The messages of a JSON snapshot, found as a `Reader` finds those of a file."""

    finished = True

    def __init__(self, text: str | bytes, name: str) -> None:
        self.name, self.size = name, len(text)
        try:
            document = json.loads(text)
        except ValueError as error:
            raise SerializationError(
                f"{name} is not JSON ({error}). Give what snapshot_json() returned."
            ) from None
        if not isinstance(document, dict) or document.get("profile") != PROFILE:
            raise SerializationError(
                f"{name} is not a jaxsim snapshot. Give what snapshot_json() returned."
            )
        check_format(document.get("format"), name)
        self.format = int(document["format"])
        parts = {c: document[c.topic] for c in Channel if c.topic in document}
        for channel in (channel for channel in parts if not channel.is_json):
            parts[channel] = {key: _decoded(entry) for key, entry in parts[channel].items()}
        self._messages = {item.channel: item for item in messages(parts)}

    def latest(self, channel: Channel, frame: float = 0) -> Message | None:
        return self._messages.get(channel)

    def at(self, channel: Channel, frame: int) -> Iterator[Message]:
        return (m for m in self._messages.values() if (m.channel, m.frame) == (channel, frame))

    def check_sums(self) -> int:
        """Text has none."""
        return 0
