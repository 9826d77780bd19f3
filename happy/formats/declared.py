"""Holds an output's rows to its `schema`, and to the columns of the table that they are to join."""

import importlib
from collections.abc import Callable
from dataclasses import replace
from typing import Any, NamedTuple

from happy.columns.fields import ANY, Field, Fields
from happy.columns.fitting import Rules, row_fitter
from happy.columns.plain import simpler
from happy.formats.rows import Row, has_fields, row_maker
from happy.formats.writing import TABLE_ADVICE, Store, Writer, WriteSettings

# It loads Arrow, which the other formats do without.
_KEPT = "happy.formats.parquet.kept"


class Shaping(NamedTuple):
    """The way from a pair to a file's row."""

    as_row: Callable[[Any, Any], Row]  # It checks the schema, and gives a dict of its own.
    for_table: Callable[[Row], Row] | None  # It is for the row without its partition's columns.
    stored: WriteSettings  # for the file's writer, whose `schema` the rows then fit exactly


def shaping(settings: WriteSettings) -> Shaping:
    fields, for_table = settings.schema, None
    names = [field.name for field in fields] if fields else settings.options.get("columns")
    as_row = _schema_rows(fields) if fields else _copied_rows(names)
    if fields:
        fields = tuple(field for field in fields if field.name not in settings.partition_by)
    if names:
        names = [name for name in names if name not in settings.partition_by]
    if settings.table and settings.table.columns:
        fields = _table_fields(settings.table.columns)
        names = [field.name for field in fields]
        rules = Rules(f"the table {settings.table.path}", TABLE_ADVICE, False, False, simpler)
        for_table = row_fitter(fields, rules)
    options = settings.options | {"columns": names or None}
    return Shaping(as_row, for_table, replace(settings, schema=fields, options=options))


def _copied_rows(names: list[str] | None) -> Callable[[Any, Any], Row]:
    as_row = row_maker(names)
    return lambda key, value: dict(as_row(key, value))


def _schema_rows(fields: Fields) -> Callable[[Any, Any], Row]:
    fit = row_fitter(fields, Rules(simpler=simpler))
    by_name, by_position = (
        row_maker(None),
        row_maker([field.name for field in fields], "the schema"),
    )

    def as_row(key: Any, value: Any) -> Any:
        if key is None and type(value) is dict:
            return fit(value)
        return fit((by_name if has_fields(value) else by_position)(key, value))

    return as_row


def _table_fields(columns: bytes | list[str]) -> Fields:
    if isinstance(columns, list):
        return tuple(Field(name, ANY) for name in columns)
    fields: Fields = importlib.import_module(_KEPT).declared_fields(columns)
    return fields


def row_checker(settings: WriteSettings) -> Callable[[Any, Any], Row]:
    """The function that gives a pair's row as it is stored, for an output with no partitions."""
    as_row, for_table, _ = shaping(settings)
    return (lambda key, value: for_table(as_row(key, value))) if for_table else as_row


def hold_to_columns(writer: Writer, settings: WriteSettings) -> None:
    """Have a writer, of an output with no partitions, check each row before it stores it."""
    write, prepare, as_row = writer.collect, writer.prepare_columns, row_checker(settings)
    _, for_table, stored = shaping(settings)

    def prepare_columns(keys: Any, values: Any) -> Store:
        from happy.formats import arrowrows

        row = arrowrows.declared_columns(keys, values, settings)
        if for_table and stored.schema:
            row = arrowrows.fitted(row, stored.schema, len(keys))
        return prepare(*arrowrows.as_pairs(row, len(keys)))

    writer.collect = lambda key, value: write(None, as_row(key, value))
    writer.prepare_columns = prepare_columns  # type: ignore[method-assign]
