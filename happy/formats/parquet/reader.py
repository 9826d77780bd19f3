"""Reads each row of a Parquet file as a dict.

A split takes the same share of the file's rows as it has of its bytes. So any offset is a place to
cut, the client needn't read the footer, and a file of one row group still uses every core. The
price is that a task decodes the rows before its own in their group, which is cheap next to Python.

Within a row group, batches start small and are then sized by the rows before them. sizing.py sets
an upper limit. A "leaf" is a column as it is stored: a struct has one for each of its fields.
"""

from collections.abc import Iterable, Iterator
from contextlib import contextmanager
from functools import partial
from itertools import accumulate, repeat
from typing import Any, BinaryIO, cast

import pyarrow as pa
import pyarrow.parquet as pq

from happy.columns import to_python
from happy.columns.dicts import as_dicts
from happy.errors import HappyError, about_file, brief
from happy.formats.parquet.sizing import READ_BYTES, safe_row_count
from happy.formats.reading import (
    ArrowBatch,
    Batch,
    Deferred,
    InputFile,
    Reject,
    Split,
    damaged,
    fault_at,
    missing_column,
    record_too_large,
    stored_columns,
)

_LARGEST_BATCH_BYTES = 4 << 20
_ARROW_BATCH_BYTES = 64 << 20
_COLUMN_BYTES = 1 << 11  # the least for each column of a batch, so that wide tables are not slow


def read(split: Split, reject: Reject) -> Iterator[Batch]:
    return (each.records() for each in read_deferred(split, reject))


def read_deferred(split: Split, reject: Reject) -> Iterator[Deferred]:
    for start, whole, position in _batches(split, split.file.settings.sizes.batch_bytes):
        # A batch is cut up again if its rows have turned out larger than those before them.
        step = max(1, len(whole) * _LARGEST_BATCH_BYTES // (1 + whole.get_total_buffer_size()))
        for first in range(start, start + len(whole), step):
            batch = whole.slice(first - start, step)
            records = partial(_as_batch, batch, split.file, first, position)
            yield Deferred("table", batch, len(batch), position, records, partial(_place, first))


def _as_batch(batch: Any, file: InputFile, first: int, position: int) -> Batch:
    with _reporting_damage(file, _place(first, 0), is_sound=True):
        rows = as_dicts(batch.schema.names, map(to_python.values, batch.columns), len(batch))
    return Batch(repeat(None, len(rows)), rows, partial(_place, first), position)


def read_arrow(split: Split, reject: Reject) -> Iterator[ArrowBatch]:
    """The rows in batches that may span row groups, since `mapbatch` gains from large ones."""
    held: list[Any] = []
    start = end = size = most = 0
    for first, batch, position in _batches(split, split.file.settings.sizes.arrow_block_bytes):
        # A boolean takes only a bit here, but up to eight bytes once the job computes with it.
        cost = max(batch.get_total_buffer_size(), 8 * len(batch))
        if held and size + cost > most:
            yield ArrowBatch(_joined(held), _place(start, 0), end)
        if not held:
            start, size, most = first, 0, 0 if _has_dictionary(batch.schema) else _ARROW_BATCH_BYTES
        held.append(batch)
        end, size = position, size + cost
    if held:
        yield ArrowBatch(_joined(held), _place(start, 0), end)


def _joined(held: list[Any]) -> Any:
    """The batches as one. This empties `held`, to free them before the job gets the result."""
    whole = pa.concat_batches(held) if len(held) > 1 else held[0]
    held.clear()
    return whole


def _has_dictionary(fields: Iterable[Any]) -> bool:
    """Whether any field has a dictionary.

    Such batches are never joined, because the dictionaries of two row groups together may have
    more entries than their indices can count.
    """
    return any(
        pa.types.is_dictionary(field.type)
        or _has_dictionary(map(field.type.field, range(field.type.num_fields)))
        for field in fields
    )


def _data_bytes(batch: Any) -> int:
    """A batch's size, without its dictionaries."""
    # `nbytes` can't be used, because in Arrow 21 it fails on views.
    size: int = pa.ipc.get_record_batch_size(batch)
    return size


def _place(first: int, index: int) -> str:
    return f"row {first + index + 1}"


@contextmanager
def _reporting_damage(
    file: InputFile, place: str, remedy: str = "", is_sound: bool = False
) -> Iterator[None]:
    try:
        yield
    except HappyError:
        raise
    except (pa.ArrowException, OSError, ValueError, OverflowError) as error:
        # Arrow's own OSError for bad bytes has no number, unlike one from the disk or the network.
        if getattr(error, "errno", None):
            raise about_file(cast(OSError, error), file.path) from None
        is_sound = is_sound or isinstance(error, MemoryError | NotImplementedError)
        reason = f"it can't be read as Parquet ({str(error).strip()}).{remedy}"
        raise (fault_at if is_sound else damaged)(file, place, reason) from None


def _batches(split: Split, size: int) -> Iterator[tuple[int, Any, int]]:
    """The split's batches, each with the number of its first row and the position after it."""
    file = split.file
    with file.open() as stream:
        parquet, counts = _open(stream, file)
        total = sum(counts)
        start, end = (total * offset // file.size for offset in (split.start, split.end))
        if file.location.root and file.location.filesystem.is_object_store:
            # A group is fetched whole, so there it is worth more to fetch it only once.
            edges = [0, *accumulate(counts)]
            start, end = (min(edges, key=lambda edge: abs(edge - row)) for row in (start, end))
        leaves = _wanted_leaves(parquet, file)
        row = 0
        for group, count in enumerate(counts):
            if max(row, start) < min(row + count, end):
                for first, batch in _read_group(stream, parquet, group, row, leaves, size, file):
                    batch = batch[max(0, start - first) : end - first]
                    first = max(first, start)
                    if len(batch):
                        _check_size(batch, first, file)
                        yield first, batch, file.size * (first + len(batch)) // total
                    if first + len(batch) >= end and end < row + count:
                        break
            row += count


def _open(stream: BinaryIO, file: InputFile) -> tuple[Any, list[int]]:
    """The file, and the number of rows in each of its groups."""
    if stream.read(4) not in (b"PAR1", b"PARE"):
        reason = "it doesn't start as a Parquet file does. If it is one, decompress it first."
        raise damaged(file, "byte 0", reason if file.size else "it is empty, so is not Parquet.")
    with _reporting_damage(file, "in its footer", " It may have been cut short."):
        metadata = pq.read_metadata(stream)
        groups = list(map(metadata.row_group, range(metadata.num_row_groups)))
        counts = [group.num_rows for group in groups]
        # Some writers leave the total at zero.
        if metadata.num_rows not in (0, sum(counts)) or min(counts, default=0) < 0:
            raise ValueError("its counts of rows disagree")
        # When Arrow streams, it trusts a page's stated size, so small groups are read whole.
        largest = file.settings.sizes.whole_group_bytes
        streams = any(group.total_byte_size > largest for group in groups)
        parquet = pq.ParquetFile(
            stream,
            metadata=metadata,
            buffer_size=READ_BYTES if streams else 0,
            pre_buffer=False,
            coerce_int96_timestamp_unit="us",  # Nanoseconds would overflow after the year 2262.
            page_checksum_verification=True,
        )
    return parquet, counts


def _wanted_leaves(parquet: Any, file: InputFile) -> list[int]:
    """The indices of the leaves of the columns that the job reads."""
    leaves: dict[str, list[int]] = {}
    with _reporting_damage(file, "in its footer"):
        names = parquet.schema_arrow.names
        for index, path in enumerate(parquet.reader.column_paths):
            leaves.setdefault(path[0], []).append(index)
    wanted = stored_columns(file, names)
    for name in wanted:
        if name not in leaves:
            raise fault_at(file, "in its footer", missing_column(name, names))
        if len(leaves) < len(names) and names.count(name) > 1:
            reason = f"two columns are named {brief(name)}. Choose others with the option columns."
            raise fault_at(file, "in its footer", reason)
    if (read := file.settings.fields_read) is not None and "columns" not in file.settings.options:
        wanted = [name for name in wanted if name in read] or wanted[:1]
    return [leaf for name in wanted for leaf in leaves[name]]


def _read_group(
    stream: BinaryIO,
    parquet: Any,
    group: int,
    row: int,
    leaves: list[int],
    size: int,
    file: InputFile,
) -> Iterator[tuple[int, Any]]:
    """The batches of a row group that starts at `row`, each with the number of its first row."""
    # Only the group's totals are used. Its `column` method aborts the process on a corrupt footer.
    metadata = parquet.metadata.row_group(group)
    end, stored = row + metadata.num_rows, metadata.total_byte_size
    most = 2 * metadata.num_rows * file.settings.max_record_size + READ_BYTES
    if stored > most and len(leaves) == parquet.metadata.num_columns:
        raise record_too_large(file, _place(row, 0))
    with _reporting_damage(file, _place(row, 0)):
        most_rows = safe_row_count(stream, parquet, group, leaves)
        rows = max(1, min(16, most_rows, size * metadata.num_rows // max(1, stored)))
        batches = parquet.reader.iter_batches(rows, [group], leaves, use_threads=False)
    while True:
        with _reporting_damage(file, _place(row, 0)):
            batch = next(batches, None)
            if batch is None and row == end:
                return
            if batch is None or not 0 < len(batch) <= end - row:
                raise ValueError("a row group doesn't hold as many rows as the footer says")
            batch.validate(full=True)
        yield row, batch
        row += len(batch)
        # Each cell counts for eight more bytes, since in Python even a null needs a reference.
        cost = _data_bytes(batch) + 8 * len(batch) * len(leaves)
        budget = max(size, _COLUMN_BYTES * len(leaves))
        rows = max(1, min(16 * rows, most_rows, budget * len(batch) // max(1, cost)))
        parquet.reader.set_batch_size(rows)


def _check_size(batch: Any, first: int, file: InputFile) -> None:
    """Raise an error if any one row is over `maxrecordsize`, which is found by halving."""
    limit = file.settings.max_record_size
    if (
        batch.get_total_buffer_size() <= limit
        or _data_bytes(batch) - _data_bytes(batch[:0]) <= limit
    ):
        return
    if len(batch) == 1:
        raise record_too_large(file, _place(first, 0))
    half = len(batch) // 2
    _check_size(batch[:half], first, file)
    _check_size(batch[half:], first + half, file)
