"""Python objects as Arrow columns that give back exactly what went in.

The shuffle and a chain's private files use these. Only Happy reads them, so they may be of any
Arrow type that is quick. Columns that other programs will read are made by columns/typed.py.

A column's Arrow type says how it is stored. Objects that are all of one simple type get a column
of that type, and tuples of one length get a struct of columns. The other forms have a module each:

    datetimes    naive and aware `datetime`s
    containers   lists, dicts, arrays and objects that all have one shape
    unions       a mixture of any of these forms
    snapshots    anything else, as a pickle for each row
"""

import pickle
import struct as packing
from collections.abc import Callable, Iterable, Iterator, Sequence
from datetime import date, datetime
from functools import partial
from itertools import compress
from operator import itemgetter
from types import NoneType
from typing import Any

import cloudpickle
import numpy as np
import pyarrow as pa

from happy.columns import arrays
from happy.columns.arrays import Array, Numbers
from happy.columns.lossless import containers, datetimes, unions
from happy.columns.lossless.snapshots import PROTOCOL, Loads, restore
from happy.columns.lossless.unions import UnionBranch

NONE = pa.null()
BOOL = pa.uint8()
INTEGER = pa.int64()
FLOAT = pa.float64()
DATE = pa.date32()  # It holds ordinals, not days since 1970.
BYTES = pa.struct({"bytes": arrays.BINARY})
TEXT = pa.large_string()  # Each row ends with a zero byte, so one `split` gets them all back.
PICKLED = arrays.BINARY

_NUMBERS = {BOOL: "?", INTEGER: "q", FLOAT: "d"}  # These codes suit both `struct` and NumPy.
_MOST_BRANCHES = 12
_DEEPEST = 10  # Arrow can't write a column that is nested much deeper.


class Pickled(bytes):
    """The pickle of a key. Its type tells it from a key that is itself `bytes`."""

    __slots__ = ()


def from_scalars(items: list[Any], depth: int = 0) -> Array:
    """A column of immutable built-in values, which may be of several types and include tuples."""
    by_type = _grouped_by(items, type)
    return interleave(UnionBranch(of_type(some, kind, depth), rows) for kind, some, rows in by_type)


def _grouped_by(
    items: list[Any], label: Callable[[Any], Any]
) -> Iterator[tuple[Any, Any, Numbers]]:
    """Each distinct label, with the items that have it and their indexes."""
    labels = list(map(label, items))
    tag_of = {each: tag for tag, each in enumerate(dict.fromkeys(labels))}
    tags = np.frombuffer(bytes(map(tag_of.__getitem__, labels)), np.uint8)
    for each, tag in tag_of.items():
        chosen = tags == tag
        yield each, list(compress(items, chosen.tobytes())), np.flatnonzero(chosen)


def of_type(items: list[Any], kind: type, depth: int = 0) -> Array:
    """A column of immutable built-in values that are all of exactly the type `kind`."""
    column = None
    if kind is str:
        column = _text(items)
    elif kind is int or kind is float or kind is bool:
        column = _numbers(items, INTEGER if kind is int else FLOAT if kind is float else BOOL)
    elif kind is NoneType:
        column = pa.nulls(len(items))
    elif kind is bytes:
        column = pa.StructArray.from_arrays([arrays.binary(items)], type=BYTES)
    elif kind is Pickled:
        column = arrays.binary(items)
    elif kind is date:
        column = arrays.wrap(np.fromiter(map(date.toordinal, items), np.int32, len(items)), DATE)
    elif kind is datetime:
        column = datetimes.to_column(items)
    elif depth < _DEEPEST and len(set(map(len, items))) <= _MOST_BRANCHES:  # They are tuples.
        by_length = _grouped_by(items, len)
        column = interleave(
            UnionBranch(_tuples(some, depth + 1), rows) for _, some, rows in by_length
        )
    return _pickles_of(items) if column is None else column


def struct(fields: list[Array]) -> Array:
    """A column of tuples, from a column for each of their items."""
    return pa.StructArray.from_arrays(fields, [str(index) for index in range(len(fields))])


def _tuples(items: list[tuple[Any, ...]], depth: int) -> Array:
    if not items[0]:
        return _pickles_of(items)
    fields = (list(map(itemgetter(index), items)) for index in range(len(items[0])))
    return struct([from_scalars(field, depth) for field in fields])


def _text(items: list[str]) -> Array | None:
    data = ("\0".join(items) + "\0").encode("utf-8", "surrogatepass")
    ends = np.flatnonzero(np.frombuffer(data, np.uint8) == 0)
    if len(ends) != len(items):  # One of the strings has a zero of its own.
        return None
    return arrays.rows(data, np.concatenate(([0], ends + 1)), TEXT)


def _numbers(items: list[Any], kind: Any) -> Array | None:
    try:
        data = packing.Struct(f"{len(items)}{_NUMBERS[kind]}").pack(*items)
    except packing.error:  # An integer has over 64 bits.
        return None
    return pa.Array.from_buffers(kind, len(items), [None, pa.py_buffer(data)])


def _pickles_of(items: list[Any]) -> Array:
    try:
        return arrays.binary([pickle.dumps(item, PROTOCOL) for item in items])
    except (pickle.PicklingError, AttributeError):  # A time zone's class can't be imported.
        return arrays.binary([cloudpickle.dumps(item, PROTOCOL) for item in items])


def _as_pickles(column: Array) -> Array:
    if column.type == PICKLED:
        return column
    objects = containers.to_snapshots(column, _as_pickles)
    return _pickles_of(to_list(column)) if objects is None else objects


def to_list(column: Array, loads: Loads = pickle.loads) -> list[Any]:
    """The objects that a column holds. `loads` is for pickles that name the job's own classes."""
    items: list[Any]
    kind = column.type
    if kind == TEXT:
        items = str(arrays.parts(column)[0].data, "utf-8", "surrogatepass").split("\0")
        items.pop()
    elif kind in _NUMBERS:
        items = arrays.view(column, _NUMBERS[kind]).tolist()
    elif kind == NONE or not len(column):
        items = [None] * len(column)
    elif kind == PICKLED:
        items = restore(column, loads)
    elif kind == DATE:
        items = list(map(date.fromordinal, arrays.view(column, np.int32).tolist()))
    elif kind in (datetimes.NAIVE, datetimes.AWARE):
        items = datetimes.to_list(column)
    elif kind == BYTES:
        items = column.field(0).to_pylist()
    elif unions.is_union(column):
        objects = np.empty(len(column), object)
        for branch, rows in unions.split_union(column):
            objects[rows] = np.fromiter(to_list(branch, loads), object, len(rows))
        items = objects.tolist()
    elif containers.is_wrapped(column):
        items = containers.to_list(column, partial(to_list, loads=loads), loads)
    else:
        items = list(zip(*(to_list(field, loads) for field in column.flatten()), strict=True))
    return items


def concatenate(pieces: Sequence[Array]) -> Array:
    """Join columns, whatever the type of each."""
    first = pieces[0]
    if all(piece.type == first.type for piece in pieces):
        return first if len(pieces) == 1 else pa.concat_arrays(pieces)
    is_one_family = len(set(map(_family, pieces))) == 1
    if is_one_family and not unions.is_union(first):
        fields = zip(*(piece.flatten() for piece in pieces), strict=True)
        return pa.StructArray.from_arrays(list(map(concatenate, fields)), first.type.names)
    ends = np.cumsum(list(map(len, pieces)))
    return interleave(
        UnionBranch(p, np.arange(end - len(p), end)) for p, end in zip(pieces, ends, strict=True)
    )


def interleave(branches: Iterable[UnionBranch]) -> Array:
    """One column with each branch's values in its rows. Branches may be of any types."""
    families: dict[object, list[UnionBranch]] = {}
    for column, rows in branches:
        for part, within in unions.split_union(column):
            families.setdefault(_family(part), []).append(UnionBranch(part, rows[within]))
    # Rare families are pickled. Dicts whose keys are data may be of thousands of types, and every
    # block would have to list them all. A few rows among many pickles aren't worth a branch either.
    fewest = _row_count(families.get(PICKLED, [])) // 8
    for rank, family in enumerate(sorted(families, key=lambda f: -_row_count(families[f]))):
        if rank >= _MOST_BRANCHES or _row_count(families[family]) < fewest:
            pickled = [
                UnionBranch(_as_pickles(column), rows) for column, rows in families.pop(family)
            ]
            families.setdefault(PICKLED, []).extend(pickled)
    return unions.to_union(list(map(_joined, families.values())))


def _family(column: Array) -> object:
    """What columns must have in common to be joined without a union, except in their fields."""
    return tuple(column.type.names) if pa.types.is_struct(column.type) else column.type


def _row_count(branches: list[UnionBranch]) -> int:
    return sum(len(branch.rows) for branch in branches)


def _joined(branches: list[UnionBranch]) -> UnionBranch:
    column = concatenate([branch.column for branch in branches])
    rows = np.concatenate([branch.rows for branch in branches])
    if (rows[1:] > rows[:-1]).all():
        return UnionBranch(column, rows)
    order = np.argsort(rows, kind="stable")
    return UnionBranch(arrays.take(column, order), rows[order])


def repeat(column: Array, count: int) -> Array:
    """A column's first row, `count` times."""
    return arrays.take(column, np.zeros(count, np.int64))


def spread(values: Array, count: int) -> Array:
    """A row for each of `count` keys, from a column that may have one row to stand for all."""
    return repeat(values, count) if len(values) < count else values


def row_sizes(column: Array) -> Numbers | int:
    """About how many bytes each row takes, or one number if all take the same."""
    if unions.is_union(column):
        sizes = np.full(len(column), 4 * column.type.num_fields)
        for branch, rows in unions.split_union(column):
            sizes[rows] += row_sizes(branch)
        return sizes
    if pa.types.is_struct(column.type):
        return sum(map(row_sizes, column.flatten()), 0)
    if pa.types.is_fixed_size_binary(column.type):
        return int(column.type.byte_width)
    return np.diff(arrays.parts(column)[1]) + 8 if column.type in (TEXT, PICKLED) else 8


def is_same(one: Array, other: Array) -> bool:
    """Whether one object could stand for all the rows of both columns."""
    return bool(one.type == other.type) and is_constant(pa.concat_arrays([one, other]))


def is_constant(column: Array) -> bool:
    """Whether one object could stand for all the rows. A mutable one never can."""
    if column.type == PICKLED or pa.types.is_nested(column.type):
        return False
    # Floats are compared as bits, because 0.0 and -0.0 are equal but are different values.
    if column.type in (INTEGER, FLOAT) and len(column):
        bits = arrays.view(column, np.int64)
        return bool((bits == bits[0]).all())
    return len(column.unique()) == 1
