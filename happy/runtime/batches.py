"""`task.collectbatch`: the same result as a `collect` for each pair.

Arrays of the usual types go into the shuffle as columns. Anything else, and anything with a bad key
in it, takes the way of `collect`, which has the rules for those.
"""

from collections.abc import Callable
from itertools import repeat
from typing import Any

import numpy as np
import pyarrow as pa

from happy.arrays import Array
from happy.errors import DataError, brief
from happy.formats import fromarrow
from happy.formats.spans import arrow_numbers
from happy.shuffle import borrowed, columns
from happy.shuffle.collector import Collector
from happy.shuffle.gatherer import is_repeatable

_SEQUENCES = (list, np.ndarray, pa.Array, pa.ChunkedArray)
_FEWEST_ROWS = 64  # fewer are not worth a block of their own
_ROWS_AT_ONCE = 1 << 18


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
    if type(items) is np.ndarray and items.ndim == 1 and items.dtype.kind in "biuf":
        if items.dtype.itemsize > 8 or not items.dtype.isnative:
            return None
        items = arrow_numbers(items)
    if isinstance(items, pa.ChunkedArray):
        items = items.combine_chunks()
    column = borrowed.column(items, are_keys) if isinstance(items, pa.Array) else None
    # Copied, because the caller may go on to change a NumPy array that lies underneath.
    return None if column is None else pa.concat_arrays([column])
