"""How a shuffle is ordered and where its runs lie: plain data that the client handles too."""

import pickle
import zlib
from collections.abc import Sequence
from dataclasses import dataclass, field

from happy.storage import Location

# Samples and indexes keep only this many of a key's sort bytes, so the bounds of ranges do too.
KEY_PREFIX_BYTES = 1024
# The sides of a join.
LEFT, RIGHT = 0, 1


@dataclass(frozen=True)
class Ordering:
    """The order in which a shuffle gives its keys and values.

    `reverse` reverses the keys. With `secondary`, each pair also has an *order*, by which the
    values of a key are sorted, and `descending` reverses that. With `sided` as well, the order is
    `LEFT` or `RIGHT`, and `reduce` gets the two sides apart.
    """

    reverse: bool = False
    secondary: bool = False
    descending: bool = False
    sided: bool = False


@dataclass(frozen=True)
class Segment:
    """The part of a run that one reducer reads, from the offset `start` up to `end`.

    In a total order, only the rows whose sort bytes are from `low` up to `high` are wanted.
    """

    file: Location
    start: int
    end: int
    largest_block: int  # Its bytes in memory, which is what merging this segment takes.
    low: bytes | None = None
    high: bytes | None = None


@dataclass(frozen=True)
class Index:
    """The keys at which a run's blocks start. It is compressed, since a client holds thousands.

    An entry is a key and an offset from the start of the run. No key before that offset is above
    the entry's, and none after it is below.
    """

    packed: bytes

    @staticmethod
    def of(keys: list[bytes], offsets: list[int]) -> "Index":
        return Index(zlib.compress(pickle.dumps((keys, offsets)), 1))

    def entries(self) -> tuple[list[bytes], list[int]]:
        found: tuple[list[bytes], list[int]] = pickle.loads(zlib.decompress(self.packed))
        return found


@dataclass(frozen=True)
class Run:
    """The file of one spill: sorted blocks, one partition after another.

    `offsets` has where each partition starts, and where the last one ends. A run that will be read
    by key range also has an `index` and `samples`. Those are evenly spread keys, each with the
    number of pairs that it stands for.
    """

    file: Location
    offsets: Sequence[int]
    largest_blocks: list[int]
    index: Index | None = None
    samples: list[tuple[bytes, int]] = field(default_factory=list)

    def segment(self, partition: int) -> Segment:
        start, end = self.offsets[partition : partition + 2]
        return Segment(self.file, start, end, self.largest_blocks[partition])


def segments_of(runs: list[Run], partition: int) -> list[Segment]:
    """The segments that one reducer must merge, in the order of `runs`."""
    segments = (run.segment(partition) for run in runs)
    return [segment for segment in segments if segment.end > segment.start]
