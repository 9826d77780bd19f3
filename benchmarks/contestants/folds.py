"""Jobs that group pairs by key, described once for every contestant.

Happy calls `pair` in its map and `reduce` in its reduce. The peers fold each partition before
their shuffle, with `start`, `add` and `merge`, which is by far their quickest way.
"""

import functools
import operator
from bisect import insort
from collections.abc import Callable
from dataclasses import dataclass
from datetime import date
from itertools import accumulate

from logic import tabbed


class Fold:
    def __init__(self, pair, merge=operator.add, reduce=None, start=None, add=None, lines=None):
        self.pair: Callable = pair  # a line, or the last step's pair -> (key, value)
        self.merge: Callable = merge  # two partial results -> one
        self.reduce: Callable = reduce or functools.partial(functools.reduce, merge)
        self.start: Callable | None = start  # a key's first value -> a partial result
        self.add: Callable = add or merge  # a partial result and a value -> a partial result
        self.lines: Callable = lines or functools.partial(map, tabbed)  # as Happy writes pairs

    def partial(self, records, totals=None):
        totals, start, add = {} if totals is None else totals, self.start, self.add
        for key, value in map(self.pair, records):
            if key in totals:
                totals[key] = add(totals[key], value)
            else:
                totals[key] = start(value) if start else value
        return totals

    def merged(self, partials):
        partials, merge = iter(partials), self.merge
        totals = next(partials)
        for other in partials:
            for key, value in other.items():
                totals[key] = merge(totals[key], value) if key in totals else value
        return totals


def total(pair, **more):
    return Fold(pair, reduce=sum, **more)


def json_lines(pairs):
    from msgspec.json import encode

    for pair in pairs:
        yield "\t".join([item if type(item) is str else encode(item).decode() for item in pair])


def trip(line):
    rider, day, minutes, cents = line.split("\t")
    return rider, (int(cents), int(minutes), day)


def top_three(trips):
    return sorted(trips)[-3:]


def add_to_top(top, trip):
    if len(top) < 3:
        insort(top, trip)
    elif trip > top[0]:
        del top[0]
        insort(top, trip)
    return top


def tuple_key(line):
    _, day, minutes, cents = line.split("\t")
    return (day, int(minutes)), int(cents)


def int_key(line):
    rider, _, _, cents = line.split("\t")
    return int(rider[1:]), int(cents)


def float_key(line):
    _, _, minutes, cents = line.split("\t")
    return int(cents) / 100, int(minutes)


def date_key(line):
    _, day, _, cents = line.split("\t")
    return date.fromisoformat(day), int(cents)


def mixed_key(line):
    rider, day, minutes, cents = line.split("\t")
    minutes = int(minutes)
    key = rider if minutes < 400 else minutes if minutes < 700 else (day, minutes % 7)
    return key, int(cents)


def hot_key(line):
    rider, _, minutes, cents = line.split("\t")
    return "guest" if int(minutes) > 100 else rider, int(cents)


def distinct_key(line):
    return line[:10], line.count("e")


def dict_value(line):
    rider, _, minutes, cents = line.split("\t")
    return rider, {"minutes": int(minutes), "cents": int(cents)}


def add_dicts(a, b):
    a["minutes"] += b["minutes"]
    a["cents"] += b["cents"]
    return a


def list_value(line):
    rider, day, minutes, cents = line.split("\t")
    return rider, [int(cents), int(minutes), day]


@dataclass
class Fare:
    minutes: int
    cents: int


def dataclass_value(line):
    rider, _, minutes, cents = line.split("\t")
    return rider, Fare(int(minutes), int(cents))


def add_fares(a, b):
    a.minutes += b.minutes
    a.cents += b.cents
    return a


def arrays():
    import numpy as np  # here, so that no other job pays for it

    def array_value(line):
        rider, _, minutes, cents = line.split("\t")
        return rider, np.array([1, int(minutes), int(cents)])

    return Fold(array_value, lines=lambda pairs: json_lines((k, v.tolist()) for k, v in pairs))


def fare(line):
    rider, _, _, cents = line.split("\t")
    return rider, int(cents)


def running_totals(fares):
    return accumulate(sorted(fares))


def append(values, value):
    values.append(value)
    return values


def statement_lines(pairs):
    return (f"{rider}\t{spent}" for rider, fares in pairs for spent in running_totals(fares))


def quarterly_fare(line):
    rider, day, _, cents = line.split("\t")
    return (rider, (int(day[4:6]) - 1) // 3), int(cents)


def listed(value):
    return [value]


# Each job's steps.
FOLDS = {
    "trips": lambda: [
        Fold(trip, lambda a, b: top_three(a + b), top_three, listed, add_to_top, json_lines)
    ],
    "tuplekeys": lambda: [total(tuple_key, lines=json_lines)],
    "intkeys": lambda: [total(int_key)],
    "floatkeys": lambda: [total(float_key)],
    "datekeys": lambda: [total(date_key)],
    "mixedkeys": lambda: [total(mixed_key, lines=json_lines)],
    "hotkey": lambda: [total(hot_key)],
    "distinct": lambda: [total(distinct_key)],
    "dictvalues": lambda: [Fold(dict_value, add_dicts, lines=json_lines)],
    "listvalues": lambda: [Fold(list_value, max, max, lines=json_lines)],
    "dataclassvalues": lambda: [
        Fold(
            dataclass_value,
            add_fares,
            lambda fares: vars(functools.reduce(add_fares, fares)),
            lines=json_lines,
        )
    ],
    "numpyvalues": lambda: [arrays()],
    "fanout": lambda: [Fold(fare, operator.iadd, running_totals, listed, append, statement_lines)],
    "chain": lambda: [
        total(quarterly_fare),
        Fold(lambda pair: (pair[0][0], pair[1]), max, max),
        total(lambda pair: (pair[1] // 100, 1)),
    ],
}
