"""Finding messages in an MCAP file, by its index or, where that is lost, by reading it through."""

import bisect
import collections
import os
import struct
import zlib
from collections.abc import Iterator
from typing import IO, NamedTuple

from mcap import records
from mcap.opcode import Opcode

from ..errors import SerializationError
from .container import (
    MAGIC,
    MAX_CHUNK,
    PREFIX,
    PROFILE,
    Channel,
    Damaged,
    Message,
    check_format,
    decoded,
    unpack,
)

_FOOTER = struct.Struct("<BQQQI8s")
_DATA_END = struct.Struct("<BQI")
_SMALL_RECORD = 1 << 16
_BLOCK = 1 << 20


class _Place(NamedTuple):
    first: int  # frame
    last: int
    offset: int


class Reader:
    """Holds the index, and each channel's latest chunk. A chunk is checked as it is read."""

    def __init__(self, stream: IO[bytes], name: str) -> None:
        self.name, self._stream = name, stream
        self._base = stream.tell()
        self.size = stream.seek(0, os.SEEK_END) - self._base
        self._places: dict[int, list[_Place]] = collections.defaultdict(list)
        self._recent: dict[int, tuple[int, list[Message]]] = {}
        self.format, body_start = self._read_head()
        self._summary_start = self._read_index()
        self.finished = self._summary_start is not None
        if not self.finished:
            self._scan(body_start)

    def _read(self, offset: int, length: int) -> bytes:
        if offset < 0 or offset + length > self.size:
            raise Damaged("it ends too soon")
        self._stream.seek(self._base + offset)
        data = b""
        while len(data) < length:
            if not (more := self._stream.read(length - len(data))):
                raise Damaged("it became shorter while it was open")
            data += more
        return data

    def _record(self, offset: int) -> tuple[int, bytes, int]:
        """The opcode and body of a record, and where the next one starts."""
        opcode, length = PREFIX.unpack(self._read(offset, PREFIX.size))
        most = MAX_CHUNK * 1.01 if opcode in (Opcode.CHUNK, Opcode.MESSAGE_INDEX) else _SMALL_RECORD
        if length > most:
            raise Damaged(f"a record claims {length:,} bytes, which is past the limit")
        offset += PREFIX.size
        return opcode, self._read(offset, length), offset + length

    def _checksum(self, start: int, stop: int) -> int:
        crc = 0
        for at in range(start, stop, _BLOCK):
            crc = zlib.crc32(self._read(at, min(_BLOCK, stop - at)), crc)
        return crc

    def _read_head(self) -> tuple[int, int]:
        remedy = "Give a file that export, save_checkpoint, snapshot or a recording wrote."
        start = self._read(0, min(self.size, len(MAGIC)))
        if start != MAGIC:
            hint = "For JSON text, use Scene.restore_json." if start.startswith(b"{") else remedy
            what = "is not a jaxsim file" if start else "is empty"
            raise SerializationError(f"{self.name} {what}. {hint}")
        opcode, body, at = self._record(len(MAGIC))
        if opcode != Opcode.HEADER or decoded(records.Header, body).profile != PROFILE:
            raise SerializationError(f"{self.name} is MCAP, but not a jaxsim file. {remedy}")
        opcode, body, at = self._record(at)
        if opcode != Opcode.METADATA:
            raise Damaged("it states no format version")
        version = decoded(records.Metadata, body).metadata.get("format")
        check_format(version, self.name)
        return int(version), at

    def _read_index(self) -> int | None:
        """Where the summary starts, or None if there is no sound one."""
        end = self.size - _FOOTER.size
        opcode, _, start, _, crc, magic = _FOOTER.unpack(self._read(end, _FOOTER.size))
        if (opcode, magic) != (Opcode.FOOTER, MAGIC) or not 0 < start <= end:
            return None
        if self._checksum(start, self.size - len(MAGIC) - 4) != crc:
            return None
        at = start
        while at < end:
            opcode, body, at = self._record(at)
            if opcode == Opcode.CHUNK_INDEX:
                index = decoded(records.ChunkIndex, body)
                place = _Place(
                    index.message_start_time, index.message_end_time, index.chunk_start_offset
                )
                for channel in index.message_index_offsets:
                    self._places[channel].append(place)
        return int(start)

    def _scan(self, at: int) -> None:
        """Stop at the first fault, since later frames may depend on what it lost."""
        try:
            while True:
                opcode, body, after = self._record(at)
                if opcode == Opcode.CHUNK:
                    messages = unpack(body, self.name)
                    frames = [message.frame for message in messages]
                    for channel in {message.channel for message in messages}:
                        self._places[channel].append(_Place(min(frames), max(frames), at))
                elif opcode not in (Opcode.CHANNEL, Opcode.MESSAGE_INDEX):
                    return
                at = after
        except Damaged:
            return

    def _messages(self, place: _Place, channel: Channel) -> list[Message]:
        if channel not in self._recent or self._recent[channel][0] != place.offset:
            opcode, body, _ = self._record(place.offset)
            if opcode != Opcode.CHUNK:
                raise Damaged("its index points at something other than a chunk")
            own = [message for message in unpack(body, self.name) if message.channel == channel]
            self._recent[channel] = (place.offset, own)
        return self._recent[channel][1]

    def latest(self, channel: Channel, frame: float = float("inf")) -> Message | None:
        """The last message of a channel that is for `frame` or an earlier one."""
        places = self._places[channel]
        for k in reversed(range(bisect.bisect_right(places, frame, key=lambda p: p.first))):
            messages = self._messages(places[k], channel)
            if count := bisect.bisect_right(messages, frame, key=lambda m: m.frame):
                return messages[count - 1]
        return None

    def at(self, channel: Channel, frame: int) -> Iterator[Message]:
        """The messages of a channel that are for exactly `frame`, in order."""
        places = self._places[channel]
        start = bisect.bisect_left(places, frame, key=lambda p: p.last)
        for place in places[start : bisect.bisect_right(places, frame, key=lambda p: p.first)]:
            yield from (m for m in self._messages(place, channel) if m.frame == frame)

    def check_sums(self) -> int:
        """Read every chunk, and check the sum over the whole file. Returns the count of chunks."""
        places = {place for places in self._places.values() for place in places}
        for place in sorted(places):
            try:
                self._messages(place, Channel.FRAMES)
            except Damaged as fault:
                raise Damaged(f"{fault}, at frames {place.first} to {place.last}") from None
        if self._summary_start is not None:
            end = self._summary_start - _DATA_END.size
            stated = _DATA_END.unpack(self._read(end, _DATA_END.size))
            if stated != (Opcode.DATA_END, 4, self._checksum(0, end)):
                raise Damaged("the checksum of the whole file is wrong")
        return len(places)
