"""Turns the pairs that a task collects into unsorted batches for the sorter.

Columns wait here until there are many, since then more of the keys are repeats. Only the distinct
keys are given sort bytes. If all pairs have one value, as in `collect(word, 1)`, it is stored
once for each key, with a count.
"""

from collections.abc import Callable

import numpy as np

from happy.columns import lossless
from happy.columns.arrays import Array, Numbers
from happy.shuffle import ranking, repeats
from happy.shuffle.collect.pair_buffer import PairBuffer
from happy.shuffle.key_encoding import sort_bytes
from happy.shuffle.layout import Ordering
from happy.shuffle.unsorted import UnsortedBatch
from happy.util.pickling import Pickles

_HASHING_BYTES_PER_ROW = 16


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
        self._keys: list[Array] = []
        self._values: list[Array] = []
        self._constant: Array | None = None  # The value of every key, in place of `_values`.
        self._held_bytes = 0

    def flush(self) -> None:
        super().flush()
        self._emit_batch()

    def _hold(self, keys: Array, values: Array) -> None:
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
        if self._held_bytes > self._most_held_bytes:
            self._emit_batch()

    def _emit_batch(self) -> None:
        if self._keys:
            self._emit(self._take_batch())

    def _take_batch(self) -> UnsortedBatch:
        constant, self._constant, self._held_bytes = self._constant, None, 0
        key_index, keys = self._take_keys()
        counts = None
        if constant is None:
            values, self._values = lossless.concatenate(self._values), []
        else:
            counts = np.ones(len(keys), np.int64) if key_index is None else np.bincount(key_index)
            values, key_index = lossless.repeat(constant, len(keys)), None
        encoded, group_lengths = sort_bytes(keys, self._ordering, self._pickles)
        # The order has done its work once it is in the sort bytes.
        keys = keys.field(0) if self._ordering.secondary else keys
        return UnsortedBatch(encoded, keys, values, key_index, counts, group_lengths)

    def _take_keys(self) -> tuple[Numbers | None, Array]:
        """A `key_index` and the distinct keys or, if few repeat, `None` and all the keys."""
        pieces, self._keys = self._keys, []
        if any(piece.type != pieces[0].type for piece in pieces):
            pieces = [lossless.concatenate(pieces)]
        if repeats.are_common(pieces):
            return ranking.distinct(pieces)
        return None, lossless.concatenate(pieces)
