"""Finds, in the client, the offsets at which a CSV file can be cut between two records."""

from typing import BinaryIO

from happy.errors import DataError
from happy.formats.content import open_text
from happy.formats.csv.header import choose_syntax, has_ascii_marks, read_header
from happy.formats.csv.records import RecordReader
from happy.formats.csv.syntax import Syntax
from happy.formats.reading import InputFile
from happy.formats.sizes import Sizes


def cut(file: InputFile, offsets: list[int]) -> list[int]:
    """For each offset past the header, the next place where a record starts.

    A compressed file's tasks read it from its start, so they find those places themselves.
    """
    settings = file.settings
    if not has_ascii_marks(settings.encoding):
        return []
    try:
        with open_text(file) as content:
            records = RecordReader(content.stream.read, 0, choose_syntax(settings), file)
            read_header(records, file, settings.encoding, settings.errors)
            if content.compressed:
                return [offset for offset in offsets if offset > records.offset]
            return _record_starts(content.stream, records.offset, offsets, records.syntax, file)
    except DataError:
        return []  # The task that reads the file will report the fault.


def _record_starts(
    stream: BinaryIO, start: int, offsets: list[int], syntax: Syntax, file: InputFile
) -> list[int]:
    """The first start of a record at or after each offset, given that one starts at `start`."""
    cuts, sizes = [], file.settings.sizes
    may_guess = file.location.filesystem.is_object_store
    for offset in offsets:
        if offset <= start:
            continue
        start = _start_near(stream, start, offset, syntax, sizes, may_guess)
        stream.seek(start)
        records = RecordReader(stream.read, start, syntax, file)
        try:
            while records.offset < offset:
                if not records.take_block(min(offset - records.offset, sizes.block_bytes)):
                    break
        except DataError:
            break  # The task that gets the rest of the file will report the fault.
        start = records.offset
        if start < file.extent:
            cuts.append(start)
    return cuts


def _start_near(
    stream: BinaryIO, start: int, offset: int, syntax: Syntax, sizes: Sizes, may_guess: bool
) -> int:
    """The start of a record shortly before `offset`, or `start` if none is quickly found.

    In a file with no quotes, only reading all of it proves that a line break ends a record. Where
    that would fetch the file twice, `may_guess` takes it on trust if no quote is seen near either
    end. The reader of the split before the cut fails if the guess is wrong.
    """
    guess = 0
    for distance in (sizes.window_bytes, sizes.block_bytes):
        if offset - distance > start:
            stream.seek(offset - distance)
            # Stop a byte short, so that `RecordReader` takes the last step. It never splits a CRLF.
            data = stream.read(distance - 1)
            if end := syntax.certain_end(data) if syntax.quote else syntax.last_end(data, distance):
                return offset - distance + end
            if may_guess and distance == sizes.block_bytes and not syntax.has_quote(data):
                guess = (end := data.rfind(b"\n") + 1) and offset - distance + end
    # There is no anchor nearby. But up to the first quote, every line break ends a record.
    position = stream.seek(start)
    while data := stream.read(min(offset - position, sizes.block_bytes)):
        if syntax.has_quote(data):
            break
        if guess:
            return guess
        if end := data.rfind(b"\n") + 1:
            start = position + end
        position += len(data)
    return start
