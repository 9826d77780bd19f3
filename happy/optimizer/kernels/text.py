"""Trimming, slicing, comparing and joining text.

These work on bytes. Where characters and bytes would differ, rows beyond ASCII are left to Python.
"""

import operator
from functools import partial
from typing import Any

import numpy as np
import pyarrow.compute as pc

from happy.columns import arrays
from happy.columns.arrays import Numbers as Vector
from happy.optimizer.buffers import Buffer
from happy.optimizer.columns import Column, Numbers, Record, Text, check_size
from happy.optimizer.kernels import Kernel, Result, constant, either

LONGEST_LITERAL = 64
_MOST_STRIPPED = 32
SPACES = bytes(code for code in range(128) if chr(code).isspace())


def literal_of(column: Column | None) -> bytes | None:
    """A short constant string, as UTF-8."""
    text = constant(column, str)
    if text is None or len(text) > LONGEST_LITERAL:
        return None
    # A lone surrogate then matches nothing, as it should, since a buffer has none.
    encoded: bytes = text.encode("utf-8", "surrogatepass")
    return encoded


def places_between(places: Vector, starts: Vector, ends: Vector) -> tuple[Vector, Vector]:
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


def rows_having(text: Text, places: Vector) -> Vector | None:
    if not len(places):
        return None
    starts, ends = text.starts, text.ends
    if 4 * len(places) < len(text) and (starts[1:] >= ends[:-1]).all():
        rows = np.minimum(ends.searchsorted(places, "right"), len(text) - 1)
        found = np.zeros(len(text), bool)
        found[rows[(starts[rows] <= places) & (places < ends[rows])]] = True
        return found
    return np.not_equal(*places_between(places, starts, ends))


def beyond_ascii(text: Text) -> Vector | None:
    return None if text.buffer.is_ascii else rows_having(text, text.buffer.wide_starts)


def with_wide_spaces(text: Text) -> Vector | None:
    return None if text.buffer.is_ascii else rows_having(text, text.buffer.wide_spaces)


def _strip(left: bool, right: bool, text: Column, characters: Column | None = None) -> Result:
    stripped = SPACES if characters is None else literal_of(characters)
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
    wide = with_wide_spaces(text) if characters is None else None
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
    text, literal = (one, literal_of(other)) if isinstance(one, Text) else (other, literal_of(one))
    if not isinstance(text, Text) or literal is None:
        return None
    found = has_at(text.buffer, text.starts, literal) & (text.lengths == len(literal))
    return Numbers(found if wanted else ~found), None


def _ordered(function: Any, text: Column, other: Column) -> Result:
    """UTF-8 sorts as the characters do."""
    if not isinstance(text, Text) or (literal := literal_of(other)) is None:
        return None
    name = {operator.lt: "less", operator.le: "less_equal", operator.gt: "greater"}.get(function)
    outcome = pc.call_function(
        name or "greater_equal", [text.to_arrow(), arrays.binary([literal])[0]]
    )
    return Numbers(arrays.flags(outcome)), None


def _has_affix(at_start: bool, text: Column, affix: Column) -> Result:
    if not isinstance(text, Text) or (literal := literal_of(affix)) is None:
        return None
    places = text.starts if at_start else np.maximum(text.ends - len(literal), 0)
    return Numbers(has_at(text.buffer, places, literal) & (text.lengths >= len(literal))), None


def _occurrences(text: Column, part: Column) -> Vector | None:
    """How many times the part starts in each row, counting those that overlap."""
    if not isinstance(text, Text) or not (literal := literal_of(part)):
        return None
    ends = np.maximum(text.ends - (len(literal) - 1), text.starts)
    first, last = places_between(text.buffer.find(literal), text.starts, ends)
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


def concatenated(*pieces: Column) -> Result:
    operands: list[Any] = []
    for piece in pieces:
        if isinstance(piece, Text):
            operands.append(piece)
        elif (literal := literal_of(piece)) is not None and constant(piece, str).isascii():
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
    return concatenated(*[each for field in parts.fields() for each in (separator, field)][1:])


def as_text(column: Column, spec: Column | None = None) -> Result:
    if spec is not None and constant(spec, str) != "":
        return None
    if isinstance(column, Numbers) and column.kind is int:
        return Text.from_arrow(arrays.wrap(column.values).cast("large_string")), None
    return (column, None) if isinstance(column, Text) else None


KERNELS: list[tuple[Any, Kernel]] = [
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
    (operator.add, concatenated),
    (concatenate, concatenated),
    (str.join, _join),
    (str, lambda column: as_text(column)),
    (format, as_text),
]
