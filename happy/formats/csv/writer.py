"""Writes CSV, finding the columns from the rows as they come.

A late row may add a column, which changes the header and pads each row before it. So unless the
option `columns` settles them, rows past the first megabyte wait in a scratch file until the end.
"""

import datetime
import decimal
import math
import re
import shutil
import sys
import tempfile
from collections.abc import Callable, Iterable, Iterator, Sequence
from typing import IO, Any, BinaryIO

from happy.errors import DataError
from happy.formats import writing
from happy.formats.csv import Schema
from happy.formats.csv.header import OTHER_DELIMITERS, syntax_of
from happy.formats.csv.records import RecordReader
from happy.formats.reading import InputFile, ReadSettings
from happy.formats.rows import PLACEHOLDER
from happy.formats.tablewriter import TableWriter
from happy.formats.text.spelling import as_text
from happy.formats.writing import Store, WriteSettings
from happy.storage import Location

# `RecordReader` needs a file for its limits. Rows that we wrote ourselves may have any size.
_OWN_OUTPUT = InputFile("a part", Location("/"), 0, 0, ReadSettings(max_record_size=sys.maxsize))
# Names that a reader might take for padding, or trim, or take for a sign of another delimiter.
_ODD_NAME = re.compile(f"[{OTHER_DELIMITERS}]|^$|^ | $|^sep=")
# A cell that has another delimiter before any quote.
_BARE_MARK = re.compile(f'[^"{OTHER_DELIMITERS}]*+[{OTHER_DELIMITERS}]')
_QUOTED_MARKS = '"\n\r\ufeff'
# These give the same text as `as_text`, but most need no call to Python code for each cell.
_SPELLINGS: dict[type, Callable[[Any], str]] = {
    int: repr,
    float: repr,
    bool: ("false", "true").__getitem__,
    decimal.Decimal: as_text,
    datetime.date: datetime.date.isoformat,
    datetime.datetime: datetime.datetime.isoformat,
}


class _Formatter:
    """The spelling of headers and rows for one output's options."""

    def __init__(self, settings: WriteSettings) -> None:
        self.has_header: bool = settings.options.get("header", True)
        self._delimiter: str = settings.options.get("delimiter", ",")
        self._null: str = settings.options.get("null", "")
        self._errors = settings.errors
        self._block_bytes = settings.sizes.block_bytes
        self.syntax = syntax_of(self._delimiter)

    def header(self, names: list[str]) -> bytes:
        if not self.has_header:
            return b""
        cells = [
            _quoted(name) if _ODD_NAME.search(name) else self._escaped([name])[0]
            for name in names or [PLACEHOLDER]
        ]
        return self._encode([self._delimiter.join(cells)])

    def body(self, count: int, columns: Iterable[list[Any]]) -> bytes:
        spelled = list(map(self._spelled, columns)) or [[self._null] * count]
        if len(spelled) == 1:
            # Other delimiters in a lone column would make its header look like a title.
            spelled = [[f'"{c}"' if _BARE_MARK.match(c) else c for c in spelled[0]]]
        rows: Iterable[Sequence[str]] = zip(*spelled, strict=True)
        if not any(all(map(str.strip, cells)) for cells in spelled):
            # Readers skip a blank row, unless it has a quote in it.
            rows = (row if "".join(row).strip() else (_quoted(row[0]), *row[1:]) for row in rows)
        return self._encode(map(self._delimiter.join, rows))

    def body_of_arrays(self, count: int, columns: list[Any]) -> bytes | None:
        """`body` for Arrow arrays, unless there is only one or a row may be blank."""
        from happy.formats.text import arrowspelling

        spelled = list(map(arrowspelling.as_texts, columns))
        if len(spelled) == 1 or not any(map(arrowspelling.has_no_blanks, spelled)):
            return None
        delimiter, null = self._delimiter.encode(), self._null.encode()
        marks = [delimiter, *(mark.encode() for mark in _QUOTED_MARKS)]
        pieces = []
        for cells in spelled:
            pieces += [delimiter, arrowspelling.as_cells(cells, marks, null)]
        return arrowspelling.lines(pieces[1:], count)

    def rearrange(
        self, records: RecordReader, target: BinaryIO, order: list[int], width: int
    ) -> None:
        """Copy rows of up to `width` cells, picking the cells at the indices in `order`.

        An index past the end of a row gives a null.
        """
        syntax, null = self.syntax, self._null.encode("utf-8", self._errors)
        while block := records.take_block(self._block_bytes):
            lines = []
            for record in syntax.record.findall(block)[:-1]:
                cells = syntax.cells(record)
                cells += [null] * (width + 1 - len(cells))
                line = syntax.delimiter.join(map(cells.__getitem__, order))
                lines.append(line if line.strip(syntax.delimiter) else b'""' + line)
            target.write(b"\n".join([*lines, b""]))

    def _spelled(self, values: list[Any]) -> list[str]:
        """A column's cells as they are written. Text that looks like the null is quoted."""
        types = set(map(type, values))
        if type(None) in types:
            types.remove(type(None))
            present = iter(self._spelled([value for value in values if value is not None]))
            return [self._null if value is None else next(present) for value in values]
        cells = self._escaped(values if types == {str} else _texts(values, types))
        if self._null and self._null in cells:
            return [_quoted(cell) if cell == self._null else cell for cell in cells]
        return cells

    def _escaped(self, cells: list[str]) -> list[str]:
        delimiter, joined = self._delimiter, "".join(cells)
        if not any(mark in joined for mark in _QUOTED_MARKS):
            if delimiter not in joined:
                return cells
            return [f'"{cell}"' if delimiter in cell else cell for cell in cells]
        return [
            _quoted(cell)
            if delimiter in cell or '"' in cell or "\n" in cell or "\r" in cell or "\ufeff" in cell
            else cell
            for cell in cells
        ]

    def _encode(self, lines: Iterable[str]) -> bytes:
        return "\n".join([*lines, ""]).encode("utf-8", self._errors)


class FileWriter(TableWriter):
    scalars = frozenset((*_SPELLINGS, type(None))) - {int}

    def __init__(self, stream: BinaryIO, settings: WriteSettings) -> None:
        super().__init__(stream, settings)
        self.errors = settings.errors
        self._formatter = _Formatter(settings)
        self._spool: IO[bytes] | None = None
        self._spooled_width = 0  # that of the first rows, which are the narrowest
        self._has_fixed_columns = bool(self.names)
        if self._has_fixed_columns:
            stream.write(self._formatter.header(self.names))

    def snapshot(self, value: Any, size: list[int], column: str) -> Any:
        if type(value) is int and value.bit_length() <= 64:
            return value
        text = value if type(value) is str else as_text(value)
        if not text.isascii():
            self.check_text(text)
        size[0] += len(text)
        return text

    def prepare_arrays(self, row: dict[str, Any], count: int) -> Store | None:
        if (body := self._formatter.body_of_arrays(count, list(row.values()))) is None:
            return None

        def store() -> None:
            self.flush()
            (self._spool or self.stream).write(body)
            self.records += count

        return store

    def flush(self) -> None:
        if not (self._has_fixed_columns or self._spool):
            self._spool = tempfile.TemporaryFile()  # noqa: SIM115
            self._spooled_width = len(self.names)
        (self._spool or self.stream).write(self._formatter.body(*self.take_columns()))

    def finish(self) -> None:
        formatter, width = self._formatter, len(self.names)
        self.schema = Schema(self.names, formatter.has_header)
        if not self._has_fixed_columns:
            self.stream.write(formatter.header(self.names))
        if self._spool:
            with self._spool as spool:
                spool.seek(0)
                if self._spooled_width == width:
                    shutil.copyfileobj(spool, self.stream, self.settings.sizes.block_bytes)
                else:
                    formatter.rearrange(
                        _records(spool, formatter), self.stream, [*range(width)], width
                    )
        self.stream.write(formatter.body(*self.take_columns()))


class Splitter(writing.Splitter):
    def blocks(self, size: int) -> Iterator[Any]:
        formatter = _Formatter(self.settings)
        records = _records(self.source, formatter)
        if formatter.has_header:
            self.header = records.take(len(records.peek_record()))
        while block := records.take_block(size):
            if formatter.syntax.has_quote(block):
                yield [record + b"\n" for record in formatter.syntax.record.findall(block)[:-1]]
            else:
                yield block.splitlines(keepends=True)


def rewrite(source: BinaryIO, target: BinaryIO, schema: Schema, settings: WriteSettings) -> None:
    """Copy a part, giving it the columns of `schema`, or of the table that it is to join."""
    formatter = _Formatter(settings)
    records = _records(source, formatter)
    names = schema.names
    own = names  # With no header, `common_schema` has checked that a part's columns come first.
    if formatter.has_header:
        cells = formatter.syntax.cells(records.take(len(records.peek_record()))[:-1])
        own = [formatter.syntax.unquote(cell).decode("utf-8", settings.errors) for cell in cells]
    if (table := settings.table) and isinstance(table.columns, list):
        names = table.columns
        if extra := [name for name in own if name not in names]:
            problem = f"The rows have the column {extra[0]!r}, which the table {table.path} lacks."
            raise DataError(problem + writing.TABLE_ADVICE)
    index_of = {name: index for index, name in enumerate(own)}
    target.write(formatter.header(names))
    formatter.rearrange(records, target, [index_of.get(name, len(own)) for name in names], len(own))


def _records(stream: IO[bytes], formatter: _Formatter) -> RecordReader:
    return RecordReader(stream.read, 0, formatter.syntax, _OWN_OUTPUT)


def _texts(values: list[Any], types: set[type]) -> list[str]:
    # NaN and the infinities are spelled as in JSON, which `repr` does not do.
    if len(types) == 1 and (float not in types or math.isfinite(sum(values))):
        return list(map(_SPELLINGS[type(values[0])], values))
    return list(map(as_text, values))


def _quoted(text: str) -> str:
    return '"' + text.replace('"', '""') + '"'
