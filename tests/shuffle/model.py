"""Strategies for keys and values, what plain Python says of them, and the shuffle in one call."""

import collections
import dataclasses
import datetime as dt
import math
import tempfile
from decimal import Decimal
from itertools import groupby
from types import SimpleNamespace

from hypothesis import strategies as st

from happy.shuffle.collect.shuffle_buffer import ShuffleBuffer
from happy.shuffle.groups import KeyGroups
from happy.shuffle.layout import Ordering, segments_of
from happy.shuffle.merge import Merge
from happy.shuffle.ranges import samples_per_run, segments_by_range
from happy.shuffle.sorter import Sorter
from happy.storage import Location
from happy.util.pickling import Pickles


@dataclasses.dataclass
class Trip:
    miles: float
    stops: list


Stop = collections.namedtuple("Stop", "name times")


def _near(*centres):
    signed = [sign * centre for centre in centres for sign in (1, -1)]
    return st.builds(int.__add__, st.sampled_from(signed), st.integers(-2, 2))


integers = st.one_of(
    st.integers(-3, 3),
    st.integers(-(2**63), 2**63 - 1),
    _near(2**53, 2**63, 2**64, 2**70, 2**70 + 2**15, 2**80 + 2**24, 2**1024 - 2**971, 10**400),
)
floats = st.floats(allow_nan=False) | st.sampled_from(
    [0.0, -0.0, 1.0, 2.0**53, 2.0**63, -(2.0**63), 2.0**70, math.inf, -math.inf]
)
texts = st.text("ab", max_size=12) | st.text("\0\1a\xff鲁\ud83d\ude00\uffff😀", max_size=4)
raw = st.lists(st.sampled_from([0, 1, 97, 255]), max_size=4).map(bytes)
offsets = st.integers(-23, 23).map(lambda hours: dt.timedelta(hours=hours))
zones = st.builds(dt.timezone, offsets) | st.builds(dt.timezone, offsets, st.just("named"))
KINDS = [
    st.none(),
    st.booleans(),
    integers,
    st.integers(-(2**63), 2**63 - 1),
    floats,
    texts,
    st.text("ab鲁", max_size=20),
    raw,
    st.dates(),
    st.datetimes(),
    st.datetimes().map(lambda moment: moment.replace(fold=0)),
    st.datetimes().map(lambda moment: moment.replace(fold=0, tzinfo=dt.UTC)),
    st.datetimes(timezones=zones),
    st.datetimes(timezones=zones).map(lambda moment: moment.replace(fold=0)),
]
keys = st.recursive(st.one_of(KINDS), lambda s: st.lists(s, max_size=3).map(tuple), max_leaves=5)
values = keys | st.one_of(
    st.lists(st.integers(0, 1), max_size=2),
    st.dictionaries(texts, floats, max_size=2),
    st.builds(Stop, texts, floats),
    st.builds(Trip, floats, st.lists(texts, max_size=2)),
    st.sampled_from([math.nan, Decimal("1.50"), bytearray(b"x"), {1}, 1j, range(3), "x" * 300]),
)


def columns_of(anything, **sizes):
    """Lists that are all of one kind, or tuples of set kinds, as real ones are; or else mixed."""
    kind = st.sampled_from(KINDS)
    shapes = kind | st.lists(kind, max_size=3).map(lambda kinds: st.tuples(*kinds))
    return (shapes | st.just(anything)).flatmap(lambda shape: st.lists(shape, **sizes))


def rank(key):
    """What Python can compare to get the documented order of keys."""
    if key is None:
        return (0,)
    if isinstance(key, tuple):
        return (7, *map(rank, key))
    if isinstance(key, dt.datetime):
        return (6 if key.tzinfo else 5, key)
    kinds = (int | float, str, bytes, dt.date)
    return (next(n for n, kind in enumerate(kinds, 1) if isinstance(key, kind)), key)


def grouped(pairs, reverse=False):
    ordered = sorted(pairs, key=lambda pair: rank(pair[0]), reverse=reverse)
    groups = [list(group) for _, group in groupby(ordered, lambda pair: rank(pair[0]))]
    return [(group[0][0], [value for _, value in group]) for group in groups]


def same(one, other):
    """Stricter than `==`: 1 is not 1.0, nor 0.0 the same as -0.0."""
    assert list(map(repr, one)) == list(map(repr, other))


def shuffle(tasks, memory=4096, reducers=1, ordering=None, total=False, read=None, maps=None):
    """Shuffle some map tasks' pairs. `parts` has what `read` makes of each reducer's blocks.

    With `maps`, each task takes as few samples as it would in a step of that many.
    """
    read = read or (lambda blocks, loads, _: [(k, list(v)) for k, v in KeyGroups(blocks, loads)])
    pickles, ordering = Pickles([]), ordering or Ordering()
    with tempfile.TemporaryDirectory() as directory:
        folder, runs = Location(directory), []
        for number, pairs in enumerate(tasks):
            layout = {"partitions": reducers}
            if total:
                layout = {"samples": samples_per_run(maps or len(tasks), reducers), "seed": number}
            sorter = Sorter(folder / f"map-{number}", memory, **layout)
            buffer = ShuffleBuffer(sorter.add, ordering, memory, pickles)
            for key, value in pairs:
                buffer.collect(*(key if ordering.secondary else [key]), value)
            buffer.flush()
            sorter.spill()
            runs += sorter.runs
        if total:
            shares = segments_by_range(runs, reducers)
        else:
            shares = [segments_of(runs, index) for index in range(reducers)]
        merges = [Merge(share, folder / f"merge-{n}", memory) for n, share in enumerate(shares)]
        parts = [read(merge, pickles.loads, folder) for merge in merges]
    extra = sum(merge.extra_merges for merge in merges)
    return SimpleNamespace(parts=parts, spills=len(runs), extra_merges=extra)
