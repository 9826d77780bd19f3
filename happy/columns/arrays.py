"""Converts between Arrow arrays that have no nulls, NumPy arrays and bytes.

`pyarrow.array` and `pyarrow.scalar` import pandas when it is installed, which would cost every
task 0.2 s. So do Arrow's functions, when they are given a NumPy array or a Python value. The
functions here never cause that import.
"""

import functools
from collections.abc import Sequence
from typing import Any, TypeAlias

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

Array: TypeAlias = Any  # a `pyarrow.Array`; Arrow ships no complete types
Numbers: TypeAlias = np.ndarray[Any, np.dtype[Any]]

BINARY = pa.large_binary()


def wrap(numbers: Numbers, kind: Any = None) -> Array:
    """A NumPy array of numbers as an Arrow array, of the Arrow type `kind` if that is given."""
    numbers = np.ascontiguousarray(numbers)
    kind = kind or pa.from_numpy_dtype(numbers.dtype)
    return pa.Array.from_buffers(kind, len(numbers), [None, pa.py_buffer(numbers)])


def view(array: Array, dtype: Any) -> Numbers:
    """An Arrow array of fixed-width values as a read-only NumPy array."""
    if not len(array):
        return np.empty(0, dtype)
    start = array.offset * np.dtype(dtype).itemsize
    return np.frombuffer(array.buffers()[1], dtype, len(array), start)


def flags(array: Array) -> Numbers:
    """An Arrow array of booleans as a NumPy one."""
    return view(array.cast(pa.uint8()), np.bool_)


def take(array: Array, indices: Numbers) -> Array:
    """The rows at these indices, which must be in range."""
    return pc.take(array, wrap(indices), boundscheck=False)


def offsets_for(lengths: Numbers) -> Numbers:
    """Where rows of these lengths start, and where the last one ends."""
    offsets = np.zeros(len(lengths) + 1, np.int64)
    np.cumsum(lengths, out=offsets[1:])
    return offsets


def rows(data: Any, offsets: Numbers, kind: Any = BINARY) -> Array:
    """The bytes between each offset and the next, as a large binary or large string array."""
    buffers = [None, pa.py_buffer(offsets.astype(np.int64, copy=False)), pa.py_buffer(data)]
    return pa.Array.from_buffers(kind, len(offsets) - 1, buffers)


def binary(items: Sequence[bytes]) -> Array:
    """Python's bytes as a large binary array."""
    lengths = np.fromiter(map(len, items), np.int64, len(items))
    return rows(bytearray().join(items), offsets_for(lengths))


def parts(array: Array) -> tuple[Numbers, Numbers]:
    """A large binary or large string array's bytes, and its rows' offsets in them."""
    _, offset_buffer, data = array.buffers()
    if not len(array):
        return np.empty(0, np.uint8), np.zeros(1, np.int64)
    offsets = np.frombuffer(offset_buffer, np.int64, len(array) + 1, array.offset * 8)
    used = np.frombuffer(data or b"", np.uint8)[offsets[0] : offsets[-1]]
    return used, offsets - offsets[0] if offsets[0] else offsets


def join(*pieces: Array | bytes) -> Array:
    """Concatenate large binary arrays, and constant bytes, row by row."""
    merged: list[Array | bytes] = []
    for piece in pieces:
        if type(piece) is bytes and merged and type(merged[-1]) is bytes:
            merged[-1] += piece
        else:
            merged.append(piece)
    operands = [constant(piece) if type(piece) is bytes else piece for piece in (*merged, b"")]
    return pc.call_function("binary_join_element_wise", operands)


@functools.lru_cache(256)
def constant(data: bytes | None) -> Any:
    """Bytes, or a null, as a large binary scalar."""
    return (pa.nulls(1, BINARY) if data is None else binary([data]))[0]


def ranges(data: Any, starts: Numbers, ends: Numbers) -> Array:
    """A copy of each `data[start:end]`, as a large binary array. A range may overlap the next."""
    # The gaps after the ranges are taken for rows too, and are then left out.
    edges = np.empty(2 * len(starts) + 1, np.int64)
    edges[0:-1:2], edges[1::2], edges[-1] = starts, ends, len(data)
    return take(rows(data, edges), np.arange(0, 2 * len(starts), 2))


def prefixes(array: Array, lengths: Numbers) -> Array:
    """The first `lengths[i]` bytes of each row."""
    data, offsets = parts(array)
    return ranges(data, offsets[:-1], offsets[:-1] + lengths)
