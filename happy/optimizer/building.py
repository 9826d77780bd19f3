"""Makes columns from Python's objects, and from other columns."""

from collections.abc import Sequence
from itertools import chain
from typing import Any

import numpy as np

from happy.columns import arrays
from happy.columns.arrays import Numbers as Vector
from happy.optimizer.analysis import purity
from happy.optimizer.buffers import MARGIN, Buffer
from happy.optimizer.columns import (
    Coded,
    Column,
    Constant,
    Lists,
    Numbers,
    Objects,
    Record,
    Text,
    check_size,
    object_array,
)

_DTYPES = {bool: np.bool_, int: np.int64, float: np.float64}


def from_objects(items: list[Any]) -> tuple[Column, Vector | None]:
    """The best column for some objects, and which of them it can't stand for."""
    kinds = set(map(type, items))
    if len(kinds) <= 1:
        return _of_kind(items, kinds.pop() if kinds else type(None))
    number_of = {kind: number for number, kind in enumerate(kinds)}
    numbers = np.fromiter(map(number_of.__getitem__, map(type, items)), np.int32, len(items))
    values, pieces, bad = object_array(items), [], np.zeros(len(items), bool)
    for kind, number in number_of.items():
        rows = np.flatnonzero(numbers == number)
        column, own_bad = _of_kind(values.take(rows).tolist(), kind)
        pieces.append((rows, column))
        bad[rows] = False if own_bad is None else own_bad
    return scattered(pieces, len(items)), bad


def _of_kind(items: list[Any], kind: type) -> tuple[Column, Vector | None]:
    if kind is type(None):
        return Constant(None, len(items)), None
    try:
        if kind in _DTYPES:
            values: Vector = np.fromiter(items, _DTYPES[kind], len(items))
            if kind is float and (is_nan := np.isnan(values)).any():
                return Numbers(np.where(is_nan, 0.0, values)), is_nan
            return Numbers(values), None
        if kind is str:
            buffer = Buffer("\n".join(items).encode())
            if buffer.is_ascii:
                lengths = np.fromiter(map(len, items), np.int64, len(items))
                ends = np.cumsum(lengths + 1) + (MARGIN - 1)
                return Text(buffer, ends - lengths, ends), None
            if len(breaks := buffer.find(b"\n")[MARGIN:-MARGIN]) == len(items) - 1:
                ends = np.append(breaks, len(buffer.data) - MARGIN)
                return Text(buffer, np.append(MARGIN, breaks + 1), ends), None
    except (OverflowError, UnicodeEncodeError):
        pass
    column = Objects(object_array(items), kind)
    return column if purity.is_scalar(kind) else column.holding(frozenset([object()])), None


def scattered(pieces: Sequence[tuple[Vector, Column]], size: int) -> Column:
    """One column with each piece in its rows. Any other row gets some value, to be ignored."""
    if len(pieces) == 1 and len(pieces[0][0]) == size:
        return pieces[0][1]
    order, start = np.zeros(size, np.int64), 0
    for rows, _ in pieces:
        order[rows] = np.arange(start, start + len(rows))
        start += len(rows)
    return concatenated([column for _, column in pieces]).take(order)


def concatenated(columns: Sequence[Column]) -> Column:
    if len(columns) == 1:
        return columns[0]
    if (joined := _alike(columns)) is not None:
        return joined.holding(frozenset().union(*(each.origins for each in columns)))
    parts, codes, start = [], [], 0
    for column in columns:
        if isinstance(column, Constant):
            column = Coded([column.take(np.zeros(1, np.int64))], np.zeros(len(column), np.int64))
        is_coded = isinstance(column, Coded)
        parts += (own := column.parts if isinstance(column, Coded) else [column])
        codes.append(start + (column.codes if is_coded else np.arange(len(column))))  # type: ignore[attr-defined]
        start += sum(map(len, own))
    return Coded(parts, np.concatenate(codes))


def _alike(columns: Sequence[Any]) -> Column | None:
    """The columns end to end, if they are all of one form and kind."""
    first, size = columns[0], sum(map(len, columns))
    if any(each.kind is not first.kind for each in columns) or first.kind is None:
        return None
    if all(type(each) is Constant and each.value is first.value for each in columns):
        return Constant(first.value, size)
    if first.kind is str or first.kind in _DTYPES:
        columns = list(map(spelled_out, columns))
    forms = set(map(type, columns))
    if forms == {Numbers}:
        return Numbers(np.concatenate([each.values for each in columns]))
    if forms == {Objects}:
        return Objects(np.concatenate([each.values for each in columns]), first.kind)
    if forms == {Text}:
        buffer, shifts = Buffer.joined([each.buffer for each in columns])
        pairs = list(zip(columns, shifts, strict=True))
        starts = np.concatenate([each.starts + shift for each, shift in pairs])
        return Text(buffer, starts, np.concatenate([each.ends + shift for each, shift in pairs]))
    if forms == {Record} and len({(each.width, each.names) for each in columns}) == 1:
        fields = [
            lambda n=index: concatenated([each.field(n) for each in columns])
            for index in range(first.width)
        ]
        return Record(first.kind, fields, size, first.names)
    return None


def spelled_out(column: Column) -> Column:
    """A constant as text or numbers, if it can be, and codes as the one part that they refer to."""
    if isinstance(column, Coded) and len(column.parts) == 1:
        return spelled_out(column.parts[0].take(column.codes))
    if isinstance(column, Constant) and (column.kind is str or column.kind in _DTYPES):
        one, bad = _of_kind([column.value], column.kind)
        return column if bad is not None else one.take(np.zeros(len(column), np.int64))
    return column


def joined_lists(pieces: Sequence[tuple[Vector, Lists]], size: int) -> Lists:
    """One column of lists, with each piece in its rows."""
    starts, ends, items, count = np.zeros(size, np.int64), np.zeros(size, np.int64), [], 0
    for rows, lists in pieces:
        offsets = arrays.offsets_for(lists.lengths) + count
        starts[rows], ends[rows], count = offsets[:-1], offsets[1:], offsets[-1]
        items += [each] if len(each := lists.flattened()[1]) else []
    return Lists(concatenated(items) if items else Constant(None, 0), starts, ends)


def lists_of(items: list[Any]) -> tuple[Lists, Vector | None]:
    """Python's own collections as lists, and which of them those can't stand for."""
    lengths = np.fromiter(map(len, items), np.int64, len(items))
    check_size(8 * lengths.sum(dtype=float))
    flat, bad = from_objects(list(chain.from_iterable(items)))
    if bad is not None:
        bad = np.bincount(np.repeat(np.arange(len(items)), lengths), bad, len(items)) > 0
    return Lists.of(flat, lengths), bad
