"""A reduce task: sorted runs -> merge -> reduce() -> the output."""

from collections.abc import Iterable, Iterator
from itertools import chain, islice
from typing import Any

import numpy as np

from happy.columns import lossless
from happy.errors import brief
from happy.runtime.plan.report import Report
from happy.runtime.task.attempt import Attempt
from happy.runtime.task.calling import call_for_groups, call_hook
from happy.runtime.task.optimizing import report_reduce_fold, weighted_reduce
from happy.runtime.task.task import Task
from happy.runtime.task.task_io import TaskIO
from happy.shuffle import sides
from happy.shuffle.block import SortedBlock
from happy.shuffle.groups import KeyGroups
from happy.shuffle.merge import Merge

_MOST_UNCUT_PAIRS = 32


def run(job: Any, attempt: Attempt, task_io: TaskIO | None = None) -> None:
    task_io = task_io or TaskIO(attempt)
    task = Task(task_io, task_io.open_output())
    call_hook(job, "reduceconfig", task)
    first: list[SortedBlock] = []
    blocks = _noting_hot_key(merged(attempt, first), attempt.report, attempt.pickles.loads)
    blocks = chain(iter(list(islice(blocks, 1))), blocks)
    weighted = weighted_reduce(job, attempt, first.pop() if first else None)
    groups = _groups(blocks, attempt, is_weighted=bool(weighted))
    call_for_groups(weighted or job.reduce, "reduce", groups, task)
    report_reduce_fold(job, attempt)  # in case `reduce` has changed what it depends on
    call_hook(job, "reduceclose", task)


def _groups(
    blocks: Iterator[SortedBlock], attempt: Attempt, is_weighted: bool
) -> Iterable[tuple[Any, Any]]:
    loads, step = attempt.pickles.loads, attempt.step
    if step.ordering.sided:
        return attempt.watched(
            iter(sides.by_key(blocks, loads, attempt.work / "sides", step.memory))
        )
    groups = KeyGroups(blocks, loads, is_weighted)
    if step.timeout is None:
        return groups
    return ((key, attempt.watched(values)) for key, values in attempt.watched(iter(groups)))


def merged(attempt: Attempt, first: list[SortedBlock] | None = None) -> Iterator[SortedBlock]:
    """The task's input as sorted blocks, counted in its report. `first` gets the first, uncut."""
    report, segments = attempt.report, attempt.task.segments
    report.bytes_in = sum(segment.end - segment.start for segment in segments)
    merge = Merge(segments, attempt.work / "merge", attempt.step.memory, attempt.progress)
    done = 0.0
    for block in merge:
        if first is not None and not report.records_in:
            first.append(block)
        pairs, start = block.pairs, 0
        report.records_in += pairs
        for _, wanted in attempt.pacer.pieces(pairs):
            attempt.progress(done + (merge.done - done) * start / pairs)
            if (end := pairs if wanted == pairs else _cut_near(block, wanted)) > start:
                yield block if end - start == pairs else block.slice_pairs(start, end)
                start = end
        done = merge.done
    report.extra_merges = merge.extra_merges


def _cut_near(block: SortedBlock, pair: int) -> int:
    """Where to end a piece. Only a key with many values is cut, so that it shows progress too."""
    before = block.pairs_before()
    row = before.searchsorted(pair)
    return pair if before[row] - before[row - 1] > _MOST_UNCUT_PAIRS else int(before[row])


def _noting_hot_key(
    blocks: Iterable[SortedBlock], report: Report, loads: Any
) -> Iterator[SortedBlock]:
    last_group, last_size = b"", 0
    for block in blocks:
        sizes = np.diff(block.pairs_before()[block.group_rows])
        if block.group(0) == last_group:
            sizes[0] += last_size
        last_group, last_size = block.group(-1), sizes[-1]
        if (size := int(sizes.max())) > report.hot_key_records:
            [key] = lossless.to_list(block.keys.slice(block.group_rows[sizes.argmax()], 1), loads)
            report.hot_key, report.hot_key_records = brief(key), size
        yield block
