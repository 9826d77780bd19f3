"""A radix sort for a column of sort bytes, which is at least twice as quick as Arrow's own sort.

NumPy sorts integers far faster than Arrow compares strings. So the first round reads 8 bytes of
each key as an integer, and sorts those. Each later round does the same with the next bytes of the
keys that are still tied. Arrow sorts the last few, and keys that share a long stretch of bytes.

A key that ends early is padded with zeros. That can't tie it with another key, because no key's
sort bytes are a prefix of another's.
"""

import numpy as np
import pyarrow.compute as pc

from happy.columns import arrays
from happy.columns.arrays import Array, Numbers
from happy.shuffle.block import change_points

_LONGEST_SKIPPED = 256
_SHORT_PREFIX = 6
_MOST_ROUNDS, _MOST_IDLE_ROUNDS = 8, 2
_FEWEST_ROWS_FOR_A_ROUND = 256
# `_MASKS[n]` keeps the first `n` bytes of a big-endian word.
_MASKS = np.array([(1 << 64) - (1 << 64 - 8 * size) for size in range(9)], np.uint64)


def argsort(keys: Array) -> tuple[Numbers, Numbers]:
    """The rows in stable sorted order, and whether each of those differs from the one before."""
    data, offsets = arrays.parts(keys)
    padded = np.concatenate((data, np.zeros(8, np.uint8)))
    depth = _skippable_bytes(keys, padded, offsets)  # How many bytes are already dealt with.
    order = np.arange(len(keys))
    tied = np.arange(len(keys))  # The places in `order` whose rows are not yet told apart.
    is_new = order == 0
    idle_rounds = 0
    for _ in range(_MOST_ROUNDS):
        # Rows that are tied with each other form a bucket. A row's word starts with the number of
        # its bucket, so that it stays in there, and the rest of the word is its key's next bytes.
        rows, buckets = order[tied], np.cumsum(is_new[tied], dtype=np.uint64) - 1
        width = (64 - int(buckets[-1]).bit_length()) // 8
        words = _words(padded, offsets[rows] + depth, offsets[rows + 1]) >> (64 - 8 * width)
        words |= buckets << 8 * width
        if (words[1:] < words[:-1]).any():
            ranking = np.argsort(words)
            order[tied], words = rows[ranking], words[ranking]
            idle_rounds = 0
        else:
            idle_rounds += 1
        depth += width

        differs = np.concatenate(([True], words[1:] != words[:-1], [True]))
        is_new[tied] = differs[:-1]
        tied = tied[~(differs[:-1] & differs[1:])]
        if not len(tied):
            return order, is_new
        rows = order[tied]
        if (offsets[rows + 1] - offsets[rows]).max() <= depth:
            # The tied keys have no more bytes, so they are equal. Put them back in input order.
            order[tied] = np.sort(np.cumsum(is_new[tied]) << 32 | rows) & 0xFFFFFFFF
            return order, is_new
        if len(tied) < _FEWEST_ROWS_FOR_A_ROUND or idle_rounds == _MOST_IDLE_ROUNDS:
            break
    del padded
    rows = np.sort(order[tied])
    tied_keys = arrays.take(keys, rows)
    ranking = arrays.view(pc.sort_indices(tied_keys), np.int64)
    order[tied] = rows[ranking]
    is_new[tied[change_points(arrays.take(tied_keys, ranking))[:-1]]] = True
    return order, is_new


def _skippable_bytes(keys: Array, padded: Numbers, offsets: Numbers) -> int:
    """The length of the prefix that all keys share, or 0 if none differs early enough."""
    # Most keys differ early, which is quick to see. No key ends inside a prefix that all share.
    for depth in range(min(_SHORT_PREFIX, int(offsets[1]))):
        if ((found := padded[depth:].take(offsets[:-1])) != found[0]).any():
            return depth
    extremes = pc.min_max(keys)
    pairs = zip(extremes["min"].as_py()[:_LONGEST_SKIPPED], extremes["max"].as_py(), strict=False)
    return next((index for index, (low, high) in enumerate(pairs) if low != high), 0)


def _words(padded: Numbers, starts: Numbers, ends: Numbers) -> Numbers:
    """The 8 bytes from each start as an integer, with zeros in place of those past its end."""
    overlapping: Numbers = np.ndarray((len(padded) - 7,), ">u8", padded.data, strides=(1,))
    words: Numbers = overlapping[np.minimum(starts, ends)] & _MASKS[np.clip(ends - starts, 0, 8)]
    return words
