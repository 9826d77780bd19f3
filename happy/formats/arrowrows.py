"""Takes pairs that come as two Arrow arrays apart into columns, for `prepare_columns`.

An array stands for the items that `to_python.values` gives. Anything here may raise one of
`REFUSALS`, and the pairs must then go through `collect`, which has the rules and the messages.
"""

from collections.abc import Sequence
from datetime import date
from typing import Any

import numpy as np
import pyarrow as pa

from happy.columns import arrays, to_python
from happy.columns.arrays import Array, Numbers
from happy.columns.fields import ANY, Field, Fields, python_type
from happy.formats.rows import row_maker
from happy.formats.writing import WriteSettings

Columns = dict[str, Array]

REFUSALS = (ValueError, OverflowError, pa.ArrowException)

NULL, BOOL, INTEGER, FLOAT = pa.null(), pa.bool_(), pa.int64(), pa.float64()
TEXT, DATE = pa.large_string(), pa.date32()
_NARROW_INTEGERS = (pa.int8(), pa.int16(), pa.int32(), pa.uint8(), pa.uint16(), pa.uint32())
_WIDER = {
    **{kind.id: kind for kind in (BOOL, INTEGER, FLOAT, TEXT, DATE)},
    **{kind.id: INTEGER for kind in _NARROW_INTEGERS},
    pa.float32().id: FLOAT,
    pa.string().id: TEXT,
}
_CLASSES = {BOOL.id: bool, INTEGER.id: int, FLOAT.id: float, TEXT.id: str, DATE.id: date}
_OF_ANY_CLASS = (
    pa.ExtensionArray,
    pa.UnionArray,
    pa.DictionaryArray,
    pa.RunEndEncodedArray,
    pa.MonthDayNanoIntervalArray,
)


def decoded(column: Array) -> Array:
    """`to_python.decoded`, with no cost for the usual types."""
    is_usual = column.type.id in _WIDER or type(column) in (pa.NullArray, pa.StructArray)
    return column if is_usual else to_python.decoded(column)


def simple(column: Array) -> Array | None:
    """The same items as one of the six types above, or `None` if they need Python objects."""
    column = decoded(column)
    if column.null_count == len(column):
        return column if column.type == NULL else pa.nulls(len(column))
    if (kind := _WIDER.get(column.type.id)) is None:
        return None
    if kind is TEXT:
        column.validate(full=True)  # Arrow doesn't keep bytes that aren't UTF-8 out of text.
    elif kind is DATE and not to_python.numpy_times(column.drop_null())[1].all():
        return None
    return column if column.type == kind else column.cast(kind)


def check_text(column: Array) -> None:
    """Refuse text that is not UTF-8, in a flat column or a struct of those."""
    column = decoded(column)
    for each in column.flatten() if isinstance(column, pa.StructArray) else [column]:
        simple(each)


def items(column: Array) -> tuple[list[Any], bool]:
    """The column's items, and whether all are small scalars or text that need no check."""
    kind = column.type.id
    if kind in _WIDER and kind != DATE.id:
        return column.to_pylist(), True
    return to_python.values(column), False


def fields(structs: Array) -> Columns:
    """The columns of a struct array's fields, which are null wherever it is."""
    found = dict(zip(structs.type.names, structs.flatten(), strict=True))
    if len(found) < structs.type.num_fields:
        raise ValueError("a struct has fields of the same name")
    return found


def row_columns(keys: Array, values: Array, names: Sequence[str] | None) -> Columns:
    """The columns of the pairs' rows, if all have the same ones. `names` is the option columns."""
    count, key, value = len(keys), _whole(decoded(keys)), _whole(decoded(values))
    if key is not None and key.null_count:
        raise ValueError("only some rows have a key")
    if isinstance(value, pa.StructArray) and not value.null_count:
        value = fields(value)
    elif value is not None and value.type.num_fields and not _is_list(value.type):
        raise ValueError("the values may differ in their fields")
    # A pair of whole columns makes a row of them, by the rules that hold for any pair.
    if not (row := row_maker(names)(key, value)):
        raise ValueError("the rows have no cells")
    return with_nulls(row, count)


def with_nulls(row: dict[str, Array | None], count: int) -> Columns:
    return {name: pa.nulls(count) if cells is None else cells for name, cells in row.items()}


def as_pairs(row: Columns, count: int) -> tuple[Array, Array]:
    """The keys and values from which `row_columns` gives these columns."""
    if not row:
        raise ValueError("the rows have no cells")
    return pa.nulls(count), pa.StructArray.from_arrays(list(row.values()), list(row))


def declared_columns(keys: Array, values: Array, settings: WriteSettings) -> Columns:
    """`row_columns`, held to the output's schema if it has one."""
    if not settings.schema:
        return row_columns(keys, values, settings.options.get("columns"))
    names = [field.name for field in settings.schema]
    return fitted(row_columns(keys, values, names), settings.schema, len(keys))


def fitted(row: Columns, declared: Fields, count: int) -> Columns:
    """The columns that `row_fitter` would make of these, if it would leave each cell as it is."""
    row = with_nulls(dict.fromkeys(field.name for field in declared) | row, count)
    if len(row) > len(declared):
        raise ValueError("a column is not declared")
    for field in declared:
        if field.type != ANY and not _fits(simple(row[field.name]), field):
            raise ValueError("a column's cells must be checked one by one")
    return row


def _fits(column: Array | None, field: Field) -> bool:
    if column is None or (column.null_count and not field.nullable):
        return False
    if column.type == INTEGER and python_type(field.type) is int:
        column.cast(field.type)  # This raises if any is out of range.
    return column.type == NULL or is_like(column, field.type)


def column_type(column: Array) -> str:
    """A simple column's type, as columntypes.py has it."""
    return "null" if column.type == NULL else _CLASSES[column.type.id].__name__


def is_like(column: Array, kind: str) -> bool:
    """Whether the type of this name has a simple column's class of items, and would round none."""
    cls = _CLASSES.get(column.type.id)
    return cls is python_type(kind) is not None and (cls is not float or kind == "double")


def distinct_rows(columns: list[Array]) -> tuple[Numbers, list[tuple[Any, ...]]]:
    """An id for each row of flat columns, and the cells for each id, in order of appearance."""
    columns = list(map(decoded, columns))
    if any(column.type.num_fields for column in columns):
        raise ValueError("a column is nested")
    ids = _ids(columns[0])
    for own in map(_ids, columns[1:]):
        ids = _ids(arrays.wrap(ids * np.int64(own.max() + 1) + own))
    firsts = np.flatnonzero(np.diff(np.maximum.accumulate(ids), prepend=-1))
    return ids, list(zip(*(items(arrays.take(each, firsts))[0] for each in columns), strict=True))


def _ids(column: Array) -> Numbers:
    if column.type == NULL:
        return np.zeros(len(column), np.int32)
    return arrays.view(column.dictionary_encode("encode").indices, np.int32)


def _whole(column: Array) -> Any:
    if isinstance(column, _OF_ANY_CLASS):
        raise ValueError("its items may be tuples or have fields")
    return None if column.null_count == len(column) else column


def _is_list(kind: Any) -> bool:
    return bool(pa.types.is_list(kind) or pa.types.is_large_list(kind))
