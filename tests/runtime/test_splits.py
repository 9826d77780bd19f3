"""Sharing files out among tasks."""

import random
from itertools import groupby, pairwise
from types import SimpleNamespace

import pytest
from hypothesis import given
from hypothesis import strategies as st

from happy.formats.reading import InputFile, ReadSettings
from happy.runtime.client.splits import map_count, reduce_count, share_out
from happy.storage import Location
from tests.formats.files import compressed, saved

MB = 1 << 20


def files(*sizes, suffix=""):
    return [
        InputFile(f"/{n}{suffix}", Location(f"/{n}{suffix}"), size, 0, ReadSettings("text"))
        for n, size in enumerate(sizes)
    ]


def engine(slots=1, block_bytes=0):
    return SimpleNamespace(slots=slots, block_bytes=block_bytes)


@given(
    st.lists(st.integers(0, 50) | st.integers(0, 10**10)),
    st.integers(1, 40),
    st.booleans(),
    st.sampled_from([0, 16, 128 * MB]),
)
def test_every_byte_is_in_one_split_and_in_order(sizes, count, exact, block):
    inputs = files(*sizes)
    tasks = share_out(inputs, count, exact, engine(block_bytes=block))
    assert 1 <= len(tasks) <= count
    by_file = [list(some) for _, some in groupby((s for t in tasks for s in t), lambda s: s.file)]
    assert [splits[0].file for splits in by_file] == inputs
    for splits in by_file:
        assert (splits[0].start, splits[-1].end) == (0, splits[0].file.size)
        assert all(left.start < left.end == right.start for left, right in pairwise(splits))


@pytest.mark.parametrize("count", [1, 2, 7, 64])
def test_one_file_is_cut_evenly_into_as_many_as_asked(count):
    sizes = [split.end - split.start for [split] in share_out(files(1000), count, exact=True)]
    assert len(sizes) == count
    assert max(sizes) - min(sizes) <= 1


def test_tasks_of_about_a_block_are_cut_between_blocks():
    tasks = share_out(files(300 * MB, 400 * MB), 6, False, engine(block_bytes=128 * MB))
    starts = [split.start // MB for task in tasks for split in task]
    assert starts == [0, 128, 256, 0, 128, 256]


def test_compressed_files_are_left_whole_and_spread_out():
    tasks = share_out(files(MB, MB, MB, MB, suffix=".gz"), 8, exact=False)
    assert [[(split.start, split.end) for split in task] for task in tasks] == [[(0, MB)]] * 4


@pytest.mark.parametrize(
    ("copies", "slots", "count", "exact", "pieces"),
    [
        (1, 1, 8, False, 1),
        (1, 2, 8, False, 2),
        (1, 64, 64, False, 4),
        (1, 64, 2, False, 2),
        (2, 2, 16, False, 1),
        (3, 2, 16, False, 1),
        (2, 6, 48, False, 3),
        (1, 2, 1, True, 1),
        (1, 2, 7, True, 7),
        (1, 2, 99, True, 16),
    ],
)
def test_a_large_gzip_file_is_cut_for_idle_slots(tmp_path, copies, slots, count, exact, pieces):
    member = compressed(random.Random(1).randbytes(MB).hex().encode(), "gzip")
    file = saved(tmp_path, member * 17, "a.gz", "text")
    tasks = share_out([file] * copies, count, exact, engine(slots))
    assert list(map(len, tasks)) == [1] * copies * pieces


@pytest.mark.parametrize(
    ("sizes", "slots", "threads"),
    [([99], 1, [1]), ([99], 2, [2]), ([99], 64, [8]), ([99, 99], 2, [1, 1]), ([99, 1], 64, [8, 1])],
)
def test_a_large_bzip2_file_has_threads_for_idle_slots(sizes, slots, threads):
    inputs = files(*(size * MB for size in sizes), suffix=".bz2")
    tasks = share_out(inputs, 8 * slots, False, engine(slots))
    assert [split.file.threads for task in tasks for split in task] == threads


@pytest.mark.parametrize(
    ("size", "cores", "maps", "reducers"),
    [(100, 64, 1, 1), (100 * MB, 2, 2, 2), (1024 * MB, 64, 64, 64), (100_000 * MB, 64, 832, 128)],
)
def test_the_numbers_of_tasks_suit_the_input_and_the_machine(size, cores, maps, reducers):
    assert map_count(files(size), cores, 128 << 10, 128 * MB) == maps
    assert reduce_count(files(size), cores, 4 * MB) == reducers
