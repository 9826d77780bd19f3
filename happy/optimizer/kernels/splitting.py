"""Cuts text into lists of pieces: at a separator, at spaces, or by a class of characters."""

import csv
import functools
import re
from typing import Any

import numpy as np

from happy.columns.arrays import Numbers as Vector
from happy.optimizer.buffers import Buffer
from happy.optimizer.columns import Column, Constant, Lists, Record, Text
from happy.optimizer.kernels import Kernel, Result, constant, either
from happy.optimizer.kernels.text import (
    LONGEST_LITERAL,
    SPACES,
    beyond_ascii,
    literal_of,
    places_between,
    rows_having,
    with_wide_spaces,
)

_NOT_SPACE = bytes(code not in SPACES for code in range(256))
# A pattern that takes a run of one class of characters, such as [\w']+ or \b\w+\b.
_CLASS = r"(\\[wdsWDS]|\[\^?([^\]\[\\^]|\\.)([^\]\[\\]|\\.)*\])\+"
_RUN_PATTERN = rf"{_CLASS}|\({_CLASS}\)|\\b\\w\+\\b"


def _not_space(buffer: Buffer) -> Vector:
    """Comparing is much quicker than a table, and will do unless there are control characters."""
    codes = buffer.codes
    return buffer.among(_NOT_SPACE) if codes.min() < 9 or (codes - 14).min() < 14 else codes > 32


def _runs(text: Text, table: bytes) -> Lists:
    """The longest runs of the bytes for which the table has a 1."""
    is_in = _not_space(text.buffer) if table is _NOT_SPACE else text.buffer.among(table)
    changes = is_in[1:] != is_in[:-1]
    changes[0], changes[-1] = is_in[1], is_in[-2]  # A run may reach into the margin.
    edges = np.flatnonzero(changes) + 1
    runs = Text(text.buffer, edges[::2].copy(), edges[1::2].copy())
    first, last = runs.ends.searchsorted(text.starts, "right"), runs.starts.searchsorted(text.ends)
    return Lists(runs, first, np.where(text.starts == text.ends, first, last), text)


def _split(text: Column, separator: Column | None = None, most: Column | None = None) -> Result:
    if not isinstance(text, Text):
        return None
    if most is None and (separator is None or separator.kind is type(None)):
        return _runs(text, _NOT_SPACE), with_wide_spaces(text)
    if not (literal := literal_of(separator)):
        return None
    size, places = len(literal), text.buffer.find(literal)
    if size > 1 and (np.diff(places) < size).any():
        return None
    first, last = places_between(places, text.starts, text.ends)
    starts, ends = np.append(0, places + size), np.append(places, len(text.buffer.data))
    # A separator may lie partly outside a row.
    unsure = (starts[first] > text.starts) | (starts[last] > text.ends) if size > 1 else None
    pieces = Lists(Text(text.buffer, starts, ends), first, last + 1, text)
    if most is None:
        return pieces, unsure
    if not 0 < (cuts := constant(most, int) or 0) < LONGEST_LITERAL:
        return None
    fields: Any = [pieces.pick(np.minimum(first + index, last)) for index in range(cuts + 1)]
    fields[-1] = Text(text.buffer, fields[-1].starts, text.ends)
    return Record(list, fields, len(text)), either(unsure, last - first < cuts)


def _partition(text: Column, separator: Column) -> Result:
    if not literal_of(separator) or not (found := _split(text, separator, Constant(1, len(text)))):
        return None
    halves: Any = found[0]
    return Record(tuple, [halves.field(0), separator, halves.field(1)], len(text)), found[1]


def csv_rows(lines: Column, delimiter: Column | None = None) -> Result:
    """`csv.reader([line])`, which only splits a line that has no quote or line break."""
    separator = Constant(",", len(lines)) if delimiter is None else delimiter
    if not isinstance(lines, Record) or lines.kind not in (tuple, list) or lines.width != 1:
        return None
    if constant(separator, str) not in tuple(",;|\t"):
        return None
    if not isinstance(line := lines.field(0), Text) or not (cells := _split(line, separator)):
        return None
    unsure = (line.lengths == 0) | (line.lengths >= csv.field_size_limit())
    for mark in (b'"', b"\r", b"\n"):
        found = rows_having(line, line.buffer.find(mark))
        unsure = unsure if found is None else unsure | found
    return Record.of(list, [cells[0]], len(line)), unsure


@functools.lru_cache(64)
def _table_of(pattern: re.Pattern[Any]) -> bytes | None:
    source = pattern.pattern
    if type(source) is not str or pattern.flags & re.X or not re.fullmatch(_RUN_PATTERN, source):
        return None
    return bytes(code < 128 and bool(pattern.fullmatch(chr(code))) for code in range(256))


def _findall(pattern: Column, text: Column) -> Result:
    source, compiled = constant(pattern, str), constant(pattern, re.Pattern)
    if source is not None and re.fullmatch(_RUN_PATTERN, source):
        try:
            compiled = re.compile(source)
        except re.error:
            return None
    if compiled is None or not isinstance(text, Text) or not (table := _table_of(compiled)):
        return None
    return _runs(text, table), beyond_ascii(text)


KERNELS: list[tuple[Any, Kernel]] = [
    (str.split, _split),
    (str.partition, _partition),
    (re.findall, _findall),
    (re.Pattern.findall, _findall),
]
