"""JSON objects, of which only the fields that the job names are decoded.

msgspec refuses some JSON that Python's `json` takes, such as NaN, and those rows are left to
Python. The reverse holds only in fields that it skips: it doesn't count their digits, and may
allow them to be nested more deeply.
"""

import operator
import sys
from collections.abc import Callable
from functools import cached_property
from itertools import repeat
from typing import Any

import msgspec
import numpy as np

from happy.columns.arrays import Numbers as Vector
from happy.optimizer.columns import Column, Constant, Numbers, Text, from_objects, object_array
from happy.optimizer.kernels import Kernel, Result, constant

_DEEPEST = 200
_ZEROS_FOR_DIGITS = bytes(48 if 48 <= code <= 57 else 32 for code in range(256))
_decode = msgspec.json.Decoder().decode


class FieldDecoder:
    """Decodes the fields with these names, and skips the rest."""

    def __init__(self, names: set[str]) -> None:
        usable = (name for name in names if name.isprintable() and not {'"', "\\"} & set(name))
        self.slots = {name: f"field{number}" for number, name in enumerate(usable)}

    @cached_property
    def _struct(self) -> Any:
        fields: Any = [(slot, Any, msgspec.UNSET) for slot in self.slots.values()]
        rename = {slot: name for name, slot in self.slots.items()}
        return msgspec.defstruct("Fields", fields, rename=rename, gc=False)

    def decode(self, text: Column, in_full: Callable[[str], Any]) -> Result:
        """`in_full` is the function that the job, or its reader, would have used."""
        if not isinstance(text, Text):
            return None
        lines, structs = text.objects(), list[Any]()
        unsure = np.zeros(len(lines), bool)
        decoded = map(msgspec.json.Decoder(self._struct).decode, lines)
        while len(structs) < len(lines):
            try:
                structs.extend(decoded)
            except (ValueError, RecursionError):
                unsure[len(structs)] = True
                structs.append(self._struct())
        lengths, most_digits = text.lengths, sys.get_int_max_str_digits()
        for row in np.flatnonzero(lengths > 2 * _DEEPEST).tolist():
            unsure[row] |= lines[row].count("[") + lines[row].count("{") > _DEEPEST
        if 0 < most_digits < lengths.max():
            has_long_number = b"0" * most_digits in text.buffer.data.translate(_ZEROS_FOR_DIGITS)
            unsure |= has_long_number & (lengths > most_digits)
        for row in np.flatnonzero(unsure).tolist():
            lines[row] = "{}"
        found = JsonObjects(self.slots, object_array(lines), object_array(structs), in_full)
        return found.holding(frozenset((object(), *(object() for _ in self.slots)))), unsure


class JsonObjects(Column):
    kind = dict

    def __init__(
        self, slots: dict[str, str], lines: Vector, structs: Vector, in_full: Callable[[str], Any]
    ) -> None:
        self._slots, self._lines, self._structs, self._in_full = slots, lines, structs, in_full
        self.size = len(lines)

    def weight(self) -> int:
        return 4 * sum(map(len, self._lines.tolist()))

    def objects(self) -> list[Any]:
        try:
            return list(map(_decode, self._lines.tolist()))
        except ValueError:
            return list(map(self._in_full, self._lines.tolist()))

    def _take(self, rows: Vector) -> Column:
        lines, structs = self._lines.take(rows), self._structs.take(rows)
        return JsonObjects(self._slots, lines, structs, self._in_full)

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
    return np.fromiter(map(operator.is_, values, repeat(msgspec.UNSET)), bool, len(values))


def _item(objects: Column, name: Column) -> Result:
    if not isinstance(objects, JsonObjects) or (values := objects.values(name)) is None:
        return None
    column, bad = objects.column(name, values)
    if column.kind not in (None, msgspec.UnsetType):
        return column, bad
    is_missing = _missing(values)
    return column, is_missing if bad is None else is_missing | bad


def _get(objects: Column, name: Column, default: Column | None = None) -> Result:
    if default is not None and (not isinstance(default, Constant) or default.origins):
        return _item(objects, name)
    if not isinstance(objects, JsonObjects) or (values := objects.values(name)) is None:
        return None
    if msgspec.UnsetType in set(map(type, values)):
        filler = None if default is None else default.value
        values = [filler if value is msgspec.UNSET else value for value in values]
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
