"""Turns a step into stages, and has an engine run them."""

import time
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
from happy.shuffle.layout import segments_of
from happy.shuffle.ranges import segments_by_range
from happy.storage import Location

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
        """The reports of the maps, and then those of the reducers."""
        if not settings.shares_runs:
            stage = Stage(settings, maps, settings.step.reduce_tasks or 0)
            return run_stage(self.engine, stage, progress)
        reports = run_stage(self.engine, Stage(settings, maps), progress)
        folds.check(reports)
        reduces = reduce_tasks(settings.step, reports)
        reports += run_stage(self.engine, Stage(settings, reduces), progress)
        # A checkpoint needs them until the step has been published.
        for run in (run for report in reports for run in report.runs if not settings.receipts):
            run.file.delete()
        return reports


def _items_apart(file: InputFile) -> Location | None:
    return file.location if isinstance(file, ItemsFile) else None


def reduce_tasks(step: Step, maps: list[Report]) -> list[TaskSpec]:
    """The tasks that read the maps' sorted runs where they lie."""
    runs, count = [run for report in maps for run in report.runs], step.reduce_tasks or 0
    if step.total_order and count:
        shares = segments_by_range(runs, count)
    else:
        shares = [segments_of(runs, partition) for partition in range(count)]
    return [TaskSpec("reduce", index, segments=segments) for index, segments in enumerate(shares)]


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
