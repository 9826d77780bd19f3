"""Arithmetic, comparisons, and numbers from text."""

import operator
from functools import partial
from typing import Any

import numpy as np

from happy.columns.arrays import Numbers as Vector
from happy.optimizer.columns import Column, Constant, Numbers, Text
from happy.optimizer.kernels import Kernel, Result, either

_LARGE = 1 << 62  # Below this, no operation that is checked against it can overflow.
_EXACT = 1 << 53  # A float holds every integer up to this.
_MOST_DIGITS = 16
_LAST_BYTES = np.array([(1 << 64) - (1 << 8 * (8 - count)) for count in range(9)], np.uint64)
_POWERS = 10 ** np.arange(_MOST_DIGITS + 1)


def _operand(column: Column) -> Any:
    if isinstance(column, Numbers):
        return column.values.astype(np.int64) if column.kind is bool else column.values
    if isinstance(column, Constant) and column.kind is float:
        return np.float64(column.value)
    if isinstance(column, Constant) and column.kind in (int, bool) and abs(column.value) < _LARGE:
        return np.int64(column.value)
    return None


def _beyond(limit: int, *operands: Any) -> Vector | None:
    """The rows that have an integer of this size, if there are any."""
    found = None
    for each in operands:
        if each.dtype.kind == "i" and (each.max() >= limit or each.min() <= -limit):
            found = either(found, (each >= limit) | (each <= -limit))
    return found


def _binary(function: Any, left: Column, right: Column) -> Result:
    a, b = _operand(left), _operand(right)
    if a is None or b is None:
        return None
    are_whole = a.dtype.kind == b.dtype.kind == "i"
    divides = function in (operator.floordiv, operator.mod)
    if divides and not are_whole:
        return None
    values = function(a, b)
    if values.dtype.kind == "f":  # Python raises where NumPy gives an infinity or NaN.
        unsure = either(_beyond(_EXACT, a, b), ~np.isfinite(values))
    elif not are_whole:
        unsure = _beyond(_EXACT, a, b)
    elif function is operator.mul and _beyond(1 << 31, a, b) is not None:
        unsure = np.abs(np.multiply(a, b, dtype=np.float64)) >= _LARGE
    else:
        unsure = either(_beyond(_LARGE, a, b), b == 0 if divides else None)
    return Numbers(values), None if unsure is None else np.broadcast_to(unsure, len(values))


def _unary(function: Any, column: Column) -> Result:
    values = _operand(column)
    return None if values is None else (Numbers(function(values)), _beyond(_LARGE, values))


def _eight_digits(text: Text, ends: Vector, counts: Vector) -> tuple[Vector, Vector]:
    """The number in the `counts` bytes before each end, and where they are not all digits."""
    digits = text.buffer.words[ends - 8]
    digits ^= 0x3030303030303030
    digits &= _LAST_BYTES.take(counts)
    is_bad = ((digits + 0x7676767676767676) | digits) & 0x8080808080808080 != 0
    # Neighbours are joined: digits into pairs, pairs into fours, and fours into the whole.
    for bits, mask in ((8, 0x00FF00FF00FF00FF), (16, 0x0000FFFF0000FFFF)):
        digits *= (10 ** (bits // 8) << bits) + 1
        digits >>= bits
        digits &= mask
    digits *= (10_000 << 32) + 1
    digits >>= 32
    return digits.view(np.int64), is_bad


def _digits(text: Text, starts: Vector, ends: Vector) -> tuple[Vector, Vector]:
    counts = ends - starts
    if counts.max() <= 8:
        return _eight_digits(text, ends, counts)
    low, is_bad = _eight_digits(text, ends, np.minimum(counts, 8))
    high, is_high_bad = _eight_digits(text, ends - 8, np.clip(counts - 8, 0, 8))
    return high * 10**8 + low, is_bad | is_high_bad | (counts > _MOST_DIGITS)


def _signs(text: Text) -> Vector:
    is_negative: Vector = text.buffer.codes.take(text.starts) == ord("-")
    return is_negative & (text.ends > text.starts)


def _to_int(column: Column) -> Result:
    if isinstance(column, Text):
        starts = column.starts
        values, is_bad = _digits(column, starts, column.ends)
        if is_bad.any() and (is_negative := _signs(column)).any():
            starts = starts + is_negative
            values, is_bad = _digits(column, starts, column.ends)
            values = np.where(is_negative, -values, values)
        return Numbers(values), is_bad | (starts == column.ends)
    if (numbers := _operand(column)) is None:
        return None
    is_large = np.abs(numbers) >= _LARGE if column.kind is float else None
    return Numbers(numbers.astype(np.int64, copy=False)), is_large


def _to_float(column: Column) -> Result:
    if not isinstance(column, Text):
        numbers = _operand(column)
        return None if numbers is None else (Numbers(numbers.astype(float)), None)
    is_negative, ends = _signs(column), column.ends
    starts = column.starts + is_negative
    points = np.append(column.buffer.find(b"."), len(column.buffer.data))
    point = np.minimum(points.take(points.searchsorted(starts)), ends)
    after = np.minimum(point + 1, ends)
    (whole, is_bad), (part, is_part_bad) = (
        _digits(column, starts, point),
        _digits(column, after, ends),
    )
    count, scale = point - starts + ends - after, _POWERS.take(ends - after, mode="clip")
    # With up to 15 digits both numbers are exact as floats, so the division is the only rounding.
    values = (whole * scale + part) / scale
    unsure = is_bad | is_part_bad | (count == 0) | (count > 15)
    return Numbers(np.where(is_negative, -values, values)), unsure


_BINARY = "add sub mul truediv floordiv mod eq ne lt le gt ge"
KERNELS: list[tuple[Any, Kernel]] = [
    *((each, partial(_binary, each)) for each in operator.attrgetter(*_BINARY.split())(operator)),
    *((each, partial(_unary, each)) for each in (operator.neg, abs)),
    (int, _to_int),
    (float, _to_float),
]
