"""A map task: reader -> map() -> the shuffle, or the output."""

from typing import Any

from happy.formats.reading import Split
from happy.runtime.plan.report import note_place
from happy.runtime.task.attempt import Attempt
from happy.runtime.task.calling import call_hook, collect_returned
from happy.runtime.task.optimizing import ColumnMap
from happy.runtime.task.records import SplitReader
from happy.runtime.task.task import Task, no_place
from happy.runtime.task.task_io import TaskIO


def run(job: Any, attempt: Attempt, task_io: TaskIO | None = None) -> None:
    task_io = task_io or TaskIO(attempt)
    takes_order = attempt.step.ordering.secondary
    if not attempt.step.reduce_tasks:
        _map_all(job, attempt, Task(task_io, task_io.open_output(), None, takes_order))
        return
    from happy.runtime.task.mapoutput import shuffled

    with shuffled(job, task_io) as collector:
        _map_all(job, attempt, Task(task_io, collector.collect, collector, takes_order))


def _map_all(job: Any, attempt: Attempt, task: Task) -> None:
    total = sum(split.stored_bytes for split in attempt.task.splits) or 1
    call_hook(job, "mapconfig", task)
    name = "mapbatch" if getattr(job, "mapbatch", None) else "map"
    columns = None
    for split in attempt.task.splits:
        method = getattr(job, name)
        if attempt.run_context.optimize and name == "map" and not columns:
            columns = ColumnMap(method, task)
        _map_split(method, name, split, task, total, columns and columns.optimizer_for(method))
        attempt.report.bytes_in += split.stored_bytes
        attempt.progress(attempt.report.bytes_in / total)
    if columns:
        columns.finish()
    task._file, task._place = None, no_place
    call_hook(job, "mapclose", task)
    task._finish()


def _map_split(
    method: Any, name: str, split: Split, task: Task, total: int, optimizer: Any
) -> None:
    attempt = task._attempt
    records = SplitReader(
        split,
        task._task_io,
        lambda read: attempt.progress((attempt.report.bytes_in + read) / total),
        optimizer,
    )
    task._file, task._place = split.file, lambda: records.place()
    try:
        for given in records.arrow_batches() if name == "mapbatch" else [records.pairs()]:
            if (returned := method(given, task)) is not None:
                collect_returned(returned, getattr(method, "__name__", name), task)
        records.finish()
        attempt.sticky_error.check()
    except BaseException as error:
        note_place(error, "map", str(task._places.current()))
        raise
