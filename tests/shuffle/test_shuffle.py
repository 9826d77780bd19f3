import contextlib
import dataclasses
import datetime as dt
import random
import sys
import threading
import tracemalloc
from collections import Counter
from itertools import chain, islice, pairwise

import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from happy import DataError, FileError
from happy.runtime.plan.report import Report
from happy.runtime.task import reducetask
from happy.shuffle import repeats, sides, sorting
from happy.shuffle.collect.shuffle_buffer import ShuffleBuffer
from happy.shuffle.groups import KeyGroups
from happy.shuffle.layout import LEFT, RIGHT, Ordering, segments_of
from happy.shuffle.merge import Merge
from happy.shuffle.sorter import Sorter
from happy.shuffle.unsorted import concatenate
from happy.storage import Location
from happy.util.pickling import Pickles
from tests.shuffle import model
from tests.shuffle.model import Trip, grouped, same, shuffle

memories = st.sampled_from([4096, 16 << 10, 1 << 20])
some_keys = model.columns_of(model.keys, min_size=1, max_size=8)


@st.composite
def map_tasks(draw, keys):
    """Tasks' pairs, in stretches that each have their own kinds of key and value."""
    chance = random.Random(draw(st.integers(0, 1 << 16)))
    key_pools = draw(st.lists(keys, min_size=1, max_size=3))
    values = model.columns_of(model.values, min_size=1, max_size=3)
    value_pools = draw(st.lists(values, min_size=1, max_size=3))

    def stretch():
        keys, values = chance.choice(key_pools), chance.choice(value_pools)
        return [(chance.choice(keys), chance.choice(values)) for _ in range(chance.randrange(25))]

    return [stretch() + stretch() + stretch() for _ in range(chance.randint(1, 3))]


def groups_in(batches):
    blocks = (block for _, block in sorting.sort(concatenate(batches), 1 << 20))
    return [(key, list(values)) for key, values in KeyGroups(blocks, Pickles([]).loads)]


def ordered_keys(orders):
    def pairs(pools):
        return [(key, order) for key in pools[0] for order in pools[1]]

    return st.tuples(model.columns_of(model.keys, min_size=1, max_size=4), orders).map(pairs)


@pytest.fixture(params=["hashed", "compared"])
def either_sort(request, monkeypatch):
    """The sort chooses by a sample, and for blocks as small as these would always hash."""
    monkeypatch.setattr(repeats, "are_common", lambda _: request.param == "hashed")


@pytest.mark.usefixtures("either_sort")
@settings(max_examples=80)
@given(map_tasks(some_keys), memories, st.integers(1, 3), st.booleans(), st.booleans())
def test_groups_are_those_of_a_stable_sort(tasks, memory, reducers, reverse, total):
    parts = shuffle(tasks, memory, reducers, Ordering(reverse), total).parts
    groups = list(chain(*parts))
    for part in [groups] if total else parts:
        ranks = [model.rank(key) for key, _ in part]
        assert ranks == sorted(ranks, reverse=reverse)
    groups.sort(key=lambda group: model.rank(group[0]))
    same(groups, grouped(chain(*tasks)))


@pytest.mark.usefixtures("either_sort")
@settings(max_examples=40)
@given(
    map_tasks(ordered_keys(model.columns_of(model.keys, min_size=1, max_size=5))),
    memories,
    st.booleans(),
    st.booleans(),
)
def test_a_secondary_order_sorts_values_stably(tasks, memory, reverse, descending):
    parts = shuffle(tasks, memory, 2, Ordering(reverse, True, descending), total=True).parts
    pairs = sorted(chain(*tasks), key=lambda pair: model.rank(pair[0][1]), reverse=descending)
    same(chain(*parts), grouped([(key, value) for (key, _), value in pairs], reverse))


@settings(max_examples=60)
@given(map_tasks(ordered_keys(st.sampled_from([[LEFT], [RIGHT], [LEFT, RIGHT]]))), memories)
def test_sides_can_be_read_twice(tasks, memory):
    def read(blocks, loads, folder):
        found = sides.by_key(blocks, loads, folder / "sides", memory)
        return [(k, [(bool(side), [*side], [*side]) for side in both]) for k, both in found]

    def side(group, wanted):
        values = [value for which, value in group if which == wanted]
        return bool(values), values, values

    [part] = shuffle(tasks, memory, 1, Ordering(secondary=True, sided=True), read=read).parts
    pairs = sorted(chain(*tasks), key=lambda pair: pair[0][1])
    groups = grouped([(key, (which, value)) for (key, which), value in pairs])
    same(part, [(key, [side(group, LEFT), side(group, RIGHT)]) for key, group in groups])


def test_many_spills_take_extra_passes_and_keep_input_order():
    chance = random.Random(1)
    tasks = [[(chance.choice([1, 1.0, True, 2, "a"]), (t, n)) for n in range(400)] for t in (0, 1)]
    done = shuffle(tasks)
    assert done.spills > 20
    assert done.extra_merges > 5
    same(done.parts[0], grouped(chain(*tasks)))


@pytest.mark.parametrize("shape", ["{:020}", "http://example.org/{}/index", "{:x}" + "-" * 300])
@pytest.mark.parametrize("reverse", [False, True])
def test_keys_that_differ_late_are_sorted(shape, reverse):
    chance = random.Random(2)
    names = [shape.format(chance.randrange(10 ** chance.randrange(12))) for _ in range(300)]
    pairs = [((chance.choice(names), chance.randrange(50)), n) for n in range(20_000)]
    [part] = shuffle([pairs], 64 << 20, ordering=Ordering(reverse)).parts
    assert part == grouped(pairs, reverse)


@pytest.mark.parametrize("make", [str, int, lambda n: ("user", n), lambda n: n % 3 and str(n)])
def test_mostly_distinct_keys_with_a_few_repeats_are_grouped_stably(make):
    chance = random.Random(4)
    numbers = [*range(1, 9000, 3), *range(2, 9000, 3), *range(0, 60), *range(0, 60)]
    chance.shuffle(numbers)
    pairs = [(make(number), index) for index, number in enumerate(numbers)]
    parts = shuffle([pairs[:4000], pairs[4000:]], 64 << 20, 2).parts
    assert sorted(chain(*parts), key=lambda group: model.rank(group[0])) == grouped(pairs)
    assert all(part == sorted(part, key=lambda group: model.rank(group[0])) for part in parts)


def test_a_value_is_taken_as_it_is_at_that_moment():
    def changing():
        items, array, trip = [], np.zeros(2, np.float32), Trip(0.0, [])
        for number in range(3):
            items.append(number)
            array += 1
            trip.stops.append(number)
            yield from (("list", items), ("array", array), ("trip", trip), ("tuple", (items,)))

    found = dict(shuffle([changing()], 1 << 20).parts[0])
    assert found["list"] == [[0], [0, 1], [0, 1, 2]]
    assert found["tuple"] == [(items,) for items in found["list"]]
    assert found["trip"] == [Trip(0.0, items) for items in found["list"]]
    same(found["array"], [np.full(2, number, np.float32) for number in (1, 2, 3)])


@dataclasses.dataclass(frozen=True, slots=True)
class Slotted:
    size: int


@dataclasses.dataclass
class Forgetful:
    cache: object

    def __getstate__(self):
        return {"cache": None}


def test_flattened_and_whole_objects_come_back_alike_in_one_column():
    @dataclasses.dataclass(frozen=True)
    class Local:
        inner: object

    grid = np.arange(6, dtype=np.int16).reshape(2, 3)
    values = [
        *(Trip(1.0, ["Trip"]), Trip(2.0, [Trip(3.0, [])]), Slotted(1), model.Stop("a", [1])),
        *(grid, grid.T, grid[:, 1], grid[:0], grid.astype(">f8"), grid > 1, np.array(1j)),
        *(np.array(["a"]), np.array([{}]), np.zeros(1, "i4,f4"), np.zeros(1, "M8[s]")),
        *(np.ma.array([1], mask=True), np.float32(0.1), np.float64(-0.0), np.int64(7), b"+"),
        *(dt.time(fold=1), [dt.datetime(2020, 1, 1, fold=1)], Local(1), Local(Local(2))),
    ]
    [[(_, found)]] = shuffle([[(0, value) for value in [*values, Forgetful(1)]]], 1 << 20).parts
    same(found, [*values, Forgetful(None)])
    assert list(map(type, found[:-1])) == list(map(type, values))
    found[4] += 1


def test_values_keep_their_inner_references_and_share_nothing():
    inner = ["shared"]
    loop = Trip(1.0, [inner, inner])
    loop.stops.append(loop)
    [[(_, (first, second, function))]] = shuffle([[(0, loop), (0, loop), (0, lambda: 7)]]).parts
    assert first.stops[0] is first.stops[1] is not second.stops[0]
    assert first.stops[2] is first
    assert second.stops[2] is second
    assert function() == 7


def test_equal_lists_are_never_one_object_even_beside_a_repeated_constant():
    """A reducer that adds the others to its first value would otherwise change them too."""
    task = [("a", None)] * 400 + [("b", [1])] * 2000
    lists = dict(shuffle([task, task], 256 << 10).parts[0])["b"]
    assert len(set(map(id, lists))) == 4000


def test_a_value_that_cannot_be_pickled_is_refused_and_the_rest_is_kept():
    blocks = []
    buffer = ShuffleBuffer(blocks.append, Ordering(), 1 << 20, Pickles([]))
    buffer.collect("a", 1)
    with pytest.raises(DataError, match=r"can't be pickled.*lock"):
        buffer.collect("b", [threading.Lock()])
    buffer.collect("c", [2])
    buffer.flush()
    assert groups_in(blocks) == [("a", [1]), ("c", [[2]])]


@pytest.mark.parametrize(
    "value", ["x" * 100_000, 1 << 800_000, (1, 1 << 800_000)], ids=["text", "integer", "tuple"]
)
def test_a_large_repeated_value_counts_against_memory(value):
    sizes = []
    buffer = ShuffleBuffer(lambda b: sizes.append(b.nbytes), Ordering(), 8 << 20, Pickles([]))
    for key in range(100):
        buffer.collect(key, value)
    buffer.flush()
    assert max(sizes) < 3 << 20


def test_a_repeated_constant_is_kept_as_counts():
    def read(blocks, loads, _):
        return [(len(block.values), block.pairs) for block in blocks]

    pairs = [(word, 1) for word in "abc" * 10_000]
    assert shuffle([pairs, pairs], 1 << 20, read=read).parts == [[(3, 60_000)]]


def test_constants_that_follow_each_other_stay_apart_and_in_order():
    constants = [0.0, -0.0, 0, False, None, None, "0", (0,), dt.date.min, 10**30, 10**30 + 1]
    pairs = [(key, value) for value in constants for key in ["a", "b"] * 150]
    # At this size a batch is 300 pairs, so each constant has its own.
    same(shuffle([pairs], 16 * (300 * 49 - 1)).parts[0], grouped(pairs))


def test_threads_lose_no_pair_without_a_word():
    blocks, refused = [], []
    buffer = ShuffleBuffer(blocks.append, Ordering(), 1 << 20, Pickles([]))

    def work(start):
        try:
            for number in range(start, start + 30_000):
                buffer.collect(number, -number)
        except DataError as error:
            refused.append(str(error))

    threads = [threading.Thread(target=work, args=(n * 30_000,)) for n in range(3)]
    interval = sys.getswitchinterval()
    sys.setswitchinterval(1e-4)
    try:
        for step in (threading.Thread.start, threading.Thread.join):
            list(map(step, threads))
    finally:
        sys.setswitchinterval(interval)
    if refused:
        assert "two threads" in refused[0]
    else:
        buffer.flush()
        assert groups_in(blocks) == [(number, [-number]) for number in range(90_000)]


def test_a_call_that_is_overtaken_by_another_fails_the_task():
    """A trace function does what a second thread could do in the middle of the first one's call."""
    buffer = ShuffleBuffer([].append, Ordering(), 1 << 20, Pickles([]))
    buffer.collect(0, 0)

    def overtake(frame, event, _):
        if event == "line" and frame.f_lineno == 3:  # The pair has passed its tests.
            for number in range(1000):
                buffer.collect("another shape", number)
        return overtake

    tracer = sys.gettrace()
    sys.settrace(lambda frame, *_: overtake if frame.f_code.co_name == "collect" else None)
    try:
        with pytest.raises(DataError, match="two threads"):
            buffer.collect(1, 1)
    finally:
        sys.settrace(tracer)
    with pytest.raises(DataError, match="two threads"):
        buffer.flush()


def test_one_key_larger_than_memory_is_streamed():
    def read(blocks, loads, _):
        tracemalloc.start()
        found = [
            (k, [int(value[:8]) for value in values]) for k, values in KeyGroups(blocks, loads)
        ]
        peak = tracemalloc.get_traced_memory()[1]
        tracemalloc.stop()
        return found, peak

    pairs = (("hot", f"{number:08}" + "x" * 4000) for number in range(3000))
    done = shuffle([chain([("cold", "0")], pairs, [("late", "1")])], 1 << 20, read=read)
    [(found, peak)] = done.parts
    assert found == [("cold", [0]), ("hot", list(range(3000))), ("late", [1])]
    assert done.spills > 10
    assert peak < 2 << 20


@pytest.mark.parametrize("taken", [0, 1, 150])
def test_values_that_are_left_unread_go_to_no_other_key(taken):
    def read(blocks, loads, _):
        return [(key, list(islice(values, taken))) for key, values in KeyGroups(blocks, loads)]

    pairs = [(key, number) for number in range(200) for key in "abc"]
    assert shuffle([pairs], read=read).parts == [[(key, list(range(taken))) for key in "abc"]]


def test_values_that_were_passed_over_are_not_silently_short():
    def read(blocks, loads, _):
        return [list(values) for _, values in list(KeyGroups(blocks, loads))]

    with pytest.raises(DataError, match=r"Keep list\(values\)"):
        shuffle([[("hot", number) for number in range(500)]], read=read)


def test_a_run_cut_short_is_an_error_that_a_reducer_cannot_swallow(tmp_path):
    folder = Location(str(tmp_path))
    sorter = Sorter(folder, 256 << 10)
    buffer = ShuffleBuffer(sorter.add, Ordering(), 256 << 10, Pickles([]))
    for number in range(1000):
        buffer.collect("hot", number)
    buffer.flush()
    sorter.spill()
    with open(sorter.runs[0].file.path, "r+b") as file:
        file.truncate(sorter.runs[0].offsets[-1] - 1)

    def reduce_carelessly():
        merge = Merge(segments_of(sorter.runs, 0), folder / "merge", 256 << 10)
        for _, values in KeyGroups(merge, Pickles([]).loads):
            with contextlib.suppress(OSError):
                sum(values)

    with pytest.raises(FileError, match="cut short"):
        reduce_carelessly()


@pytest.mark.parametrize(
    "make",
    [int, lambda n: n << 20, lambda n: n / 8, "user{:06}".format, lambda n: ("a", n % 128, n >> 7)],
)
@pytest.mark.parametrize("reducers", [2, 7, 16])
def test_partitions_are_balanced(make, reducers):
    parts = shuffle([[(make(n), 1) for n in range(16_000)]], 64 << 20, reducers).parts
    assert all(abs(len(part) * reducers / 16_000 - 1) < 0.15 for part in parts)


def test_a_key_has_the_same_partition_in_any_batch():
    tasks = [[(n, "int") for n in range(50)], [(float(n), "float") for n in range(50)]]
    tasks.append([(key, "mixed") for key in (None, *range(50))])
    parts_per_key = Counter(key for part in shuffle(tasks, 1 << 20, 300).parts for key, _ in part)
    assert set(parts_per_key.values()) == {1}


@pytest.mark.parametrize("value", [lambda n: 1, str], ids=["repeated", "various"])
@pytest.mark.parametrize("secondary", [False, True])
def test_the_largest_group_is_reported_though_it_spans_blocks(value, secondary):
    def read(blocks, loads, _):
        report = Report("reduce", 0)
        list(reducetask._noting_hot_key(blocks, report, loads))
        return report.hot_key, report.hot_key_records

    pairs = [((key, n) if secondary else key, value(n)) for n, key in enumerate("abbcbbc" * 100)]
    ordering = Ordering(secondary=secondary)
    assert shuffle([pairs], 16 << 10, ordering=ordering, read=read).parts == [("'b'", 400)]


@pytest.mark.parametrize(
    "make",
    [
        lambda n, chance: n,
        lambda n, chance: -n,
        lambda n, chance: chance.expovariate(1) ** 8,
        lambda n, chance: f"https://example.org/{'a' * 400}/{chance.random()}",
        lambda n, chance: int(chance.paretovariate(0.1)),
    ],
    ids=["ascending", "descending", "skewed", "long keys", "repeats"],
)
@pytest.mark.parametrize("reverse", [False, True])
def test_ranges_are_balanced(make, reverse):
    chance = random.Random(3)
    keys = [make(n, chance) for n in range(12_000)]
    tasks = [[(key, 1) for key in keys[a:b]] for a, b in pairwise([0, 500, 9000, 12_000])]
    parts = shuffle(tasks, 2 << 20, 5, Ordering(reverse), total=True).parts
    assert [key for part in parts for key, _ in part] == sorted(set(keys), reverse=reverse)
    sizes = [sum(len(values) for _, values in part) for part in parts]
    assert all(abs(size / 2400 - 1) < 0.15 for size in sizes)


def test_a_hot_key_unbalances_only_its_own_range():
    pairs = [(key, 1) for key in [*range(3000), *[0] * 20_000]]
    sizes = [len(part) for part in shuffle([pairs], 1 << 20, 4, total=True).parts]
    assert sizes[0] < 100
    assert all(800 < size < 1200 for size in sizes[1:])


def test_many_runs_with_few_samples_each_give_balanced_ranges():
    chance = random.Random(5)
    tasks = [[(chance.random(), 1) for _ in range(400)] for _ in range(150)]
    parts = shuffle(tasks, 1 << 20, 10, total=True, maps=100_000).parts
    assert all(abs(len(part) / 6000 - 1) < 0.15 for part in parts)
