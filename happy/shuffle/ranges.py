"""Total order: divides sampled runs into key ranges that hold about as many pairs each."""

from bisect import bisect_left
from collections.abc import Iterator
from itertools import groupby, pairwise
from operator import itemgetter

from happy.shuffle.layout import Run, Segment

# These are below and above the sort bytes of any key, even if those are inverted.
_LOWEST, _HIGHEST = b"", b"\xff"
_SAMPLES_PER_REDUCER = 64
_MOST_SAMPLES_OF_RUN, _FEWEST_SAMPLES_OF_RUN = 20_000, 4
_SAMPLES_OF_STEP = 200_000  # or, if that is more, as many as its reducers need


def samples_per_run(maps: int, reducers: int) -> int:
    """The client holds them all, so the more maps there are, the fewer each takes."""
    wanted = _SAMPLES_PER_REDUCER * reducers
    share = max(_SAMPLES_OF_STEP, wanted) // maps
    return min(wanted, _MOST_SAMPLES_OF_RUN, max(share, _FEWEST_SAMPLES_OF_RUN))


def segments_by_range(runs: list[Run], count: int) -> list[list[Segment]]:
    """The segments to merge for each of `count` key ranges, in ascending order."""
    bounds = range_bounds(runs, count)
    shares: list[list[Segment]] = [[] for _ in range(count)]
    for run in runs:
        largest = max(run.largest_blocks)
        for share, (start, end), keys in zip(
            shares, spans(run, bounds), pairwise(bounds), strict=True
        ):
            if end > start:
                share.append(Segment(run.file, start, end, largest, *keys))
    return shares


def range_bounds(runs: list[Run], count: int) -> list[bytes]:
    """The key at which each of `count` ranges starts, and that at which the last one ends."""
    return [_LOWEST, *_cut_points(runs, count), _HIGHEST]


def spans(run: Run, bounds: list[bytes]) -> Iterator[tuple[int, int]]:
    """The offsets between which the run may have keys of each range. Neighbours may overlap."""
    assert run.index
    keys, relative = run.index.entries()
    offsets = [*(run.offsets[0] + each for each in relative), run.offsets[-1]]
    # The block before the first that starts in a range may end in it.
    before = [offsets[0], *offsets]
    places = [bisect_left(keys, bound) for bound in bounds]
    for (first, last), (low, high) in zip(pairwise(places), pairwise(bounds), strict=True):
        yield (0, 0) if low == high else (before[first], offsets[last])


def _cut_points(runs: list[Run], count: int) -> list[bytes]:
    """The key at which each range but the first starts."""
    samples = sorted(sample for run in runs for sample in run.samples)
    remaining = sum(pairs for _, pairs in samples)
    cuts: list[bytes] = []
    in_range = 0
    for key, equal in groupby(samples, itemgetter(0)):
        pairs = sum(map(itemgetter(1), equal))
        # The fair share is worked out afresh for each range, so a hot key unbalances only its own.
        ranges_left = count - len(cuts)
        fair_share = remaining / ranges_left
        if ranges_left > 1 and in_range and in_range + pairs / 2 > fair_share:
            cuts.append(key)
            remaining -= in_range
            in_range = 0
        in_range += pairs
    return cuts + [_HIGHEST] * (count - 1 - len(cuts))
