"""The packed shuffle: that it gives what the plain one does, and what planning it costs."""

import json
import random
from itertools import accumulate
from pathlib import Path

import pytest

from happy.errors import FileError
from happy.shuffle import packed
from happy.shuffle.layout import Index, Run, segments_of
from happy.shuffle.ranges import range_bounds, segments_by_range
from happy.storage import Location
from tests import scripts


def random_run(dice, file, partitions, total_order):
    """Packing never decodes, so any bytes will do for blocks."""
    sizes = [
        dice.choice([0, 0, 1, 17, 300])
        for _ in range(dice.randrange(6) if total_order else partitions)
    ]
    if total_order:
        sizes = [size + 1 for size in sizes]
    file.write_bytes(dice.randbytes(sum(sizes)))
    offsets = list(accumulate(sizes, initial=0))
    if not total_order:
        return Run(file, offsets, [dice.randrange(999) for _ in sizes])
    keys = sorted(bytes([dice.randrange(1, 20)]) for _ in sizes)
    index = Index.of(keys, offsets[:-1])
    return Run(file, [0, offsets[-1]], [dice.randrange(999)], index, [(key, 5) for key in keys])


def contents(segments):
    return [
        (each.file.read_range(each.start, each.end), each.largest_block, each.low, each.high)
        for each in segments
    ]


@pytest.mark.parametrize(
    ("total_order", "regroups"), [(False, False), (False, True), (True, False)]
)
@pytest.mark.parametrize("seed", range(12))
def test_reducers_get_the_segments_that_they_would_read_in_place(
    tmp_path, seed, total_order, regroups
):
    dice, folder = random.Random(seed), Location(str(tmp_path))
    count, plain, runs = dice.choice([1, 2, 7, 23]), [], []
    for number in range(dice.randint(1, 12)):
        files = [folder / f"run-{number}-{n}" for n in range(dice.randrange(not number, 4))]
        spills = [random_run(dice, file, count, total_order) for file in files]
        plain += spills
        runs += packed.pack(spills, folder / f"map-{number}")
    if total_order:
        expected = segments_by_range(plain, count)
    else:
        expected = [segments_of(plain, partition) for partition in range(count)]

    plan = packed.Plan(count, range_bounds(runs, count) if total_order else None)
    shares = plan.for_reducers(runs)
    if regroups:
        joined = [
            Run(file := folder / f"regrouped-{number}", packed.fetch(share, file), [])
            for number, share in enumerate(plan.for_regrouping(runs))
        ]
        shares = plan.after_regrouping(joined)
    for number, (share, segments) in enumerate(zip(shares, expected, strict=True)):
        packed.fetch(share, spool := folder / f"spool-{number}")
        assert contents(packed.segments_in(spool, share)) == contents(segments)


def test_a_piece_may_take_several_requests_and_must_be_whole(tmp_path):
    folder, data = Location(str(tmp_path)), random.Random(0).randbytes(9 << 20)
    (folder / "run").write_bytes(data)
    runs = packed.pack([Run(folder / "run", [0, 5, len(data)], [1, 2])], folder / "map")
    _, share = packed.Plan(2, None).for_reducers(runs)
    packed.fetch(share, folder / "spool")
    assert contents(packed.segments_in(folder / "spool", share)) == [(data[5:], 2, None, None)]
    with (tmp_path / "map").open("r+b") as file:
        file.truncate(len(data))
    with pytest.raises(FileError, match=r"map gave \d+ bytes for the"):
        packed.fetch(share, folder / "short")


def test_a_total_order_is_regrouped_sooner_if_its_blocks_would_be_fetched_often():
    def runs(blocks):
        return [Run(None, [0, blocks], [1], Index.of([b"a"] * blocks, list(range(blocks))))] * 200

    by_key, by_hash = packed.Plan(100, [b""] * 101), packed.Plan(100, None)
    assert by_key.should_regroup(runs(20), 1_000_000)
    assert not by_key.should_regroup(runs(200), 1_000_000)
    assert not by_key.should_regroup(runs(20)[:50], 1_000_000)
    assert not by_hash.should_regroup(runs(20), 1_000_000)


@pytest.mark.parametrize("order", ["hash", "total"])
def test_planning_ten_thousand_maps_and_a_thousand_reducers(tmp_path, record_property, order):
    simulation = Path(__file__).with_name("planning.py")
    found = json.loads(scripts.python(simulation, tmp_path, order, cwd=tmp_path).stdout)
    print(found)
    record_property("cpu_seconds", found["cpu_seconds"])
    assert found["tasks"] == {"map": 10_000, "regroup": 1_000, "reduce": 1_000}
    assert found["pieces"] == {"map": 0, "regroup": 100_000, "reduce": 100_000}
    assert found["peak_megabytes"] < 300
