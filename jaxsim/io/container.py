"""The MCAP records that a file is made of, and its checksummed zstd chunks.

The writer of the `mcap` package holds every index in memory and cannot reuse a compressed chunk,
and its reader decompresses without a bound, so jaxsim has its own of each. The package encodes the
records, but for those of every chunk, where it would double the time of a snapshot.
"""

import enum
import io
import struct
import threading
import zlib
from collections.abc import Sequence
from typing import Any, NamedTuple

import zstandard
from mcap import records
from mcap.data_stream import ReadDataStream, RecordBuilder
from mcap.opcode import Opcode

from ..errors import SerializationError

FORMAT = 1
MAGIC = b"\x89MCAP0\r\n"
PROFILE = "jaxsim"

MAX_CHUNK = 4 << 30
FREE_EXPANSION = 1 << 20  # a chunk unpacks to at most this, plus `MAX_RATIO` times its stored size
MAX_RATIO = 64

PREFIX = struct.Struct("<BQ")  # of every record: its opcode and the length of the rest
_MESSAGE = struct.Struct("<HIQQ")
_SKIPPABLE_FRAME = 0x184D2A50


class Channel(enum.IntEnum):
    """The value is the channel's id, and the name in lower case is its topic."""

    MANIFEST = 1
    DESCRIPTION = 2
    ASSETS = 3
    USER_DATA = 4
    USER_ARRAYS = 5
    ENVS = 6
    PARAMETERS = 7
    INITIAL = 8
    EDITS = 9
    FRAMES = 10

    @property
    def topic(self) -> str:
        return self.name.lower()

    @property
    def is_json(self) -> bool:
        return self in (Channel.MANIFEST, Channel.DESCRIPTION, Channel.USER_DATA)


class Message(NamedTuple):
    channel: int
    data: bytes
    frame: int = 0  # the first frame that it holds for
    steps: int = 0  # taken since the frame before that
    nanoseconds: int = 0  # of simulated time


class Packed(NamedTuple):
    """A chunk and its message indexes, ready to be written at any place in a file."""

    data: bytes
    length: int  # of the chunk alone
    index_offsets: dict[int, int]  # by channel, from the start of `data`
    first: int  # frame
    last: int
    stored_size: int
    unpacked_size: int
    counts: dict[int, int]  # of messages, by channel


class Damaged(Exception):
    """The bytes are not what a writer left. The message is a phrase that says how."""


def encoded(*items: records.McapRecord) -> bytes:
    builder = RecordBuilder()
    for item in items:
        item.write(builder)
    return bytes(builder.end())


def record(opcode: int, *fields: bytes) -> bytes:
    return b"".join([PREFIX.pack(opcode, sum(map(len, fields))), *fields])


def decoded(kind: Any, body: bytes) -> Any:
    """The record of class `kind`, from the bytes after its prefix."""
    try:
        return kind.read(ReadDataStream(io.BytesIO(body)))
    except Exception:  # the package lets the errors of struct, codecs and streams through
        raise Damaged(f"a {kind.__name__} record is malformed") from None


def check_format(version: Any, name: str) -> None:
    if not str(version).isdecimal() or len(str(version)) > 9 or int(version) < 1:
        raise Damaged("its format version is not a positive number")
    if int(version) > FORMAT:
        raise SerializationError(
            f"{name} has format {version}, and this jaxsim reads formats up to {FORMAT}. "
            "Upgrade jaxsim."
        )


class _Compressors(threading.local):
    def __init__(self) -> None:
        self.small = zstandard.ZstdCompressor(level=1)
        self.quick = zstandard.ZstdCompressor(level=-1)  # entropy coding gains 2% on a frame


_compressors = _Compressors()


def _compressed(raw: bytes, quick: bool) -> bytes:
    stored = (_compressors.quick if quick else _compressors.small).compress(raw)
    if (short := (len(raw) - FREE_EXPANSION) // MAX_RATIO + 1 - len(stored)) > 0:
        stored += struct.pack("<II", _SKIPPABLE_FRAME, short) + bytes(short)  # or it is a bomb
    return stored


def pack(messages: Sequence[Message]) -> Packed:
    pieces, size = [], 0
    places: dict[int, list[bytes]] = {}
    for channel, data, frame, steps, nanoseconds in messages:
        places.setdefault(channel, []).append(struct.pack("<QQ", frame, size))
        stamps = _MESSAGE.pack(channel, steps, frame, nanoseconds)
        pieces += [PREFIX.pack(Opcode.MESSAGE, len(stamps) + len(data)), stamps, data]
        size += PREFIX.size + len(stamps) + len(data)
    if size > MAX_CHUNK:
        raise SerializationError(
            f"One part of the file would take {size:,} bytes, and the limit is {MAX_CHUNK:,}. "
            "Save fewer environments, or smaller arrays in the user data."
        )
    raw, frames = b"".join(pieces), [m.frame for m in messages]
    stored, first, last = _compressed(raw, Channel.FRAMES in places), min(frames), max(frames)
    head = struct.pack("<3QII4sQ", first, last, size, zlib.crc32(raw), 4, b"zstd", len(stored))
    data = record(Opcode.CHUNK, head, stored)
    length, offsets, counts = len(data), {}, {}
    for channel, own in places.items():
        offsets[channel], counts[channel] = len(data), len(own)
        data += record(Opcode.MESSAGE_INDEX, struct.pack("<HI", channel, 16 * len(own)), *own)
    return Packed(data, length, offsets, first, last, len(stored), size, counts)


def _decompressed(chunk: records.Chunk, name: str) -> bytes:
    size, limit = chunk.uncompressed_size, FREE_EXPANSION + MAX_RATIO * len(chunk.data)
    if size > min(limit, MAX_CHUNK):
        raise SerializationError(
            f"{name} has a chunk of {len(chunk.data):,} bytes that claims to hold {size:,}, past "
            f"the limit of {min(limit, MAX_CHUNK):,}. It is damaged, or jaxsim did not write it."
        )
    try:
        if chunk.compression != "zstd" or zstandard.frame_content_size(chunk.data) != size:
            raise Damaged("a chunk is not a zstd frame of its stated size")
        raw = zstandard.ZstdDecompressor().decompress(chunk.data)
    except zstandard.ZstdError:
        raise Damaged("a chunk cannot be decompressed") from None
    if zlib.crc32(raw) != chunk.uncompressed_crc:
        raise Damaged("the checksum of a chunk is wrong")
    return raw


def unpack(body: bytes, name: str) -> list[Message]:
    """The messages of a chunk record, once its size and checksum have passed."""
    raw = _decompressed(decoded(records.Chunk, body), name)
    messages, at = [], 0
    while at < len(raw):
        start = at + PREFIX.size
        opcode, length = PREFIX.unpack_from(raw, at) if start <= len(raw) else (0, 0)
        at = start + length
        if opcode != Opcode.MESSAGE or length < _MESSAGE.size or at > len(raw):
            raise Damaged("a chunk holds something other than messages")
        channel, steps, frame, nanoseconds = _MESSAGE.unpack_from(raw, start)
        messages.append(
            Message(channel, raw[start + _MESSAGE.size : at], frame, steps, nanoseconds)
        )
    return messages
