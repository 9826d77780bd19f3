"""Completes the rows that a reader gives: converts them to a schema, and adds their partition.

A column that the file has itself, as those that Polars writes do, is left as it is.
"""

from collections.abc import Iterator
from dataclasses import replace
from functools import partial
from itertools import chain, repeat
from typing import Any

from happy.columns.fields import Field, Fields
from happy.columns.fitting import Rules, fitter
from happy.errors import DataError, brief
from happy.formats.reading import ArrowBatch, Batch, Deferred, InputFile, Reject, Split, fault_at
from happy.formats.table import FORMATS

# Rows that pass through Python on their way to `mapbatch` take many times their size.
_CONVERTED_BLOCK_BYTES = 2 << 20


def read(reader: Any, split: Split, reject: Reject) -> Iterator[Batch]:
    file = split.file
    return map(partial(_completed, file), _converted(reader.read(split, reject), file, reject))


def read_deferred(reader: Any, split: Split, reject: Reject) -> Iterator[Batch | Deferred]:
    file = split.file
    format = FORMATS[file.settings.format]
    # Only Parquet, and CSV that needs no converting, come as tables.
    if not (format.is_binary or (format.has_header and not file.settings.schema)):
        yield from read(reader, split, reject)
        return
    for batch in reader.read_deferred(split, reject):
        records = partial(lambda batch: _completed(file, batch.records()), batch)
        if isinstance(batch, Deferred):
            yield batch._replace(data=_with_cells(file, batch.data), records=records)
        else:
            yield records()


def _completed(file: InputFile, batch: Batch) -> Batch:
    rows, chosen = batch.values, _chosen_columns(file)
    for name, value, _ in _added_cells(file):
        for row in rows:
            if type(row) is dict and name not in row:
                row[name] = value
    if chosen and rows and list(rows[0]) != chosen:
        return batch._replace(values=[{name: row[name] for name in chosen} for row in rows])
    return batch


def _with_cells(file: InputFile, batch: Any) -> Any:
    """A record batch, with the columns of its partition."""
    import numpy as np

    from happy.columns import arrays

    for name, value, kind in _added_cells(file):
        if name not in batch.schema.names:
            cell = _column([value], Field(name, kind))
            batch = batch.append_column(name, arrays.take(cell, np.zeros(len(batch), np.int8)))
    return batch.select(chosen) if (chosen := _chosen_columns(file)) else batch


def read_arrow(reader: Any, split: Split, reject: Reject) -> Iterator[ArrowBatch]:
    file = split.file
    if _own_fields(file):
        sizes = file.settings.sizes
        sizes = replace(sizes, block_bytes=min(sizes.arrow_block_bytes, _CONVERTED_BLOCK_BYTES))
        split = replace(split, file=replace(file, settings=replace(file.settings, sizes=sizes)))
        converted = _converted(reader.read(split, reject), file, reject)
        batches: Iterator[ArrowBatch] = (_as_arrow(batch, file) for batch in converted)
    else:
        batches = reader.read_arrow(split, reject)
    for batch, place, position in batches:
        yield ArrowBatch(_with_cells(file, batch), place, position)


def _chosen_columns(file: InputFile) -> list[str]:
    """The option columns, unless it names the columns of a file that has no header."""
    options = file.settings.options
    return list(options.get("columns") or ()) if options.get("header", True) else []


def _added_cells(file: InputFile) -> list[Any]:
    chosen = _chosen_columns(file)
    return [cell for cell in file.partition if not chosen or cell.name in chosen]


def _own_fields(file: InputFile) -> Fields:
    """The schema's fields that are for the file's own cells. A binary file has its own types."""
    if FORMATS[file.settings.format].is_binary:
        return ()
    chosen, added = _chosen_columns(file), {cell.name for cell in file.partition}
    fields = (field for field in file.settings.schema or () if field.name not in added)
    return tuple(field for field in fields if not chosen or field.name in chosen)


def _converted(batches: Iterator[Batch], file: InputFile, reject: Reject) -> Iterator[Batch]:
    # The schema also converts a partition's column where the file has that itself.
    own = {field.name for field in _own_fields(file)}
    is_binary = FORMATS[file.settings.format].is_binary
    declared = () if is_binary else file.settings.schema or ()
    fits = [(field.name, fitter(field, Rules(reads_text=True), field.name)) for field in declared]
    for batch in batches:
        if not (fits and batch.values):
            yield batch
            continue
        if FORMATS[file.settings.format].has_header and (missing := own - batch.values[0].keys()):
            reason = f"the schema has {min(missing)!r}, but the file only {[*batch.values[0]]}."
            raise fault_at(file, batch.place(0), reason)
        rows, indices = [], []
        for index, row in enumerate(batch.values):
            try:
                if type(row) is not dict:
                    raise DataError(f"{brief(row)} is not an object, so it can't have a schema.")
                fitted = row.copy()
                for name, fit in fits:
                    if name in own or name in row:
                        fitted[name] = fit(row.get(name))
            except DataError as error:
                reject(row, str(error), batch.place(index))
            else:
                rows.append(fitted)
                indices.append(index)
        if rows:
            place = partial(_place_of_kept, batch.place, indices)
            yield Batch(repeat(None, len(rows)), rows, place, batch.position)


def _place_of_kept(place: Any, indices: list[int], index: int) -> Any:
    return place(indices[index])


def _as_arrow(batch: Batch, file: InputFile) -> ArrowBatch:
    import pyarrow as pa

    from happy.columns import columntypes, typed

    declared = {field.name: field for field in file.settings.schema or ()}
    names = list(dict.fromkeys(chain.from_iterable(batch.values)))
    try:
        if len(names) > len(batch.values[0]):
            columntypes.check_width(len(names))
        columns = [
            _column(cells, declared[name]) if name in declared else typed.column(cells, name)[1]
            for name in names
            if (cells := list(map(dict.get, batch.values, repeat(name))))
        ]
    except (DataError, RecursionError) as error:
        reason = f"the rows that start here don't make a table for mapbatch. {error}"
        raise fault_at(file, batch.place(0), reason) from None
    return ArrowBatch(pa.RecordBatch.from_arrays(columns, names), batch.place(0), batch.position)


def _column(values: list[Any], field: Field) -> Any:
    from happy.columns.typed import exact

    return exact.declared_column(values, exact.arrow_field(field))[1]
