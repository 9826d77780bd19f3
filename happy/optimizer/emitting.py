"""Puts a batch's pairs and counts among those that the user's own code collects."""

from collections import Counter, deque
from collections.abc import Callable
from datetime import date, datetime
from operator import length_hint
from typing import Any, NamedTuple

import numpy as np
import pyarrow as pa

from happy.columns import arrays, lossless
from happy.columns.arrays import Array
from happy.columns.lossless import containers, snapshots
from happy.columns.lossless.unions import UnionBranch
from happy.columns.spans import arrow_numbers
from happy.errors import DataError
from happy.optimizer import building, columns
from happy.optimizer.analysis import purity
from happy.optimizer.analysis.source import Refusal
from happy.optimizer.columns import Coded, Column, Constant, Numbers, Objects, Record, Text
from happy.optimizer.scopes import Emission
from happy.shuffle.collect.pair_buffer import is_repeatable
from happy.shuffle.collect.shuffle_buffer import ShuffleBuffer
from happy.shuffle.keys import plain
from happy.util.gates import Gate
from happy.util.pickling import Pickles

_DEEPEST = 4
_FEWEST_ROWS_TO_WRITE = 32


class Sink(NamedTuple):
    """Where a map's pairs go: into the shuffle if it has one, and otherwise to its output."""

    gate: Gate  # of `collect`
    shuffle: ShuffleBuffer | None
    write_columns: Callable[[Array, Array], bool]
    pickles: Pickles


class Refused(Exception):
    """`collect` has refused the pair at `index`, so Python must raise the error."""

    def __init__(self, index: int) -> None:
        self.index = index


class Pairs:
    """A batch's pairs, to be released in order. Raises `Refusal` if any needs Python."""

    def __init__(self, pairs: Column, sink: Sink) -> None:
        assert isinstance(pairs, Record)
        self._sink, self._fields, self._released = sink, pairs.fields(), 0
        self._objects: list[list[Any]] = []
        self._arrays: list[Any] = []
        *keys, values = self._fields
        columns.check_size(pairs.weight() / 2)
        if not sink.shuffle:
            self._arrays = list(map(_to_arrow, self._fields))
        else:
            store = snapshots.Snapshots(sink.pickles)
            key = keys[0] if len(keys) == 1 else Record(tuple, keys, len(values))
            if isinstance(values, Constant) and is_repeatable(values.value):
                values = Constant(values.value, 1)
            self._arrays = [_to_lossless(key, None), _to_lossless(values, store)]
        if any(each is None for each in self._arrays):
            self._arrays = []
            self._make_objects()

    def _make_objects(self) -> None:
        self._objects = [each.objects() for each in self._fields]
        if self._sink.shuffle:  # Whatever passes here, it takes.
            try:
                for keys in self._objects[:-1]:
                    deque(map(plain, keys), 0)
            except DataError:
                raise Refusal("it collects a key that is not allowed") from None
            if not _is_picklable(self._fields[-1]):
                raise Refusal("it collects a value that is not plain data")

    def skip(self, count: int) -> None:
        self._released = count

    def release(self, end: int) -> None:
        """Give the sink all those up to this index."""
        start, self._released = self._released, end
        if start == end:
            return
        if self._arrays and self._sink.shuffle:
            return self._sink.shuffle.insert_columns(self._arrays[0], self._arrays[1], start, end)
        if self._arrays and end - start >= _FEWEST_ROWS_TO_WRITE:  # noqa: SIM102
            if self._sink.write_columns(*(each[start:end] for each in self._arrays)):
                return None
        if not self._objects:
            self._make_objects()
        first, *others = (iter(each[start:end]) for each in self._objects)
        try:
            deque(map(self._sink.gate.function, first, *others), 0)
        except Exception:
            if self._sink.shuffle:
                raise
            raise Refused(end - length_hint(first) - 1) from None


def _is_picklable(column: Column) -> bool:
    if isinstance(column, Coded | Record):
        return all(
            map(_is_picklable, column.parts if isinstance(column, Coded) else column.fields())
        )
    if isinstance(column, columns.Lists):
        return _is_picklable(column.items)
    return not isinstance(column, Objects | Constant) or purity.is_plain(column.objects())


def _to_lossless(column: Column, store: snapshots.Snapshots | None, depth: int = 0) -> Array | None:
    """As a column of the shuffle, if that is quick. Without `store`, the values are keys."""
    if isinstance(column, Numbers):
        return arrays.wrap(column.values.view(np.uint8) if column.kind is bool else column.values)
    if isinstance(column, Text) and (text := column.terminated()) is not None:
        return text
    if isinstance(column, Coded):
        return _from_parts(column, store, depth)
    if column.kind in (str, bytes, int, float, bool, date, datetime, type(None)):
        if isinstance(column, Constant):
            return lossless.repeat(lossless.from_scalars([column.value]), len(column))
        return lossless.of_type(column.objects(), column.kind)
    if isinstance(column, Constant) and column.kind is tuple:
        parts: list[Column] = [Constant(each, len(column)) for each in column.value]
        column = Record(tuple, parts, len(column))
    if not isinstance(column, Record) or not column.width or depth >= _DEEPEST:
        return None
    fields = [_to_lossless(each, store, depth + 1) for each in column.fields()]
    if any(each is None for each in fields):
        return None
    tuples, kind = lossless.struct(fields), column.kind
    if kind is tuple or store is None:
        return tuples if issubclass(kind, tuple) else None
    if kind is list:
        return containers.wrap(tuples, containers.LIST, column.width)
    if not issubclass(kind, tuple):
        tuples = containers.wrap(tuples, containers.DICT, column.names)
    if kind is dict:
        return tuples
    is_flat = depth == 0 and snapshots.flattener(kind)
    return containers.wrap(tuples, containers.OBJECT, store.trailer(kind)) if is_flat else None


def _from_parts(column: Coded, store: snapshots.Snapshots | None, depth: int) -> Array | None:
    branches = []
    for rows, part, codes in column.branches():
        is_small = len(part) < len(codes) and isinstance(part, Objects)
        if (array := _to_lossless(part if is_small else part.take(codes), store, depth)) is None:
            return None
        branches.append(UnionBranch(arrays.take(array, codes) if is_small else array, rows))
    return lossless.interleave(branches)


def _to_arrow(column: Column, depth: int = 0) -> Array | None:
    """As an ordinary Arrow array, if there is one that stands for just these objects."""
    column = building.spelled_out(column)
    if isinstance(column, Numbers):
        return arrow_numbers(column.values)
    if isinstance(column, Text):
        return column.to_arrow().view(pa.large_string())
    if column.kind is type(None):
        return pa.nulls(len(column))
    if isinstance(column, Record) and column.kind is dict and column.width and not depth:
        fields = [_to_arrow(each, 1) for each in column.fields()]
        if all(each is not None for each in fields) and all(map(str.isascii, column.names)):
            return pa.StructArray.from_arrays(fields, column.names)
    return None


def totals(counts: Emission | None, start: int, end: int) -> dict[str, int]:
    """The sum for each counter, over a range of records."""
    if counts is None or not len(some := np.arange(*counts.rows.searchsorted([start, end]))):
        return {}
    fields: Any = counts.values.take(some)
    names, amounts = fields.fields()
    if isinstance(names, Constant):
        return {names.value: sum(amounts.objects())}
    if isinstance(amounts, Constant):
        return {name: times * amounts.value for name, times in Counter(names.objects()).items()}
    sums: dict[str, int] = {}
    for name, amount in zip(names.objects(), amounts.objects(), strict=True):
        sums[name] = sums.get(name, 0) + amount
    return sums
