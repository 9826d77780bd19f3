"""Matches a regular expression that is a plain sequence of steps (analysis/patterns.py).

Only the first way that Python would try is tried, in which each run is as long as it can be, or as
short if it is lazy. Where that fails, Python may still find another, so the row is left to it.
"""

import functools
import operator
import re
from functools import partial
from typing import Any

import numpy as np

from happy.columns.arrays import Numbers as Vector
from happy.optimizer.analysis import patterns
from happy.optimizer.analysis.patterns import Edge, Run, Step
from happy.optimizer.buffers import Buffer
from happy.optimizer.columns import Column, Constant, Record, Text
from happy.optimizer.kernels import Kernel, Result, constant
from happy.optimizer.kernels.text import beyond_ascii, has_at

_EVERY_BYTE = 0x0101010101010101
_LONGEST_RUN = 1024


class Matches(Column):
    """What `find` gives for each row of the text. `groups` has the text of each group."""

    kind = re.Match

    def __init__(self, find: Any, text: Column, groups: Record) -> None:
        self._find, self._text, self.groups, self.size = find, text, groups, len(text)
        self.pattern: re.Pattern[str] = find.__self__

    def objects(self) -> list[Any]:
        return list(map(self._find, self._text.objects()))

    def _take(self, rows: Vector) -> Column:
        groups: Any = self.groups.take(rows)
        return Matches(self._find, self._text.take(rows), groups)


def _match(method: str, pattern: Column, text: Column) -> Result:
    try:
        compiled = constant(pattern, re.Pattern) or re.compile(constant(pattern, str))
    except (re.error, TypeError):
        return None
    if not isinstance(text, Text) or (steps := patterns.steps_of(compiled)) is None:
        return None
    steps = (*steps, patterns.END) if method == "fullmatch" else steps
    starts = text.starts
    if method == "search" and (first := patterns.literal_after(steps, -1)):
        starts = _next_place(text.buffer, first, starts, text.ends)
    edges, is_matched = _follow(steps, text.buffer, starts, text.ends)
    groups = [Text(text.buffer, *edges[number]) for number in range(compiled.groups + 1)]
    wide = beyond_ascii(text)
    found = Matches(getattr(compiled, method), text, Record(tuple, groups, len(text)))
    return found, ~is_matched if wide is None else wide | ~is_matched


def _next_place(buffer: Buffer, literal: bytes, starts: Vector, ends: Vector) -> Vector:
    places = np.append(buffer.find(literal), len(buffer.data))
    found: Vector = np.minimum(places.take(places.searchsorted(starts)), ends)
    return found


def _follow(
    steps: tuple[Step, ...], buffer: Buffer, starts: Vector, ends: Vector
) -> tuple[dict[int, list[Vector]], Vector]:
    """Where each group starts and ends, and which rows have matched."""
    classes = tuple(dict.fromkeys(step.members for step in steps if isinstance(step, Run)))
    outside = Buffer(buffer.data.translate(_outsiders(classes)), is_padded=True).words
    at, edges, is_matched = starts, {0: [starts]}, np.ones(len(starts), bool)
    for index, step in enumerate(steps):
        if isinstance(step, Edge):
            edges.setdefault(step.group, []).append(at)
        elif isinstance(step, bytes):
            is_matched &= has_at(buffer, at, step) & (at + len(step) <= ends)
            at = np.minimum(at + len(step), ends)
        elif isinstance(step, Run):
            limits = np.minimum(ends, at + step.most) if step.most < 1 << 31 else ends
            after = patterns.literal_after(steps, index)
            shortest = np.minimum(at + step.least, limits)
            if step.is_lazy:
                stops = _next_place(buffer, after, shortest, ends) if after else shortest
                limits = np.minimum(limits, stops)
            stops = _run_ends(outside, _EVERY_BYTE << classes.index(step.members), at, limits)
            is_matched &= stops - at < _LONGEST_RUN
            # In `"(\S+)"` the run takes the quote too. Python's next try is to give it back.
            if after and after[0] in step.members and not step.is_lazy:
                stops -= (stops > at) & ((buffer.codes.take(stops) != after[0]) | (stops == ends))
            is_matched &= stops - at >= step.least
            at = stops
        elif step == patterns.END:
            is_matched &= at == ends
    edges[0].append(at)
    return edges, is_matched


@functools.lru_cache(64)
def _outsiders(classes: tuple[frozenset[int], ...]) -> bytes:
    """A table that gives each byte a bit for each class that it is not in."""
    return bytes(
        sum((code not in members) << bit for bit, members in enumerate(classes))
        for code in range(256)
    )


def _run_ends(outside: Vector, mask: int, starts: Vector, limits: Vector) -> Vector:
    """The first place from each start that has the mask's bit. It looks at 8 bytes at a time."""
    ends, rows = starts.copy(), None
    for _ in range(_LONGEST_RUN // 8):
        at = ends if rows is None else ends.take(rows)
        bits = outside[at] & np.uint64(mask)
        at += np.bitwise_count(~bits & (bits - 1)) >> 3
        goes_on = (bits == 0) & (at < (limits if rows is None else limits.take(rows)))
        if rows is not None:
            ends[rows] = at
        if not goes_on.all():
            rows = np.flatnonzero(goes_on) if rows is None else rows.compress(goes_on)
            if not len(rows):
                break
    return np.minimum(ends, limits, out=ends)


def _group(matches: Column, *names: Column) -> Result:
    if not isinstance(matches, Matches):
        return None
    found = []
    for name in names or [Constant(0, 1)]:
        number = matches.pattern.groupindex.get(constant(name, str), constant(name, int))
        if number is None or not 0 <= number < matches.groups.width:
            return None
        found.append(matches.groups.field(number))
    return Record.of(tuple, found, len(matches)) if names[1:] else found[0], None


def _groups(matches: Column) -> Result:
    if not isinstance(matches, Matches):
        return None
    return Record.of(tuple, matches.groups.fields()[1:], len(matches)), None


def _named_groups(matches: Column) -> Result:
    if not isinstance(matches, Matches):
        return None
    numbers = matches.pattern.groupindex
    fields = list(map(matches.groups.field, numbers.values()))
    return Record.of(dict, fields, len(matches), tuple(numbers)), None


KERNELS: list[tuple[Any, Kernel]] = [
    *(
        (getattr(owner, method), partial(_match, method))
        for owner in (re, re.Pattern)
        for method in ("match", "search", "fullmatch")
    ),
    (operator.getitem, _group),
    (re.Match.group, _group),
    (re.Match.groups, _groups),
    (re.Match.groupdict, _named_groups),
]
