"""`task.collectbatch`: the same result as a `collect` for each pair.

Arrays of the usual types go into the shuffle or the output as columns. Anything else, and anything
with a bad pair in it, takes the way of `collect`, which has the rules for those.
"""

from collections.abc import Callable, Hashable, Iterable, Iterator, Mapping, MappingView, Sequence
from contextlib import suppress
from datetime import datetime
from enum import Enum
from itertools import chain, repeat, zip_longest
from operator import is_
from typing import Any

import numpy as np
import pyarrow as pa

from happy.columns import lossless, to_python, typed
from happy.columns.arrays import Array
from happy.columns.lossless import from_arrow
from happy.columns.spans import arrow_numbers
from happy.errors import DataError, brief
from happy.shuffle.collect.pair_buffer import is_repeatable
from happy.shuffle.collect.shuffle_buffer import ShuffleBuffer

_ARRAYS = (list, np.ndarray, pa.Array, pa.ChunkedArray)
_FEWEST_ROWS = 64  # fewer are not worth a block of their own
_ROWS_AT_ONCE = 1 << 18
_END = object()


def collect_all(
    keys: Any,
    values: Any,
    collect: Callable[[Any, Any], None],
    shuffle: ShuffleBuffer | None,
    write_columns: Callable[[Array, Array], bool] | None,
) -> None:
    if type(keys) is tuple and type(values) is tuple:  # as `zip(*pairs)` gives them
        values = list(values)
    keys, values = _unwrapped(keys), _unwrapped(values)
    if not _has_items(keys):
        raise DataError(f"collectbatch() needs an array or a list of keys, not {brief(keys)}.")
    is_scalar = not _has_items(values) or isinstance(values, tuple | Mapping)
    if not is_scalar and isinstance(keys, set | frozenset):
        raise DataError("collectbatch() can't pair values with a set, which has no order.")
    if not isinstance(keys, _ARRAYS) and not isinstance(values, Iterator):
        keys = list(keys)
    if _is_ambiguous(keys, values):
        raise DataError(
            f"collectbatch() can't tell whether {brief(values)} has a value for each key, or is "
            "the value of them all. Pass a list of the values, or [value] * len(keys)."
        )
    if isinstance(values, Iterator):
        return _collect_as_they_come(_items(keys), values, collect)
    if not (is_scalar or isinstance(values, _ARRAYS)):
        values = list(values)
    if not is_scalar and len(values) != len(keys):
        raise DataError(f"collectbatch() got {len(keys)} keys but {len(values)} values.")
    for start in range(0, len(keys), _ROWS_AT_ONCE):
        some_keys = keys[start : start + _ROWS_AT_ONCE]
        some_values = values if is_scalar else values[start : start + _ROWS_AT_ONCE]
        if shuffle and len(some_keys) >= _FEWEST_ROWS:
            key_column = _column(some_keys, are_keys=True)
            value_column = _constant(values) if is_scalar else _column(some_values, are_keys=False)
            if key_column is not None and value_column is not None:
                shuffle.collect_columns(key_column, value_column)
                continue
        elif write_columns and len(some_keys) >= _FEWEST_ROWS:
            key_column, count = _arrow(some_keys), len(some_keys)
            value_column = _repeated(values, count) if is_scalar else _arrow(some_values)
            are_arrays = key_column is not None and value_column is not None
            if are_arrays and write_columns(key_column, value_column):
                continue
        listed = repeat(values) if is_scalar else _items(some_values)
        for key, value in zip(_items(some_keys), listed, strict=False):
            collect(key, value)


def _collect_as_they_come(
    keys: Iterable[Any], values: Iterator[Any], collect: Callable[[Any, Any], None]
) -> None:
    """An iterator may be endless, or may change one object and yield it again."""
    for key, value in zip_longest(keys, values, fillvalue=_END):
        if key is _END or value is _END:
            more = "more" if key is _END else "fewer"
            raise DataError(f"collectbatch() got {more} values than keys.")
        collect(key, value)


def _has_items(given: Any) -> bool:
    is_one = isinstance(given, str | bytes | bytearray | memoryview | Enum)
    return isinstance(given, Iterable) and not is_one and not hasattr(given, "_fields")


def _is_ambiguous(keys: Any, values: Any) -> bool:
    """Whether `values` is a container that may as well be one value as many."""
    if not _has_items(values):
        return False
    if isinstance(values, tuple):
        return len(values) == len(keys) > 0
    if isinstance(values, Mapping):
        return len(keys) > 0 and all(isinstance(k, Hashable) and k in values for k in _items(keys))
    return not isinstance(values, (*_ARRAYS, Sequence, MappingView, Iterator))


def _unwrapped(given: Any) -> Any:
    """Another library's array as one of `_ARRAYS`, and its scalar as Python's."""
    if isinstance(given, pa.Scalar):
        return to_python.values(pa.repeat(given, 1))[0]
    if isinstance(given, np.generic | np.ndarray) and given.ndim == 0:
        return next(iter(_items(np.reshape(given, 1))))
    if isinstance(given, _ARRAYS):
        return given
    if hasattr(type(given), "columns") and hasattr(given, "__array__"):
        raise DataError(
            f"collectbatch() takes columns, not a {type(given).__name__}. Pass one of its columns, "
            "a struct array or a list of its rows."
        )
    # Through NumPy, integers that have nulls among them would be rounded to floats.
    if hasattr(given, "isna") and hasattr(given, "dtype"):
        return _from_pandas(given)
    if hasattr(given, "__arrow_c_stream__") or hasattr(given, "__arrow_c_array__"):
        return _from_arrow_export(given)
    return _unwrapped(np.asarray(given)) if hasattr(given, "__array__") else given


def _from_pandas(given: Any) -> Any:
    dtype = given.dtype
    if isinstance(dtype, np.dtype) and dtype.kind not in "mM":
        return np.asarray(given)
    array = given.array if hasattr(given, "array") else given
    is_like_arrow = dtype.kind in "biuf" or getattr(dtype, "storage", "") == "pyarrow"
    if is_like_arrow and hasattr(array, "__arrow_array__"):
        return array.__arrow_array__()
    return [None if gone else item for item, gone in zip(given, given.isna().tolist(), strict=True)]


def _from_arrow_export(given: Any) -> Any:
    try:
        # Polars exports a series of Python objects as their addresses.
        is_exact = str(getattr(given, "dtype", "")) != "Object"
        export = pa.chunked_array if hasattr(given, "__arrow_c_stream__") else pa.array
        return export(given) if is_exact else list(given)
    except pa.ArrowInvalid:  # a type that Arrow lacks, such as Polars' Int128
        return list(given)


def _items(given: Any) -> Iterable[Any]:
    if isinstance(given, np.ndarray):
        # `tolist` would turn rows into lists, and times, also those in fields, into bare integers.
        if given.ndim == 1 and "m8" not in str(given.dtype.descr).lower():
            return given.tolist()  # type: ignore[no-any-return]
        masked = np.ma.masked if hasattr(given, "mask") else _END
        return (None if item is masked else item for item in given)
    if isinstance(given, pa.ChunkedArray):
        return chain.from_iterable(map(to_python.values, given.chunks))
    return to_python.values(given) if isinstance(given, pa.Array) else given


def _constant(value: Any) -> Array | None:
    return lossless.from_scalars([value]) if is_repeatable(value) else None


def _repeated(value: Any, count: int) -> Array | None:
    is_small_integer = type(value) is int and value.bit_length() < 64
    if is_repeatable(value) and (is_small_integer or type(value) not in (int, datetime)):
        with suppress(DataError):  # Text may have a lone surrogate in it.
            return lossless.repeat(typed.column([value])[1], count)
    return None


def _arrow(items: Any) -> Array | None:
    """The items as an Arrow array, if that needs no Python object for each."""
    if type(items) is list and all(map(is_, items, repeat(None))):
        return pa.nulls(len(items))  # These are the keys of rows that have none.
    if type(items) is np.ndarray and items.ndim == 1 and items.dtype.kind in "biuf":
        if items.dtype.itemsize > 8 or not items.dtype.isnative:
            return None
        items = arrow_numbers(items)
    if isinstance(items, pa.ChunkedArray):
        items = pa.concat_arrays(list(map(to_python.decoded, items.chunks)))
    return items if isinstance(items, pa.Array) else None


def _column(items: Any, are_keys: bool) -> Array | None:
    """The items as a column of the shuffle, if they can be an Arrow array."""
    column = None if (array := _arrow(items)) is None else from_arrow.column(array, are_keys)
    # The column is copied, because the caller may go on to change a NumPy array underneath it.
    return None if column is None else pa.concat_arrays([column])
