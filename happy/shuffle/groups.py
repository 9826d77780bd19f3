"""Turns sorted blocks into what `reduce` gets: each key, with an iterator over its values.

One block is decoded at a time, so a key's values need not fit in memory. The iterators are all
built-in ones, so Python code of ours runs only once for each block. A block's last group needs
more care than the others, since its values may continue in later blocks.
"""

from collections.abc import Iterable, Iterator
from itertools import chain, islice, repeat
from typing import Any

from happy.columns import arrays, lossless
from happy.columns.arrays import Numbers
from happy.columns.lossless.snapshots import Loads
from happy.errors import DataError, StickyError
from happy.shuffle.block import SortedBlock

Group = tuple[Any, Iterator[Any]]


class _DecodedBlock:
    """One block's groups. The first and the last may be only a part of their key's values."""

    def __init__(self, block: SortedBlock, loads: Loads, is_weighted: bool) -> None:
        keys, starts = block.keys, block.starts
        if block.group_lengths is not None:
            rows = block.group_rows
            keys, starts = arrays.take(keys, rows[:-1]), starts[rows]
        values = lossless.to_list(block.values, loads)
        iterators: Iterator[Iterator[Any]]
        if is_weighted:
            weights = repeat(1) if block.counts is None else block.counts.tolist()
            iterators = map(iter, _slices(list(zip(values, weights, strict=False)), starts))
        elif block.counts is None:
            iterators = map(iter, _slices(values, starts))
        elif len(values) == len(keys):
            iterators = map(repeat, values, block.counts.tolist())
        else:
            repeats = list(map(repeat, values, block.counts.tolist()))
            iterators = map(chain.from_iterable, _slices(repeats, starts))
        self.groups = zip(lossless.to_list(keys, loads), iterators, strict=False)
        self.remaining = len(keys)
        self.first, self.last = block.group(0), block.group(-1)

    def take(self, count: int) -> Iterator[Group]:
        self.remaining -= count
        return islice(self.groups, count)


class KeyGroups:
    """An iterable of each key with its values. It can be read only once.

    If `is_weighted`, each value comes in a pair, with the number of times that it is repeated.
    """

    def __init__(
        self, blocks: Iterable[SortedBlock], loads: Loads, is_weighted: bool = False
    ) -> None:
        self._sticky_error = StickyError()
        self._decoded = (_DecodedBlock(block, loads, is_weighted) for block in blocks)
        self._current: _DecodedBlock | None = None

    def __iter__(self) -> Iterator[Group]:
        return chain.from_iterable(self._chunks())

    def _advance(self) -> _DecodedBlock | None:
        with self._sticky_error:
            self._current = next(self._decoded, None)
        return self._current

    def _chunks(self) -> Iterator[Iterable[Group]]:
        self._advance()
        while block := self._current:
            yield block.take(block.remaining - 1)
            key, values = next(block.take(1))
            later = self._continuation(block.last)
            skipped: list[bool] = []
            yield [(key, chain(values, chain.from_iterable(later), _refuse_if(skipped)))]
            # Skip the values that `reduce` left unread. If it kept the iterator, reading on must
            # raise an error, and not just end early.
            skipped.extend(True for _ in later)
            self._sticky_error.check()

    def _continuation(self, group: bytes) -> Iterator[Iterator[Any]]:
        """The group's values in the blocks after the current one."""
        while (block := self._advance()) and block.first == group:
            yield next(block.take(1))[1]
            if block.remaining:
                return


def _slices(items: list[Any], starts: Numbers) -> Iterator[Iterable[Any]]:
    if len(items) == len(starts) - 1:
        return zip(items)
    bounds = starts.tolist()
    return map(items.__getitem__, map(slice, bounds, islice(bounds, 1, None)))


def _refuse_if(skipped: list[bool]) -> Iterator[Any]:
    if skipped:
        raise DataError(
            "A key's values can't be read once the call for that key has ended. "
            "Keep list(values) instead."
        )
    yield from ()
