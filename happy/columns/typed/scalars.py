"""Builds the Arrow column for scalars that are all of one Python class."""

import array
import datetime as dt
import functools
import operator
import struct
import uuid
from collections.abc import Callable
from contextlib import suppress
from decimal import Decimal
from itertools import repeat
from typing import Any

import numpy as np
import pyarrow as pa

from happy.columns import arrays, columntypes, times
from happy.columns.arrays import Array
from happy.columns.columntypes import ColumnType, Kept, Path, Struct, misfit
from happy.columns.plain import DECIMAL_DIGITS, Nanoseconds, checked_integer
from happy.columns.times import EPOCH, MICROSECOND, UTC_EPOCH, NanoDatetime
from happy.errors import brief

Column = tuple[ColumnType, Array]

_SIMPLE_TYPES = {
    "null": pa.null(),
    "bool": pa.bool_(),
    "int": pa.int64(),
    "float": pa.float64(),
    "str": pa.string(),
    "bytes": pa.binary(),
    "date": pa.date32(),
    "time": pa.time64("us"),
    "UUID": pa.uuid(),
}


def arrow_type(kind: ColumnType) -> Any:
    """Arrow's type for a column type."""
    match kind:
        case ["decimal", scale]:
            return pa.decimal128(DECIMAL_DIGITS, scale)
        case ["timedelta", unit]:
            return pa.duration(unit)
        case ["datetime" | "aware datetime", *unit_and_zone]:
            return pa.timestamp(*unit_and_zone)
        case ["list", item]:
            return pa.list_(arrow_type(item))
        case ["map", key, item]:
            return pa.map_(arrow_type(key), arrow_type(item))
        case Struct([]):  # Parquet has no empty struct.
            return pa.map_(pa.string(), pa.null())
        case Struct(fields):
            return pa.struct(
                pa.field(name, arrow_type(item), getattr(item, "nullable", True))
                for name, item in fields
            )
        case Kept(arrow):
            return _deserialized(arrow)
    return _SIMPLE_TYPES[kind]


@functools.cache
def _deserialized(schema: bytes) -> Any:
    return pa.ipc.read_schema(pa.py_buffer(schema))[0].type


def length_offsets(values: list[Any]) -> arrays.Numbers:
    """Where each value would start if their items were laid end to end."""
    return arrays.offsets_for(np.frombuffer(array.array("q", list(map(len, values))), np.int64))


def _numbers(code: str, values: list[Any], kind: ColumnType) -> Column:
    try:
        data = struct.Struct(f"{len(values)}{code}").pack(*values)
    except struct.error:
        raise OverflowError from None
    return kind, arrays.wrap(np.frombuffer(data, code), arrow_type(kind))


def _integers(values: list[int], path: Path) -> Column:
    try:
        return _numbers("q", values, "int")
    except OverflowError:
        return _decimals(list(map(Decimal, map(checked_integer, values, repeat(path)))), path)


def _decimals(values: list[Decimal], path: Path) -> Column:
    for value in values:
        if not value.is_finite():
            raise misfit(path, f"a decimal column can't hold {value}. Use None.")
    finest = min(values, key=lambda value: value.as_tuple().exponent)
    largest = max(filter(None, values), key=Decimal.adjusted, default=Decimal("0.0"))
    scale, whole = max(0, -int(finest.as_tuple().exponent)), max(0, largest.adjusted() + 1)
    if whole + scale > DECIMAL_DIGITS:
        culprits = " and ".join(dict.fromkeys([brief(largest), brief(finest)]))
        reason = f"{culprits} would need {whole + scale}"
        remedy = "Round the numbers, or convert them to text."
        raise misfit(path, f"{reason} digits, and {DECIMAL_DIGITS} is the most. {remedy}")
    kind = ["decimal", scale]
    return kind, texts([f"{value:f}" for value in values], path)[1].cast(arrow_type(kind))


def texts(values: list[str], path: Path) -> Column:
    stored = None
    with suppress(UnicodeEncodeError):
        # The strings are encoded at once. Zeros show where they end, unless they have their own.
        data = ("\0".join(values) + "\0").encode()
        ends = np.flatnonzero(np.frombuffer(data, np.uint8) == 0)
        if len(ends) == len(values):
            offsets = np.append(0, ends - np.arange(len(ends)))
            stored = arrays.rows(data.translate(None, b"\0"), offsets)
    if stored is None:
        stored = arrays.binary(utf8(values, path))
    return "str", stored.view(pa.large_string()).cast("str")


def utf8(texts: list[str], path: Path) -> list[bytes]:
    try:
        return list(map(str.encode, texts))
    except UnicodeEncodeError as error:
        raise misfit(path, f"{brief(error.object)} has a lone surrogate in it.") from None


def _microseconds(spans: list[dt.timedelta], kind: ColumnType, path: Path) -> Column:
    try:
        return _numbers("q", list(map(operator.floordiv, spans, repeat(MICROSECOND))), kind)
    except OverflowError:
        raise misfit(path, f"{max(spans, key=abs)} is too long to count in microseconds.") from None


def _datetimes(values: list[dt.datetime], path: Path) -> Column:
    aware = values[0].utcoffset() is not None
    try:
        spans = list(map(operator.sub, values, repeat(UTC_EPOCH if aware else EPOCH)))
    except TypeError:
        odd = next(value for value in values if (value.utcoffset() is None) == aware)
        both = f"{values[0]} and {odd}"
        raise columntypes.mixture(path, {"datetime", "aware datetime"}, both) from None
    kind = ["aware datetime", "us", _common_zone(values)] if aware else ["datetime", "us"]
    return _microseconds(spans, kind, path)


def _nano_datetimes(values: list[NanoDatetime], path: Path) -> Column:
    moments, nanoseconds = zip(*map(times.split, values), strict=True)
    (name, _, *zone), coarse = _datetimes(list(moments), path)
    kind = [name, "ns", *zone]
    counts = arrays.view(coarse, np.int64).astype(object) * 1000 + nanoseconds
    try:
        return _numbers("q", counts.tolist(), kind)
    except OverflowError:
        far = values[abs(counts).argmax()]
        raise misfit(path, f"{far} is too far from 1970 to count in nanoseconds.") from None


def _common_zone(values: list[dt.datetime]) -> str:
    """Arrow's name for the time zone, if it has one and all the values share it, or else UTC."""
    name, zones = _zone_name(values[0].tzinfo), map(operator.attrgetter("tzinfo"), values)
    others = (zone for zone in zones if zone is not values[0].tzinfo)
    return "UTC" if name == "UTC" or any(_zone_name(zone) != name for zone in others) else name


def _zone_name(zone: Any) -> str:
    """Arrow's name for a zone, or else UTC.

    A fixed offset is kept only if it was read from a column, which `to_python` shows in its name.
    Other offsets become UTC, because Polars can't open a file that has one such as +05:30.
    """
    if isinstance(zone, dt.timezone):
        name = zone.tzname(None)
        return name if f"UTC{name}" == str(dt.timezone(zone.utcoffset(None))) else "UTC"
    return getattr(zone, "key", None) or getattr(zone, "zone", None) or "UTC"  # zoneinfo or pytz


def _dates(values: list[dt.date], path: Path) -> Column:
    days = np.fromiter(map(dt.date.toordinal, values), np.int32) - EPOCH.toordinal()
    return "date", arrays.wrap(days, pa.date32())


def _times(values: list[dt.time], path: Path) -> Column:
    if zoned := [value for value in values if value.tzinfo]:
        raise misfit(path, f"a column of times can't hold the zone of {zoned[0]}. Use datetimes.")
    spans = [dt.datetime.combine(EPOCH, value) - EPOCH for value in values]
    return _microseconds(spans, "time", path)


def _uuids(values: list[uuid.UUID], path: Path) -> Column:
    stored = arrays.binary([value.bytes for value in values]).cast(pa.binary(16))
    return "UUID", pa.uuid().wrap_array(stored)


BUILDERS: dict[type, Callable[[list[Any], Path], Column]] = {
    type(None): lambda values, _: ("null", pa.nulls(len(values))),
    bool: lambda values, _: ("bool", arrays.wrap(np.frombuffer(bytes(values), "u1")).cast("bool")),
    int: _integers,
    float: lambda values, _: _numbers("d", values, "float"),
    str: texts,
    bytes: lambda values, _: ("bytes", arrays.binary(values).cast(pa.binary())),
    Decimal: _decimals,
    uuid.UUID: _uuids,
    dt.date: _dates,
    dt.time: _times,
    dt.timedelta: lambda values, path: _microseconds(values, ["timedelta", "us"], path),
    Nanoseconds: lambda values, _: _numbers("q", values, ["timedelta", "ns"]),
    dt.datetime: _datetimes,
    NanoDatetime: _nano_datetimes,
}
