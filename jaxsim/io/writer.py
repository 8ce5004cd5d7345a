"""Writing chunks into an MCAP file."""

import collections
import dataclasses
import io
import struct
import tempfile
import zlib
from collections.abc import Iterable
from typing import IO

from mcap import records
from mcap.opcode import Opcode

from .container import FORMAT, MAGIC, PREFIX, PROFILE, Channel, Packed, encoded

_HEADER = MAGIC + encoded(records.Header(PROFILE, "jaxsim"))
_VERSION = encoded(records.Metadata(PROFILE, {"format": str(FORMAT)}))
_VERSION_INDEX = encoded(records.MetadataIndex(len(_HEADER), len(_VERSION), PROFILE))
_CHANNELS = encoded(
    *(records.Channel(c, c.topic, "json" if c.is_json else "safetensors", {}, 0) for c in Channel)
)
_BLOCK = 1 << 16


class Writer:
    """Appends to a stream, and never seeks in it. Its index moves to disk when it grows."""

    def __init__(self, stream: IO[bytes]) -> None:
        self.stream = stream
        self._index = tempfile.SpooledTemporaryFile(_BLOCK)  # noqa: SIM115 (closed by `finish`)
        self._counts: collections.Counter[int] = collections.Counter()
        self._offset = self._crc = self._chunks = self._last_frame = 0
        self._put(_HEADER + _VERSION + _CHANNELS)

    def _put(self, data: bytes) -> None:
        view = memoryview(data)
        while view:  # an unbuffered stream may take only a part
            taken = self.stream.write(view)
            view = view[len(view) if taken is None else taken :]
        self._offset += len(data)
        self._crc = zlib.crc32(data, self._crc)

    @property
    def size_bound(self) -> int:
        """No less than the size that the file would have if it were finished now."""
        return self._offset + self._index.tell() + len(_CHANNELS) + 512

    def write(self, chunk: Packed) -> None:
        at = self._offset
        self._put(chunk.data)
        offsets = {c: at + offset for c, offset in chunk.entry.message_index_offsets.items()}
        index = dataclasses.replace(
            chunk.entry, chunk_start_offset=at, message_index_offsets=offsets
        )
        self._index.write(encoded(index))
        self._counts.update(chunk.counts)
        self._chunks += 1
        self._last_frame = max(self._last_frame, index.message_end_time)

    def finish(self) -> None:
        """Write the summary. The stream stays open."""
        statistics = records.Statistics(
            attachment_count=0,
            channel_count=len(Channel),
            channel_message_counts=self._counts,
            chunk_count=self._chunks,
            message_count=self._counts.total(),
            message_end_time=self._last_frame,
            message_start_time=0,
            metadata_count=1,
            schema_count=0,
        )
        with self._index as index:
            self._put(encoded(records.DataEnd(self._crc)))
            start, self._crc = self._offset, 0
            self._put(_CHANNELS + encoded(statistics) + _VERSION_INDEX)
            index.seek(0)
            while block := index.read(_BLOCK):
                self._put(block)
        self._put(PREFIX.pack(Opcode.FOOTER, 20) + struct.pack("<QQ", start, 0))
        self._put(struct.pack("<I", self._crc) + MAGIC)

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


def to_bytes(chunks: Iterable[Packed]) -> bytes:
    stream = io.BytesIO()
    write_file(stream, chunks)
    return stream.getvalue()
