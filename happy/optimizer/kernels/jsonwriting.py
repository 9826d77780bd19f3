"""`json.dumps` and `ujson.dumps` of text, whole numbers, and tuples or lists of one length."""

import json
import sys
from collections.abc import Callable
from typing import Any

import numpy as np

from happy.columns import arrays
from happy.columns.arrays import Numbers as Vector
from happy.optimizer import building
from happy.optimizer.buffers import MARGIN, Buffer
from happy.optimizer.columns import Coded, Column, Constant, Record, Text
from happy.optimizer.kernels import Result, either
from happy.optimizer.kernels.text import as_text, concatenated

_ROWS_TO_TRY, _MOST_ESCAPED = 32, 0.25
_FEWEST_ROWS_TO_SAMPLE, _ROWS_TO_COMPARE, _MOST_DISTINCT = 4096, 256, 0.9
_ESCAPED = bytes(not 32 <= code < 127 or code in b'"\\' for code in range(256))
_ESCAPED_BY_UJSON = bytes(_ESCAPED[code] or code == ord("/") for code in range(256))


def encoded(function: Any, column: Column, apply: Callable[..., Any]) -> Result:
    """`apply` is given the function and each field of a tuple, since some may need Python."""
    if getattr(function, "__wrapped__", function) is json.dumps:
        table, separator = _ESCAPED, ", "
    elif function is getattr(sys.modules.get("ujson"), "dumps", None):
        table, separator = _ESCAPED_BY_UJSON, ","
    else:
        return None
    if isinstance(column, Text):
        sample: Any = _sample(column, _ROWS_TO_TRY)
        is_mostly_plain = _quoted(sample, table)[1].mean() <= _MOST_ESCAPED
        return _quoted(column, table) if is_mostly_plain else None
    if isinstance(column, Record) and column.kind in (tuple, list) and column.width:
        if _has_few_values(column):
            return None
        return _bracketed([apply(function, [field]) for field in column.fields()], separator)
    return as_text(column) if column.kind is int else None


def _sample(column: Column, rows: int) -> Column:
    return column.take(np.arange(0, len(column), len(column) // rows + 1))


def _has_few_values(record: Record) -> bool:
    """If so, it is quicker for Python to encode each of them once."""
    if len(record) < _FEWEST_ROWS_TO_SAMPLE:
        return False
    rows = _sample(record, _ROWS_TO_COMPARE).objects()
    return len(set(map(repr, rows))) < _MOST_DISTINCT * len(rows)


def _bracketed(fields: list[tuple[Column, Vector | None]], separator: str) -> Result:
    size, pieces, unsure = len(fields[0][0]), list[Column](), None
    for field, bad in fields:
        pieces.append(Constant(separator if pieces else "[", size))
        pieces.append(building.spelled_out(field) if isinstance(field, Coded) else field)
        unsure = either(unsure, bad)
    joined = concatenated(*pieces, Constant("]", size))
    return joined and (joined[0], unsure)


def _quoted(text: Text, table: bytes) -> tuple[Text, Vector]:
    """The table has a 1 for each byte that needs an escape. Python does the rows with those."""
    # Each string gets a spare byte too, so that it need not be moved again for the shuffle.
    wide = arrays.ranges(text.buffer.data, text.starts - 1, text.ends + 2)
    codes, offsets = arrays.parts(wide)
    starts, ends = offsets[:-1], offsets[1:] - 1
    codes = codes if codes.flags.writeable else codes.copy()
    codes[starts] = codes[ends - 1] = codes[ends] = ord(" ")
    unsure, data = np.zeros(len(text), bool), codes.tobytes()
    if b"\1" in (is_escaped := data.translate(table)):
        places = np.flatnonzero(np.frombuffer(is_escaped, np.bool_))
        unsure[ends.searchsorted(places, "right")] = True
    codes[starts] = codes[ends - 1] = ord('"')
    return Text(Buffer(codes.data), starts + MARGIN, ends + MARGIN), unsure
