"""Reads a split as lines with their byte offsets, for the formats that are made of lines.

LF, CRLF and a lone CR each end a line. A line belongs to the split in which it starts. Lines are
found, decoded and cut apart a block at a time, so no Python code runs for each one. That needs an
encoding in which line ends can be found among the bytes. The others go through decoded.py.
"""

import codecs
import io
import re
from collections.abc import Callable, Iterator, Sequence
from functools import partial
from typing import NamedTuple

import numpy as np

from happy.columns.spans import NOT_FOR_ARROW, Integers, Spans
from happy.formats.content import ZEROED_END, ZEROED_END_FAULT, Content, open_text, undecodable
from happy.formats.reading import (
    Batch,
    Deferred,
    InputFile,
    Reject,
    Split,
    record_too_large,
    standard_name,
)
from happy.formats.text.decoded import decoded_lines

_LF, _CR = 10, 13
_SAMPLE_BYTES = 1 << 13
_BOM = "\ufeff"
_LINE_END = re.compile(rb"\r\n?|\n")


class Lines(NamedTuple):
    """Some lines as Python strings, without their line ends."""

    offsets: Sequence[int]
    texts: list[str]
    position: int  # how far into the stored file the reader has come

    def place(self, index: int) -> str:
        return f"byte {self.offsets[index]}"


class LineBlock(NamedTuple):
    """Whole lines as they are in the file, with their line ends and any BOM."""

    offset: int
    data: bytes
    position: int

    def rough_count(self) -> int:
        """About how many lines there are. To count them all would take a tenth of a quick job."""
        sampled = 1 + self.data.count(b"\n", 0, _SAMPLE_BYTES)
        return sampled * max(1, len(self.data) // _SAMPLE_BYTES)

    def is_utf8(self) -> bool:
        try:
            return self.data.isascii() or bool(self.data.decode())
        except UnicodeDecodeError:
            return False


class LineSpans(NamedTuple):
    """Some lines as ranges in one buffer of valid UTF-8, without their line ends."""

    offsets: Integers
    lines: Spans
    position: int

    @property
    def place(self) -> str:
        return f"byte {self.offsets[0]}"


class UndecodedLines(NamedTuple):
    """A block of lines, which can be had as Python's strings or as spans."""

    block: LineBlock
    file: InputFile
    reject: Reject

    def decoded(self) -> Lines:
        """A line that can't be decoded is rejected."""
        offset, data, position = self.block
        return Lines(*_decode(data, offset, self.file, self.reject), position)

    def spans(self) -> LineSpans | None:
        """`None` unless there are some lines, and all are valid UTF-8."""
        offset, data, position = self.block
        if standard_name(self.file.settings.encoding) != "utf-8" or not self.block.is_utf8():
            return None
        spans = find_lines(data)
        offsets = spans.starts + offset
        if offset == 0 and data.startswith(codecs.BOM_UTF8):
            spans.starts[0] = len(codecs.BOM_UTF8)
        # A file of only a BOM has no lines.
        return LineSpans(offsets, spans, position) if offset or data != codecs.BOM_UTF8 else None


def read_lines(split: Split, reject: Reject) -> Iterator[Lines]:
    """The split's lines, a block at a time. A line that can't be decoded is rejected."""
    file = split.file
    if not file.settings.ascii_line_ends:
        return map(Lines._make, decoded_lines(split))
    blocks = _text_blocks(split, reject, file.settings.sizes.batch_bytes)
    return (lines for block in blocks if (lines := block.decoded()).texts)


def read_deferred_lines(
    split: Split, reject: Reject, form: str, as_batch: Callable[[Lines], Batch]
) -> Iterator[Batch | Deferred]:
    """The blocks of `read_lines`, which `as_batch` turns into records only if they are wanted."""
    settings = split.file.settings
    if not settings.ascii_line_ends:
        yield from map(as_batch, read_lines(split, reject))
        return
    for each in _text_blocks(split, reject, settings.sizes.batch_bytes):
        records = partial(_as_batch, as_batch, each)
        yield Deferred(form, each.spans, each.block.rough_count(), each.block.position, records)


def _as_batch(as_batch: Callable[[Lines], Batch], lines: UndecodedLines) -> Batch:
    return as_batch(lines.decoded())


def read_line_spans(split: Split, reject: Reject) -> Iterator[LineSpans]:
    """The split's lines, for Arrow. If they are valid UTF-8, no object is made for each."""
    file = split.file
    if standard_name(file.settings.encoding) != "utf-8":
        for lines in read_lines(split, reject):
            yield from as_spans(lines, reject)
        return
    for block in _text_blocks(split, reject, file.settings.sizes.arrow_block_bytes):
        yield from [spans] if (spans := block.spans()) else as_spans(block.decoded(), reject)


def line_blocks(split: Split, block_bytes: int) -> Iterator[LineBlock]:
    """The split as blocks of whole lines, for an encoding that has `ascii_line_ends`."""
    file = split.file
    block_bytes = min(block_bytes, file.settings.max_record_size)
    with open_text(file) as content:
        stream, end = content.stream, content.end(split)
        offset = _first_line_start(content, split.start, end)
        while offset < end and (block := stream.read(min(block_bytes, end - offset))):
            block = _through_line_end(stream, block, offset, file)
            yield LineBlock(offset, block, content.position())
            offset += len(block)


def _text_blocks(split: Split, reject: Reject, block_bytes: int) -> Iterator[UndecodedLines]:
    """The blocks of `line_blocks`, except that a last line that ends in zeros is rejected."""
    for offset, data, position in line_blocks(split, block_bytes):
        if data.endswith(ZEROED_END):
            start = max(data.rfind(b"\n"), data.rfind(b"\r")) + 1
            reject(data[start:].rstrip(b"\0"), ZEROED_END_FAULT, f"byte {offset + start}")
            data = data[:start]
        if data:
            yield UndecodedLines(LineBlock(offset, data, position), split.file, reject)


def _first_line_start(content: Content, start: int, end: int) -> int:
    """Go to the first line that starts at or after `start`, giving up at `end`."""
    if not start:
        return 0
    content.skip_to(start - 1)
    stream = content.stream
    while stream.tell() < end and (ahead := stream.peek()):
        found = _LINE_END.search(ahead) if b"\n" in ahead or b"\r" in ahead else None
        taken = stream.read(found.end() if found else len(ahead))
        if taken.endswith(b"\r") and stream.peek().startswith(b"\n"):
            stream.read(1)
        if found:
            return stream.tell()
    return end


def find_lines(block: bytes) -> Spans:
    """Where each line of a block is, without its line end. The block must not be empty."""
    codes = np.frombuffer(block, np.uint8)
    is_end = codes == _LF
    has_cr = _CR in block
    if has_cr:  # A CR ends a line too, unless an LF follows it.
        is_end |= (codes == _CR) & ~np.append(is_end[1:], False)
    [ends] = is_end.nonzero()
    starts = np.zeros(len(ends) + 1, np.int64)
    np.add(ends, 1, out=starts[1:])
    if has_cr:  # The CR of a CRLF is not part of the line.
        ends -= (codes[ends] == _LF) & (codes[ends - 1] == _CR) & (ends > 0)
    if is_end[-1]:
        return Spans(block, starts[:-1], ends)
    return Spans(block, starts, np.append(ends, len(block)))


def as_spans(lines: Lines, reject: Reject) -> Iterator[LineSpans]:
    """The lines as one `LineSpans`, or as none if all are rejected for having lone surrogates."""
    good = {}
    for offset, text in zip(lines.offsets, lines.texts, strict=True):
        try:
            good[offset] = text.encode()
        except UnicodeEncodeError:
            reject(text, NOT_FOR_ARROW, f"byte {offset}")
    if good:
        yield LineSpans(np.array(list(good)), Spans.of(list(good.values())), lines.position)


def _through_line_end(
    stream: io.BufferedReader, block: bytes, offset: int, file: InputFile
) -> bytes:
    """Extend `block`, which starts at `offset`, to the end of the line that it stops in."""
    if block[-1] == _LF:
        return block
    pieces = [block]
    line_start = max(block.rfind(b"\n"), block.rfind(b"\r")) + 1
    length = len(block) - line_start
    while not pieces[-1].endswith((b"\n", b"\r")) and (ahead := stream.peek()):
        # Searching with `in` first is much quicker than the pattern over a very long line.
        end = _LINE_END.search(ahead) if b"\n" in ahead or b"\r" in ahead else None
        length += end.start() if end else len(ahead)
        if length > file.settings.max_record_size:
            raise record_too_large(file, f"byte {offset + line_start}")
        pieces.append(stream.read(end.end() if end else len(ahead)))
    if pieces[-1].endswith(b"\r") and stream.peek().startswith(b"\n"):
        pieces.append(stream.read(1))
    return b"".join(pieces)


def _decode(
    block: bytes, offset: int, file: InputFile, reject: Reject
) -> tuple[Sequence[int], list[str]]:
    """The offsets and the texts of a block's lines."""
    # A memoryview makes each integer only when it is asked for, which is cheaper than a list.
    offsets: Sequence[int] = (find_lines(block).starts + offset).data
    encoding = standard_name(file.settings.encoding)
    if _CR in block:
        block = block.replace(b"\r\n", b"\n").replace(b"\r", b"\n")
    try:
        texts = block.decode(encoding, file.settings.errors).split("\n")
    except UnicodeDecodeError:
        texts = []
    # After a final line end, `split` gives one more piece, which is empty.
    if len(texts) == len(offsets) + (1 if block.endswith(b"\n") else 0):
        del texts[len(offsets) :]
    else:  # Some bytes are bad, or an error handler has swallowed a line end with them.
        offsets, texts = _decode_each(block, offsets, encoding, file, reject)

    if texts and offsets[0] == 0 and texts[0].startswith(_BOM):
        texts[0] = texts[0][1:]
        if texts == [""] and b"\n" not in block:
            return [], []
    return offsets, texts


def _decode_each(
    block: bytes, offsets: Sequence[int], encoding: str, file: InputFile, reject: Reject
) -> tuple[list[int], list[str]]:
    good = {}
    for offset, line in zip(offsets, block.split(b"\n"), strict=False):
        try:
            good[offset] = line.decode(encoding, file.settings.errors)
        except UnicodeDecodeError as error:
            reject(line, undecodable(error, encoding), f"byte {offset + error.start}")
    return list(good), list(good.values())
