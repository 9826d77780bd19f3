"""`UnsortedBatch`: the form in which pairs wait to be sorted."""

from collections.abc import Sequence
from typing import NamedTuple

import numpy as np
import pyarrow as pa

from happy.columns import lossless
from happy.columns.arrays import Array, Numbers
from happy.shuffle.block import SortedBlock


class UnsortedBatch(NamedTuple):
    """Some pairs, as rows of keys in any order, and values in the order of their arrival.

    `key_index` has the row of each value's key. Without it, value `i` belongs to row `i`. Several
    rows may have equal keys, and are then in the order of their first values. The other fields are
    as in `SortedBlock`.
    """

    sort_bytes: Array
    keys: Array
    values: Array
    key_index: Numbers | None = None
    counts: Numbers | None = None
    group_lengths: Numbers | None = None

    @staticmethod
    def of(block: SortedBlock) -> "UnsortedBatch":
        key_index = None
        if len(block.values) > len(block):
            key_index = np.repeat(np.arange(len(block), dtype=np.int32), np.diff(block.starts))
        return UnsortedBatch(
            block.sort_bytes, block.keys, block.values, key_index, block.counts, block.group_lengths
        )

    @property
    def pairs(self) -> int:
        return len(self.values) if self.counts is None else int(self.counts.sum())

    @property
    def nbytes(self) -> int:
        return sum(field.nbytes for field in self if field is not None)


def concatenate(batches: Sequence[UnsortedBatch]) -> UnsortedBatch:
    if len(batches) == 1:
        return batches[0]
    key_index = counts = None
    if any(batch.key_index is not None for batch in batches):
        indexes, rows_before = [], 0
        for batch in batches:
            rows = len(batch.keys)
            own = np.arange(rows, dtype=np.int32) if batch.key_index is None else batch.key_index
            indexes.append(own + rows_before)
            rows_before += rows
        key_index = np.concatenate(indexes)
        del indexes  # This frees their memory before the columns are copied.
    if any(batch.counts is not None for batch in batches):
        counts = np.concatenate(
            [np.ones(len(b.values), np.int64) if b.counts is None else b.counts for b in batches]
        )
    lengths = [batch.group_lengths for batch in batches if batch.group_lengths is not None]
    return UnsortedBatch(
        pa.concat_arrays([batch.sort_bytes for batch in batches]),
        lossless.concatenate([batch.keys for batch in batches]),
        lossless.concatenate([batch.values for batch in batches]),
        key_index,
        counts,
        np.concatenate(lengths) if lengths else None,
    )
