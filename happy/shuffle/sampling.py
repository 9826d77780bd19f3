"""Total order: samples and indexes a run as it is written, so that it can be divided by keys."""

from itertools import takewhile
from operator import eq

import numpy as np

from happy.columns import arrays
from happy.shuffle.block import SortedBlock
from happy.shuffle.layout import KEY_PREFIX_BYTES, Index

_GOLDEN_RATIO = 0.618033988749895


class Sampler:
    """Is shown each block of a run of `pairs`, and takes about `count` samples.

    Runs tend to have the same spread of keys. If all took their samples at the same places, many
    runs would tell no more than one. So `seed` decides where the first sample is.
    """

    def __init__(self, pairs: int, count: int, seed: int) -> None:
        self.samples: list[tuple[bytes, int]] = []
        self._every = max(1, pairs // count)
        self._next = int(seed * _GOLDEN_RATIO % 1 * self._every)  # from the next block's start
        self._keys: list[bytes] = []
        self._offsets: list[int] = []
        self._last_key = b""

    def add(self, block: SortedBlock, offset: int) -> None:
        first = block.sort_key(0)[:KEY_PREFIX_BYTES]
        if self._keys:  # It takes only enough of the key to tell it from the one before.
            first = first[: sum(takewhile(bool, map(eq, self._last_key, first))) + 1]
        self._keys.append(first)
        self._offsets.append(offset)
        self._last_key = block.sort_key(-1)[:KEY_PREFIX_BYTES]
        before = block.pairs_before()
        sampled = np.arange(self._next, before[-1], self._every)
        self._next += len(sampled) * self._every - int(before[-1])
        keys = arrays.take(block.groups(), np.searchsorted(before, sampled, "right") - 1)
        self.samples += [(key[:KEY_PREFIX_BYTES], self._every) for key in keys.to_pylist()]

    def index(self, end: int) -> Index:
        return Index.of([*self._keys, self._last_key], [*self._offsets, end])
