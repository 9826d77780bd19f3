"""Gives a split to `map` as pairs, or to `mapbatch` as Arrow batches, and knows where it is."""

import threading
from collections.abc import Callable, Generator, Iterator
from dataclasses import replace
from functools import partial
from itertools import chain, islice
from operator import length_hint
from typing import TYPE_CHECKING, Any

from happy.errors import DataError
from happy.formats.reading import ArrowBatch, Batch, Split, advising_maxbadfiles
from happy.runtime.plan.specs import HANDOVER
from happy.runtime.task.task_io import TaskIO

if TYPE_CHECKING:
    from happy.optimizer.mapping import MapOptimizer


class SplitReader:
    """Reads one split for the job. `advance` is told how many of its bytes have been read."""

    def __init__(
        self,
        split: Split,
        task_io: TaskIO,
        advance: Callable[[int], None],
        optimizer: "MapOptimizer | None" = None,
    ) -> None:
        self._optimized: Generator[Batch, None, None] | None = None
        if optimizer and not optimizer.refusal:
            self._optimized = optimizer.batches(self._watched(task_io.read_deferred))
        if optimizer and optimizer.fields_read is not None and split.file.settings != HANDOVER:
            settings = replace(split.file.settings, fields_read=optimizer.fields_read)
            split = replace(split, file=replace(split.file, settings=settings))
        self.place: Callable[[], str] = lambda: "before its first record"
        self._split = split
        self._task_io = task_io
        self._attempt = task_io.attempt
        self._advance = advance
        self._read = 0
        self._values: Iterator[Any] = iter(())  # those left in the batch
        self._after_piece = 0  # how many of them are in later pieces

    def pairs(self) -> Iterator[tuple[Any, Any]]:
        # These are all built-in iterators, so none of our Python code runs for each record.
        pieces = _SharedPieces(self._cut_into_pieces(), self._is_piece_read)
        return self._attempt.watched(chain.from_iterable(pieces))

    def finish(self) -> None:
        """Call this once `map` has returned, since it may have left its loop early."""
        if self._optimized:
            self._optimized.close()

    def arrow_batches(self) -> Iterator[Any]:
        for batch in self._watched(self._task_io.read_arrow):
            self._attempt.report.records_in += batch.batch.num_rows
            self.place = partial("the batch from {}".format, batch.place)
            yield batch.batch

    def _reject(self, record: object, reason: str, place: str) -> None:
        try:
            self._task_io.reject(record, reason, self._split.file.path, place)
        except DataError as error:
            raise error from None  # the reason already tells of the error that the reader met

    def _is_piece_read(self) -> bool:
        return length_hint(self._values) <= self._after_piece

    def _cut_into_pieces(self) -> Iterator[Iterator[tuple[Any, Any]]]:
        for batch in self._optimized or self._watched(self._task_io.read):
            count, before, after = len(batch.values), self._read, self._bytes_through(batch)
            self._attempt.report.records_in += 0 if self._optimized else count
            self._values = iter(batch.values)
            self.place = partial(_place_in, batch, self._values)
            pairs = zip(batch.keys, self._values, strict=False)
            for start, end in self._attempt.pacer.pieces(count):
                self._advance(before + (after - before) * start // count)
                self._after_piece = count - end
                yield islice(pairs, end - start) if self._after_piece else pairs

    def _bytes_through(self, batch: Batch | ArrowBatch) -> int:
        end = min(batch.position, self._split.end)
        return Split(self._split.file, self._split.start, end).stored_bytes

    def _watched(self, read: Callable[..., Iterator[Any]]) -> Iterator[Any]:
        with self._attempt.sticky_error, advising_maxbadfiles():
            batches = read(self._split, self._reject)
        while True:
            # A reader's own error says where it is.
            self.place = lambda: ""
            with self._attempt.sticky_error, advising_maxbadfiles():
                batch = next(batches, None)
            if batch is None:
                break
            yield batch
            self._read = self._bytes_through(batch)
            self._advance(self._read)
        self.place = lambda: "after its last record"


def _place_in(batch: Batch, unread: Iterator[Any]) -> str:
    return batch.place(max(len(batch.values) - length_hint(unread) - 1, 0))


class _SharedPieces(Iterator[Iterator[Any]]):
    """Gives the same piece until it has been read, since several threads may ask at once."""

    def __init__(self, pieces: Iterator[Iterator[Any]], is_read: Callable[[], bool]) -> None:
        self._pieces, self._is_read = pieces, is_read
        self._lock = threading.Lock()

    def __next__(self) -> Iterator[Any]:
        with self._lock:
            if self._is_read():
                self._piece = next(self._pieces)
            return self._piece
