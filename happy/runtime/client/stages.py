"""Turns a step into stages, and has an engine run them."""

import time
from collections.abc import Callable, Iterable
from dataclasses import replace
from itertools import groupby

from happy.errors import JobError
from happy.formats.reading import InputFile, Split, advising_maxbadfiles
from happy.runtime.client import checkpoint, folds, splits, uploads
from happy.runtime.client.engine import Engine
from happy.runtime.client.progress import Progress
from happy.runtime.plan.items import ItemsFile
from happy.runtime.plan.report import Report
from happy.runtime.plan.specs import Stage, StageSettings, Step, TaskSpec
from happy.shuffle import packed
from happy.shuffle.layout import Run, segments_of
from happy.shuffle.ranges import range_bounds, segments_by_range
from happy.storage import Location
from happy.util.threads import each_in_threads

# Items may differ greatly in their cost. So where tasks start quickly, each slot gets several.
_WAVES_OF_ITEMS = 4


class Planner:
    """Cuts a step's input into map tasks, and has them run. A kind of job may have its own."""

    def __init__(self, engine: Engine) -> None:
        self.engine = engine

    def split_input(
        self, step: Step, files: list[InputFile], scratch: Location
    ) -> list[list[Split]]:
        """The splits of each map task."""
        # Items are cut by their number, apart from files, which are cut by their size.
        groups = [list(group) for _, group in groupby(files, _items_apart)] or [[]]
        by_task = []
        for number, group in enumerate(groups):
            wanted = step.map_tasks and max(1, (step.map_tasks + number) // len(groups))
            with advising_maxbadfiles():
                by_task += self._share_out(group, wanted)
        return uploads.within_reach(by_task, self.engine, scratch)

    def _share_out(self, files: list[InputFile], wanted: int | None) -> list[list[Split]]:
        engine = self.engine
        count = wanted or splits.map_count(files, engine.slots, *engine.split_bytes)
        if files and isinstance(files[0], ItemsFile):
            waves = 1 if engine.has_own_shuffle else _WAVES_OF_ITEMS
            return [[each] for each in files[0].splits(wanted or max(count, waves * engine.slots))]
        return splits.share_out(files, count, wanted is not None, engine)

    def map_and_reduce(
        self, settings: StageSettings, maps: list[TaskSpec], progress: Progress
    ) -> list[Report]:
        """The reports of the maps, of any regrouping, and of the reducers."""
        if not settings.shares_runs:
            stage = Stage(settings, maps, settings.step.reduce_tasks or 0)
            return run_stage(self.engine, stage, progress)
        engine, step = self.engine, settings.step
        settings = replace(settings, packs_runs=engine.most_pieces is not None)

        def run(tasks: list[TaskSpec]) -> list[Report]:
            return run_stage(engine, Stage(settings, tasks), progress)

        reports = run(maps)
        folds.check(reports)
        if engine.most_pieces is None:
            reduces = reduce_tasks(step, reports)
        else:
            reduces, regrouped = _packed_reduce_tasks(step, reports, engine.most_pieces, run)
            reports += regrouped
        reports += run(reduces)
        # A checkpoint needs them until the step has been published.
        if not settings.receipts:
            each_in_threads(lambda file: file.delete("file"), checkpoint.run_files(reports))
        return reports


def _items_apart(file: InputFile) -> Location | None:
    return file.location if isinstance(file, ItemsFile) else None


def reduce_tasks(step: Step, maps: list[Report]) -> list[TaskSpec]:
    """The tasks that read the maps' sorted runs where they lie."""
    runs, count = _runs_of(maps), step.reduce_tasks or 0
    if step.total_order and count:
        shares = segments_by_range(runs, count)
    else:
        shares = [segments_of(runs, partition) for partition in range(count)]
    return [TaskSpec("reduce", index, segments=segments) for index, segments in enumerate(shares)]


def _packed_reduce_tasks(
    step: Step, maps: list[Report], most_pieces: int, run: Callable[[list[TaskSpec]], list[Report]]
) -> tuple[list[TaskSpec], list[Report]]:
    """The tasks that fetch from the maps' packed files, and the reports of any regrouping."""
    runs, count = _runs_of(maps), step.reduce_tasks or 0
    plan = packed.Plan(count, range_bounds(runs, count) if step.total_order else None)
    regrouped = []
    if plan.should_regroup(runs, most_pieces):
        regrouped = run(_fetching("regroup", plan.for_regrouping(runs)))
        shares = plan.after_regrouping(_runs_of(regrouped))
    else:
        shares = plan.for_reducers(runs)
    return _fetching("reduce", shares), regrouped


def _runs_of(reports: list[Report]) -> list[Run]:
    return [run for report in reports for run in report.runs]


def _fetching(phase: str, shares: Iterable[packed.Share]) -> list[TaskSpec]:
    return [TaskSpec(phase, index, share=share) for index, share in enumerate(shares)]


def run_stage(engine: Engine, stage: Stage, progress: Progress) -> list[Report]:
    """The winning attempts' reports, in the order of the stage's tasks and then its reducers."""
    earlier = len(progress.reports)
    left, done = checkpoint.resume(stage)
    for report in done:
        progress.finished(replace(report, started=time.time(), seconds=0))
    if left.tasks:
        engine.run(left, progress)
    reports = {(report.phase, report.index): report for report in progress.reports[earlier:]}
    tasks = stage.tasks + [TaskSpec("reduce", index) for index in range(stage.reducers)]
    if lost := [task for task in tasks if (task.phase, task.index) not in reports]:
        raise JobError(
            f"The engine says that {stage.settings.step.name} succeeded, but has no report from "
            f"{len(lost)} of its tasks, such as {lost[0]}. Nothing has been published."
        )
    return [reports[task.phase, task.index] for task in tasks]
