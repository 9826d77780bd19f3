"""Whether text is in a set, such as one of stop words, without making a string of each row."""

import numpy as np

from happy.columns.arrays import Numbers as Vector
from happy.optimizer.building import from_objects
from happy.optimizer.columns import Column, Constant, Numbers, Text
from happy.optimizer.kernels import Result

_MOST_MEMBERS = 1 << 15
_MOST_TABLES = 16
_FIRST_BYTES = np.array([(1 << 8 * count) - 1 for count in range(8)], np.uint64)
_MIXER = np.uint64(0x9E3779B97F4A7C15)
_EMPTY, _CROWDED = np.uint64((1 << 64) - 1), np.uint64((1 << 64) - 2)


def _tags(text: Text) -> Vector:
    """A number for each string, of its length up to 8 and its first 7 bytes."""
    lengths = np.minimum(text.lengths, 8)
    tags: Vector = text.buffer.words[text.starts] & _FIRST_BYTES.take(lengths, mode="clip")
    tags |= lengths.view(np.uint64) << 56
    return tags


class _Table:
    """A hash table of tags, with one in each slot. Python settles what that leaves open."""

    def __init__(self, members: Text) -> None:
        self._shift = 64 - (32 * len(members)).bit_length()
        self._tags = np.full(1 << 64 - self._shift, _EMPTY)
        tags = _tags(members)
        slots = self._slots(tags)
        self._tags[slots] = tags
        self._tags[slots[(self._tags[slots] != tags) | (members.lengths > 7)]] = _CROWDED

    def _slots(self, tags: Vector) -> Vector:
        slots: Vector = (tags * _MIXER >> self._shift).view(np.int64)
        return slots

    def contains(self, text: Text) -> Result:
        found = self._tags.take(self._slots(tags := _tags(text)))
        return Numbers(found == tags), found == _CROWDED


class Lookups:
    """Keeps a table for each set that it is asked about. The sets must not change meanwhile."""

    def __init__(self) -> None:
        self._tables: dict[int, tuple[object, _Table | None]] = {}

    def contains(self, members: Column, text: Column) -> Result:
        if not (isinstance(members, Constant) and isinstance(text, Text)):
            return None
        if members.kind not in (set, frozenset, dict, tuple, list):
            return None
        if id(given := members.value) not in self._tables:
            if len(self._tables) >= _MOST_TABLES:
                self._tables.clear()
            column = from_objects(list(given))[0] if len(given) <= _MOST_MEMBERS else None
            self._tables[id(given)] = given, _Table(column) if isinstance(column, Text) else None
        table = self._tables[id(given)][1]
        return table.contains(text) if table else None
