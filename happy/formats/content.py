"""Opens a file's content: its bytes, decompressed if its name ends in a codec's suffix."""

import codecs
import io
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from functools import partial
from typing import Any, BinaryIO, NamedTuple, cast

from happy.errors import DataError
from happy.formats import compression, signatures
from happy.formats.compression.method import LZ4_FRAME, PIECE_BYTES
from happy.formats.pieces import note_progress
from happy.formats.reading import InputFile, Split, damaged

# What a crash leaves at the end of a file whose size reached the disk before its data did.
ZEROED_END = bytes(16)
ZEROED_END_FAULT = (
    "the file ends in zero bytes, not in text. Either a crash has damaged it, or it is an archive "
    "such as tar."
)
ENCODING_ADVICE = (
    "If the file is text, and not compressed or binary, set inputencoding to its encoding, or set "
    "inputerrors."
)
# The start of a compressed file shows its ratio. This much is read, unless it holds far more.
_SAMPLE_STORED_BYTES, _SAMPLE_CONTENT_BYTES = 2 << 20, 32 << 20


class Content(NamedTuple):
    """An open file's content."""

    stream: "io.BufferedReader[Any]"  # It can seek unless it is compressed.
    position: Callable[[], int]  # how far into the file's `extent` the reader has come
    compressed: bool

    def end(self, split: Split) -> int:
        """Where the split ends in `stream`."""
        return split.open_end if self.compressed else split.end

    def skip_to(self, offset: int) -> None:
        """Go forward to `offset`, or to the end of a compressed stream that is shorter."""
        stream = self.stream
        if not self.compressed:
            stream.seek(offset)
        while (left := offset - stream.tell()) > 0 and stream.read(min(left, PIECE_BYTES)):
            note_progress()


@contextmanager
def open_content(file: InputFile, as_text: bool = False) -> Iterator[Content]:
    """The file's content. With `as_text`, a file that clearly is not text is a `DataError`."""
    codec = compression.by_suffix(file.path)
    with file.open() as stored:
        limit = file.settings.max_record_size
        plain = codec.reader(stored, file.path, limit, file.threads) if codec else stored
        stream = cast(io.BufferedReader, plain)
        if as_text and not file.settings.any_bytes:
            head = stream.peek()
            if reason := signatures.why_not_text(head, file.settings):
                raise damaged(file, "byte 0", reason)
        yield Content(stream, stream.tell if file.content_size else stored.tell, bool(codec))


open_text = partial(open_content, as_text=True)


def size_up_to(file: InputFile, limit: int) -> int | None:
    """The size of a text file's content, or `None` if it is over `limit` or can't be measured."""
    size = file.size
    if size <= limit and compression.by_suffix(file.path):
        if not _can_measure(file):
            return None
        try:
            with open_text(file) as content:
                size = len(content.stream.read(limit + 1))
        except DataError:
            return 0  # One task then reads the whole file, and reports the damage.
    return size if size <= limit else None


def estimated_size(file: InputFile) -> int | None:
    """About how large a compressed text file's content is, or `None` if its start doesn't tell."""
    if not _can_measure(file):
        return None
    try:
        with open_text(file) as (stream, position, _):
            while position() < _SAMPLE_STORED_BYTES and stream.tell() < _SAMPLE_CONTENT_BYTES:
                if not stream.read(PIECE_BYTES):
                    break
            return stream.tell() * file.size // position()
    except DataError:
        return None  # One task then reads the whole file, and reports the damage.


def _can_measure(file: InputFile) -> bool:
    with file.reader() as stored:
        head = stored.read(signatures.MAGIC_BYTES)
    # Only Arrow reads the lz4 program's frames, and the client must not load it.
    return not (head.startswith(LZ4_FRAME) or signatures.binary_format(head))


def decoded(stream: BinaryIO, file: InputFile) -> Iterator[str]:
    """The stream as pieces of text, none of them empty. A decoding error fails the whole file."""
    settings = file.settings
    blocks = iter(partial(stream.read, settings.sizes.block_bytes), b"")
    try:
        yield from codecs.iterdecode(blocks, settings.encoding, settings.errors)
    except UnicodeDecodeError as error:
        place = f"byte {stream.tell() - len(error.object) + error.start}"
        raise damaged(file, place, undecodable(error, settings.encoding)) from None
    except UnicodeError as error:
        raise damaged(file, "byte 0", f"{error}. Check inputencoding.") from None


def byte_counter(file: InputFile) -> Callable[[str], int]:
    """A function that takes the file's text piece by piece, and gives the size of each in bytes."""
    encode = codecs.getincrementalencoder(file.settings.encoding)("replace").encode
    return lambda text: len(encode(text))


def undecodable(error: UnicodeDecodeError, encoding: str) -> str:
    """The reason to give for bytes that are not valid in the encoding."""
    return f"{error.object[error.start : error.end]!r} is not valid {encoding}. {ENCODING_ADVICE}"
