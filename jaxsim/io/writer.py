"""Writing chunks into an MCAP file."""

import struct
import tempfile
import zlib
from collections.abc import Iterable
from typing import IO, NamedTuple

from mcap import records
from mcap.opcode import Opcode

from .container import FORMAT, MAGIC, PREFIX, PROFILE, Channel, Packed, encoded, record

_HEADER = MAGIC + encoded(records.Header(PROFILE, "jaxsim"))
_VERSION = encoded(records.Metadata(PROFILE, {"format": str(FORMAT)}))
_VERSION_INDEX = encoded(records.MetadataIndex(len(_HEADER), len(_VERSION), PROFILE))
_CHANNELS = encoded(
    *(records.Channel(c, c.topic, "json" if c.is_json else "safetensors", {}, 0) for c in Channel)
)
_N_CHANNELS = len(Channel)
_BLOCK = 1 << 16
_ENTRY = struct.Struct("<HQ")  # of a map from channels to offsets or counts


def _by_channel(values: dict[int, int], shift: int = 0) -> bytes:
    entries = b"".join([_ENTRY.pack(channel, x + shift) for channel, x in values.items()])
    return struct.pack("<I", len(entries)) + entries


class _Tally(NamedTuple):
    """What the summary needs to know of the bytes so far."""

    size: int
    crc: int
    chunks: int
    last_frame: int
    counts: dict[int, int]

    def after(self, chunk: Packed) -> "_Tally":
        counts = self.counts | {c: self.counts.get(c, 0) + n for c, n in chunk.counts.items()}
        size, crc = self.size + len(chunk.data), zlib.crc32(chunk.data, self.crc)
        return _Tally(size, crc, self.chunks + 1, max(self.last_frame, chunk.last), counts)

    def index_of_next(self, chunk: Packed) -> bytes:
        return record(
            Opcode.CHUNK_INDEX,
            struct.pack("<4Q", chunk.first, chunk.last, self.size, chunk.length),
            _by_channel(chunk.index_offsets, self.size),
            struct.pack("<QI4s", len(chunk.data) - chunk.length, 4, b"zstd"),
            struct.pack("<QQ", chunk.stored_size, chunk.unpacked_size),
        )

    def ending(self, index: Iterable[bytes]) -> Iterable[bytes]:
        """The rest of the file, given the index of its chunks."""
        yield (data_end := record(Opcode.DATA_END, struct.pack("<I", self.crc)))
        totals = (sum(self.counts.values()), 0, _N_CHANNELS, 0, 1, self.chunks, 0, self.last_frame)
        counts = record(
            Opcode.STATISTICS, struct.pack("<QH4IQQ", *totals), _by_channel(self.counts)
        )
        yield (block := _CHANNELS + counts + _VERSION_INDEX)
        crc = zlib.crc32(block)
        for block in index:
            crc = zlib.crc32(block, crc)
            yield block
        footer = PREFIX.pack(Opcode.FOOTER, 20) + struct.pack("<QQ", self.size + len(data_end), 0)
        yield footer + struct.pack("<I", zlib.crc32(footer, crc)) + MAGIC


_OPENING = _HEADER + _VERSION + _CHANNELS
_OPENED = _Tally(len(_OPENING), zlib.crc32(_OPENING), 0, 0, {})


class Writer:
    """Appends to a stream, and never seeks in it. Its index moves to disk when it grows."""

    def __init__(self, stream: IO[bytes]) -> None:
        self.stream, self._tally = stream, _OPENED
        self._index = tempfile.SpooledTemporaryFile(_BLOCK)  # noqa: SIM115 (closed by `finish`)
        self._put(_OPENING)

    def _put(self, data: bytes) -> None:
        view = memoryview(data)
        while view:  # an unbuffered stream may take only a part
            taken = self.stream.write(view)
            view = view[len(view) if taken is None else taken :]

    @property
    def size_bound(self) -> int:
        """No less than the size that the file would have if it were finished now."""
        return self._tally.size + self._index.tell() + len(_CHANNELS) + 512

    def write(self, chunk: Packed) -> None:
        self._put(chunk.data)
        self._index.write(self._tally.index_of_next(chunk))
        self._tally = self._tally.after(chunk)

    def finish(self) -> None:
        """Write the summary. The stream stays open."""
        with self._index as index:
            index.seek(0)
            for block in self._tally.ending(iter(lambda: index.read(_BLOCK), b"")):
                self._put(block)

    def abandon(self) -> None:
        """Leave the file as it is. A reader recovers its finished chunks."""
        self._index.close()


def write_file(stream: IO[bytes], chunks: Iterable[Packed]) -> None:
    writer = Writer(stream)
    try:
        for chunk in chunks:
            writer.write(chunk)
        writer.finish()
    finally:
        writer.abandon()


class Head:
    """The first chunks of a file in memory, summed and indexed once for any number of endings."""

    def __init__(self, chunks: list[Packed]) -> None:
        self.chunks, self._tally, self._index = chunks, _OPENED, b""
        for chunk in chunks:
            self._index += self._tally.index_of_next(chunk)
            self._tally = self._tally.after(chunk)

    def ended_by(self, last: Packed) -> bytes:
        ending = self._tally.after(last).ending([self._index, self._tally.index_of_next(last)])
        return b"".join([_OPENING, *[chunk.data for chunk in self.chunks], last.data, *ending])


def to_bytes(chunks: list[Packed]) -> bytes:
    return Head(chunks[:-1]).ended_by(chunks[-1])
