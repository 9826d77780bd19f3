"""Where a map task's pairs go if there are reducers: collector -> [combine()] -> sorted runs."""

from collections.abc import Callable, Iterator
from contextlib import contextmanager
from typing import Any

from happy.runtime.task.attempt import Attempt
from happy.runtime.task.calling import call_for_groups, call_hook
from happy.runtime.task.optimizing import Folding
from happy.runtime.task.task import Task
from happy.runtime.task.task_io import TaskIO
from happy.shuffle.block import SortedBlock
from happy.shuffle.collect.shuffle_buffer import ShuffleBuffer
from happy.shuffle.groups import KeyGroups
from happy.shuffle.layout import segments_of
from happy.shuffle.merge import Merge
from happy.shuffle.ranges import samples_per_run
from happy.shuffle.sorter import Sorter

_UNCOMBINED = "uncombined"  # the folder of the spills that wait for `combine`


@contextmanager
def shuffled(job: Any, task_io: TaskIO) -> Iterator[ShuffleBuffer]:
    """The buffer to collect into. When the block ends, its pairs are in the report's runs."""
    attempt, step = task_io.attempt, task_io.attempt.step
    combiner = _Combiner(job, task_io) if getattr(job, "combine", None) else None
    if combiner:
        sorter = Sorter(attempt.work / _UNCOMBINED, step.memory // 2)
    else:
        sorter = _sorter(attempt, step.memory)
    fold = Folding(job, attempt)
    collector = ShuffleBuffer(
        lambda batch: sorter.add(fold(batch)), step.ordering, step.memory, attempt.pickles
    )
    yield collector
    collector.flush()
    fold.finish()
    if combiner:
        combiner.run(_in_order(sorter, attempt))
        sorter = combiner.finish()
    sorter.spill()
    attempt.report.runs = sorter.runs
    attempt.report.spills = len(attempt.report.runs)


def _in_order(sorter: Sorter, attempt: Attempt) -> Iterator[SortedBlock]:
    """All of a task's pairs, so that what `combine` gives doesn't depend on where they spilled."""
    if not sorter.runs:
        yield from (block for _, block in sorter.take_sorted())
        return
    sorter.spill()
    folder, memory = attempt.work / _UNCOMBINED, attempt.step.memory // 2
    yield from Merge(segments_of(sorter.runs, 0), folder, memory, attempt.progress)
    folder.delete()


def _sorter(attempt: Attempt, memory: int) -> Sorter:
    reducers = attempt.step.reduce_tasks or 1
    folder = attempt.runs_folder
    if attempt.step.total_order:
        # The reducers' ranges are not known yet, so each run is one partition, with samples.
        samples = samples_per_run(attempt.step.map_tasks or 1, reducers)
        return Sorter(folder, memory, samples=samples, seed=attempt.task.index)
    return Sorter(folder, memory, reducers)


class _Combiner:
    """Runs `combine` once for each key, and sorts what it emits into the task's real runs."""

    def __init__(self, job: Any, task_io: TaskIO) -> None:
        self._job = job
        self._attempt = attempt = task_io.attempt
        memory = attempt.step.memory // 2
        self._sorter = _sorter(attempt, memory)
        self._collector = ShuffleBuffer(
            self._sorter.add, attempt.step.ordering, memory, attempt.pickles
        )
        self._current_key: Callable[[], Any] = lambda: None
        collect = task_io.open_combiner(self._collector.collect, lambda: self._current_key())
        self._task = Task(task_io, collect)
        call_hook(self._job, "combineconfig", None)

    def run(self, blocks: Iterator[SortedBlock]) -> None:
        groups = KeyGroups(blocks, self._attempt.pickles.loads)
        call_for_groups(self._job.combine, "combine", groups, self._task, self._follow)

    def finish(self) -> Sorter:
        call_hook(self._job, "combineclose", None)
        self._task._finish()
        self._collector.flush()
        return self._sorter

    def _follow(self, current_key: Callable[[], Any]) -> None:
        self._current_key = current_key
