"""Checks that what a step's maps have folded gives the same result as every value would."""

from contextlib import suppress
from typing import Any

from happy.errors import JobError
from happy.runtime.client.progress import Progress
from happy.runtime.plan.report import Report
from happy.runtime.plan.specs import StageSettings, TaskSpec


class InexactFold(Exception):
    """The step must run again without folding. optimizer/folding.py says why that can happen."""


def check(reports: list[Report]) -> None:
    folds = set().union(*(report.folds for report in reports))
    types = set().union(*(report.value_types for report in reports))
    if any(report.has_folded for report in reports) and max(len(folds), len(types)) > 1:
        raise InexactFold


def run_exactly(
    planner: Any, settings: StageSettings, maps: list[TaskSpec], progress: Progress
) -> list[Report] | None:
    """The reports of a step's tasks, or `None` if it must run again without folding."""
    with suppress(InexactFold):
        try:
            reports: list[Report] = planner.map_and_reduce(settings, maps, progress)
        except JobError as error:
            if error.phase == "reduce":  # It may have failed only because of what was folded.
                check(progress.reports)
            raise
        check(reports)
        return reports
    return None
