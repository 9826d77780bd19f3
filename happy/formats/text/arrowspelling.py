"""Spells whole Arrow columns as the text formats spell each item, and joins them as lines.

A spelled column is a large binary array of UTF-8. Items of the rarer types are spelled one at a
time, by the function that `collect` uses. The contract of arrowrows.py holds here too.
"""

import functools
from collections.abc import Callable

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from happy import json
from happy.columns import arrays, to_python
from happy.columns.arrays import BINARY, Array, constant
from happy.formats import arrowrows
from happy.formats.arrowrows import DATE, FLOAT, NULL, TEXT, Columns
from happy.formats.text.spelling import as_text

# Each is a spelled column, or bytes that are the same in every row.
Pieces = list[Array | bytes]

_ESCAPED_IN_JSON = bytes(range(32)) + b'"\\'


def as_texts(column: Array) -> Array:
    """What `as_text` gives for each item. A null stays a null."""
    if (plain := arrowrows.simple(column)) is not None:
        return _scalars(plain, as_text)
    column = arrowrows.decoded(column)
    if isinstance(column, pa.StructArray):
        return _null_where(column, join(_json(column, json.spell_nan), len(column)))
    items = to_python.values(column)
    if items.count(None) != column.null_count:
        raise ValueError("some of its nulls are hidden")
    spelled = [b"" if item is None else as_text(item).encode() for item in items]
    return _null_where(column, arrays.binary(spelled))


def as_objects(columns: Columns, spell: json.Spell) -> Pieces:
    """The pieces of a JSON object for each row."""
    pieces: Pieces = [b"{"]
    for number, (name, column) in enumerate(columns.items()):
        pieces += [b"," * bool(number) + json.encode_utf8(name, spell) + b":"]
        pieces += _json(column, spell)
    return [*pieces, b"}"]


def _json(column: Array, spell: json.Spell) -> Pieces:
    plain = arrowrows.simple(column)
    pieces: Pieces
    if plain is None and isinstance(column, pa.StructArray):
        plain, pieces = column, as_objects(arrowrows.fields(column), spell)
    elif plain is None or (plain.type == TEXT and has_any(plain, _ESCAPED_IN_JSON)):
        return [arrays.binary([json.encode_utf8(v, spell) for v in to_python.values(column)])]
    else:
        pieces = [_scalars(plain, lambda number: json.encode_utf8(number, spell).decode())]
        if plain.type in (TEXT, DATE):
            pieces = [b'"', *pieces, b'"']
    if not plain.null_count:
        return pieces
    return [filled(_null_where(plain, join(pieces, len(plain))), b"null")]


def _scalars(column: Array, spell_float: Callable[[float], str]) -> Array:
    if column.type == NULL:
        return pa.nulls(len(column), BINARY)
    if column.type == FLOAT:
        return _null_where(column, _floats(arrays.view(column, np.float64), spell_float))
    return (column if column.type == TEXT else column.cast(TEXT)).view(BINARY)


def _floats(numbers: arrays.Numbers, spell: Callable[[float], str]) -> Array:
    """msgspec is far quicker than `repr`, and agrees with it wherever neither has an exponent."""
    import msgspec

    items, sizes = numbers.tolist(), abs(numbers)
    for row in np.flatnonzero(~((sizes >= 1e-4) & (sizes < 1e15) | (sizes == 0))).tolist():
        items[row] = msgspec.Raw(spell(items[row]))
    data = msgspec.json.encode(items)[1:-1] + b","
    commas = np.flatnonzero(np.frombuffer(data, np.uint8) == ord(","))
    return arrays.rows(data.replace(b",", b""), np.append(0, commas - np.arange(len(commas))))


def _null_where(model: Array, spelled: Array) -> Array:
    return pc.if_else(model.is_valid(), spelled, constant(None)) if model.null_count else spelled


def filled(spelled: Array, text: bytes) -> Array:
    """The column with `text` in place of each null."""
    return pc.coalesce(spelled, constant(text)) if spelled.null_count else spelled


def as_cells(spelled: Array, marks: list[bytes], null: bytes) -> Array:
    """The cells of CSV. Those that have any of the marks, or look like the null, are quoted."""
    data = arrays.parts(spelled)[0].tobytes()
    tests = [pc.match_substring(spelled, mark) for mark in marks if mark in data]
    if null and null in data:
        tests.append(pc.equal(spelled, constant(null)))
    if tests:
        quoted = join([b'"', pc.replace_substring(spelled, b'"', b'""'), b'"'], len(spelled))
        spelled = pc.if_else(functools.reduce(pc.or_, tests), quoted, spelled)
    return filled(spelled, null)


def has_no_blanks(spelled: Array) -> bool:
    """Whether every row starts with a visible ASCII character."""
    data, offsets = arrays.parts(spelled)
    if spelled.null_count or not np.diff(offsets).all():
        return False
    return bool((data[offsets[:-1]].view(np.int8) > ord(" ")).all())


def has_any(spelled: Array, marks: bytes) -> bool:
    """Whether any of these bytes may be in the column. Some may lie unused beneath a null."""
    data = arrays.parts(spelled)[0].tobytes()
    if len(marks) < 8:
        return any(mark in data for mark in marks)
    return len(data.translate(None, marks)) < len(data)


def join(pieces: Pieces, count: int) -> Array:
    """The pieces run together, for each of `count` rows."""
    if all(type(piece) is bytes for piece in pieces):
        return arrays.binary([b"".join(pieces)] * count)
    return arrays.join(*pieces) if len(pieces) > 1 else pieces[0]


def lines(pieces: Pieces, count: int) -> bytes:
    """A line for each row, of pieces that have no nulls."""
    return arrays.parts(join([*pieces, b"\n"], count))[0].tobytes()


def text_lines(keys: Array, values: Array) -> bytes:
    """The pairs as the text format has them."""
    count, keys, values = len(keys), as_texts(keys), as_texts(values)
    if has_any(keys, b"\t\n\r") or has_any(values, b"\n\r"):
        raise ValueError("a pair would not read back the same")
    if keys.null_count == count or values.null_count == count:
        return lines([filled(values if keys.null_count == count else keys, b"")], count)
    tabs: Array | bytes = b"\t"
    if keys.null_count or values.null_count:
        tabs = pc.if_else(
            pc.and_(keys.is_valid(), values.is_valid()), constant(tabs), constant(b"")
        )
    return lines([filled(keys, b""), tabs, filled(values, b"")], count)
