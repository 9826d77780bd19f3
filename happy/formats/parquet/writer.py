"""Writes Parquet, finding the columns and their types from the rows as they come.

Rows are converted to Arrow columns as they gather, and are written in row groups. A later row may
add a column or widen a type, which a Parquet file does not allow. So the groups go to a scratch
file, and each change of type starts a new one. Usually there is only one, which is copied to the
output as it is. If there are several, they are read back and given the final types.

A value that no column can hold is usually refused by `collect`. One that only clashes with the
values of other rows is found later, when the rows are converted. kept.py has the
types that are not found from the rows, but come from a schema or from the input.
"""

import pickle
import re
import shutil
import tempfile
from collections.abc import Iterable, Iterator
from itertools import chain, pairwise
from typing import IO, Any, BinaryIO

import pyarrow as pa
import pyarrow.parquet as pq

from happy.columns import arrays, columntypes, plain, to_python, typed
from happy.columns.arrays import Array
from happy.columns.columntypes import ColumnType, Struct
from happy.columns.typed.scalars import Column
from happy.errors import DataError, brief
from happy.formats import arrowrows, writing
from happy.formats.declared import shaping
from happy.formats.parquet.kept import GivenTypes
from happy.formats.parquet.layout import Layout
from happy.formats.tablewriter import TableWriter
from happy.formats.writing import Store, WriteSettings

_FEWEST_ROWS_FOR_DICTIONARY = 256  # With fewer, it takes longer and saves next to nothing.
_REWRITTEN_ROWS = 1 << 13
# A plain snapshot makes text of a UUID, and a duration of a time that has nanoseconds.
_LOST_BY_SNAPSHOT = re.compile(r"arrow\.uuid|time64\[ns")


class FileWriter(TableWriter):
    scalars = plain.SMALL_TYPES

    def __init__(self, stream: BinaryIO, settings: WriteSettings) -> None:
        super().__init__(stream, settings)
        self._given = given = GivenTypes(settings)
        # An output with no rows has the columns of its input.
        names = self.names or given.fields
        self.schema = Struct([(name, given.empty(name)) for name in names], has_rows=False)
        types = ((name, str(field.type)) for name, field in given.fields.items())
        self._copied_whole = {name for name, kind in types if _LOST_BY_SNAPSHOT.search(kind)}
        self._group: list[Array] = []
        self._group_bytes = 0
        self._scratch_files: list[_ScratchFile] = []

    def snapshot(self, value: Any, size: list[int], column: str) -> Any:
        if column not in self._copied_whole:
            try:
                return plain.snapshot(value, size, column)
            except DataError:
                # A given type may yet hold it, as it may a map's pairs or a year past 9999.
                if not self._given.fits(value, column):
                    raise
        try:
            size[0] += 4 * len(copy := pickle.dumps(value))
        except (pickle.PicklingError, TypeError, AttributeError):
            return plain.snapshot(value, size, column)
        return pickle.loads(copy)

    def prepare_arrays(self, row: dict[str, Any], count: int) -> Store:
        with self.sticky_error:
            self._convert()
        known, examples = dict(self.schema.fields), {}
        built = {name: self._column(row[name], name, known.get(name, "null")) for name in row}
        for name, (own, _) in built.items():
            if own not in ("null", known.get(name)):
                first = arrowrows.decoded(row[name]).drop_null()[:1]
                examples[name] = brief(next(iter(to_python.values(first)), None))
        fields = [(name, own) for name, (own, _) in built.items()]
        children = [array for _, array in built.values()]
        kind = Struct(fields, False, any(child.null_count for child in children), examples)
        schema = columntypes.common([self.schema, kind])
        # This is a copy, because the caller may go on to change a NumPy array underneath it.
        rows = pa.concat_arrays([pa.StructArray.from_arrays(children, list(row))])

        def store() -> None:
            self.records += count
            self._add(rows, schema)
            self.flush()

        return store

    def _column(self, column: Array, name: str, known: ColumnType) -> Column:
        simple = arrowrows.simple(column)
        built = None if simple is None else self._given.simple_column(simple, name, known)
        return built or self._given.column(self.cells_of(column, name, [0]), name, known)

    def flush(self) -> None:
        self._convert()
        if self._group_bytes >= self.settings.sizes.row_group_bytes:
            self._write_group()

    def _convert(self) -> None:
        count, columns = self.take_columns()
        if count:
            cells = zip(self.names, columns, strict=True)
            kind, rows = typed.struct(cells, count, None, self.schema, self._given.column)
            self._add(rows, columntypes.common([self.schema, kind]))

    def _add(self, rows: Array, schema: Struct) -> None:
        self.schema = schema
        self._group.append(rows)
        self._group_bytes += rows.nbytes + len(rows) * len(self.names)

    def _write_group(self) -> None:
        if not self._scratch_files or self._scratch_files[-1].kind != self.schema:
            self._scratch_files.append(_ScratchFile(self.schema, self.settings))
        self._scratch_files[-1].write(self._group)
        self._group, self._group_bytes = [], 0

    def finish(self) -> None:
        self._convert()
        if self._scratch_files and self._group:
            self._write_group()
        files = [scratch.finish(self.settings) for scratch in self._scratch_files]
        try:
            if len(files) == 1:
                shutil.copyfileobj(files[0], self.stream)
            else:
                groups = chain([self._group], *map(_read_groups, files))
                _write_groups(self.stream, groups, self.schema, self.settings)
        finally:
            for file in files:
                file.close()


def rewrite(source: BinaryIO, target: BinaryIO, schema: Any, settings: WriteSettings) -> None:
    """Copy a part, giving it the row type `schema`, or that of the table that it is to join."""
    if not settings.table:
        return _write_groups(target, _read_groups(source), schema, settings)
    _, for_table, stored = shaping(settings)
    assert for_table
    if repeated := set(settings.partition_by).intersection(stored.options["columns"]):
        raise DataError(f"The table has just been made with {min(repeated)!r} in its files.")
    writer = FileWriter(target, stored)
    for rows in chain.from_iterable(_read_groups(source)):
        for row in to_python.values(rows):
            writer.collect(None, for_table(row))
    writer.finish()


class Splitter(writing.Splitter):
    """Its blocks and its pieces are tables."""

    def __init__(self, source: BinaryIO, schema: Any, settings: WriteSettings) -> None:
        super().__init__(source, schema, settings)
        self._layout = Layout(schema, settings)

    def blocks(self, size: int) -> Iterator[Any]:
        held, parquet = [], pq.ParquetFile(self.source, pre_buffer=False)
        for group in range(parquet.num_row_groups):
            table = parquet.read_row_group(group, use_threads=False)
            # Each piece would otherwise carry the whole of a dictionary.
            columns = [list(map(to_python.decoded, each.chunks)) for each in table.columns]
            held.append(pa.table(list(map(pa.chunked_array, columns)), table.column_names))
            if sum(each.get_total_buffer_size() for each in held) >= size:
                yield pa.concat_tables(held)
                held = []
        if held:
            yield pa.concat_tables(held)

    def pieces(self, block: Any, order: Any, bounds: list[int]) -> Iterator[Any]:
        ordered = arrays.take(block, order)
        return (ordered.slice(start, end - start) for start, end in pairwise(bounds))

    def dumps(self, piece: Any) -> Any:
        with pa.ipc.new_stream(sink := pa.BufferOutputStream(), piece.schema) as stream:
            stream.write_table(piece)
        return sink.getvalue()

    def loads(self, data: bytes) -> Any:
        return pa.ipc.open_stream(data).read_all()

    def join(self, pieces: Iterable[Any], target: BinaryIO) -> None:
        # There may be tens of thousands of small files, so little is worked out for each.
        groups = self._groups(pieces)
        first = next(groups)
        parquet = self._layout.open(target, is_small=len(first) < _FEWEST_ROWS_FOR_DICTIONARY)
        try:
            for group in chain([first], groups):
                if group.schema == self._layout.schema:
                    parquet.write_table(group)
                else:
                    rows = map(pa.RecordBatch.to_struct_array, group.to_batches())
                    self._layout.write(parquet, rows)
        finally:
            self._layout.close(parquet)

    def _groups(self, pieces: Iterable[Any]) -> Iterator[Any]:
        group, size = list[Any](), 0
        for piece in pieces:
            if group and (size := size + group[-1].nbytes) >= self.settings.sizes.row_group_bytes:
                yield pa.concat_tables(group)
                group, size = [], 0
            group.append(piece)
        yield pa.concat_tables(group) if len(group) > 1 else group[0]


class _ScratchFile:
    """A temporary Parquet file, for the row groups that have one row type."""

    def __init__(self, kind: ColumnType, settings: WriteSettings) -> None:
        self.kind = kind
        self._file = tempfile.TemporaryFile()  # noqa: SIM115
        self._layout = Layout(kind, settings)
        self._parquet = self._layout.open(self._file)

    def write(self, group: Iterable[Array]) -> None:
        self._layout.write(self._parquet, group)

    def finish(self, settings: WriteSettings) -> IO[bytes]:
        # The types of the partitions' columns are known only now.
        Layout(self.kind, settings).close(self._parquet)
        self._file.seek(0)
        return self._file


def _read_groups(source: IO[bytes]) -> Iterator[Iterable[Array]]:
    parquet = pq.ParquetFile(source, pre_buffer=False)
    for group in range(parquet.num_row_groups):
        batches = parquet.iter_batches(_REWRITTEN_ROWS, [group], use_threads=False)
        yield map(pa.RecordBatch.to_struct_array, batches)


def _write_groups(
    sink: BinaryIO, groups: Iterable[Iterable[Array]], kind: ColumnType, settings: WriteSettings
) -> None:
    layout = Layout(kind, settings)
    parquet = layout.open(sink)
    try:
        for group in groups:
            layout.write(parquet, group)
    finally:
        layout.close(parquet)
