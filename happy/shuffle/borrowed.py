"""A job's own Arrow arrays as columns of the shuffle, with no Python object for each item.

A column stands for the same items as `formats.fromarrow.values` would give.
"""

from datetime import date, datetime

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from happy import arrays
from happy.arrays import Array
from happy.shuffle import columns, containers, moments
from happy.shuffle.unions import Strand

_ORDINAL_OF_EPOCH = moments.EPOCH.toordinal()
_TICKS_PER_SECOND = {"s": 1, "ms": 10**3, "us": 10**6, "ns": 10**9}
_FIRST_SECOND, _LAST_SECOND = (
    (moment - moments.EPOCH) // moments.MICROSECOND // 10**6
    for moment in (datetime.min, datetime.max)
)


def column(items: Array, are_keys: bool) -> Array | None:
    """`None` if the items need Python's objects, if only to be refused. It may share memory."""
    if pa.types.is_dictionary(items.type):
        items = items.dictionary_decode()
    if items.null_count == len(items):
        return pa.nulls(len(items))
    if not items.null_count:
        return _without_nulls(items, are_keys)
    if (present := _without_nulls(items.drop_null(), are_keys)) is None:
        return None
    is_valid = arrays.flags(items.is_valid())
    absent = Strand(pa.nulls(items.null_count), np.flatnonzero(~is_valid))
    return columns.mix([Strand(present, np.flatnonzero(is_valid)), absent])


def _without_nulls(items: Array, are_keys: bool) -> Array | None:
    kind = items.type
    if kind in (pa.string(), pa.large_string(), pa.string_view()):
        text = items.cast(columns.TEXT).view(arrays.BINARY)
        return arrays.join(text, b"\0").view(columns.TEXT) if arrays.parts(text)[0].all() else None
    if kind in (pa.binary(), pa.large_binary(), pa.binary_view()):
        return pa.StructArray.from_arrays([items.cast(arrays.BINARY)], type=columns.BYTES)
    if kind == pa.bool_():
        return items.cast(columns.BOOL)
    if pa.types.is_integer(kind) and (kind != pa.uint64() or pc.max(items).as_py() < 1 << 63):
        return items.cast(columns.INTEGER)
    if pa.types.is_floating(kind):
        floats = items.cast(columns.FLOAT)
        return None if are_keys and np.isnan(arrays.view(floats, np.float64)).any() else floats
    if kind == pa.date32():
        ordinals = arrays.view(items, np.int32) + _ORDINAL_OF_EPOCH
        fits = ordinals.min() >= 1 and ordinals.max() <= date.max.toordinal()
        return arrays.wrap(ordinals, columns.DATE) if fits else None
    if pa.types.is_timestamp(kind) and kind.tz in (None, "UTC"):
        return _moments(items)
    return _dicts(items) if pa.types.is_struct(kind) and not are_keys else None


def _moments(items: Array) -> Array | None:
    ticks, per_second = arrays.view(items, np.int64), _TICKS_PER_SECOND[items.type.unit]
    if ticks.min() // per_second < _FIRST_SECOND or ticks.max() // per_second > _LAST_SECOND:
        return None
    if items.type.unit == "ns" and (ticks % 1000).any():
        return None
    microseconds = ticks // 1000 if items.type.unit == "ns" else ticks * (10**6 // per_second)
    if not items.type.tz:
        return arrays.wrap(microseconds, moments.NAIVE)
    epoch = columns.from_scalars([moments.UTC_EPOCH])
    _, *offset_and_zone = columns.repeat(epoch, len(items)).flatten()
    fields = [arrays.wrap(microseconds), *offset_and_zone]
    return pa.StructArray.from_arrays(fields, type=moments.AWARE)


def _dicts(items: Array) -> Array | None:
    names = tuple(items.type.names)
    is_flat = not any(pa.types.is_nested(field.type) for field in items.type)
    if not (names and is_flat and len(set(names)) == len(names)):
        return None
    fields = [column(field, are_keys=False) for field in items.flatten()]
    if any(field is None for field in fields):
        return None
    return containers.wrap(columns.struct(fields), containers.DICT, names)
