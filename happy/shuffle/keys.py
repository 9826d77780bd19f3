"""Keys as bytes that sort the way the keys do.

Equal keys give equal bytes, and no key's bytes are a prefix of another's. So two can be joined to
sort by one and then the other, and inverting them reverses the order. They are never decoded.

After a byte for the kind:
  number   the nearest float, as 8 ordered bytes, then what an integer exceeds that float by
  text     UTF-8 or raw bytes, with each zero byte followed by 0xFF, and two zero bytes to end
  date     a number of days or microseconds
  tuple    its items, and a zero byte

`encode` defines the bytes, and `encode_column` gets the same ones a column at a time.
"""

import enum
import math
import struct
import sys
from contextlib import suppress
from datetime import date, datetime
from typing import Any

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from happy import arrays
from happy.arrays import Array, Numbers
from happy.errors import DataError, brief
from happy.shuffle import columns, moments, unions
from happy.shuffle.layout import Ordering

_END, _NONE, _NUMBER, _STR, _BYTES, _DATE, _NAIVE, _AWARE, _TUPLE = (bytes([n]) for n in range(9))
_SIGN = 1 << 63
_NO_EXCESS = 1 << 15
_LARGEST_FLOAT = int(sys.float_info.max)
_NUMBER_ROW = np.dtype([("kind", "u1"), ("nearest", ">u8"), ("excess", ">u2")])
_ALWAYS_PLAIN = frozenset({str, int, bool, bytes, date, datetime, type(None)})


def plain(key: Any) -> Any:
    """The key as the plain value that it counts as. Raises `DataError` if it can't be a key."""
    kind = type(key)
    if kind in _ALWAYS_PLAIN or (kind is float and key == key):
        return key
    if isinstance(key, tuple):
        return tuple(key if _ALWAYS_PLAIN.issuperset(map(type, key)) else map(plain, key))
    if isinstance(key, np.generic):
        if key.dtype.kind == "M" and not isinstance(key.item(), date):
            # NumPy gives a bare integer for times that are finer or further off than Python's.
            with suppress(OverflowError):
                coarser = key.astype("datetime64[us]")
                if coarser == key and isinstance(coarser.item(), date):
                    return coarser.item()
        elif key.dtype.kind != "m" and not isinstance(key.item(), np.generic):
            return plain(key.item())
    raise DataError(f"{brief(key)} can't be a key: {_advice(key)}.")


def _advice(key: Any) -> str:
    kind = type(key).__name__
    if isinstance(key, float) and key != key:
        return "NaN is not equal to itself. Use None"
    if isinstance(key, enum.Enum):
        return "it is an enum member. Use its name or value"
    for kinds, instead in (
        (list, "tuple(key)"),
        (np.ndarray, "tuple(key.tolist())"),
        (set | frozenset, "tuple(sorted(key))"),
        (dict, "tuple(sorted(key.items()))"),
        (bytes | bytearray | memoryview, "bytes(key)"),
        (str, "str(key)"),
        (datetime, "datetime.combine(key.date(), key.timetz())"),
    ):
        if isinstance(key, kinds):
            return f"it is a {kind}. Use {instead}"
    return f"it is a {kind}. Use None, a number, str, bytes, date, datetime or a tuple of these"


def encode(key: Any) -> bytes:
    """The bytes of one plain key."""
    kind = type(key)
    if kind is str:
        return _STR + _text(key.encode("utf-8", "surrogatepass"))
    if kind is int or kind is float or kind is bool:
        return _NUMBER + _number(key)
    if kind is tuple:
        return _TUPLE + b"".join(map(encode, key)) + _END
    if key is None:
        return _NONE
    if kind is bytes:
        return _BYTES + _text(key)
    if kind is date:
        return _DATE + _number(key.toordinal())
    if key.utcoffset() is None:
        return _NAIVE + _number((key - moments.EPOCH) // moments.MICROSECOND)
    return _AWARE + _number((key - moments.UTC_EPOCH) // moments.MICROSECOND)


def _text(data: bytes) -> bytes:
    return data.replace(b"\0", b"\0\xff") + b"\0\0"


def _number(number: int | float) -> bytes:
    if type(number) is float:
        nearest, excess = number + 0.0, 0  # adding zero turns -0.0 into 0.0
    else:
        nearest = float(max(-_LARGEST_FLOAT, min(number, _LARGEST_FLOAT)))
        excess = int(number) - int(nearest)
    bits = int.from_bytes(struct.pack(">d", nearest))
    head = (bits ^ (2 * _SIGN - 1 if nearest < 0 else _SIGN)).to_bytes(8)
    if abs(excess) < _NO_EXCESS - 1:
        return head + (_NO_EXCESS + excess).to_bytes(2)
    size = math.ceil(abs(excess).bit_length() / 8)
    tail = b"\xff\xff" + size.to_bytes(8) + abs(excess).to_bytes(size)
    return head + (tail if excess > 0 else bytes(255 - byte for byte in tail))


def encode_column(column: Array) -> Array:
    """The bytes of each key in a column."""
    if column.type == columns.TEXT:
        return arrays.join(_STR, column.view(arrays.BINARY), b"\0")
    if column.type == columns.FLOAT:
        return _number_rows(_NUMBER, arrays.view(column, np.float64) + 0.0, 0)
    if column.type == columns.INTEGER:
        return _integer_rows(_NUMBER, arrays.view(column, np.int64))
    if column.type == moments.NAIVE:
        return _integer_rows(_NAIVE, arrays.view(column, np.int64))
    if column.type == moments.AWARE:
        return _integer_rows(_AWARE, arrays.view(column.field("instant"), np.int64))
    if column.type == columns.BYTES:
        return arrays.join(_BYTES, pc.replace_substring(column.field(0), b"\0", b"\0\xff"), b"\0\0")
    if column.type == columns.DATE:
        return _integer_rows(_DATE, arrays.view(column, np.int32).astype(np.int64))
    if column.type == columns.BOOL:
        return _integer_rows(_NUMBER, arrays.view(column, np.uint8).astype(np.int64))
    if column.type == columns.NONE:
        return columns.repeat(arrays.binary([_NONE]), len(column))
    if unions.is_union(column):
        strands = unions.unweave(column)
        encoded = pa.concat_arrays([encode_column(strand.column) for strand in strands])
        return arrays.take(encoded, unions.places(strands))
    if pa.types.is_struct(column.type):
        return arrays.join(_TUPLE, *map(encode_column, column.flatten()), _END)
    return arrays.binary(list(map(encode, columns.to_list(column))))


def _integer_rows(kind: bytes, integers: Numbers) -> Array:
    nearest = integers.astype(np.float64)
    # In halves, because the float nearest to a 64-bit integer may not fit in one.
    half = (nearest / 2).astype(np.int64)
    return _number_rows(kind, nearest, np.where(abs(nearest) < 2**53, 0, integers - half - half))


def _number_rows(kind: bytes, nearest: Numbers, excess: Numbers | int) -> Array:
    bits = nearest.view(np.uint64)
    table = np.empty(len(nearest), _NUMBER_ROW)
    table["kind"] = kind[0]
    table["nearest"] = np.where(nearest < 0, ~bits, bits | np.uint64(_SIGN))
    table["excess"] = excess + _NO_EXCESS
    return arrays.rows(table.view(np.uint8), np.arange(len(table) + 1) * _NUMBER_ROW.itemsize)


def sort_bytes(keys: Array, ordering: Ordering) -> tuple[Array, Numbers | None]:
    """What a column of keys sorts by and, if only a part of that is the group, how much."""
    if not ordering.secondary:
        return _directed(keys, ordering.reverse), None
    group_keys, order_keys = keys.flatten()
    groups = _directed(group_keys, ordering.reverse)
    lengths = np.diff(arrays.parts(groups)[1])
    return arrays.join(groups, _directed(order_keys, ordering.descending)), lengths


def _directed(keys: Array, reverse: bool) -> Array:
    encoded = encode_column(keys)
    if not reverse:
        return encoded
    data, offsets = arrays.parts(encoded)
    return arrays.rows(~data, offsets)
