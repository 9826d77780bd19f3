"""Partitions and sorts a batch, and brings each key's values together. Spills and merges use it.

Comparing keys is the costly step, so only the keys are sorted, and if many repeat, only the
distinct ones. Each distinct key gets an id. Putting the values in order is then arithmetic on ids
and row numbers, and the data itself is moved once, a small block at a time. The sort is stable.
"""

import zlib
from collections.abc import Callable, Iterator
from itertools import pairwise

import numpy as np
import pyarrow.compute as pc

from happy.columns import arrays, lossless
from happy.columns.arrays import Array, Numbers
from happy.shuffle import radix, repeats
from happy.shuffle.block import SortedBlock, change_points
from happy.shuffle.unsorted import UnsortedBatch

# Takes the sort bytes of some groups and the number of partitions, and gives each one's partition.
Partitioner = Callable[[Array, int], Numbers]

_ROWS_PARTITIONED_AT_ONCE = 1 << 14
_ROWS_TRIED_FIRST = 64


def by_checksum(groups: Array, partitions: int) -> Numbers:
    """The default partitioner."""
    checksums = np.fromiter(map(zlib.crc32, groups.to_pylist()), np.uint64, len(groups))
    # A CRC is linear, so keys with a pattern can share its low bits. Multiplying mixes them.
    return ((checksums * np.uint64(0x9E3779B97F4A7C15)) >> np.uint64(32)) % np.uint64(partitions)


def sort(
    batch: UnsortedBatch,
    block_bytes: int,
    partitions: int = 1,
    partitioner: Partitioner = by_checksum,
) -> Iterator[tuple[int, SortedBlock]]:
    """Yield the batch as sorted blocks of about `block_bytes`, each after its partition's number.

    A key has one row in a block, but a key with many values continues in the next blocks.
    """
    # Put the distinct keys in order: by partition, and then by sort bytes.
    ids, sorted_ids, first_rows = _distinct_keys(batch.sort_bytes)
    first_keys = np.array([0, len(sorted_ids)])  # Where each partition starts in `sorted_ids`.
    if partitions > 1:
        partition_ids = _partition_ids(batch, first_rows[sorted_ids], partitions, partitioner)
        sorted_ids = sorted_ids[np.argsort(partition_ids, kind="stable")]
        sizes = np.bincount(partition_ids.astype(int), minlength=partitions)
        first_keys = arrays.offsets_for(sizes)
    key_rows = first_rows[sorted_ids]
    del first_rows

    value_order, starts, counts = _order_values(batch, ids, sorted_ids, key_rows)
    del ids, sorted_ids

    # Cut the ordered values wherever a partition ends or a block is full. This avoids
    # `np.union1d`, whose first call imports a module that would cost every task 10 ms.
    partition_starts = starts[first_keys]
    size_cuts = _cuts_by_size(batch, key_rows, value_order, starts, block_bytes)
    cuts = sorted({*partition_starts.tolist(), *size_cuts.tolist()})
    block_partitions = np.searchsorted(partition_starts, cuts[:-1], "right") - 1
    for partition, (start, end) in zip(block_partitions.tolist(), pairwise(cuts), strict=True):
        first, last = np.searchsorted(starts, start, "right") - 1, np.searchsorted(starts, end)
        rows = key_rows[first:last]
        block = SortedBlock(
            arrays.take(batch.sort_bytes, rows),
            arrays.take(batch.keys, rows),
            np.clip(starts[first : last + 1], start, end) - start,
            arrays.take(batch.values, value_order[start:end]),
            None if counts is None else counts[start:end],
            None if batch.group_lengths is None else batch.group_lengths[rows],
        )
        yield partition, block


def _distinct_keys(sort_bytes: Array) -> tuple[Numbers, Numbers, Numbers]:
    """The id of each row's key, the ids in the order of their keys, and each id's first row."""
    # Keys that are not in order nearly always show it among the first few.
    if _is_ascending(sort_bytes[:_ROWS_TRIED_FIRST]) and _is_ascending(sort_bytes):
        rows = np.arange(len(sort_bytes))
        return rows, rows, rows
    if repeats.are_common([sort_bytes]):
        ids, distinct = repeats.find([sort_bytes])
        return ids, radix.argsort(distinct)[0], repeats.first_rows(ids)
    order, is_new = radix.argsort(sort_bytes)
    ids = np.empty(len(sort_bytes), np.int32)
    ids[order] = np.cumsum(is_new) - 1
    first_rows = order[is_new]
    return ids, np.arange(len(first_rows)), first_rows


def _is_ascending(column: Array) -> bool:
    return bool(pc.less(column[:-1], column[1:]).false_count == 0)


def _partition_ids(
    batch: UnsortedBatch, sorted_rows: Numbers, partitions: int, partitioner: Partitioner
) -> Numbers:
    """The partition of each of these rows. All the rows of a group get the same one."""
    found = np.empty(len(sorted_rows), np.min_scalar_type(partitions))
    for start in range(0, len(sorted_rows), _ROWS_PARTITIONED_AT_ONCE):
        rows = sorted_rows[start : start + _ROWS_PARTITIONED_AT_ONCE]
        groups, sizes = arrays.take(batch.sort_bytes, rows), np.ones(len(rows), np.int64)
        if batch.group_lengths is not None:
            groups = arrays.prefixes(groups, batch.group_lengths[rows])
            bounds = change_points(groups)
            groups, sizes = arrays.take(groups, bounds[:-1]), np.diff(bounds)
        found[start : start + len(rows)] = np.repeat(partitioner(groups, partitions), sizes)
    return found


def _order_values(
    batch: UnsortedBatch, ids: Numbers, sorted_ids: Numbers, key_rows: Numbers
) -> tuple[Numbers, Numbers, Numbers | None]:
    """The values' new order, where each key starts in it, and their counts in that order."""
    keys = len(sorted_ids)
    if batch.counts is not None and lossless.is_constant(batch.values):
        # All values are the same, so each key needs only the first, with the sum of its counts.
        totals = np.bincount(_per_value(ids, batch), batch.counts).astype(np.int64)
        return np.zeros(keys, np.int64), np.arange(keys + 1), totals[sorted_ids]
    if keys == len(batch.values) and batch.key_index is None:
        order, starts = key_rows, np.arange(keys + 1)
    else:
        # Each value gets a number, with its key's rank in the high half and its own position in
        # the low half. No two are equal, so NumPy's fastest sort gives a stable order.
        shifted_ranks = np.arange(keys + 1) << 32
        rank_of_id = np.empty(keys, np.int64)
        rank_of_id[sorted_ids] = shifted_ranks[:-1]
        order = _per_value(rank_of_id[ids], batch)
        order |= np.arange(len(order), dtype=np.int32)
        order.sort()
        starts = np.searchsorted(order, shifted_ranks)
        order &= 0xFFFFFFFF
    return order, starts, None if batch.counts is None else batch.counts[order]


def _per_value(per_row: Numbers, batch: UnsortedBatch) -> Numbers:
    return per_row if batch.key_index is None else per_row[batch.key_index]


def _cuts_by_size(
    batch: UnsortedBatch, key_rows: Numbers, value_order: Numbers, starts: Numbers, block_bytes: int
) -> Numbers:
    """The places in `value_order` at which another `block_bytes` have gone by."""
    key_sizes = np.add(lossless.row_sizes(batch.sort_bytes), lossless.row_sizes(batch.keys))
    key_sizes = key_sizes[key_rows]
    sizes = lossless.row_sizes(batch.values)
    if isinstance(sizes, int):
        # All values have one size, so we can do without an array that is as long as they are.
        bytes_before = arrays.offsets_for(key_sizes) + starts * sizes
        targets = np.arange(block_bytes, bytes_before[-1], block_bytes)
        return np.ceil(np.interp(targets, bytes_before, starts)).astype(np.int64)
    sizes = sizes[value_order]
    sizes[starts[:-1]] += key_sizes
    np.cumsum(sizes, out=sizes)
    return np.searchsorted(sizes, np.arange(block_bytes, sizes[-1], block_bytes)) + 1
