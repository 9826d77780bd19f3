"""Makes columns of a batch of records, and makes Python's records of some of its rows."""

from collections.abc import Callable
from functools import partial
from typing import Any, NamedTuple

import numpy as np
import pyarrow as pa

from happy import json
from happy.columns import arrays, lossless, to_python
from happy.columns.arrays import Array
from happy.columns.arrays import Numbers as Vector
from happy.columns.dicts import as_dicts
from happy.columns.lossless import containers, unions
from happy.formats.reading import Batch, Deferred
from happy.optimizer import building
from happy.optimizer.analysis import purity
from happy.optimizer.analysis.source import Refusal
from happy.optimizer.buffers import MARGIN, Buffer
from happy.optimizer.columns import Column, Constant, Field, Numbers, Record, Text
from happy.optimizer.kernels import either
from happy.optimizer.kernels.jsontext import FieldDecoder
from happy.optimizer.operations import Operations

Pick = Callable[[Vector], tuple[list[Any], list[Any]]]


class Input(NamedTuple):
    """`records` has the keys and values. `pick` gives them as Python's, for some rows."""

    records: Record
    has_nan: Vector | None
    pick: Pick
    place: Callable[[int], str]

    def part(self, start: int, end: int) -> "Input":
        if end - start == len(self.records):
            return self
        records: Any = self.records.take(np.arange(start, end))
        has_nan = None if self.has_nan is None else self.has_nan[start:end]
        return Input(
            records, has_nan, lambda r: self.pick(r + start), lambda n: self.place(n + start)
        )


def from_deferred(batch: Deferred, operations: Operations) -> Input | None:
    """`None` if the reader must make the records itself, perhaps to reject some."""
    if batch.form == "table":
        return _from_table(batch)
    if batch.form == "pairs":
        return _from_pairs(batch)
    if (found := batch.data()) is None:
        return None
    data, starts, ends = found.lines
    lines = Text(Buffer(data), starts + MARGIN, ends + MARGIN)
    size, fields = len(lines), list[Column]()
    if batch.form == "text":
        fields = [Numbers(found.offsets), lines]
    elif batch.form == "keyvalue":
        tabs = np.append(lines.buffer.find(b"\t"), len(lines.buffer.data))
        cuts = np.minimum(tabs.take(tabs.searchsorted(lines.starts)), lines.ends)
        after = np.minimum(cuts + 1, lines.ends)
        fields = [Text(lines.buffer, lines.starts, cuts), Text(lines.buffer, after, lines.ends)]
    elif (rows := _json_rows(lines, operations.json)) is not None:
        fields = [Constant(None, size), rows]
    else:
        return None

    def pick(rows: Vector) -> Any:
        return [each.take(rows).objects() for each in fields]

    return Input(Record(tuple, fields, size), None, pick, lambda n: f"byte {found.offsets[n]}")


def _json_rows(lines: Text, decoder: FieldDecoder) -> Column | None:
    rows, unsure = decoder.decode(lines, json.decode) or (None, None)
    return None if unsure is None or unsure.any() else rows


def from_batch(batch: Batch) -> Input:
    """Its keys must be a list."""
    both: Any = batch.keys, batch.values
    (keys, bad_keys), (values, bad_values) = map(_from_objects, both)

    def pick(rows: Vector) -> Any:
        return [list(map(each.__getitem__, rows.tolist())) for each in both]

    records = Record(tuple, [keys, values], len(values))
    return Input(records, either(bad_keys, bad_values), pick, batch.place)


def _from_objects(items: list[Any]) -> tuple[Column, Vector | None]:
    if not purity.is_plain(items):
        raise Refusal("its records hold objects that are not plain data, such as text or dicts")
    return building.from_objects(items)


def _from_table(batch: Deferred) -> Input | None:
    table, names, size = batch.data, batch.data.schema.names, len(batch.data)
    fields, has_nan = list[Field](), None
    try:
        cells = list(map(to_python.decoded, table.columns))
        for column in cells:
            if column.type in (pa.string(), pa.large_string()):
                column.validate(full=True)
            if _is_direct(column.type) and not pa.types.is_floating(column.type):
                fields.append(lambda column=column: _from_arrow(column)[0])  # type: ignore[misc]
            else:
                field, bad = _from_arrow(column)
                fields.append(field)
                has_nan = either(has_nan, bad)
    except (pa.ArrowException, ValueError, OverflowError):
        return None
    if not names or len(set(names)) < len(names):
        return None

    def pick(rows: Vector) -> Any:
        picked = (to_python.values(arrays.take(each, rows)) for each in cells)
        return [None] * len(rows), as_dicts(names, picked, len(rows))

    tokens = [each.origins for each in fields if isinstance(each, Column)]
    row = Record(dict, fields, size, tuple(names)).holding(frozenset([object()]).union(*tokens))
    return Input(Record(tuple, [Constant(None, size), row], size), has_nan, pick, batch.place)


def _is_direct(kind: Any) -> bool:
    is_number = (pa.types.is_integer(kind) and kind != pa.uint64()) or kind == pa.float64()
    return bool(is_number or kind in (pa.string(), pa.large_string(), pa.bool_()))


def _from_arrow(array: Array) -> tuple[Column, Vector | None]:
    if not _is_direct(array.type):
        return _from_objects(to_python.values(array))
    if array.null_count:
        is_valid = arrays.flags(array.is_valid())
        nulls = unions.UnionBranch(pa.nulls(array.null_count), np.flatnonzero(~is_valid))
        present = unions.UnionBranch(array.drop_null(), np.flatnonzero(is_valid))
        return _from_branches([present, nulls], _from_arrow)
    if array.type == pa.bool_():
        return Numbers(arrays.flags(array)), None
    if array.type == pa.float64():
        return _floats(array)
    if pa.types.is_integer(array.type):
        return Numbers(arrays.view(array.cast(pa.int64()), np.int64)), None
    return Text.from_arrow(array.cast(pa.large_string())), None


def _floats(array: Array) -> tuple[Column, Vector | None]:
    values = arrays.view(array, np.float64)
    is_nan = np.isnan(values)
    return (
        (Numbers(np.where(is_nan, 0.0, values)), is_nan)
        if is_nan.any()
        else (Numbers(values), None)
    )


def _from_branches(
    branches: list[unions.UnionBranch], convert: Any
) -> tuple[Column, Vector | None]:
    size = sum(len(each.rows) for each in branches)
    pieces, has_nan = [], np.zeros(size, bool)
    for array, rows in branches:
        if len(rows):
            column, bad = convert(array)
            pieces.append((rows, column))
            has_nan[rows] = False if bad is None else bad
    return building.scattered(pieces, size), has_nan


def _from_pairs(batch: Deferred) -> Input:
    frame, loads = batch.data
    (keys, bad_keys), (values, bad_values) = map(partial(_from_lossless, loads), frame.columns)

    def pick(rows: Vector) -> Any:
        return [lossless.to_list(arrays.take(each, rows), loads) for each in frame.columns]

    records = Record(tuple, [keys, values], len(frame))
    return Input(records, either(bad_keys, bad_values), pick, batch.place)


def _from_lossless(loads: Any, array: Array) -> tuple[Column, Vector | None]:
    convert = partial(_from_lossless, loads)
    if array.type == lossless.INTEGER:
        return Numbers(arrays.view(array, np.int64)), None
    if array.type == lossless.FLOAT:
        return _floats(array)
    if array.type == lossless.TEXT:
        text = Text.from_terminated(array)
        # The shuffle's text may have lone surrogates, whose first byte is this.
        if 0xED not in text.buffer.data:
            text.buffer.has_zero = False
            return text, None
    if unions.is_union(array):
        return _from_branches(unions.split_union(array), convert)
    contents, form, detail = array, "tuple", ()
    if containers.is_wrapped(array):
        contents, form, detail = containers.unwrap(array)
    kind = {"tuple": tuple, containers.DICT: dict, containers.LIST: list}.get(form)
    if not (kind and pa.types.is_struct(contents.type) and contents.type[0].name == "0"):
        return _from_objects(lossless.to_list(array, loads))
    fields, has_nan = [], None
    for field, bad in map(convert, contents.flatten()):
        fields.append(field)
        has_nan = either(has_nan, bad)
    return Record.of(kind, fields, len(array), detail if kind is dict else ()), has_nan
