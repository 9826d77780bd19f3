"""Lists, tuples and dicts, and what can be told from a column's type alone."""

import operator
from functools import cached_property, partial
from typing import Any

import numpy as np

from happy.columns import arrays
from happy.columns.arrays import Numbers as Vector
from happy.optimizer.building import concatenated
from happy.optimizer.columns import Column, Constant, Lists, Numbers, Record, Text, check_size
from happy.optimizer.kernels import Kernel, Result, constant
from happy.optimizer.kernels.text import sliced


def as_lists(column: Column) -> Lists | None:
    """The items of a column of lists or tuples, if that takes no Python."""
    if not isinstance(column, Record):
        return column if isinstance(column, Lists) else None
    return _Fields(column) if issubclass(column.kind, tuple | list) and column.width else None


class _Fields(Lists):
    """A record as lists. A loop that takes one turn at a time never needs them laid end to end."""

    def __init__(self, record: Record) -> None:
        self._record, self.size, self.within = record, len(record), None
        self.starts = np.arange(self.size) * record.width
        self.ends = self.starts + record.width
        self.origins = frozenset([object()]).union(*(each.origins for each in record.fields()))

    @cached_property
    def items(self) -> Column:  # type: ignore[override]
        by_row = np.arange(self._record.width * self.size).reshape(self._record.width, -1).T.ravel()
        return concatenated(self._record.fields()).take(by_row)

    def nth(self, number: int, rows: Vector) -> Column:
        field = self._record.field(number)
        return field if len(rows) == self.size else field.take(rows)


def _item(container: Column, where: Column) -> Result:
    if isinstance(container, Record):
        return _field(container, where)
    if not isinstance(container, Lists) or not len(container.items):
        return None
    starts, ends = container.starts, container.ends
    if bounds := sliced(starts, ends, constant(where, slice)):
        return Lists(container.items, *bounds, container.within), None
    if (index := constant(where, int)) is not None and abs(index) < 1 << 32:
        indices = (starts if index >= 0 else ends) + index
    elif isinstance(where, Numbers) and where.kind is int:
        indices = np.where(where.values >= 0, starts, ends) + where.values.clip(-(1 << 32), 1 << 32)
    else:
        return None
    is_outside = (indices < starts) | (indices >= ends)
    return container.pick(
        np.where(is_outside, 0, indices) if is_outside.any() else indices
    ), is_outside


def _field(record: Record, where: Column) -> Result:
    if record.kind is dict:
        name = constant(where, str)
        return (record.field(record.names.index(name)), None) if name in record.names else None
    if not issubclass(record.kind, tuple | list):
        return None
    if (index := constant(where, int)) is not None and -record.width <= index < record.width:
        return record.field(index), None
    cut = constant(where, slice)
    if cut is None or not sliced(np.zeros(1, int), np.zeros(1, int), cut):
        return None
    fields = record.fields()[cut]
    return Record.of(list if record.kind is list else tuple, fields, len(record)), None


def _get(record: Column, name: Column, default: Column | None = None) -> Result:
    if not isinstance(record, Record) or record.kind is not dict or constant(name, str) is None:
        return None
    return _field(record, name) or (
        Constant(None, len(record)) if default is None else default,
        None,
    )


def _contains(record: Column, name: Column) -> Result:
    if isinstance(record, Record) and record.kind is dict and constant(name, str) is not None:
        return Constant(constant(name, str) in record.names, len(record)), None
    return None


def _length(column: Column) -> Result:
    if isinstance(column, Record) and issubclass(column.kind, tuple | list | dict):
        return Constant(column.width, len(column)), None
    return (Numbers(column.lengths), None) if isinstance(column, Lists) else None


def _truth(column: Column) -> Result:
    if isinstance(column, Numbers):
        return column if column.kind is bool else Numbers(column.values != 0), None
    if isinstance(column, Text | Lists):
        return Numbers(column.ends > column.starts), None
    if not (hasattr(column.kind, "__len__") or hasattr(column.kind, "__bool__")):
        return Constant(True, len(column)), None
    if isinstance(column, Record):
        return Constant(column.width > 0, len(column)), None
    return None


def _converted(kind: type, column: Column) -> Result:
    if isinstance(column, Record) and issubclass(column.kind, tuple | list):
        return Record.of(kind, column.fields(), len(column)), None
    if isinstance(column, Lists) and kind is list:
        return Lists(column.items, column.starts, column.ends, column.within), None
    return None


def _zip(*columns: Column) -> Result:
    lists = [each for each in map(as_lists, columns) if each is not None]
    if len(lists) < len(columns):
        return None
    lengths = np.minimum.reduce([each.lengths for each in lists])
    cut = (Lists(each.items, each.starts, each.starts + lengths, each.within) for each in lists)
    fields = [each.flattened()[1] for each in cut]
    return Lists.of(Record.of(tuple, fields, len(fields[0])), lengths), None


def _enumerate(column: Column) -> Result:
    lists = as_lists(column)
    return None if lists is None else _zip(counting(0, lists.lengths), lists)


def counting(starts: Any, ends: Any) -> Lists:
    """The numbers in each range."""
    lengths = np.maximum(ends - starts, 0)
    check_size(8 * lengths.sum(dtype=float))
    offsets = arrays.offsets_for(lengths)
    numbers = np.arange(offsets[-1]) + np.repeat(starts - offsets[:-1], lengths)
    return Lists.of(Numbers(numbers), lengths)


def _sum(column: Column) -> Result:
    if (lists := as_lists(column)) is None:
        return None
    items = lists.flattened()[1]
    if not isinstance(items, Numbers) or items.kind is float or not len(items):
        return None
    if np.abs(items.values, dtype=np.float64).sum() >= 1 << 62:
        return None
    return Numbers(
        np.diff(arrays.offsets_for(items.values)[arrays.offsets_for(lists.lengths)])
    ), None


def _is(one: Column, other: Column) -> Result:
    return None if one.kind is other.kind else (Constant(False, len(one)), None)


def _is_instance(column: Column, kinds: Column) -> Result:
    if not isinstance(kinds, Constant):
        return None
    each = kinds.value if kinds.kind is tuple else (kinds.value,)
    if not all(type(kind) is type for kind in each):
        return None
    return Constant(issubclass(column.kind, each), len(column)), None


KERNELS: list[tuple[Any, Kernel]] = [
    (operator.getitem, _item),
    (dict.get, _get),
    (operator.contains, _contains),
    (len, _length),
    (operator.truth, _truth),
    (bool, _truth),
    (list, partial(_converted, list)),
    (tuple, partial(_converted, tuple)),
    (zip, _zip),
    (enumerate, _enumerate),
    (sum, _sum),
    (operator.is_, _is),
    (isinstance, _is_instance),
    (type, lambda column: (Constant(column.kind, len(column)), None)),
]
