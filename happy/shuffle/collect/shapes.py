"""The shape of a key or value: its type and, in a small container, the shapes of its items.

A shape generates the code that tests a value for that shape, and takes it apart into leaves, such
as strings and numbers. It also turns the lists of those leaves into a column. `(1, {"a": 2.5})` has
the shape of a tuple of an int and a dict, whose only key is "a" and whose value is a float.
"""

from abc import ABC, abstractmethod
from collections.abc import Iterator, Sequence
from datetime import date, datetime
from inspect import getattr_static, isdatadescriptor
from types import NoneType
from typing import Any

import numpy as np

from happy.columns import arrays, lossless
from happy.columns.arrays import Array
from happy.columns.lossless import containers, snapshots
from happy.columns.lossless.snapshots import Snapshots
from happy.shuffle.keys import KeySnapshots
from happy.util.codegen import CaseCode

LeafLists = Iterator[list[Any]]

SCALARS = frozenset({str, bytes, int, float, bool, date, datetime, NoneType})
# A shape may have this many parts. A container costs more, because each one indents the code and
# nests the column, and Python and Arrow both limit how deep that can go.
_BUDGET, _COST_OF_CONTAINER = 72, 6
# If more of a container's parts than this vary in type, a pickle is quicker.
_MOST_MIXED_PARTS = 3


class Shape(ABC):
    """The base of all shapes. `kind` is the type of the values, or `None` if it varies."""

    kind: type | None

    @abstractmethod
    def generate(self, code: CaseCode, item: str) -> None:
        """Add the code that tests the variable named `item`, and keeps its leaves."""

    @abstractmethod
    def column(self, leaf_lists: LeafLists) -> Array:
        """Make the values' column, taking one list for each leaf that `generate` kept."""

    def widened(self, other: "Shape") -> "Shape | None":
        """A shape that covers both, if they differ only in the types of their leaves."""
        return None


class Scalar(Shape):
    """A single leaf, whose type is any of `kinds`."""

    def __init__(self, kinds: frozenset[type], is_key: bool) -> None:
        self._kinds, self._is_key = kinds, is_key
        self.kind = next(iter(kinds)) if len(kinds) == 1 else None

    def generate(self, code: CaseCode, item: str) -> None:
        if self.kind:
            code.require_type(item, self.kind)
        else:
            code.require(f"type({item}) in {code.name(self._kinds)}")
        if self._is_key and float in self._kinds:
            code.require(f"{item} == {item}")  # NaN can't be a key.
        code.keep(item, self._size(item) if self._kinds & {str, bytes} else "")

    def _size(self, item: str) -> str:
        if self._kinds <= {str, bytes, NoneType}:
            return f"len({item})" if self.kind else f"len({item} or '')"
        return f"{item}.__sizeof__()"

    def column(self, leaf_lists: LeafLists) -> Array:
        items = next(leaf_lists)
        return lossless.of_type(items, self.kind) if self.kind else lossless.from_scalars(items)

    def widened(self, other: Shape) -> Shape | None:
        if isinstance(other, Scalar):
            return Scalar(self._kinds | other._kinds, self._is_key)
        return None


class Constant(Scalar):
    """The very same scalar each time, as in `collect(word, 1)`. Its column has a single row."""

    def __init__(self, value: object) -> None:
        super().__init__(frozenset([type(value)]), is_key=False)
        self._value = value

    def generate(self, code: CaseCode, item: str) -> None:
        code.require(f"{item} is {code.name(self._value)}")

    def column(self, leaf_lists: LeafLists) -> Array:
        return lossless.from_scalars([self._value])


class Container(Shape):
    """A tuple or list of a fixed length, or a dict whose keys are `names`, in that order."""

    def __init__(self, kind: type, names: tuple[str, ...], parts: list[Shape]) -> None:
        self.kind: type = kind
        self._names, self._parts = names, parts

    def generate(self, code: CaseCode, item: str) -> None:
        code.require_type(item, self.kind)
        code.require(f"len({item}) == {len(self._parts)}")
        names = self._names
        items = code.unpack_dict(item, names) if names else code.unpack(item, len(self._parts))
        for part, inner in zip(self._parts, items, strict=True):
            part.generate(code, inner)

    def column(self, leaf_lists: LeafLists) -> Array:
        tuples = lossless.struct([part.column(leaf_lists) for part in self._parts])
        if self.kind is dict:
            return containers.wrap(tuples, containers.DICT, self._names)
        if self.kind is list:
            return containers.wrap(tuples, containers.LIST, len(self._parts))
        return tuples

    def widened(self, other: Shape) -> Shape | None:
        if not isinstance(other, Container) or other.kind is not self.kind:
            return None
        parts = widened_each(self._parts, other._parts) if other._names == self._names else None
        if not parts or sum(part.kind is None for part in parts) > _MOST_MIXED_PARTS:
            return None
        return Container(self.kind, self._names, parts)


class Flattened(Shape):
    """A named tuple, dataclass or number that is stored as built-in values (see snapshots.py).

    A value is rebuilt from its class's `trailer`. A key has no trailer, and stays plain.
    """

    def __init__(self, kind: type, contents: Shape, trailer: bytes) -> None:
        self.kind: type = kind
        self._contents, self._trailer = contents, trailer

    def generate(self, code: CaseCode, item: str) -> None:
        code.require_type(item, self.kind)
        flatten = code.name(snapshots.flattener(self.kind))
        self._contents.generate(code, code.assign(f"{flatten}({item})"))

    def column(self, leaf_lists: LeafLists) -> Array:
        flat = self._contents.column(leaf_lists)
        return containers.wrap(flat, containers.OBJECT, self._trailer) if self._trailer else flat

    def widened(self, other: Shape) -> Shape | None:
        if not isinstance(other, Flattened) or other.kind is not self.kind:
            return None
        contents = self._contents.widened(other._contents)
        return contents and Flattened(self.kind, contents, self._trailer)


class NumpyArray(Shape):
    """An array of numbers with a fixed type and dimensions. Its bytes are its one leaf."""

    kind: type = np.ndarray

    def __init__(self, example: Any) -> None:
        self._dtype, self._shape, self._size = example.dtype, example.shape, example.nbytes

    def generate(self, code: CaseCode, item: str) -> None:
        code.require_type(item, self.kind)
        code.require(f"{item}.dtype is {code.name(self._dtype)}")
        code.require(f"{item}.shape == {code.name(self._shape)}")
        if len(self._shape) > 1:
            code.require(f"{item}.flags.c_contiguous")
        code.keep(code.assign(f"{item}.tobytes()"), str(self._size))

    def column(self, leaf_lists: LeafLists) -> Array:
        return containers.of_arrays(next(leaf_lists), self._dtype.char, self._shape)


class Opaque(Shape):
    """Whatever has no other shape. A value is pickled, and a key is made plain if it can be."""

    def __init__(self, kind: type | None, pickler: Snapshots) -> None:
        self.kind, self._pickler = kind, pickler

    def generate(self, code: CaseCode, item: str) -> None:
        if self.kind:
            code.require_type(item, self.kind)
        if isinstance(self._pickler, KeySnapshots):
            prepare, size = code.name(self._pickler.prepare), code.name(_key_size)
        else:
            prepare, size = code.name(self._pickler.take), code.name(len)
        prepared = code.assign(f"{prepare}({item})")
        code.keep(prepared, code.assign(f"{size}({prepared})"))

    def column(self, leaf_lists: LeafLists) -> Array:
        if isinstance(self._pickler, KeySnapshots):
            return lossless.from_scalars(next(leaf_lists))
        return arrays.binary(next(leaf_lists))

    def widened(self, other: Shape) -> Shape | None:
        return self if self.kind in (None, other.kind) else None


def of(item: Any, pickler: Snapshots) -> Shape:
    """The shape of a value or, with `KeySnapshots`, of a key. Raises `DataError` for a bad key."""
    if isinstance(pickler, KeySnapshots) and type(pickler.prepare(item)) is lossless.Pickled:
        return Opaque(type(item), pickler)
    return _ShapeFinder(pickler).shape(item, is_outermost=True) or Opaque(type(item), pickler)


def widened_each(some: list[Shape], others: list[Shape]) -> list[Shape] | None:
    """Each shape widened to cover its counterpart, or `None` if any of them can't be."""
    both = [shape for a, b in zip(some, others, strict=False) if (shape := a.widened(b))]
    return both if len(both) == len(some) == len(others) else None


def covering(shapes: Sequence[Shape], pickler: Snapshots) -> Shape:
    """One shape that covers all of these, which is an opaque one if no other does."""
    common: Shape | None = shapes[0]
    for shape in shapes[1:]:
        common = common and common.widened(shape)
    kinds = {shape.kind for shape in shapes}
    return common or Opaque(kinds.pop() if len(kinds) == 1 else None, pickler)


class _ShapeFinder:
    """A walk through one key or value. It finds `None` for one that has to be opaque."""

    def __init__(self, pickler: Snapshots) -> None:
        self._pickler, self._is_key = pickler, isinstance(pickler, KeySnapshots)
        self._budget = _BUDGET
        self._outlines: set[object] = set()

    def shape(self, item: Any, is_outermost: bool = False) -> Shape | None:
        kind = type(item)
        self._budget -= 1
        if self._budget < 0:
            return None
        if kind in SCALARS:
            return Scalar(frozenset([kind]), self._is_key)
        if kind is tuple or kind is list or kind is dict:
            return self._container(item)
        if kind is np.ndarray:
            fits = snapshots.is_plain_array(item) and item.ndim and item.size
            return NumpyArray(item) if fits and self._is_unlike_others(kind) else None
        # A column of objects may have to become pickles later, without loading their class. That
        # can be done only if the objects are not inside something else.
        return self._flattened(item) if is_outermost or self._is_key else None

    def _container(self, item: Any) -> Shape | None:
        kind = type(item)
        self._budget -= _COST_OF_CONTAINER
        if not 0 < len(item) <= self._budget:
            return None
        names = tuple(item) if kind is dict else ()
        if any(type(name) is not str for name in names):
            return None
        if kind is not tuple and not self._is_unlike_others((names, len(item))):
            return None
        contents = item.values() if kind is dict else item
        parts = [part for part in map(self.shape, contents) if part]
        return Container(kind, names, parts) if len(parts) == len(item) else None

    def _flattened(self, item: Any) -> Shape | None:
        kind = type(item)
        flatten = snapshots.flattener(kind)
        contents = self.shape(flatten(item)) if flatten else None
        if not contents:
            return None
        # Attributes are put back by assignment, which a property would intercept.
        names = vars(item) if flatten is vars else ()
        if any(isdatadescriptor(getattr_static(kind, name, None)) for name in names):
            return None
        return Flattened(kind, contents, b"" if self._is_key else self._pickler.trailer(kind))

    def _is_unlike_others(self, outline: object) -> bool:
        """Whether no earlier mutable part has this outline.

        Two parts that look alike may be one object, and only a pickle would keep them so.
        """
        is_new = outline not in self._outlines
        self._outlines.add(outline)
        return is_new


def _key_size(key: Any) -> int:
    size = 0
    for item in key if type(key) is tuple else (key,):
        size += _key_size(item) if type(item) is tuple else item.__sizeof__()
    return size
