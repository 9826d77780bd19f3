"""`task.collectbatch`: the same result as a `collect` for each pair.

Arrays of text or numbers go into the shuffle as they are. Anything else, and anything with a null
or a NaN key in it, takes the way of `collect`, which has the rules for those.
"""

from collections.abc import Callable
from datetime import date
from itertools import repeat
from typing import Any

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from happy import arrays
from happy.arrays import Array
from happy.errors import DataError, brief
from happy.formats import fromarrow
from happy.shuffle import columns
from happy.shuffle.collector import Collector
from happy.shuffle.gatherer import is_repeatable

_SEQUENCES = (list, np.ndarray, pa.Array, pa.ChunkedArray)
_FEWEST_ROWS = 64  # fewer are not worth a block of their own
_ROWS_AT_ONCE = 1 << 18
_ORDINAL_OF_EPOCH = date(1970, 1, 1).toordinal()


def collect_all(
    keys: Any, values: Any, collect: Callable[[Any, Any], None], shuffle: Collector | None
) -> None:
    keys, values = _unwrapped(keys), _unwrapped(values)
    if not isinstance(keys, _SEQUENCES):
        raise DataError(f"collectbatch() needs an array or a list of keys, not {brief(keys)}.")
    is_scalar = not isinstance(values, _SEQUENCES)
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
        listed = repeat(values) if is_scalar else _as_list(some_values)
        for key, value in zip(_as_list(some_keys), listed, strict=False):
            collect(key, value)


def _unwrapped(given: Any) -> Any:
    if isinstance(given, pa.Scalar):
        return fromarrow.values(pa.repeat(given, 1))[0]
    if isinstance(given, np.generic | np.ndarray) and given.ndim == 0:
        return _as_list(np.reshape(given, 1))[0]
    # A pandas Series or a range would otherwise be taken for one scalar, and silently repeated.
    if hasattr(given, "__array__") and not isinstance(given, _SEQUENCES):
        return np.asarray(given)
    return list(given) if isinstance(given, range) else given


def _as_list(items: Any) -> list[Any]:
    if isinstance(items, np.ndarray):
        # `tolist` would turn fine-grained times into bare integers, and rows into lists.
        return list(items) if items.dtype.kind in "mM" or items.ndim > 1 else items.tolist()
    if isinstance(items, pa.ChunkedArray):
        return [item for chunk in items.chunks for item in fromarrow.values(chunk)]
    return items if isinstance(items, list) else fromarrow.values(items)


def _constant(value: Any) -> Array | None:
    return columns.from_scalars([value]) if is_repeatable(value) else None


def _column(items: Any, are_keys: bool) -> Array | None:
    """The items as a column of the shuffle, if that needs no Python object for each."""
    if type(items) is np.ndarray and items.ndim == 1 and items.dtype.kind in "iuf":
        if items.dtype.itemsize > 8 or not items.dtype.isnative:
            return None
        items = arrays.wrap(items)
    if isinstance(items, pa.ChunkedArray):
        items = items.combine_chunks()
    if not isinstance(items, pa.Array):
        return None
    if pa.types.is_dictionary(items.type):
        items = items.dictionary_decode()
    kind = items.type
    if items.null_count:
        return None
    if kind in (pa.string(), pa.large_string(), pa.string_view()):
        text = items.cast(columns.TEXT).view(arrays.BINARY)
        return arrays.join(text, b"\0").view(columns.TEXT) if arrays.parts(text)[0].all() else None
    if kind == pa.date32():
        return arrays.wrap(arrays.view(items, np.int32) + _ORDINAL_OF_EPOCH, columns.DATE)
    if pa.types.is_integer(kind) and (kind != pa.uint64() or pc.max(items).as_py() < 1 << 63):
        column = items.cast(columns.INTEGER)
    elif pa.types.is_floating(kind):
        column = items.cast(columns.FLOAT)
        if are_keys and np.isnan(arrays.view(column, np.float64)).any():
            return None
    else:
        return None
    # Copied, because the caller may go on to change a NumPy array that lies underneath.
    return pa.concat_arrays([column])
