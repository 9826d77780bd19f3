"""Gives each key its sort bytes, whose plain order is the order of the keys.

Equal keys give equal bytes, and no key's bytes are a prefix of another's. So two keys' bytes can be
joined to sort by one and then the other, and inverting them reverses the order. They are never
decoded, since the key itself travels beside them.

The first byte is a tag for the kind of key. After it comes:
  number   the nearest float, as 8 ordered bytes, and then the excess of the number over that float
  text     UTF-8 or raw bytes, with 0xFF after each zero byte, and two zero bytes at the end
  time     a number of days for a date, and of microseconds for the other kinds
  tuple    its items, and a zero byte
  UUID     its 16 bytes
  enum     the name of its class, and its position in that class

`encode` defines the bytes, and `encode_column` gets the same ones for a whole column at once.
"""

import decimal
import enum
import functools
import math
import struct
import sys
from datetime import date, datetime, time, timedelta
from decimal import Decimal
from typing import Any
from uuid import UUID

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from happy.columns import arrays, lossless, times
from happy.columns.arrays import Array, Numbers
from happy.columns.lossless import datetimes, unions
from happy.columns.times import EPOCH, MICROSECOND, UTC_EPOCH
from happy.shuffle.keys import TIMES, base_type, enum_rank
from happy.shuffle.layout import Ordering
from happy.util.pickling import Pickles

_END, _NONE, _NUMBER, _STR, _BYTES, _DATE, _NAIVE, _AWARE, _TUPLE = (bytes([n]) for n in range(9))
_NAIVE_TIME, _AWARE_TIME, _DURATION, _UUID, _ENUM = (bytes([n]) for n in range(9, 14))
_SIGN = 1 << 63
_ZERO_EXCESS = 1 << 15  # An excess is stored with this added, so that it is never negative.
_LARGEST_FLOAT = int(sys.float_info.max)
_NUMBER_ROW = np.dtype([("tag", "u1"), ("nearest", ">u8"), ("excess", ">u2")])
# The job's own decimal context may round.
_EXACT = decimal.Context(decimal.MAX_PREC, Emax=decimal.MAX_EMAX)
_NOTHING_SHIPPED = Pickles([])


def encode(key: Any, pickles: Pickles = _NOTHING_SHIPPED) -> bytes:
    """The sort bytes of one key, which must have been through `keys.plain`."""
    kind: Any = type(key)
    if kind is str:
        return _STR + _text(key.encode("utf-8", "surrogatepass"))
    if kind is int or kind is float or kind is bool or kind is Decimal:
        return _NUMBER + _number(key)
    if kind is tuple:
        return _TUPLE + b"".join([encode(item, pickles) for item in key]) + _END
    if key is None:
        return _NONE
    if kind is bytes:
        return _BYTES + _text(key)
    if kind is date or kind is datetime:
        return _time(key, 0)
    base = base_type(kind)
    if base in TIMES:
        return _time(*times.split(key))
    if base is UUID:
        return _UUID + UUID.bytes.__get__(key)  # type: ignore[no-any-return]
    if base is enum.Enum:
        prefix, positions = _enum_encoding(kind, pickles)
        return prefix + _number(key.value if isinstance(key, enum.Flag) else positions[key.name])
    # `__getnewargs__` gives the built-in value, whatever conversions a subclass has overridden.
    return encode(Decimal(key) if base is Decimal else base.__getnewargs__(key)[0])


@functools.lru_cache(256)
def _enum_encoding(kind: Any, pickles: Pickles) -> tuple[bytes, dict[str, int]]:
    """The bytes that an enum's keys start with, and each member's position in it."""
    name = kind.__qualname__, kind.__module__
    positions = {member.name: position for position, member in enumerate(kind)}
    return _ENUM + encode((*name, enum_rank(kind, pickles))), positions


def _time(value: Any, nanoseconds: int) -> bytes:
    kind = type(value)
    if kind is date:
        return _DATE + _number(value.toordinal())
    if kind is timedelta:
        tag, span = _DURATION, value
    elif kind is time:
        tag = _NAIVE_TIME if (offset := value.utcoffset()) is None else _AWARE_TIME
        span = datetime.combine(EPOCH, value, None) - EPOCH - (offset or timedelta())
    elif value.utcoffset() is None:
        tag, span = _NAIVE, value - EPOCH
    else:
        tag, span = _AWARE, value - UTC_EPOCH
    count = span // MICROSECOND
    return tag + _number(Decimal(f"{count * 1000 + nanoseconds}e-3") if nanoseconds else count)


def _text(data: bytes) -> bytes:
    return data.replace(b"\0", b"\0\xff") + b"\0\0"


def _number(number: int | float | Decimal) -> bytes:
    """The bytes of a number, which compare exactly among integers, floats and decimals.

    The nearest float decides most comparisons. The excess over it is counted in halves: an even
    count is exact, and an odd one says only which two integers the number lies between, or which
    side of the float it is on. After an odd count come the number's digits, to break the tie.
    """
    if isinstance(number, float) or (isinstance(number, Decimal) and number.is_infinite()):
        nearest, halves = float(number), 0
    else:
        nearest = float(max(-_LARGEST_FLOAT, min(number, _LARGEST_FLOAT)))
        if 2**53 <= abs(nearest) < sys.float_info.max:
            halves = math.floor(number) + math.ceil(number) - 2 * int(nearest)
        else:
            exact = nearest if isinstance(number, int) else Decimal.from_float(nearest)
            halves = (number > exact) - (number < exact)
    # A float's bits sort as it does once the sign bit is flipped, or all bits if it is negative.
    bits = int.from_bytes(struct.pack(">d", nearest + 0.0))  # Adding zero turns -0.0 into 0.0.
    head = (bits ^ (2 * _SIGN - 1 if nearest < 0 else _SIGN)).to_bytes(8)
    if abs(halves) < _ZERO_EXCESS - 1:
        head += (_ZERO_EXCESS + halves).to_bytes(2)
    else:
        size = math.ceil(abs(halves).bit_length() / 8)
        head += _signed(b"\xff\xff" + bytes([size]) + abs(halves).to_bytes(size), halves > 0)
    if not halves % 2:
        return head
    digits, _, exponent = f"{_decimal(number).copy_abs():e}".partition("e")
    magnitude = (_SIGN + int(exponent)).to_bytes(8) + digits.rstrip("0.").encode() + _END
    return head + _signed(magnitude, number > 0)


def _signed(magnitude: bytes, is_positive: bool) -> bytes:
    return magnitude if is_positive else bytes(255 - byte for byte in magnitude)


def _decimal(number: Any) -> Decimal:
    """The same as `Decimal(number)`, which would take quadratic time for a long integer."""
    if isinstance(number, Decimal) or (half := number.bit_length() // 2) < 2000:
        return Decimal(number)
    high, low = _decimal(number >> half), _decimal(number & (1 << half) - 1)
    return _EXACT.fma(high, _EXACT.power(2, half), low)


def encode_column(column: Array, pickles: Pickles = _NOTHING_SHIPPED) -> Array:
    """The sort bytes of each key in a column."""
    pieces = _pieces(column, pickles)
    return arrays.join(*pieces) if len(pieces) > 1 else pieces[0]


def _pieces(column: Array, pickles: Pickles) -> list[Array | bytes]:
    """Columns and constants that make the sort bytes. Joining is slow, so it is done only once."""
    if column.type == lossless.TEXT:
        return [_STR, column.view(arrays.BINARY), b"\0"]
    if column.type == lossless.BYTES:
        return [_BYTES, pc.replace_substring(column.field(0), b"\0", b"\0\xff"), b"\0\0"]
    if pa.types.is_struct(column.type) and column.type[0].name == "0":
        items = (piece for field in column.flatten() for piece in _pieces(field, pickles))
        return [_TUPLE, *items, _END]
    return [_whole(column, pickles)]


def _whole(column: Array, pickles: Pickles) -> Array:
    if column.type == lossless.FLOAT:
        return _number_rows(_NUMBER, arrays.view(column, np.float64) + 0.0, 0)
    if column.type == lossless.INTEGER:
        return _integer_rows(_NUMBER, arrays.view(column, np.int64))
    if column.type == datetimes.NAIVE:
        return _integer_rows(_NAIVE, arrays.view(column, np.int64))
    if column.type == datetimes.AWARE:
        return _integer_rows(_AWARE, arrays.view(column.field("instant"), np.int64))
    if column.type == lossless.DATE:
        return _integer_rows(_DATE, arrays.view(column, np.int32).astype(np.int64))
    if column.type == lossless.BOOL:
        return _integer_rows(_NUMBER, arrays.view(column, np.uint8).astype(np.int64))
    if column.type == lossless.NONE:
        return lossless.repeat(arrays.binary([_NONE]), len(column))
    if unions.is_union(column):
        branches = unions.split_union(column)
        encoded = pa.concat_arrays([encode_column(branch.column, pickles) for branch in branches])
        return arrays.take(encoded, unions.positions(branches))
    return arrays.binary([encode(key, pickles) for key in lossless.to_list(column, pickles.loads)])


def _integer_rows(tag: bytes, integers: Numbers) -> Array:
    nearest = integers.astype(np.float64)
    # The nearest float may be too large for 64 bits, so half of it is subtracted twice.
    half = (nearest / 2).astype(np.int64)
    return _number_rows(tag, nearest, np.where(abs(nearest) < 2**53, 0, integers - half - half))


def _number_rows(tag: bytes, nearest: Numbers, excess: Numbers | int) -> Array:
    bits = nearest.view(np.uint64)
    table = np.empty(len(nearest), _NUMBER_ROW)
    table["tag"] = tag[0]
    table["nearest"] = np.where(nearest < 0, ~bits, bits | np.uint64(_SIGN))
    table["excess"] = 2 * excess + _ZERO_EXCESS
    return fixed_width(table)


def sort_bytes(
    keys: Array, ordering: Ordering, pickles: Pickles = _NOTHING_SHIPPED
) -> tuple[Array, Numbers | None]:
    """The `sort_bytes` and `group_lengths` of a block, for keys that are sorted by `ordering`."""
    if not ordering.secondary:
        return _encoded(keys, ordering.reverse, pickles), None
    group_keys, order_keys = keys.flatten()
    groups = _encoded(group_keys, ordering.reverse, pickles)
    lengths = np.diff(arrays.parts(groups)[1])
    return arrays.join(groups, _encoded(order_keys, ordering.descending, pickles)), lengths


def _encoded(keys: Array, reverse: bool, pickles: Pickles) -> Array:
    encoded = encode_column(keys, pickles)
    return inverted(encoded) if reverse else encoded


def inverted(column: Array) -> Array:
    """Sort bytes that sort in the opposite order."""
    data, offsets = arrays.parts(column)
    return arrays.rows(~data, offsets)


def fixed_width(numbers: Numbers) -> Array:
    """A binary column in which each row is the bytes of one item of a NumPy array."""
    return arrays.rows(numbers.view(np.uint8), np.arange(len(numbers) + 1) * numbers.itemsize)
