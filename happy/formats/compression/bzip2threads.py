"""Decompresses the blocks of a bzip2 file in several threads.

A block needs nothing from those before it, but starts at any bit, and only a magic number marks it.
So we search for those numbers, and wrap each run of blocks as a small stream for the library.

That doesn't make the file splittable, because a line's key is its offset, which is known only once
all the blocks before it have been decompressed.

The magic numbers can occur by chance inside a block. A small stream then fails its checks, just as
it does if the file is damaged. In both cases the ordinary decoder goes through the file from its
start, so it alone decides what is an error.
"""

import io
from collections import deque
from collections.abc import Iterable, Iterator
from functools import partial
from typing import BinaryIO

from happy.formats.compression.method import CodecError
from happy.formats.compression.standard import Bzip2
from happy.formats.pieces import note_progress
from happy.util.threads import map_ahead

_BLOCK_MAGIC, _END_MAGIC = 0x314159265359, 0x177245385090
_MAGIC_BITS, _CRC_BITS, _HEADER_BITS = 48, 32, 32
# A stream's header gives its level, which is the size of its blocks in units of 100 kB.
_LEVELS = {int.from_bytes(b"BZh%d" % level): level for level in range(1, 10)}
_MOST_BLOCK_BYTES = 4 << 20  # No writer's block is stored in more.
# Wherever in a byte a magic number starts, it fills the five bytes that follow.
_PATTERNS = [
    (magic, shift, (magic << 8 - shift).to_bytes(7)[1:6])
    for magic in (_BLOCK_MAGIC, _END_MAGIC)
    for shift in range(8)
]


class ThreadedBzip2(Bzip2):
    """A decoder with `threads` threads, each of which holds at most `held_bytes` of output."""

    def __init__(self, threads: int, held_bytes: int = 8 << 20, read_bytes: int = 1 << 18) -> None:
        super().__init__()
        self._threads, self._held_bytes, self._read_bytes = threads, held_bytes, read_bytes

    def pieces(self, stored: BinaryIO, limit: int) -> Iterator[bytes]:
        streams, given = _small_streams(_Bits(stored, self._read_bytes)), 0
        try:
            for pieces in map_ahead(partial(self._decode, limit), streams, self._threads):
                for piece in pieces:
                    given += len(piece)
                    yield piece
            return
        except CodecError:
            stored.seek(0)
        for piece in super().pieces(stored, limit):
            note_progress()
            yield piece[given:]
            given = max(given - len(piece), 0)

    def _decode(self, limit: int, stream: bytes) -> Iterable[bytes]:
        """The pieces of a small stream, once all of it is known to be sound."""
        decompressor = self.decompressor()
        try:
            # This is one call, because after each the thread must wait for the GIL.
            plain = decompressor.decompress(stream, self._held_bytes)
            if decompressor.eof and not decompressor.unused_data:
                return [plain]
            while not (decompressor.eof or decompressor.needs_input):
                decompressor.decompress(b"", self._held_bytes)
        except OSError as error:
            raise CodecError(error) from None
        if not decompressor.eof or decompressor.unused_data:
            raise CodecError("a block does not end at the next magic number")
        # Long runs of one byte can make a block 45 MB. That is decoded again as it is read.
        return super().pieces(io.BytesIO(stream), limit)


class _Bits:
    """A window on a file, whose positions count bits from the file's start."""

    def __init__(self, stored: BinaryIO, read_bytes: int) -> None:
        self._read = partial(stored.read, read_bytes)
        self._data = bytearray()
        self._dropped = 0  # bytes
        self._magics = deque[int]()

    def has(self, end: int) -> bool:
        """Whether the file reaches as far as `end`."""
        while 8 * (self._dropped + len(self._data)) < end:
            if not self._read_more():
                return False
        return True

    def number(self, start: int, width: int) -> int:
        end = start + width
        if not self.has(end):
            raise CodecError("it is cut short")
        covering = self._data[start // 8 - self._dropped : (end + 7) // 8 - self._dropped]
        return int.from_bytes(covering) >> -end % 8 & (1 << width) - 1

    def next_magic(self, start: int) -> int:
        """The position of the first magic number at or after `start`."""
        while not self._magics or self._magics[0] < start:
            if self._magics:
                self._magics.popleft()
            elif self._dropped + len(self._data) - start // 8 > _MOST_BLOCK_BYTES:
                raise CodecError("a block is too large")
            elif not self._read_more():
                raise CodecError("it is cut short")
        return self._magics[0]

    def drop_before(self, position: int) -> None:
        del self._data[: position // 8 - self._dropped]
        self._dropped = position // 8
        while self._magics and self._magics[0] < position:
            self._magics.popleft()

    def _read_more(self) -> bool:
        data, searched = self._data, max(len(self._data) - 6, 0)
        data += (more := self._read())
        found = []
        for magic, shift, pattern in _PATTERNS:
            at = searched
            while (at := data.find(pattern, at + 1, len(data) - 1)) > 0:
                position = 8 * (self._dropped + at - 1) + shift
                if self.number(position, _MAGIC_BITS) == magic:
                    found.append(position)
        self._magics.extend(sorted(found))
        return bool(more)


def _small_streams(bits: _Bits) -> Iterator[bytes]:
    """The file's blocks, as streams of up to 900 kB. This checks all that lies between blocks."""
    position = 0
    while not position or bits.has(position + 1):
        header = bits.number(position, _HEADER_BITS)
        if header not in _LEVELS:
            raise CodecError("a stream has no header")
        position += _HEADER_BITS
        stream_crc = 0
        while bits.number(position, _MAGIC_BITS) == _BLOCK_MAGIC:
            start, crc = position, 0
            for _ in range(9 // _LEVELS[header]):
                block_crc = bits.number(position + _MAGIC_BITS, _CRC_BITS)
                crc, stream_crc = _combined(crc, block_crc), _combined(stream_crc, block_crc)
                position = bits.next_magic(position + _MAGIC_BITS + _CRC_BITS)
                if bits.number(position, _MAGIC_BITS) == _END_MAGIC:
                    break
            yield _as_stream(header, bits.number(start, position - start), position - start, crc)
            bits.drop_before(position)
        if bits.number(position, _MAGIC_BITS + _CRC_BITS) != _END_MAGIC << _CRC_BITS | stream_crc:
            raise CodecError("a stream's end is wrong")
        position += _MAGIC_BITS + _CRC_BITS + -position % 8
        bits.drop_before(position)


def _combined(stream_crc: int, block_crc: int) -> int:
    """A stream's checksum after one more block."""
    return (stream_crc << 1 & 0xFFFF_FFFF | stream_crc >> 31) ^ block_crc


def _as_stream(header: int, blocks: int, width: int, crc: int) -> bytes:
    padding, end_bits = -width % 8, _MAGIC_BITS + _CRC_BITS
    body = blocks << end_bits + padding | (_END_MAGIC << _CRC_BITS | crc) << padding
    return header.to_bytes(_HEADER_BITS // 8) + body.to_bytes((width + end_bits + padding) // 8)
