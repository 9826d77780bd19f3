"""Applies a pure function to columns: by a kernel if one is sure, and otherwise by Python."""

import csv
import functools
import inspect
import math
import operator
from collections.abc import Callable, Iterator, Sequence
from itertools import islice
from types import FunctionType, MethodDescriptorType
from typing import Any, NamedTuple

import numpy as np

from happy.columns import arrays, lossless
from happy.columns.arrays import Numbers as Vector
from happy.optimizer import building, columns
from happy.optimizer.analysis import purity
from happy.optimizer.analysis.source import Refusal
from happy.optimizer.columns import Coded, Column, Constant, Lists, Numbers, Record, Text
from happy.optimizer.kernels import (
    Kernel,
    containers,
    either,
    jsontext,
    jsonwriting,
    lookups,
    matching,
    numbers,
    splitting,
    text,
)
from happy.shuffle import repeats

# A result, and the rows for which the function raised, if there are any. Those have some other
# row's value.
Applied = tuple[Column, Vector | None]

_FEWEST_ROWS_TO_HASH = 64
_LONGEST_TEXT_TO_HASH = 48  # on average, in bytes. Longer text seldom repeats.
_SAMPLE_ROWS = 8
_MOST_REPEATS = 1 << 10
_MOST_ITEMS = 1 << 19

_KERNELS: dict[Any, list[Kernel]] = {}
for _module in (numbers, text, splitting, containers, jsontext, matching):
    for _function, _kernel in _module.KERNELS:
        _KERNELS.setdefault(_function, []).append(_kernel)


class Member(NamedTuple):
    """Stands for a function that reads an attribute of its first argument, or calls a method."""

    name: str
    is_called: bool


class Operations:
    """`watched` is put round the calls that Python makes, so that each is a sign of progress."""

    def __init__(self, fields: set[str], watched: Callable[[Iterator[Any]], Iterator[Any]]) -> None:
        self.json = jsontext.FieldDecoder(fields)
        self._lookups, self._watched = lookups.Lookups(), watched

    def apply(self, function: Any, given: Sequence[Column], names: tuple[str, ...] = ()) -> Applied:
        """The last arguments are passed under `names`. An iterator is returned as a list."""
        size = len(given[0])
        varying = [each for each in given if not isinstance(each, Constant)]
        for each in varying:
            if isinstance(each, Coded):
                return self._on_branches(function, given, names, each, len(varying) == 1)
        if isinstance(function, Member):
            if isinstance(record := given[0], Record) and not function.is_called:  # noqa: SIM102
                if record.kind is not dict and function.name in record.names:
                    return record.field(record.names.index(function.name)), None
            function = _member_of(given[0].kind, function)
        if not varying:
            return self._once(function, given, names)
        if not (found := self._by_kernel(function, given, names)):
            return self._by_python(function, given, names)
        result, unsure = found
        if unsure is None or not unsure.any():
            return result, None
        if unsure.all():
            return self._by_python(function, given, names)
        rows, sure = np.flatnonzero(unsure), np.flatnonzero(~unsure)
        settled, bad = self._by_python(function, [each.take(rows) for each in given], names)
        pieces = [(sure, result.take(sure), None), (rows, settled, bad)]
        return _together(pieces, size)

    def _by_kernel(self, function: Any, given: Sequence[Column], names: Any) -> Applied | None:
        if function is csv.reader and names == ("delimiter",)[: len(given) - 1]:
            return splitting.csv_rows(*given) if len(given) == len(names) + 1 else None
        if names:
            return None
        if len(given) == 1 and jsontext.is_decoder(function):
            return self.json.decode(given[0], function)
        if function is operator.contains and (found := self._lookups.contains(*given)):
            return found
        if len(given) == 1 and (found := jsonwriting.encoded(function, given[0], self.apply)):
            return found
        for kernel in _KERNELS.get(function, ()):
            if _accepts(kernel, len(given)) and (found := kernel(*given)):
                return found
        return None

    def _on_branches(
        self, function: Any, given: Sequence[Column], names: Any, coded: Coded, is_alone: bool
    ) -> Applied:
        pieces = []
        for rows, part, codes in coded.branches():
            if by_value := is_alone and len(part) < len(codes):
                is_used = np.bincount(codes, minlength=len(part)) > 0
                used, codes = np.flatnonzero(is_used), (np.cumsum(is_used) - 1).take(codes)
            own = part.take(used if by_value else codes)
            others = rows[: len(own)]
            arguments = [own if each is coded else each.take(others) for each in given]
            applied = self.apply(function, arguments, names)
            pieces.append((rows, *(_expanded(applied, codes) if by_value else applied)))
        return _together(pieces, len(coded))

    def _once(self, function: Any, given: Sequence[Column], names: tuple[str, ...]) -> Applied:
        size = len(given[0])
        [value], bad = self._call(function, [[each.value] for each in given], names)  # type: ignore[attr-defined]
        if bad is not None or (type(value) is float and value != value):
            return Constant(None, size), np.ones(size, bool)
        is_steady = type(value) is type or purity.is_scalar(type(value))
        return Constant(value, size).holding(frozenset([] if is_steady else [object()])), None

    def _by_python(self, function: Any, given: Sequence[Column], names: Any) -> Applied:
        varying = [each for each in given if not isinstance(each, Constant)]
        _check_growth(function, given)
        if (codes := _codes_of_equal_rows(varying)) is not None:
            firsts = repeats.first_rows(codes)
            given = [each.take(firsts) for each in given]
        values, bad = self._call(function, [each.objects() for each in given], names)
        result, is_nan = building.from_objects(values)
        if result.origins:
            inner = [each if function is dict else _Contents(each) for each in given]
            columns.apart(inner)
            result.holding(frozenset().union(*(each.origins for each in given)))
        applied = result, either(bad, is_nan)
        return applied if codes is None else _expanded(applied, codes)

    def _call(self, function: Any, arguments: list[list[Any]], names: Any) -> tuple[Any, Any]:
        size, results, failed = len(arguments[0]), list[Any](), []
        calls: Iterator[Any] = map(
            _with_keywords(function, names) if names else function, *arguments
        )
        if getattr(function, "__name__", "") in purity.GIVE_ITERATORS:
            calls = map(_lister(), calls)
        calls = self._watched(calls)
        for end in (min(_SAMPLE_ROWS, size), size):
            while len(results) < end:
                try:
                    results.extend(calls if end == size else islice(calls, end - len(results)))
                    if len(results) < end:  # The function raised `StopIteration`.
                        raise ValueError
                except columns.TooLarge:
                    raise
                except Exception:
                    failed.append(len(results))
                    results.append(None)
            if end < size:
                columns.check_size(sum(map(_size_of, results)) * size / end / 4)
        if any(hasattr(kind, "__next__") for kind in set(map(type, results))):
            raise Refusal("it makes an iterator, which can be read only once")
        if not failed:
            return results, None
        bad = np.zeros(size, bool)
        bad[failed] = True
        for row in failed:
            results[row] = results[bad.argmin()]
        return results, bad


def _check_growth(function: Any, given: Sequence[Column]) -> None:
    """A dirty number must not fill the memory, in a record that Python might never reach."""
    if function in (operator.pow, pow, operator.lshift):
        sizes = given[1:2]
    elif function is operator.mul and any(hasattr(each.kind, "__len__") for each in given):
        sizes = given
    else:
        return
    if any(max(each.objects()) > _MOST_REPEATS for each in sizes if each.kind is int):
        raise Refusal("it repeats or raises something by a large number")


def _lister() -> Callable[[Iterator[Any]], list[Any]]:
    """Like `list`, but with a limit on all the lists together. Combinations may be billions."""
    room = _MOST_ITEMS

    def listed(items: Iterator[Any]) -> list[Any]:
        nonlocal room
        room -= len(found := list(islice(items, room)))
        columns.check_size(0 if room else math.inf)
        return found

    return listed


def _size_of(value: Any) -> int:
    return 0 if isinstance(value, type) else int(value.__sizeof__())


class _Contents(Column):
    """Has the origins of what is inside a column's values, which a function may take out."""

    def __init__(self, column: Column) -> None:
        is_flat_record = isinstance(column, Record) and not any(f.origins for f in column.fields())
        if isinstance(column, Lists):
            self.origins = column.items.origins
        elif not is_flat_record and not isinstance(column, columns.Objects | Constant):
            self.origins = column.origins


@functools.cache
def _accepts(kernel: Kernel, count: int) -> bool:
    try:
        inspect.signature(kernel).bind(*range(count))
    except TypeError:
        return False
    return True


def _member_of(kind: type, member: Member) -> Any:
    if not purity.is_pure_attribute(member.name):
        raise Refusal(f"{member.name} may change its object")
    if not member.is_called:
        return operator.attrgetter(member.name)
    if type(method := inspect.getattr_static(kind, member.name, None)) in _METHOD_TYPES:
        return method
    return lambda owner, *given, **named: getattr(owner, member.name)(*given, **named)


_METHOD_TYPES = (MethodDescriptorType, FunctionType)


def _with_keywords(function: Any, names: tuple[str, ...]) -> Callable[..., Any]:
    count = len(names)
    return lambda *all: function(*all[:-count], **dict(zip(names, all[-count:], strict=True)))


def _codes_of_equal_rows(given: Sequence[Column]) -> Vector | None:
    """A number for each row, the same wherever all the columns are, if that is cheap to find."""
    hashed, waiting = [], list(given)
    for each in waiting:
        if len(each) < _FEWEST_ROWS_TO_HASH:
            return None
        if isinstance(each, Numbers):  # By their bits, 0.0 and -0.0 differ.
            hashed.append(arrays.wrap(each.values.view(f"u{each.values.itemsize}")))
        elif isinstance(each, Text) and each.weight() <= _LONGEST_TEXT_TO_HASH * len(each):
            hashed.append(each.to_arrow())
        elif isinstance(each, Record) and each.kind in (tuple, list):
            waiting += [field for field in each.fields() if not isinstance(field, Constant)]
        else:
            return None
    if not hashed:
        return None
    return repeats.find([lossless.struct(hashed) if len(hashed) > 1 else hashed[0]])[0]


def _expanded(applied: Applied, codes: Vector) -> Applied:
    """A result for each row, from those for each distinct row."""
    result, bad = applied
    codes = codes.astype(np.int64, copy=False)
    result = Coded([result], codes) if isinstance(result, columns.Objects) else result.take(codes)
    return result, None if bad is None else bad.take(codes)


def _together(pieces: Sequence[tuple[Vector, Column, Vector | None]], size: int) -> Applied:
    bad, good = np.zeros(size, bool), []
    for rows, column, own_bad in pieces:
        if own_bad is not None:
            bad[rows] = own_bad
        if own_bad is None or not own_bad.all():
            good.append((rows, column))
    return building.scattered(good, size) if good else Constant(
        None, size
    ), bad if bad.any() else None
