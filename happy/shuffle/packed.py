"""The shuffle through shared storage, where each request is slow and may be paid for.

A map *packs* its runs into one file, in the order of the partitions, and reports where each starts.
What one reducer needs of one file is a *piece*: segments, each after a header that gives its size
and its largest block. A reducer *fetches* its pieces to its own disk, with a request for each.

Maps times reducers can be too many pieces. Then tasks *regroup* them: each joins the pieces of a
group of maps for a band of reducers into one new packed file, without decoding them.

The runs of a total order have no partitions, so they are packed end to end. A piece of such a run
is a bare segment, and gets its header when it is fetched. It has whole blocks, which may hold many
reducers' keys. So to regroup such runs is to merge them, and cut the result into true partitions.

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
_BARE_PIECE_COST = 100  # A total order may be worth regrouping at this many times fewer pieces.


@dataclass(frozen=True)
class Share:
    """What one task fetches: the pieces of `width` neighbouring partitions, from several runs.

    `sources` lists each run's file, and its largest block if its pieces are bare. It is a
    compressed pickle, which the tasks that read the same runs have in common. `offsets` has a row
    for each run: where each piece starts, and where the last one ends.

    A bare run gives one piece, for the keys from `low` up to `high`. If those are for several
    reducers, `cuts` has the key at which each but the first starts.
    """

    sources: bytes
    offsets: bytes
    width: int = 1
    low: bytes | None = None
    high: bytes | None = None
    cuts: Sequence[bytes] = ()


class Plan:
    """The client's division of packed runs among `count` reducers, by any `bounds` of keys."""

    def __init__(self, count: int, bounds: list[bytes] | None) -> None:
        self._count, self._bounds = count, bounds
        self._bands = _slices(count, math.ceil(count / _BANDS))

    def should_regroup(self, runs: list[Run], most_pieces: int) -> bool:
        pieces = len(runs) * self._count
        if self._bounds and most_pieces // _BARE_PIECE_COST < pieces <= most_pieces:
            # With more pieces than blocks, each block would be fetched several times.
            return pieces > 2 * sum(len(run.index.entries()[0]) for run in runs if run.index)
        return pieces > most_pieces

    def for_reducers(self, runs: list[Run]) -> Iterator[Share]:
        return self._shares(runs, _slices(self._count, 1))

    def for_regrouping(self, runs: list[Run]) -> Iterator[Share]:
        """A share for each band of each group of runs. Its task must report one run."""
        for group in _slices(len(runs), math.isqrt(len(runs))):
            yield from self._shares(runs[group], self._bands)

    def after_regrouping(self, runs: list[Run]) -> Iterator[Share]:
        """The reducers' shares, given the runs of the regrouping tasks in their order."""
        for number, band in enumerate(self._bands):
            each_reducer = _slices(band.stop - band.start, 1)
            yield from _by_partition(runs[number :: len(self._bands)], each_reducer)

    def _shares(self, runs: list[Run], bands: list[slice]) -> Iterator[Share]:
        return _by_range(runs, bands, self._bounds) if self._bounds else _by_partition(runs, bands)


def _slices(total: int, size: int) -> list[slice]:
    return [slice(start, min(start + size, total)) for start in range(0, total, size)]


def _by_partition(runs: list[Run], bands: list[slice]) -> Iterator[Share]:
    sources = zlib.compress(pickle.dumps([(run.file, None) for run in runs]))
    for band in bands:
        offsets = _columns([run.offsets for run in runs], slice(band.start, band.stop + 1))
        yield Share(sources, offsets, band.stop - band.start)


def _by_range(runs: list[Run], bands: list[slice], bounds: list[bytes]) -> Iterator[Share]:
    sources = zlib.compress(pickle.dumps([(run.file, max(run.largest_blocks)) for run in runs]))
    edges = [*(bounds[band.start] for band in bands), bounds[-1]]
    rows = [array(_OFFSET, chain.from_iterable(spans(run, edges))) for run in runs]
    for number, band in enumerate(bands):
        offsets = _columns(rows, slice(2 * number, 2 * number + 2))
        low, *cuts, high = bounds[band.start : band.stop + 1]
        yield Share(sources, offsets, 1, low, high, cuts)


def _columns(rows: Sequence[Sequence[int]], taken: slice) -> bytes:
    offsets = array(_OFFSET)
    for row in rows:
        offsets.extend(row[taken])
    return offsets.tobytes()


def pack(runs: list[Run], target: Location) -> list[Run]:
    """Write a task's local runs as one file, and return what its report is to list."""
    if not runs:
        return []
    if runs[0].index:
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
            moved.append(replace(run, file=target, offsets=[start, stream.tell()]))
    return moved


def fetch(share: Share, spool: Location) -> Sequence[int]:
    """Copy the pieces to a local packed file, and return where its partitions start and end."""
    sources = pickle.loads(zlib.decompress(share.sources))
    offsets = array(_OFFSET, share.offsets)
    row_length = len(offsets) // (len(sources) or 1)

    def pieces(number: int) -> list[tuple[int, int, bytes]]:
        """The start and end of each piece of one source, and the header that it lacks."""
        row, largest = offsets[number * row_length : (number + 1) * row_length], sources[number][1]
        if largest is None or row[0] == row[1]:
            return [(start, end, b"") for start, end in pairwise(row)]
        return [(row[0], row[1], _HEADER.pack(row[1] - row[0], largest))]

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
