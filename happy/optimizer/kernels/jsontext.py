"""JSON objects, of which only the fields that the job names are decoded.

msgspec refuses some JSON that Python's `json` takes, such as NaN, and those rows are left to
Python. The reverse holds only in fields that it skips: it doesn't check the size of their numbers,
and may allow them to be nested more deeply.
"""

import importlib
import json
import operator
import sys
from collections.abc import Callable, Iterator
from functools import cache, cached_property
from itertools import repeat
from typing import Any

import numpy as np

import happy.json
from happy.columns.arrays import Numbers as Vector
from happy.optimizer.building import from_objects
from happy.optimizer.columns import Column, Constant, Numbers, Text, object_array
from happy.optimizer.kernels import Kernel, Result, constant

_DEEPEST = 200
_DIGIT_STRIDE, _SAMPLED_DIGITS = 16, 12  # A run of 200 digits shows as that many in a sample.


@cache
def _msgspec() -> Any:
    """It is imported late, since every task loads this module and most have no JSON."""
    return importlib.import_module("msgspec")


def is_decoder(function: Any) -> bool:
    """These agree on all JSON that msgspec takes."""
    of_ujson = getattr(sys.modules.get("ujson"), "loads", json.loads)
    return any(function is each for each in (json.loads, happy.json.decode, of_ujson))


class FieldDecoder:
    """Decodes the fields with these names, and skips the rest."""

    def __init__(self, names: set[str]) -> None:
        usable = (name for name in names if name.isprintable() and not {'"', "\\"} & set(name))
        self.slots = {name: f"field{number}" for number, name in enumerate(usable)}

    @cached_property
    def _struct(self) -> Any:
        fields: Any = [(slot, Any, _msgspec().UNSET) for slot in self.slots.values()]
        rename = {slot: name for name, slot in self.slots.items()}
        return _msgspec().defstruct("Fields", fields, rename=rename, gc=False)

    def decode(self, text: Column, in_full: Callable[[str], Any]) -> Result:
        """`in_full` is the function that the job, or its reader, would have used."""
        if not isinstance(text, Text):
            return None
        decoder, unsure = _msgspec().json.Decoder(self._struct), np.zeros(len(text), bool)
        if (structs := _all_at_once(decoder, text)) is None:
            structs, decoded = [], map(decoder.decode, text.objects())
            while len(structs) < len(text):
                try:
                    structs.extend(decoded)
                except (ValueError, RecursionError):
                    unsure[len(structs)] = True
                    structs.append(self._struct())
        for row, line in _some(text, np.flatnonzero(text.lengths > 2 * _DEEPEST)):
            unsure[row] |= line.count("[") + line.count("{") > _DEEPEST
        for row, line in _some(text, _with_large_numbers(text, in_full is happy.json.decode)):
            try:
                _msgspec().json.decode(line)
            except (ValueError, RecursionError):
                unsure[row] = True
        found = JsonObjects(self.slots, text, unsure, object_array(structs), in_full)
        return found.holding(frozenset((object(), *(object() for _ in self.slots)))), unsure


def _all_at_once(decoder: Any, text: Text) -> list[Any] | None:
    """Each row's object, or `None` unless every row is just one.

    msgspec looks for objects and not for lines. But nothing valid has a line break between `}` and
    `{`, so no object can span rows that start and end with those.
    """
    codes = text.buffer.codes
    if ((codes[text.starts] != ord("{")) | (codes[text.ends - 1] != ord("}"))).any():
        return None
    try:
        structs: list[Any] = decoder.decode_lines(text.ended_by(ord("\n"))[0].data)
    except (ValueError, RecursionError):
        return None
    return structs if len(structs) == len(text) and text.lengths.all() else None


def _some(text: Text, rows: Vector) -> Iterator[tuple[int, str]]:
    return zip(rows.tolist(), text.take(rows).objects(), strict=True)


def _with_large_numbers(text: Text, checks_floats: bool) -> Vector:
    """The rows that may have a number of hundreds of digits or, if asked, a huge exponent."""
    codes = text.buffer.codes
    if b"\1" * _SAMPLED_DIGITS in (codes[::_DIGIT_STRIDE] - ord("0") < 10).tobytes():
        return np.arange(len(text))
    places = np.flatnonzero(codes | 32 == ord("e")) if checks_floats else np.empty(0, int)
    places = places[codes[places - 1] - ord("0") < 10]
    places += codes[places + 1] == ord("+")
    for step in (1, 2, 3):
        places = places[codes[places + step] - ord("0") < 10]
    return np.flatnonzero(places.searchsorted(text.starts) != places.searchsorted(text.ends))


class JsonObjects(Column):
    """The objects of some `lines`. Those that are `unread` stand for empty ones."""

    kind = dict

    def __init__(
        self,
        slots: dict[str, str],
        lines: Column,
        unread: Vector,
        structs: Vector,
        in_full: Callable[[str], Any],
    ) -> None:
        self._slots, self._lines, self._unread = slots, lines, unread
        self._structs, self._in_full, self.size = structs, in_full, len(lines)

    def weight(self) -> int:
        return 4 * self._lines.weight()

    def objects(self) -> list[Any]:
        lines = self._lines.objects()
        for row in np.flatnonzero(self._unread).tolist():
            lines[row] = "{}"
        try:
            return list(map(_msgspec().json.Decoder().decode, lines))
        except ValueError:
            return list(map(self._in_full, lines))

    def _take(self, rows: Vector) -> Column:
        unread, structs = self._unread.take(rows), self._structs.take(rows)
        return JsonObjects(self._slots, self._lines.take(rows), unread, structs, self._in_full)

    def values(self, name: Column) -> list[Any] | None:
        """A field's values, with `UNSET` where it is missing."""
        if (slot := self._slots.get(constant(name, str))) is None:
            return None
        return list(map(operator.attrgetter(slot), self._structs.tolist()))

    def column(self, name: Column, values: list[Any]) -> tuple[Column, Vector | None]:
        column, bad = from_objects(values)
        if column.origins:
            # Each field has one of the object's tokens, so that two may be put in one value.
            number = list(self._slots).index(constant(name, str))
            column.origins = frozenset([sorted(self.origins, key=id)[number]])
        return column, bad


def _missing(values: list[Any]) -> Vector:
    return np.fromiter(map(operator.is_, values, repeat(_msgspec().UNSET)), bool, len(values))


def _item(objects: Column, name: Column) -> Result:
    if not isinstance(objects, JsonObjects) or (values := objects.values(name)) is None:
        return None
    column, bad = objects.column(name, values)
    if column.kind not in (None, _msgspec().UnsetType):
        return column, bad
    is_missing = _missing(values)
    return column, is_missing if bad is None else is_missing | bad


def _get(objects: Column, name: Column, default: Column | None = None) -> Result:
    if default is not None and (not isinstance(default, Constant) or default.origins):
        return _item(objects, name)
    if not isinstance(objects, JsonObjects) or (values := objects.values(name)) is None:
        return None
    if _msgspec().UnsetType in set(map(type, values)):
        filler = None if default is None else default.value
        unset = _msgspec().UNSET
        values = [filler if value is unset else value for value in values]
    return objects.column(name, values)


def _contains(objects: Column, name: Column) -> Result:
    if not isinstance(objects, JsonObjects) or (values := objects.values(name)) is None:
        return None
    return Numbers(~_missing(values)), None


KERNELS: list[tuple[Any, Kernel]] = [
    (operator.getitem, _item),
    (dict.get, _get),
    (operator.contains, _contains),
]
