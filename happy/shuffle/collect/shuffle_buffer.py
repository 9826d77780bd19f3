"""Turns the pairs that a task collects into unsorted batches for the sorter.

Columns wait here until there are many, since then more of the keys are repeats. Only the distinct
keys are given sort bytes. If all pairs have one value, as in `collect(word, 1)`, it is stored
once for each key, with a count.
"""

from collections.abc import Callable

import numpy as np

from happy.columns import lossless
from happy.columns.arrays import Array, Numbers
from happy.columns.lossless.unions import UnionBranch
from happy.shuffle import ranking, repeats
from happy.shuffle.collect.pair_buffer import PairBuffer
from happy.shuffle.key_encoding import sort_bytes
from happy.shuffle.layout import Ordering
from happy.shuffle.unsorted import UnsortedBatch
from happy.util.pickling import Pickles

_HASHING_BYTES_PER_ROW = 16
# A small batch stays in the processor's cache. It will do if it has this many pairs for each key.
_FIRST_BATCH_BYTES, _ENOUGH_PAIRS_PER_KEY = 4 << 20, 32


class ShuffleBuffer(PairBuffer):
    """A buffer that takes pairs in `collect`, and hands them to `emit` as unsorted batches.

    With a secondary ordering, `collect` takes a key, an order and a value.
    """

    def __init__(
        self,
        emit: Callable[[UnsortedBatch], None],
        ordering: Ordering,
        memory: int,
        pickles: Pickles,
    ) -> None:
        super().__init__(self._hold, memory, pickles, ordered=ordering.secondary)
        self._emit = emit
        self._ordering, self._pickles = ordering, pickles
        self._most_held_bytes = memory // 4
        self._batch_bytes = min(_FIRST_BATCH_BYTES, self._most_held_bytes)
        self._keys: list[Array] = []
        self._values: list[Array] = []
        self._constant: Array | None = None  # The value of every key, in place of `_values`.
        self._held_bytes = 0
        self._inserted: tuple[Array, Array] = (None, None)
        # Ranges of the inserted rows, each after the number of collected pairs that it follows.
        self._places: list[tuple[int, int, int]] = []

    def insert_columns(self, keys: Array, values: Array, start: int, end: int) -> None:
        """Take these rows as `collect_columns` would, where the rows before them have been taken.

        It is cheap to call `collect` in between, since the two are only woven together later.
        """
        if self._places and self._inserted[0] is not keys:
            self._end_inserting()
        self._inserted = keys, values
        self._places.append((self.waiting(), start, end))
        if end == len(keys):
            self._end_inserting()

    def flush(self) -> None:
        self._end_inserting()
        self._emit_batch()

    def _end_inserting(self) -> None:
        self._end_batch()
        if self._places:
            with self._sticky_error:
                self._hold(*self._take_inserted())

    def _take_inserted(self) -> tuple[Array, Array]:
        (keys, values), start, end = self._inserted, self._places[0][1], self._places[-1][2]
        self._places = []
        return keys[start:end], values[start:end] if len(values) == len(keys) else values

    def _woven(self, keys: Array, values: Array) -> tuple[Array, Array]:
        """The pairs that were collected, with the inserted ones in their places."""
        waiting, starts, ends = np.array(self._places).T
        inserted_keys, inserted_values = self._take_inserted()
        rows = np.arange(len(inserted_keys)) + np.repeat(waiting, ends - starts)
        others = np.delete(np.arange(len(rows) + len(keys)), rows)

        def woven(inserted: Array, own: Array) -> Array:
            spread = lossless.spread(inserted, len(rows)), lossless.spread(own, len(others))
            return lossless.interleave(map(UnionBranch, spread, (rows, others)))

        is_constant = len(inserted_values) == 1 and lossless.is_same(inserted_values, values)
        values = inserted_values if is_constant else woven(inserted_values, values)
        return woven(inserted_keys, keys), values

    def _hold(self, keys: Array, values: Array) -> None:
        if self._places:
            keys, values = self._woven(keys, values)
        # Columns may come in any size, and must be spilled in pieces that fit in memory.
        size = keys.nbytes + values.nbytes + _HASHING_BYTES_PER_ROW * len(keys)
        step = max(1, len(keys) * self._most_held_bytes // 2 // max(size, 1))
        for start in range(0, len(keys), step):
            rows = slice(start, start + step)
            self._hold_piece(keys[rows], values[rows] if len(values) == len(keys) else values)

    def _hold_piece(self, keys: Array, values: Array) -> None:
        if self._ordering.secondary:
            values = lossless.spread(values, len(keys))
        # A batch has either one constant or a value for each pair, so a change starts a new one.
        if len(values) == len(keys):
            if self._constant is not None:
                self._emit_batch()
            self._values.append(values)
        elif self._constant is None or not lossless.is_same(values, self._constant):
            self._emit_batch()
            self._constant = values
        self._keys.append(keys)
        self._held_bytes += keys.nbytes + values.nbytes + _HASHING_BYTES_PER_ROW * len(keys)
        if self._held_bytes > self._batch_bytes:
            self._emit_batch()

    def _emit_batch(self) -> None:
        if self._keys:
            self._emit(self._checked_size(self._take_batch()))

    def _checked_size(self, batch: UnsortedBatch) -> UnsortedBatch:
        if batch.pairs < _ENOUGH_PAIRS_PER_KEY * len(batch.keys):
            self._batch_bytes = self._most_held_bytes
        return batch

    def _take_batch(self) -> UnsortedBatch:
        constant, self._constant, self._held_bytes = self._constant, None, 0
        key_index = counts = None
        if constant is None:
            key_index, keys = _distinct(self._take_keys())
            values, self._values = lossless.concatenate(self._values), []
        else:
            counts, keys = _counted(self._take_keys())
            values = lossless.repeat(constant, len(keys))
        encoded, group_lengths = sort_bytes(keys, self._ordering, self._pickles)
        # The order has done its work once it is in the sort bytes.
        keys = keys.field(0) if self._ordering.secondary else keys
        return UnsortedBatch(encoded, keys, values, key_index, counts, group_lengths)

    def _take_keys(self) -> list[Array]:
        """The keys, as pieces of one type."""
        pieces, self._keys = self._keys, []
        is_mixed = any(piece.type != pieces[0].type for piece in pieces)
        return [lossless.concatenate(pieces)] if is_mixed else pieces


def _distinct(pieces: list[Array]) -> tuple[Numbers | None, Array]:
    """A `key_index` and the distinct keys or, if few repeat, `None` and all the keys."""
    if repeats.are_common(pieces):
        return ranking.distinct(pieces)
    return None, lossless.concatenate(pieces)


def _counted(pieces: list[Array]) -> tuple[Numbers, Array]:
    """The same keys, but with how often each occurs in place of an index."""
    if pieces[0].type in (lossless.TEXT, lossless.INTEGER) and repeats.are_common(pieces):
        return repeats.counted(pieces)
    key_index, keys = _distinct(pieces)
    return np.ones(len(keys), np.int64) if key_index is None else np.bincount(key_index), keys
