"""Reads each CSV record as a dict of strings."""

from collections.abc import Callable, Iterator
from functools import partial
from itertools import repeat
from typing import Any, BinaryIO, NamedTuple

import pyarrow as pa

from happy.columns.dicts import as_dicts
from happy.formats.content import open_text
from happy.formats.csv.header import choose_syntax, has_ascii_marks, read_header
from happy.formats.csv.parser import WIDE, BlockParser
from happy.formats.csv.records import RecordReader, TranscodingReader
from happy.formats.reading import (
    EMPTY_ROWS,
    EMPTY_ROWS_NOTE,
    ArrowBatch,
    Batch,
    Deferred,
    Reject,
    Split,
    fault_at,
    standard_name,
)
from happy.log import log
from happy.util import context

# Past this many columns a block grows with the width, so that wide files are not slow. The growth
# has a limit, because each cell becomes an object.
_MANY_COLUMNS = 512
_MOST_GROWTH = 8
# Arrow sets aside room for a whole block in each column. So blocks shrink as files widen, to keep
# that room under this size.
_ARROW_RESERVE_BYTES = 1 << 29


class _Table(NamedTuple):
    """The good records of one block, as columns."""

    names: list[str]
    columns: list[Any]  # Arrow's strings, or its bytes if the text has lone surrogates
    place: Callable[[int], str]
    position: int


def read(split: Split, reject: Reject) -> Iterator[Batch]:
    return map(_as_batch, _tables(split, reject, split.file.settings.sizes.batch_bytes))


def read_deferred(split: Split, reject: Reject) -> Iterator[Batch | Deferred]:
    for table in _tables(split, reject, split.file.settings.sizes.batch_bytes):
        names, columns, place, position = table
        if all(each.type == pa.string() for each in columns) and "".join(names).isprintable():
            batch = pa.RecordBatch.from_arrays(columns, names)
            yield Deferred("table", batch, len(batch), position, partial(_as_batch, table), place)
        else:
            yield _as_batch(table)


def _as_batch(table: _Table) -> Batch:
    rows = as_dicts(table.names, map(_texts, table.columns), len(table.columns[0]))
    return Batch(repeat(None, len(rows)), rows, table.place, table.position)


def read_arrow(split: Split, reject: Reject) -> Iterator[ArrowBatch]:
    for table in _tables(split, reject, split.file.settings.sizes.arrow_block_bytes):
        try:
            columns = [column.cast(pa.string()) for column in table.columns]
            batch = pa.RecordBatch.from_arrays(columns, table.names)
        except (pa.ArrowInvalid, UnicodeError):
            reason = 'Arrow can\'t hold lone surrogates. Set inputerrors to "replace".'
            raise fault_at(split.file, table.place(0), reason) from None
        yield ArrowBatch(batch, table.place(0), table.position)


def _texts(column: Any) -> list[str]:
    cells: list[Any] = column.to_pylist()
    if column.type == pa.string():
        return cells
    return [cell.decode("utf-8", "surrogatepass") for cell in cells]


def _tables(split: Split, reject: Reject, size: int) -> Iterator[_Table]:
    file, settings = split.file, split.file.settings
    syntax = choose_syntax(settings)
    with open_text(file) as content:
        stream, end = content.stream, content.end(split)
        if has_ascii_marks(settings.encoding):
            encoding = standard_name(settings.encoding)
            errors, records = settings.errors, RecordReader(stream.read, 0, syntax, file)
        else:
            encoding, errors = "utf-8", "surrogatepass"
            records = TranscodingReader(stream, syntax, file)
        header = read_header(records, file, encoding, errors)
        if header is None:
            return
        # Every split reads the header. If the file was cut, it then goes on to its own records.
        if content.compressed:
            records.confine(split.start, end)
        elif split.start or split.end < file.extent:
            start = stream.seek(max(split.start, records.offset))
            read = partial(_read_before, stream, end)
            records = RecordReader(read, start, records.syntax, file, split.end < file.extent)
        growth = min(header.width / _MANY_COLUMNS, _MOST_GROWTH)
        size = max(size, int(growth * settings.sizes.block_bytes))
        if header.width <= WIDE:
            size = min(size, _ARROW_RESERVE_BYTES // header.width)
        parser = BlockParser(file, header, records.syntax, encoding, errors)
        while True:
            place = records.placer()
            if not (data := records.take_block(size)):
                break
            columns = parser.parse(data, place, reject)
            if columns and len(columns[0]):
                locate = partial(parser.locate, data, place)
                yield _Table(header.wanted, columns, locate, content.position())
    if parser.empty_rows and context.job:
        context.job.count(EMPTY_ROWS, parser.empty_rows)
    elif parser.empty_rows:
        log.warning("%s: %s.", file.path, EMPTY_ROWS_NOTE.format(parser.empty_rows))


def _read_before(stream: BinaryIO, end: int, count: int) -> bytes:
    return stream.read(max(0, min(count, end - stream.tell())))
