"""The one place where a task calls the optimizer, and notes what came of it."""

from typing import TYPE_CHECKING, Any

from happy.optimizer import mapping
from happy.optimizer.analysis import folds
from happy.optimizer.analysis.screening import TaskFunctions
from happy.optimizer.analysis.source import Refusal, refusing_on_error
from happy.runtime.task import ending
from happy.runtime.task.attempt import Attempt
from happy.runtime.task.task import Task

if TYPE_CHECKING:
    from happy.optimizer.emitting import Sink
    from happy.shuffle.block import SortedBlock
    from happy.shuffle.unsorted import UnsortedBatch

_LEAST_MEAN_WEIGHT = 8


class ColumnMap:
    """Runs a task's `map` on columns, as far as that can be done."""

    def __init__(self, method: Any, task: Task) -> None:
        self._task, attempt = task, task._attempt
        self._name = _name_of(method, "map")
        self.functions = TaskFunctions(
            task.collect,
            task.count,
            (task.getInputPath, task.getInputName, task.getInputPartition),
            (task.reject, task.progress, task.setStatus),
            task.output,
            2 + task._takes_order,
        )
        self.input_bytes = sum(split.stored_bytes for split in attempt.task.splits)
        self.counters = attempt.report.counters
        self.watched, self.has_threads = attempt.watched, ending.has_started_threads
        self._method, self._optimizer = method, mapping.MapOptimizer(method, self)

    def optimizer_for(self, method: Any) -> mapping.MapOptimizer | None:
        """`None` if the job has put another method in the place of its first."""
        return self._optimizer if method == self._method else None

    def sink(self) -> "Sink":
        from happy.optimizer.emitting import Sink

        task = self._task
        return Sink(task._gate, task._shuffle, task._write_columns, task._attempt.pickles)

    def count_records(self, read: int, vectorized: int) -> None:
        report = self._task._attempt.report
        report.records_in += read
        report.vectorized += vectorized

    def finish(self) -> None:
        reason = self._optimizer.refusal or self._optimizer.setback
        self._task._attempt.report.verdicts[self._name] = str(reason or "")


class Folding:
    """Folds a map task's pairs for `combine` if the job has one, or else for `reduce`."""

    def __init__(self, job: Any, attempt: Attempt) -> None:
        self._job, self._attempt = job, attempt
        self._has_combiner = bool(getattr(job, "combine", None))
        self._folder = None
        if attempt.run_context.optimize and (fold := _fold_of(job, attempt, will_fold=True)):
            from happy.optimizer.folding import Folder

            self._folder = Folder(fold, attempt.step.map_tasks or 1)

    def __call__(self, batch: "UnsortedBatch") -> "UnsortedBatch":
        return self._folder(batch) if self._folder else batch

    def finish(self) -> None:
        report, folder = self._attempt.report, self._folder
        if folder:
            _fold_of(self._job, self._attempt)  # in case `map` has changed what it depends on
            report.has_folded = folder.has_folded
            # A combiner sees only this task's values, which were folded only until they differed.
            if not self._has_combiner:
                report.value_types, report.folded_pairs = folder.types, folder.pairs_removed


def report_reduce_fold(job: Any, attempt: Attempt) -> folds.Fold | None:
    """Report what `reduce` now needs, if maps may have folded for it. The client compares that."""
    if not attempt.run_context.optimize or getattr(job, "combine", None):
        return None
    return _fold_of(job, attempt)


def weighted_reduce(job: Any, attempt: Attempt, first: "SortedBlock | None") -> Any:
    """A `reduce` that takes weighted values, if the task's first block has long runs of them."""
    fold = report_reduce_fold(job, attempt)
    has_runs = first and first.pairs > _LEAST_MEAN_WEIGHT * len(first.values)
    if not (fold and has_runs) or mapping.is_watched():
        return None
    from happy.optimizer.weighting import weighted

    return weighted(job.reduce)


def _folded_method(job: Any) -> tuple[Any, str]:
    phase = "combine" if getattr(job, "combine", None) else "reduce"
    return getattr(job, phase), _name_of(getattr(job, phase), phase)


def _fold_of(job: Any, attempt: Attempt, will_fold: bool = False) -> folds.Fold | None:
    """What the method needs of its values. The client checks that all tasks find the same."""
    (method, name), step, report = _folded_method(job), attempt.step, attempt.report
    try:
        if will_fold and mapping.is_watched():
            raise Refusal(mapping.WATCHED)
        if step.ordering.secondary:
            raise Refusal("the values of a join or a secondary sort are not folded")
        if step.attempts == 1:
            raise Refusal("attempts is 1, and a fold that proves inexact needs a second")
        if not step.may_fold:
            raise Refusal("its values proved not to be all of one type")
        with refusing_on_error():
            fold = folds.find(method)
    except Refusal as refusal:
        report.folds.add("")
        report.verdicts[name] = f"gets every value: {refusal}"
        return None
    # A total order's ranges go by the number of pairs that each key has.
    fold.needs_count |= step.total_order and name == "reduce"
    report.folds.add(f"{fold} {fold.adds_to_float} {sorted(map(str, fold.parts | fold.converted))}")
    report.verdicts[name] = f"is a fold, which needs {fold}"
    return fold


def _name_of(method: Any, phase: str) -> str:
    name: str = getattr(method, "__name__", phase)
    return name if name == f"s{phase}" else phase
