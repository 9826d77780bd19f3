"""The shuffle through shared storage, where each request is slow and may be paid for.

A map *packs* its runs into one file, in the order of the partitions, and reports where each starts.
What one reducer needs of one file is a *piece*: segments, each after a header that gives its size
and its largest block. A reducer *fetches* its pieces to its own disk, with a request for each.

Maps times reducers can be too many pieces. Then tasks *regroup* them: each joins the pieces of a
group of maps for a band of reducers into one new packed file, without decoding them.

The runs of a total order have no partitions, so they are packed end to end. A piece of such a run
is a bare segment, and gets its header when it is fetched.

The client holds offsets in arrays, and never an object for each piece.
"""

import math
import os
import pickle
import shutil
import struct
import zlib
from array import array
from collections.abc import Iterator, Sequence
from dataclasses import dataclass, replace
from itertools import accumulate, chain, pairwise

from happy.shuffle.layout import Run, Segment
from happy.shuffle.ranges import spans
from happy.storage import Location
from happy.util.threads import each_in_threads

_HEADER = struct.Struct("<QQ")
_OFFSET = "Q"
_REQUEST_BYTES = 4 << 20
_REQUESTS_AT_ONCE = 16
_BANDS = 10


@dataclass(frozen=True)
class Share:
    """What one task fetches: the pieces of `width` neighbouring partitions, from several runs.

    `sources` lists each run's file, and its largest block if its pieces are bare. It is a
    compressed pickle, which the tasks that read the same runs have in common. `offsets` has a row
    for each run: where each piece starts and the last ends or, for bare ones, both ends of each.
    `low` and `high` are as in a `Segment`.
    """

    sources: bytes
    offsets: bytes
    width: int = 1
    low: bytes | None = None
    high: bytes | None = None


class Plan:
    """The client's division of packed runs among `count` reducers, by any `bounds` of keys."""

    def __init__(self, count: int, bounds: list[bytes] | None) -> None:
        self._count, self._bounds = count, bounds
        self._bands = _slices(count, math.ceil(count / _BANDS))

    def for_reducers(self, runs: list[Run]) -> Iterator[Share]:
        return self._with_keys(_shares(runs, _slices(self._count, 1), self._bounds))

    def for_regrouping(self, runs: list[Run]) -> Iterator[Share]:
        """A share for each band of each group of runs. Its task must report one run."""
        for group in _slices(len(runs), math.isqrt(len(runs))):
            yield from _shares(runs[group], self._bands, self._bounds)

    def after_regrouping(self, runs: list[Run]) -> Iterator[Share]:
        """The reducers' shares, given the runs of the regrouping tasks in their order."""
        by_band = (
            _shares(runs[number :: len(self._bands)], _slices(band.stop - band.start, 1), None)
            for number, band in enumerate(self._bands)
        )
        return self._with_keys(chain.from_iterable(by_band))

    def _with_keys(self, shares: Iterator[Share]) -> Iterator[Share]:
        if not self._bounds:
            return shares
        ranges = zip(shares, pairwise(self._bounds), strict=True)
        return (replace(share, low=low, high=high) for share, (low, high) in ranges)


def _slices(total: int, size: int) -> list[slice]:
    return [slice(start, min(start + size, total)) for start in range(0, total, size)]


def _shares(runs: list[Run], bands: list[slice], bounds: list[bytes] | None) -> Iterator[Share]:
    """A share for each band of the partitions. With `bounds`, those are ranges of bare runs."""
    listed = [(run.file, max(run.largest_blocks) if bounds else None) for run in runs]
    sources = zlib.compress(pickle.dumps(listed))
    rows = [
        array(_OFFSET, chain.from_iterable(spans(run, bounds))) if bounds else run.offsets
        for run in runs
    ]
    for band in bands:
        taken = slice(2 * band.start, 2 * band.stop) if bounds else slice(band.start, band.stop + 1)
        offsets = array(_OFFSET)
        for row in rows:
            offsets.extend(row[taken])
        yield Share(sources, offsets.tobytes(), band.stop - band.start)


def pack(runs: list[Run], target: Location, total_order: bool) -> list[Run]:
    """Write a map's local runs as one file, and return what its report is to list."""
    if not runs:
        return []
    if total_order:
        return _pack_end_to_end(runs, target)
    offsets = array(_OFFSET, [0])
    with target.create() as stream:
        for partition in range(len(runs[0].largest_blocks)):
            for segment in (run.segment(partition) for run in runs):
                if size := segment.end - segment.start:
                    stream.write(_HEADER.pack(size, segment.largest_block))
                    for start, end in _requests(segment.start, segment.end):
                        stream.write(segment.file.read_range(start, end))
            offsets.append(stream.tell())
    return [Run(target, offsets, [])]


def _pack_end_to_end(runs: list[Run], target: Location) -> list[Run]:
    moved = []
    with target.create() as stream:
        for run in runs:
            start = stream.tell()
            with run.file.open() as source:
                shutil.copyfileobj(source, stream, _REQUEST_BYTES)
            index = [(key, start + offset) for key, offset in run.index]
            moved.append(replace(run, file=target, offsets=[start, stream.tell()], index=index))
    return moved


def fetch(share: Share, spool: Location) -> Sequence[int]:
    """Copy the pieces to a local packed file, and return where its partitions start and end."""
    sources = pickle.loads(zlib.decompress(share.sources))
    offsets = array(_OFFSET, share.offsets)
    row_length = len(offsets) // (len(sources) or 1)

    def pieces(number: int) -> list[tuple[int, int, bytes]]:
        """The start and end of each piece of one source, and the header that it lacks."""
        row, largest = offsets[number * row_length : (number + 1) * row_length], sources[number][1]
        if largest is None:
            return [(start, end, b"") for start, end in pairwise(row)]
        return [
            (start, end, _HEADER.pack(end - start, largest) if end > start else b"")
            for start, end in zip(row[::2], row[1::2], strict=True)
        ]

    sizes = [0] * share.width
    for number in range(len(sources)):
        for partition, (start, end, header) in enumerate(pieces(number)):
            sizes[partition] += len(header) + end - start
    partitions = array(_OFFSET, accumulate(sizes, initial=0))
    free = list(partitions)

    def copy(request: tuple[Location, int, int, list[tuple[int, int, int]]]) -> None:
        file, first, last, parts = request
        data = memoryview(file.read_range(first, last))
        for start, end, place in parts:
            if (low := max(start, first)) < (high := min(end, last)):
                _write_at(descriptor, data[low - first : high - first], place + low - start)

    with open(spool.path, "xb") as stream:
        descriptor, requests = stream.fileno(), []
        for number, (file, _) in enumerate(sources):
            parts = []  # each piece's start and end, and its place in the spool
            for partition, (start, end, header) in enumerate(pieces(number)):
                if end > start:
                    _write_at(descriptor, memoryview(header), free[partition])
                    parts.append((start, end, free[partition] + len(header)))
                    free[partition] += len(header) + end - start
            if parts:
                requests += [(file, *each, parts) for each in _requests(parts[0][0], parts[-1][1])]
        each_in_threads(copy, requests, _REQUESTS_AT_ONCE)
    return partitions


def segments_in(spool: Location, share: Share) -> list[Segment]:
    """The segments of a reducer's fetched share, in the order of the maps and their spills."""
    segments = []
    with spool.open() as stream:
        while header := stream.read(_HEADER.size):
            size, largest = _HEADER.unpack(header)
            start, end = stream.tell(), stream.seek(size, os.SEEK_CUR)
            segments.append(Segment(spool, start, end, largest, share.low, share.high))
    return segments


def _requests(start: int, end: int) -> Iterator[tuple[int, int]]:
    return pairwise([*range(start, end, _REQUEST_BYTES), end])


def _write_at(descriptor: int, data: memoryview, place: int) -> None:
    while data:
        written = os.pwrite(descriptor, data, place)
        data, place = data[written:], place + written
