"""The forms in which a variable holds a value for each row.

Every column stands for exact Python objects, which `objects` makes. Apart from `Coded`, all those
of one column are of one type, its `kind`. No column holds a NaN, since whether two NaNs compare
equal inside a container depends on their identity.
"""

from collections.abc import Callable, Iterator, Sequence
from itertools import repeat
from typing import Any, Self

import numpy as np

from happy.columns import arrays, lossless
from happy.columns.arrays import Array
from happy.columns.arrays import Numbers as Vector
from happy.columns.dicts import as_dicts
from happy.optimizer.analysis.source import Refusal
from happy.optimizer.buffers import MARGIN, Buffer

_MOST_BYTES = 8 << 20
_KINDS = {"b": bool, "i": int, "f": float}


class TooLarge(Refusal):
    pass


def check_size(size: float) -> None:
    """Python makes one record's values at a time, and columns those of a whole batch."""
    if size > _MOST_BYTES:
        raise TooLarge("its values for many records at once would take too much memory")


class Column:
    """`origins` has a token for each list or dict that the values may hold.

    A column makes new objects each time that it is asked. So two columns with a token in common
    must not be put in one value, where Python would have had a single object in both places.
    """

    kind: Any
    size: int
    origins: frozenset[object] = frozenset()

    def __len__(self) -> int:
        return self.size

    def take(self, rows: Vector) -> "Column":
        taken = self._take(rows)
        taken.origins = self.origins
        return taken

    def holding(self, origins: frozenset[object]) -> Self:
        if origins:
            self.origins = self.origins | origins
        return self

    def weight(self) -> int:
        """About how many bytes the objects would take, beyond a few for each row."""
        return 0

    def objects(self) -> list[Any]:
        raise NotImplementedError

    def _take(self, rows: Vector) -> "Column":
        raise NotImplementedError


class Constant(Column):
    """One object, of any type, in every row."""

    def __init__(self, value: Any, size: int) -> None:
        self.value, self.size, self.kind = value, size, type(value)

    def objects(self) -> list[Any]:
        return [self.value] * self.size

    def _take(self, rows: Vector) -> Column:
        return Constant(self.value, len(rows))


class Numbers(Column):
    """Booleans, integers of up to 64 bits, or floats."""

    def __init__(self, values: Vector) -> None:
        self.values, self.size, self.kind = values, len(values), _KINDS[values.dtype.kind]

    def objects(self) -> list[Any]:
        found: list[Any] = self.values.tolist()
        return found

    def _take(self, rows: Vector) -> Column:
        return Numbers(self.values.take(rows))


class Text(Column):
    """Strings as ranges of a buffer of UTF-8, in any order. Cutting them up copies nothing."""

    kind = str

    def __init__(self, buffer: Buffer, starts: Vector, ends: Vector) -> None:
        self.buffer, self.starts, self.ends, self.size = buffer, starts, ends, len(starts)

    @staticmethod
    def from_arrow(array: Array) -> "Text":
        data, offsets = arrays.parts(array)
        offsets = offsets + MARGIN
        return Text(Buffer(data.data), offsets[:-1], offsets[1:])

    @staticmethod
    def from_terminated(array: Array) -> "Text":
        text = Text.from_arrow(array)
        return Text(text.buffer, text.starts, text.ends - 1)

    @property
    def lengths(self) -> Vector:
        """In bytes."""
        lengths: Vector = self.ends - self.starts
        return lengths

    def weight(self) -> int:
        return int(self.lengths.sum())

    def to_arrow(self) -> Array:
        """As large binary."""
        return arrays.ranges(self.buffer.data, self.starts, self.ends)

    def terminated(self) -> Array | None:
        """As the shuffle's text, unless a string may have a zero byte."""
        return None if self.buffer.has_zero else arrays.rows(*self.ended_by(0), lossless.TEXT)

    def ended_by(self, byte: int) -> tuple[Vector, Vector]:
        """The strings end to end, with this byte after each, and their offsets."""
        starts, ends = self.starts, self.ends + 1
        if self.size > 1 and starts[-1] == ends[-2] and np.array_equal(starts[1:], ends[:-1]):
            data = self.buffer.codes[starts[0] : ends[-1]]  # They lie like that already.
            offsets = np.append(starts, ends[-1]) - starts[0]
        else:
            data, offsets = arrays.parts(arrays.ranges(self.buffer.data, starts, ends))
        data = data if data.flags.writeable else data.copy()
        data[offsets[1:] - 1] = byte
        return data, offsets

    def objects(self) -> list[Any]:
        if self.size > 16 and (array := self.terminated()) is not None:
            return lossless.to_list(array)
        data, bounds = self.buffer.data, map(slice, self.starts.tolist(), self.ends.tolist())
        return list(map(bytes.decode, map(data.__getitem__, bounds)))

    def _take(self, rows: Vector) -> Column:
        return Text(self.buffer, self.starts.take(rows), self.ends.take(rows))


class Objects(Column):
    """Python's own objects, in a NumPy array."""

    def __init__(self, values: Vector, kind: type) -> None:
        self.values, self.size, self.kind = values, len(values), kind

    def weight(self) -> int:
        if self.kind is not int and not hasattr(self.kind, "__len__"):
            return 0
        return sum(map(self.kind.__sizeof__, self.values.tolist()))

    def objects(self) -> list[Any]:
        found: list[Any] = self.values.tolist()
        return found

    def _take(self, rows: Vector) -> Column:
        return Objects(self.values.take(rows), self.kind)


Field = Column | Callable[[], Column]


class Record(Column):
    """Tuples or lists of one length, dicts with the same `names`, or instances of a record class.

    A field may be a function that makes its column, so that those which aren't used cost nothing.
    """

    def __init__(
        self, kind: type, fields: Sequence[Field], size: int, names: tuple[str, ...] = ()
    ) -> None:
        self.kind, self._fields, self.size, self.names = kind, list(fields), size, names
        self.width = len(fields)

    @staticmethod
    def of(kind: type, fields: list[Column], size: int, names: tuple[str, ...] = ()) -> "Record":
        own = frozenset([] if issubclass(kind, tuple) else [object()])
        return Record(kind, fields, size, names).holding(own | apart(fields))

    def field(self, index: int) -> Column:
        if not isinstance(found := self._fields[index], Column):
            found = self._fields[index] = found()
        return found

    def fields(self) -> list[Column]:
        return list(map(self.field, range(self.width)))

    def weight(self) -> int:
        return sum(each.weight() for each in self.fields())

    def objects(self) -> list[Any]:
        fields = [each.objects() for each in self.fields()]
        if self.kind is dict and fields:
            return as_dicts(list(self.names), fields, self.size)
        rows = zip(*fields, strict=True) if fields else repeat((), self.size)
        if self.kind in (tuple, list, dict):
            return list(rows if self.kind is tuple else map(self.kind, rows))
        return [self.kind(**dict(zip(self.names, row, strict=True))) for row in rows]

    def _take(self, rows: Vector) -> Column:
        fields = [lambda n=index: self.field(n).take(rows) for index in range(self.width)]
        return Record(self.kind, fields, len(rows), self.names)


class Lists(Column):
    """Lists of any lengths: row `i` has the `items` from `starts[i]` up to `ends[i]`.

    With `within`, the items are the pieces of a whole buffer, to be cut to each row's own text.
    """

    kind: Any = list

    def __init__(
        self, items: Column, starts: Vector, ends: Vector, within: Text | None = None
    ) -> None:
        self.items, self.starts, self.ends, self.within = items, starts, ends, within
        self.size, self.origins = len(starts), items.origins | {object()}

    @staticmethod
    def of(items: Column, lengths: Vector) -> "Lists":
        offsets = arrays.offsets_for(lengths)
        return Lists(items, offsets[:-1], offsets[1:])

    @property
    def lengths(self) -> Vector:
        lengths: Vector = self.ends - self.starts
        return lengths

    def pick(self, indices: Vector | None, rows: Vector | None = None) -> Column:
        """The items at these indices, which belong to these rows. `None` stands for all."""
        items = self.items if indices is None else self.items.take(indices)
        if self.within is None or not isinstance(items, Text):
            return items
        starts, ends = self.within.starts, self.within.ends
        if rows is not None:
            starts, ends = starts.take(rows), ends.take(rows)
        ends = np.minimum(items.ends, ends)
        return Text(items.buffer, np.minimum(np.maximum(items.starts, starts), ends), ends)

    def nth(self, number: int, rows: Vector) -> Column:
        """That item of each of these rows, which must all have one."""
        return self.pick(self.starts.take(rows) + number, rows)

    def flattened(self) -> tuple[Vector, Column]:
        """The row of each item, and the items."""
        lengths = self.lengths
        check_size(8 * (total := int(lengths.sum())))
        rows = np.repeat(np.arange(self.size), lengths)
        if total == len(self.items) and np.array_equal(self.starts[1:], self.ends[:-1]):
            return rows, self.pick(None, rows)
        shifts = self.ends - np.cumsum(lengths)
        return rows, self.pick(shifts.take(rows) + np.arange(total), rows)

    def weight(self) -> int:
        each = 8 + self.items.weight() // max(len(self.items), 1)
        return each * int(self.lengths.sum())

    def objects(self) -> list[Any]:
        if self.items.origins:
            raise Refusal("it builds a list of lists or dicts")
        items, bounds = self.flattened()[1].objects(), arrays.offsets_for(self.lengths).tolist()
        return list(map(items.__getitem__, map(slice, bounds, bounds[1:])))

    def _take(self, rows: Vector) -> Column:
        within: Any = self.within.take(rows) if self.within else None
        return Lists(self.items, self.starts.take(rows), self.ends.take(rows), within)


class Coded(Column):
    """Row `i` is row `codes[i]` of the `parts` laid end to end.

    This serves both for values of several types, and for values that often repeat.
    """

    kind = None

    def __init__(self, parts: list[Column], codes: Vector) -> None:
        self.parts, self.codes, self.size = parts, codes, len(codes)
        self.origins = frozenset().union(*(part.origins for part in parts))

    def branches(self) -> Iterator[tuple[Vector, Column, Vector]]:
        """Each part that is used, between the rows that use it and their codes in it."""
        if len(self.parts) == 1:
            yield np.arange(self.size), self.parts[0], self.codes
            return
        start = 0
        for part in self.parts:
            rows = np.flatnonzero((self.codes >= start) & (self.codes < start + len(part)))
            if len(rows):
                yield rows, part, self.codes.take(rows) - start
            start += len(part)

    def weight(self) -> int:
        if not any(part.weight() for part in self.parts):
            return 0
        return sum(part.take(codes).weight() for _, part, codes in self.branches())

    def objects(self) -> list[Any]:
        found = np.empty(self.size, object)
        for rows, part, codes in self.branches():
            if len(part) < len(codes) and not part.origins:
                found[rows] = object_array(part.objects()).take(codes)
            else:
                found[rows] = object_array(part.take(codes).objects())
        listed: list[Any] = found.tolist()
        return listed

    def _take(self, rows: Vector) -> Column:
        return Coded(self.parts, self.codes.take(rows))


def apart(columns: Sequence[Column]) -> frozenset[object]:
    """The origins of columns that are to be put in one value."""
    origins: frozenset[object] = frozenset().union(*(each.origins for each in columns))
    if len(origins) < sum(len(each.origins) for each in columns):
        raise Refusal("one list or dict may be in two places of a value")
    return origins


def object_array(items: list[Any]) -> Vector:
    return np.fromiter(items, object, len(items))
