"""Cutting, comparing and joining text.

These work on bytes. Where characters and bytes would differ, rows beyond ASCII are left to Python.
"""

import csv
import functools
import operator
import re
from functools import partial
from typing import Any

import numpy as np
import pyarrow.compute as pc

from happy.columns import arrays
from happy.columns.arrays import Numbers as Vector
from happy.optimizer.buffers import Buffer
from happy.optimizer.columns import Column, Constant, Lists, Numbers, Record, Text, check_size
from happy.optimizer.kernels import Kernel, Result, constant, either

_LONGEST_LITERAL = 64
_MOST_STRIPPED = 32
_SPACES = bytes(code for code in range(128) if chr(code).isspace())
_NOT_SPACE = bytes(code not in _SPACES for code in range(256))
# A pattern that takes a run of one class of characters, such as [\w']+ or \b\w+\b.
_CLASS = r"(\\[wdsWDS]|\[\^?([^\]\[\\^]|\\.)([^\]\[\\]|\\.)*\])\+"
_RUN_PATTERN = rf"{_CLASS}|\({_CLASS}\)|\\b\\w\+\\b"


def _literal(column: Column | None) -> bytes | None:
    """A short constant string, as UTF-8."""
    text = constant(column, str)
    if text is None or len(text) > _LONGEST_LITERAL:
        return None
    # A lone surrogate then matches nothing, as it should, since a buffer has none.
    encoded: bytes = text.encode("utf-8", "surrogatepass")
    return encoded


def _between(places: Vector, starts: Vector, ends: Vector) -> tuple[Vector, Vector]:
    """For each range, the index of the first of the places in it, and of the first after it."""
    if not len(places):
        return np.zeros_like(starts), np.zeros_like(starts)
    each, left = divmod(len(places), len(starts))
    # Usually the rows are all of a buffer's lines, and have equal numbers of fields.
    if each and not left and (starts[1:] >= ends[:-1]).all():  # noqa: SIM102
        if (places[::each] >= starts).all() and (places[each - 1 :: each] < ends).all():
            bounds = np.arange(0, len(places) + 1, each)
            return bounds[:-1], bounds[1:]
    first = places.searchsorted(starts)
    # If no place lies between two rows, one row's places end where the next row's begin.
    last = np.append(first[1:], places.searchsorted(ends[-1]))
    if (starts[1:] >= ends[:-1]).all() and not ((last > 0) & (places[last - 1] >= ends)).any():
        return first, last
    return first, places.searchsorted(ends)


def _having(text: Text, places: Vector) -> Vector | None:
    if not len(places):
        return None
    starts, ends = text.starts, text.ends
    if 4 * len(places) < len(text) and (starts[1:] >= ends[:-1]).all():
        rows = np.minimum(ends.searchsorted(places, "right"), len(text) - 1)
        found = np.zeros(len(text), bool)
        found[rows[(starts[rows] <= places) & (places < ends[rows])]] = True
        return found
    return np.not_equal(*_between(places, starts, ends))


def beyond_ascii(text: Text) -> Vector | None:
    return None if text.buffer.is_ascii else _having(text, text.buffer.wide_starts)


def _with_wide_spaces(text: Text) -> Vector | None:
    return None if text.buffer.is_ascii else _having(text, text.buffer.wide_spaces)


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
        return _runs(text, _NOT_SPACE), _with_wide_spaces(text)
    if not (literal := _literal(separator)):
        return None
    size, places = len(literal), text.buffer.find(literal)
    if size > 1 and (np.diff(places) < size).any():
        return None
    first, last = _between(places, text.starts, text.ends)
    starts, ends = np.append(0, places + size), np.append(places, len(text.buffer.data))
    # A separator may lie partly outside a row.
    unsure = (starts[first] > text.starts) | (starts[last] > text.ends) if size > 1 else None
    pieces = Lists(Text(text.buffer, starts, ends), first, last + 1, text)
    if most is None:
        return pieces, unsure
    if not 0 < (cuts := constant(most, int) or 0) < _LONGEST_LITERAL:
        return None
    fields: Any = [pieces.pick(np.minimum(first + index, last)) for index in range(cuts + 1)]
    fields[-1] = Text(text.buffer, fields[-1].starts, text.ends)
    return Record(list, fields, len(text)), either(unsure, last - first < cuts)


def _partition(text: Column, separator: Column) -> Result:
    if not _literal(separator) or not (found := _split(text, separator, Constant(1, len(text)))):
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
        found = _having(line, line.buffer.find(mark))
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


def _strip(left: bool, right: bool, text: Column, characters: Column | None = None) -> Result:
    stripped = _SPACES if characters is None else _literal(characters)
    if not isinstance(text, Text) or stripped is None or not stripped.isascii():
        return None
    table = np.zeros(256, bool)
    table[list(stripped)] = True
    codes, starts, ends = text.buffer.codes, text.starts.copy(), text.ends.copy()
    unsure = np.zeros(len(text), bool)
    for edge, inset, step in [(starts, 0, 1)] * left + [(ends, 1, -1)] * right:
        rows = np.flatnonzero(table.take(codes.take(edge - inset)))
        for _ in range(_MOST_STRIPPED):
            if not len(rows := rows[starts[rows] < ends[rows]]):
                break
            edge[rows] += step
            rows = rows[table.take(codes.take(edge[rows] - inset))]
        unsure[rows] = True
    wide = _with_wide_spaces(text) if characters is None else None
    return Text(text.buffer, starts, ends), either(unsure, wide)


def _recased(change: Any, text: Column) -> Result:
    if not isinstance(text, Text):
        return None
    buffer = Buffer(change(text.buffer.data), is_padded=True)
    return Text(buffer, text.starts, text.ends), beyond_ascii(text)


def _length(text: Column) -> Result:
    return (Numbers(text.lengths), beyond_ascii(text)) if isinstance(text, Text) else None


def _item(text: Column, where: Column) -> Result:
    if not isinstance(text, Text):
        return None
    if (index := constant(where, int)) is not None and abs(index) < 1 << 32:
        bounds = sliced(text.starts, text.ends, slice(index, index + 1 or None))
        is_short = text.lengths < (index + 1 if index >= 0 else -index)
        return bounds and (Text(text.buffer, *bounds), either(is_short, beyond_ascii(text)))
    bounds = sliced(text.starts, text.ends, constant(where, slice))
    return bounds and (Text(text.buffer, *bounds), beyond_ascii(text))


def sliced(starts: Vector, ends: Vector, cut: slice | None) -> tuple[Vector, Vector] | None:
    """The part of each range that a slice selects, unless the slice is an unusual one."""
    if cut is None or cut.step is not None:
        return None
    edges = []
    for index, default in ((cut.start, starts), (cut.stop, ends)):
        if index is None:
            edges.append(default)
        elif type(index) is not int or abs(index) > 1 << 32:
            return None
        elif index < 0:
            edges.append(np.maximum(ends + index, starts))
        else:
            edges.append(np.minimum(starts + index, ends))
    return edges[0], np.maximum(*edges)


def has_at(buffer: Buffer, places: Vector, literal: bytes) -> Vector:
    """Whether the literal is at each place."""
    found, words = np.ones(len(places), bool), buffer.words
    for start in range(0, len(literal), 8):
        piece = literal[start : start + 8]
        if len(piece) == 1:
            found &= buffer.codes.take(places + start, mode="clip") == piece[0]
        else:
            seen = words[np.minimum(places + start, len(words) - 1)] & (1 << 8 * len(piece)) - 1
            found &= seen == int.from_bytes(piece, "little")
    return found


def _equals(wanted: bool, one: Column, other: Column) -> Result:
    text, literal = (one, _literal(other)) if isinstance(one, Text) else (other, _literal(one))
    if not isinstance(text, Text) or literal is None:
        return None
    found = has_at(text.buffer, text.starts, literal) & (text.lengths == len(literal))
    return Numbers(found if wanted else ~found), None


def _ordered(function: Any, text: Column, other: Column) -> Result:
    """UTF-8 sorts as the characters do."""
    if not isinstance(text, Text) or (literal := _literal(other)) is None:
        return None
    name = {operator.lt: "less", operator.le: "less_equal", operator.gt: "greater"}.get(function)
    outcome = pc.call_function(
        name or "greater_equal", [text.to_arrow(), arrays.binary([literal])[0]]
    )
    return Numbers(arrays.flags(outcome)), None


def _has_affix(at_start: bool, text: Column, affix: Column) -> Result:
    if not isinstance(text, Text) or (literal := _literal(affix)) is None:
        return None
    places = text.starts if at_start else np.maximum(text.ends - len(literal), 0)
    return Numbers(has_at(text.buffer, places, literal) & (text.lengths >= len(literal))), None


def _occurrences(text: Column, part: Column) -> Vector | None:
    """How many times the part starts in each row, counting those that overlap."""
    if not isinstance(text, Text) or not (literal := _literal(part)):
        return None
    ends = np.maximum(text.ends - (len(literal) - 1), text.starts)
    first, last = _between(text.buffer.find(literal), text.starts, ends)
    counts: Vector = last - first
    return counts


def _contains(text: Column, part: Column) -> Result:
    counts = _occurrences(text, part)
    return None if counts is None else (Numbers(counts > 0), None)


def _count(text: Column, part: Column) -> Result:
    if (counts := _occurrences(text, part)) is None:
        return None
    return Numbers(counts), counts > 1 if len(constant(part, str)) > 1 else None


def concatenate(*pieces: str) -> str:
    """What an f-string does with its formatted pieces."""
    return "".join(pieces)


def _concatenated(*pieces: Column) -> Result:
    operands: list[Any] = []
    for piece in pieces:
        if isinstance(piece, Text):
            operands.append(piece)
        elif (literal := _literal(piece)) is not None and constant(piece, str).isascii():
            operands.append(literal)
        else:
            return None
    if not any(isinstance(each, Text) for each in operands):
        return None
    check_size(sum(piece.weight() for piece in pieces))
    joined = arrays.join(*(each if type(each) is bytes else each.to_arrow() for each in operands))
    return Text.from_arrow(joined), None


def _join(separator: Column, parts: Column) -> Result:
    if not isinstance(parts, Record) or parts.kind not in (tuple, list) or not parts.width:
        return None
    if separator.kind is not str:
        return None
    return _concatenated(*[each for field in parts.fields() for each in (separator, field)][1:])


def _as_text(column: Column, spec: Column | None = None) -> Result:
    if spec is not None and constant(spec, str) != "":
        return None
    if isinstance(column, Numbers) and column.kind is int:
        return Text.from_arrow(arrays.wrap(column.values).cast("large_string")), None
    return (column, None) if isinstance(column, Text) else None


KERNELS: list[tuple[Any, Kernel]] = [
    (str.split, _split),
    (str.partition, _partition),
    (re.findall, _findall),
    (re.Pattern.findall, _findall),
    (str.strip, partial(_strip, True, True)),
    (str.lstrip, partial(_strip, True, False)),
    (str.rstrip, partial(_strip, False, True)),
    (str.lower, partial(_recased, bytes.lower)),
    (str.upper, partial(_recased, bytes.upper)),
    (len, _length),
    (operator.getitem, _item),
    (operator.eq, partial(_equals, True)),
    (operator.ne, partial(_equals, False)),
    *((f, partial(_ordered, f)) for f in (operator.lt, operator.le, operator.gt, operator.ge)),
    (str.startswith, partial(_has_affix, True)),
    (str.endswith, partial(_has_affix, False)),
    (operator.contains, _contains),
    (str.count, _count),
    (operator.add, _concatenated),
    (concatenate, _concatenated),
    (str.join, _join),
    (str, lambda column: _as_text(column)),
    (format, _as_text),
]
