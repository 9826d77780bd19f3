"""Checks that what a step's maps have folded gives the same result as every value would."""

from happy.runtime.plan.report import Report


class InexactFold(Exception):
    """The step must run again without folding. optimizer/folding.py says why that can happen."""


def check(reports: list[Report]) -> None:
    folds = set().union(*(report.folds for report in reports))
    types = set().union(*(report.value_types for report in reports))
    if any(report.has_folded for report in reports) and max(len(folds), len(types)) > 1:
        raise InexactFold
