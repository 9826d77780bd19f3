"""Writes Arrow rows as a Parquet file, once their type is settled."""

from collections.abc import Iterable
from typing import IO, Any

import pyarrow as pa
import pyarrow.parquet as pq

from happy.columns import columntypes
from happy.columns.arrays import Array
from happy.columns.columntypes import NO_FIELDS, ColumnType, Struct
from happy.columns.typed import casting, scalars
from happy.formats.parquet import ARROW_CODECS, footer
from happy.formats.parquet.kept import GivenTypes
from happy.formats.rows import PLACEHOLDER
from happy.formats.writing import WriteSettings

# Columns that come later can make a row group many times as large. It is then cut at this size.
_WIDENED_GROUP_BYTES = 64 << 20


class Layout:
    """Writes Parquet files whose row type is fixed. It widens rows to that type."""

    def __init__(self, kind: ColumnType, settings: WriteSettings) -> None:
        self._kind = Struct([(PLACEHOLDER, "null")]) if kind == NO_FIELDS else kind
        self._given, self._kinds = GivenTypes(settings), dict(kind.fields)
        self._codec = ARROW_CODECS[settings.codec or "snappy"]
        self.schema = pa.schema(scalars.arrow_type(self._kind))
        # A table's files must all say the same, since a reader looks at only one of them.
        types = settings.table.types if settings.table else settings.partition_types
        self._metadata = footer.stored_types(types) if types else None

    def open(self, sink: IO[bytes], is_small: bool = False) -> Any:
        return pq.ParquetWriter(
            sink,
            self.schema,
            compression=self._codec,
            compression_level=3 if self._codec == "gzip" else None,  # Arrow's 9 is very slow.
            use_dictionary=not is_small,
            write_page_checksum=True,
        )

    def write(self, parquet: Any, group: Iterable[Array]) -> None:
        # Rows are widened a slice at a time, at about 16 bytes a cell, to bound the memory.
        step = max(1, _WIDENED_GROUP_BYTES // 16 // columntypes.width(self._kind))
        batches, size = [], 0
        for rows in (whole[at : at + step] for whole in group for at in range(0, len(whole), step)):
            if self._given.fields and pa.types.is_struct(rows.type):
                rows = self._given.given_up(rows, self._kinds)
            batches.append(pa.RecordBatch.from_struct_array(casting.conform(rows, self._kind)))
            size += batches[-1].nbytes
            if size > _WIDENED_GROUP_BYTES:
                parquet.write_table(pa.Table.from_batches(batches))
                batches, size = [], 0
        if batches:
            parquet.write_table(pa.Table.from_batches(batches))

    def close(self, parquet: Any) -> None:
        if self._metadata:
            parquet.add_key_value_metadata(self._metadata)
        parquet.close()
