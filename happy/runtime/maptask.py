"""A map task: reader -> map() -> collector -> [combine()] -> sorted runs, or the output."""

from collections.abc import Callable, Iterator
from typing import Any

from happy.errors import DataError, brief
from happy.formats.reading import Split
from happy.runtime.attempt import Attempt
from happy.runtime.ports import Ports
from happy.runtime.records import Records
from happy.runtime.report import note_place
from happy.runtime.task import TaskHandle, call_for_groups, call_hook, collect_returned
from happy.shuffle.block import Block
from happy.shuffle.collector import Collector
from happy.shuffle.groups import Groups
from happy.shuffle.keys import plain
from happy.shuffle.sorter import Sorter

_SAMPLES_PER_REDUCER = 64
_MOST_SAMPLES = 20_000


def run(job: Any, attempt: Attempt, ports: Ports | None = None) -> None:
    step, ports = attempt.step, ports or Ports(attempt)
    if not step.reduce_tasks:
        _map_all(job, attempt, TaskHandle(ports, ports.open_output()))
        return

    combiner = _Combiner(job, ports) if getattr(job, "combine", None) else None
    sorter = Sorter(attempt.work, step.memory // 2, divert=combiner.run) if combiner else None
    sorter = sorter or make_sorter(attempt, step.memory)
    collector = Collector(sorter.add, step.ordering, step.memory, attempt.pickles)
    _map_all(job, attempt, TaskHandle(ports, collector.collect, collector))
    collector.flush()
    sorter.spill()
    attempt.report.runs = (combiner.finish() if combiner else sorter).runs
    attempt.report.spills = len(attempt.report.runs)


def make_sorter(attempt: Attempt, memory: int) -> Sorter:
    reducers = attempt.step.reduce_tasks or 1
    if attempt.step.total_order:
        # The ranges are not known yet, so the runs are left whole, where a later stage can read.
        samples = min(_SAMPLES_PER_REDUCER * reducers, _MOST_SAMPLES)
        return Sorter(attempt.scratch, memory, samples=samples)
    return Sorter(attempt.work, memory, reducers)


def _map_all(job: Any, attempt: Attempt, task: TaskHandle) -> None:
    total = sum(split.end - split.start for split in attempt.task.splits) or 1
    call_hook(job, "mapconfig", task)
    for split in attempt.task.splits:
        _map_split(job, split, attempt, task, total)
        attempt.report.bytes_in += split.end - split.start
        attempt.progress(attempt.report.bytes_in / total)
    task._file, task._place = None, str
    call_hook(job, "mapclose", task)


def _map_split(job: Any, split: Split, attempt: Attempt, task: TaskHandle, total: int) -> None:
    records = Records(
        split, task._ports, lambda read: attempt.progress((attempt.report.bytes_in + read) / total)
    )
    task._file, task._place = split.file, lambda: records.place()
    name = "mapbatch" if getattr(job, "mapbatch", None) else "map"
    method = getattr(job, name)
    try:
        for given in records.arrow_batches() if name == "mapbatch" else [records.pairs()]:
            if (returned := method(given, task)) is not None:
                collect_returned(returned, getattr(method, "__name__", name), task)
        attempt.latch.check()
    except BaseException as error:
        note_place(error, "map", ", ".join(filter(None, (split.file.path, records.place()))))
        raise


class _Combiner:
    """Runs `combine` over each spill, and sorts what it emits into the task's real runs."""

    def __init__(self, job: Any, ports: Ports) -> None:
        self._job = job
        self._attempt = attempt = ports.attempt
        memory = attempt.step.memory // 2
        self._sorter = make_sorter(attempt, memory)
        self._collector = Collector(
            self._sorter.add, attempt.step.ordering, memory, attempt.pickles
        )
        self._current_key: Callable[[], Any] = lambda: None
        shuffle = self._collector.collect

        def collect(key: Any, value: Any) -> None:
            given = self._current_key()
            if key is not given and plain(key) != given:
                with self._attempt.latch:
                    change = f"was given {brief(given)} and collected {brief(key)}"
                    raise DataError(f"combine() must keep its key, but it {change}.")
            shuffle(given, value)

        self._task = TaskHandle(ports, collect)
        call_hook(self._job, "combineconfig", None)

    def run(self, blocks: Iterator[Block]) -> None:
        groups = Groups(blocks, self._attempt.pickles.loads)
        call_for_groups(self._job.combine, "combine", groups, self._task, self._follow)

    def finish(self) -> Sorter:
        call_hook(self._job, "combineclose", None)
        self._collector.flush()
        self._sorter.spill()
        return self._sorter

    def _follow(self, current_key: Callable[[], Any]) -> None:
        self._current_key = current_key
