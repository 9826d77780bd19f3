"""The Arrow types that a Parquet output is given: its schema's, or else those of its input."""

import functools
from contextlib import suppress
from typing import Any

import numpy as np
import pyarrow as pa
import pyarrow.parquet as pq

from happy.columns import fields, to_python, typed
from happy.columns.arrays import Array
from happy.columns.columntypes import ColumnType, Kept, Path
from happy.columns.typed import exact, scalars
from happy.formats import arrowrows
from happy.formats.writing import WriteSettings


class GivenTypes:
    """Builds an output's columns with the types that it has been given for their names."""

    def __init__(self, settings: WriteSettings) -> None:
        self.is_declared = settings.schema is not None
        self.fields = _given(settings.schema, () if self.is_declared else settings.models)

    def empty(self, name: str) -> ColumnType:
        """The type of a column that has no rows."""
        field = self.fields.get(name)
        return _kept(field, field.nullable, "null") if field else "null"

    def fits(self, value: Any, name: str) -> bool:
        """Whether the column may hold a value that is not plain data. A container might."""
        if (field := self.fields.get(name)) is None:
            return False
        if pa.types.is_nested(field.type):
            return isinstance(value, list | dict)
        return pa.types.is_temporal(field.type) and isinstance(value, np.generic)

    def column(self, values: list[Any], name: Path, known: ColumnType) -> scalars.Column:
        """Like `typed.column`, but with the given type for as long as the values fit that."""
        if (field := self.fields.get(name or "")) is None:
            return typed.column(values, name, known)
        if known == "null" or isinstance(known, Kept):
            try:
                if self.is_declared:
                    usual, array = exact.declared_column(values, field)
                else:
                    usual, array = exact.column(values, field.type)
                return _kept(field, field.nullable or bool(array.null_count), usual), array
            except exact.Misfit:
                known = exact.usual_type(field.type)
        return typed.column(values, name, known)

    def simple_column(self, column: Array, name: str, known: ColumnType) -> scalars.Column | None:
        """`column` for what `arrowrows.simple` gives, or `None` if its items must be looked at."""
        usual, field = arrowrows.column_type(column), self.fields.get(name)
        if field is None or not (known == "null" or isinstance(known, Kept)):
            return usual, column.cast(scalars.arrow_type(usual))
        if arrowrows.is_like(column, str(field.type)):
            with suppress(pa.ArrowInvalid):
                kept = _kept(field, field.nullable or bool(column.null_count), usual)
                return kept, column.cast(field.type)
        return None

    def given_up(self, rows: Array, kinds: dict[str, ColumnType]) -> Array:
        """The rows, with each column built again that has a given type which others did not fit."""
        names, columns = rows.type.names, rows.flatten()
        for index, (name, column) in enumerate(zip(names, columns, strict=True)):
            field = self.fields.get(name)
            if field and column.type == field.type and not isinstance(kinds.get(name), Kept):
                values = to_python.values(column)
                columns[index] = typed.column(values, name, exact.usual_type(field.type))[1]
        return pa.StructArray.from_arrays(columns, names)


def declared_fields(footer: bytes) -> fields.Fields:
    """The columns of the file that has this footer."""
    return fields.from_schema(_schema_in(footer))


@functools.lru_cache(16)
def _schema_in(footer: bytes) -> Any:
    return pq.ParquetFile(pa.BufferReader(footer), coerce_int96_timestamp_unit="us").schema_arrow


def fields_of(model: Any) -> list[Any]:
    """The columns that are read from the model's file, with those of its partition."""
    own = list(_schema_in(model.footer))
    stored = {field.name for field in own}
    added = (fields.Field(name, kind) for name, kind in model.partition if name not in stored)
    own += map(exact.arrow_field, added)
    by_name = {field.name: field for field in reversed(own)}
    return [by_name[name] for name in model.columns if name in by_name] or own


@functools.lru_cache(16)
def _given(schema: fields.Fields | None, models: tuple[Any, ...]) -> dict[str, Any]:
    found = list(map(exact.arrow_field, schema or ()))
    for model in models:
        # The task that reads a damaged file reports it.
        with suppress(pa.ArrowException, OSError):
            found += fields_of(model)
    first: dict[str, Any] = {}
    for field in found:
        first.setdefault(field.name, _storable(field))
    return first


def _storable(field: Any) -> Any:
    """The field, without what was true only of the values that it came with."""
    kind = field.type
    if pa.types.is_dictionary(kind):
        # The entries are found anew, so they lose their order and may be many more.
        wide = kind.index_type if kind.index_type.bit_width >= 32 else pa.int32()
        kind = pa.dictionary(wide, kind.value_type)
    elif pa.types.is_struct(kind):
        kind = pa.struct(map(_storable, kind))
    elif pa.types.is_map(kind):
        kind = pa.map_(_storable(kind.key_field), _storable(kind.item_field))
    elif pa.types.is_list(kind) or pa.types.is_large_list(kind):
        kind = (pa.list_ if pa.types.is_list(kind) else pa.large_list)(_storable(kind.value_field))
    return pa.field(field.name, kind, field.nullable)


def _kept(field: Any, nullable: bool, usual: ColumnType) -> Kept:
    return Kept(pa.schema([("", field.type)]).serialize().to_pybytes(), nullable, usual)


def scalar_types(settings: WriteSettings) -> dict[str, str]:
    """The names of the types of the input's columns, for those that could make partitions."""
    given = _given(None, settings.models).items()
    return {name: str(each.type) for name, each in given if fields.python_type(str(each.type))}
