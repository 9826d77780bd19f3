"""The private files in which a step of a chain leaves its pairs, just as they were collected."""

from collections.abc import Iterator
from functools import partial
from itertools import pairwise
from typing import Any, BinaryIO

import numpy as np
import pyarrow as pa

from happy.columns import lossless, to_python
from happy.columns.arrays import Array
from happy.columns.lossless import from_arrow
from happy.errors import brief
from happy.formats import arrowrows
from happy.formats.reading import ArrowBatch, Batch, Deferred, Split
from happy.formats.writing import Collect, Store, with_columns
from happy.runtime.plan import items
from happy.runtime.task.attempt import Attempt
from happy.shuffle.collect.pair_buffer import PairBuffer
from happy.shuffle.runs import LENGTH_BYTES, read_frame, write_frame
from happy.storage import Location
from happy.util.pickling import Pickles

# This limits the size of a frame. The next step can split the file only between frames.
_MOST_MEMORY = 16 << 20
_FRAME_BYTES = _MOST_MEMORY // 16
_FEWEST_ROWS_FOR_FRAME = 1024


def open_writer(attempt: Attempt) -> Collect:
    attempt.report.handover = attempt.scratch / "pairs"
    stream = attempt.closing.enter_context(attempt.report.handover.create())

    def write(keys: Array, values: Array) -> None:
        values = lossless.spread(values, len(keys))
        write_frame(stream, pa.RecordBatch.from_arrays([keys, values], ["keys", "values"]))
        if not attempt.step.output:
            attempt.report.records_out += len(keys)

    memory = min(attempt.step.memory, _MOST_MEMORY)
    pair_buffer = PairBuffer(write, memory, attempt.pickles, any_keys=True)
    attempt.closing.callback(pair_buffer.flush)

    def prepare_columns(keys: Array, values: Array) -> Store:
        columns: list[Any] = [None]
        if len(keys) >= _FEWEST_ROWS_FOR_FRAME:
            columns = [from_arrow.column(each, are_keys=False) for each in (keys, values)]
        if any(column is None for column in columns):
            return partial(collect_each, to_python.values(keys), to_python.values(values))
        for each in (keys, values):
            arrowrows.check_text(each)
        return partial(store, *columns)

    def collect_each(keys: list[Any], values: list[Any]) -> None:
        for key, value in zip(keys, values, strict=True):
            pair_buffer.collect(key, value)

    def store(keys: Array, values: Array) -> None:
        sizes = np.add(lossless.row_sizes(keys), lossless.row_sizes(values))
        frames = np.cumsum(np.broadcast_to(sizes, len(keys))) // _FRAME_BYTES
        cuts = np.flatnonzero(np.diff(frames, prepend=-1, append=-1)).tolist()
        # The pairs of `task.output` come here too, perhaps from other threads.
        with vars(pair_buffer.collect)["gate"].lock:
            for start, end in pairwise(cuts):
                pair_buffer.collect_columns(keys[start:end], values[start:end])

    return with_columns(pair_buffer.collect, prepare_columns)


def read(split: Split, attempt: Attempt) -> Iterator[Batch]:
    return (each.records() for each in read_deferred(split, attempt))


def read_deferred(split: Split, attempt: Attempt) -> Iterator[Batch | Deferred]:
    """The frames that start in the split, or its share of a file of items."""
    if isinstance(split.file, items.ItemsFile):
        yield from items.read(split.file, split, attempt.pickles)
        return
    with split.file.open() as stream:
        while (start := stream.tell()) < split.end:
            if start < split.start:
                stream.seek(int.from_bytes(stream.read(LENGTH_BYTES)), 1)
                continue
            yield _next_frame(stream, split.file.location, attempt.pickles)


def next_batch(stream: BinaryIO, location: Location, pickles: Pickles) -> Batch:
    return _next_frame(stream, location, pickles).records()


def _next_frame(stream: BinaryIO, location: Location, pickles: Pickles) -> Deferred:
    frame, position = read_frame(stream, location), stream.tell()

    def records(rows: Any = frame) -> Batch:
        keys, values = (lossless.to_list(each, pickles.loads) for each in rows.columns)
        return as_batch(keys, values, position)

    def place(index: int) -> str:
        return records(frame.slice(index, 1)).place(0)

    return Deferred("pairs", (frame, pickles.loads), len(frame), position, records, place)


def as_batch(keys: list[Any], values: list[Any], position: int) -> Batch:
    return Batch(keys, values, lambda index: f"key {brief(keys[index])}", position)


def as_arrow(batch: Batch) -> ArrowBatch:
    """Pairs as the `key` and `value` columns that `mapbatch` gets."""
    from happy.columns import typed

    return ArrowBatch(typed.pairs(batch.keys, batch.values), batch.place(0), batch.position)
