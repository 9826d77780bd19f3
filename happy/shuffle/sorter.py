"""Holds batches until memory is full, and then spills them as a sorted run."""

from collections.abc import Callable, Iterator

import pyarrow as pa

from happy.shuffle import sorting
from happy.shuffle.block import SortedBlock
from happy.shuffle.layout import Run
from happy.shuffle.runs import write_run
from happy.shuffle.sampling import Sampler
from happy.shuffle.unsorted import UnsortedBatch, concatenate
from happy.storage import Location

# What the sort needs for its arrays of numbers and its hash table.
_WORKING_BYTES_PER_ROW, _WORKING_BYTES_PER_VALUE = 72, 24
# The sort numbers the values with 32-bit integers.
_MOST_VALUES = 1 << 30


def block_bytes(memory: int) -> int:
    """The size of a run's blocks: small enough that a merge can hold one from many runs."""
    return max(256, min(memory // 512, 1 << 19))


class Sorter:
    """A map task's sort buffer. It spills to files in `folder`, and lists them in `runs`.

    With `samples`, about that many keys are sampled from each run, at places that `seed` decides.
    With `divert`, each spill's sorted blocks go to that function and not to a file, which is how a
    script combines them.
    """

    def __init__(
        self,
        folder: Location,
        memory: int,
        partitions: int = 1,
        *,
        partitioner: sorting.Partitioner = sorting.by_checksum,
        samples: int = 0,
        seed: int = 0,
        divert: Callable[[Iterator[SortedBlock]], None] | None = None,
    ) -> None:
        self.runs: list[Run] = []
        self._folder = folder
        self._memory = min(memory, _MOST_VALUES * _WORKING_BYTES_PER_VALUE)
        self._partitions = partitions
        self._partitioner = partitioner
        self._samples, self._seed = samples, seed
        self._divert = divert
        self._batches: list[UnsortedBatch] = []
        self._used_bytes = 0

    def add(self, batch: UnsortedBatch) -> None:
        # Sorting takes a second copy of the batch, and a third copy of its sort bytes.
        needed = 2 * batch.nbytes + batch.sort_bytes.nbytes
        needed += _WORKING_BYTES_PER_ROW * len(batch.keys)
        needed += _WORKING_BYTES_PER_VALUE * len(batch.values)
        if self._used_bytes + needed > self._memory:
            self.spill()
        self._batches.append(batch)
        self._used_bytes += needed

    def take_sorted(self) -> Iterator[tuple[int, SortedBlock]]:
        """Remove the pairs that are held, and give their blocks, each after its partition."""
        if not self._batches:
            return iter(())
        batch = concatenate(self._batches)
        self._batches, self._used_bytes = [], 0
        # Arrow's allocator keeps the memory that it frees, where NumPy and Python can't use it.
        pa.default_memory_pool().release_unused()
        return sorting.sort(batch, block_bytes(self._memory), self._partitions, self._partitioner)

    def spill(self) -> None:
        if self._batches and self._divert:
            self._divert(block for _, block in self.take_sorted())
        elif self._batches:
            pairs = sum(batch.pairs for batch in self._batches)
            seed = self._seed + len(self.runs)
            sampler = Sampler(pairs, self._samples, seed) if self._samples else None
            file = self._folder / f"run-{len(self.runs)}"
            self.runs.append(write_run(file, self.take_sorted(), self._partitions, sampler))
