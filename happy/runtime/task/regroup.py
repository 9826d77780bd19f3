"""A regroup task of a total order: merges a band of some runs, and cuts it at reducers' keys."""

from bisect import bisect_left, bisect_right
from collections.abc import Iterator, Sequence

from happy.runtime.task.attempt import Attempt
from happy.shuffle.block import SortedBlock
from happy.shuffle.merge import Merge
from happy.shuffle.runs import write_run


def run(attempt: Attempt) -> None:
    task = attempt.task
    assert task.share
    cuts = task.share.cuts
    merge = Merge(task.segments, attempt.work / "merge", attempt.step.memory, attempt.progress)
    pieces = (piece for block in merge for piece in _by_partition(block, cuts))
    attempt.report.runs = [write_run(attempt.runs_folder / "run", pieces, len(cuts) + 1)]


def _by_partition(block: SortedBlock, cuts: Sequence[bytes]) -> Iterator[tuple[int, SortedBlock]]:
    start, rows = 0, range(len(block))
    while start < len(block):
        partition = bisect_right(cuts, block.sort_key(start))
        is_last = partition == len(cuts)
        end = len(block) if is_last else bisect_left(rows, cuts[partition], key=block.sort_key)
        yield partition, block.slice(start, end)
        start = end
