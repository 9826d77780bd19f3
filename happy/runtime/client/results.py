"""What `run()` returns."""

import zlib
from typing import Any

from happy.runtime.plan.report import Report
from happy.util.pickling import Pickles


class Results(dict[Any, list[Any]]):
    """The values that tasks put in `happy.results`, by key: those of maps first, in task order.

    `counters` has the sums of `task.count`, `stats` the figures of the summary, and `steps` the
    results of the jobs that ran before this one in a chain.
    """

    def __init__(self) -> None:
        super().__init__()
        self.counters: dict[str, int | float] = {}
        self.stats: dict[str, int | float] = {}
        self.steps: list[Results] = []

    def __repr__(self) -> str:
        return f"Results({super().__repr__()}, counters={self.counters}, stats={self.stats})"

    def __str__(self) -> str:
        return super().__repr__()


def merge(reports: list[Report], pickles: Pickles, output_bytes: int = 0) -> Results:
    results = Results()
    for report in reports:
        if report.results:
            for key, value in pickles.loads(zlib.decompress(report.results)).items():
                results.setdefault(key, []).append(value)
    results.counters = summed_counters(reports)
    results.stats = stats_of(reports, output_bytes)
    return results


def stats_of(reports: list[Report], output_bytes: int = 0) -> dict[str, int | float]:
    maps = [report for report in reports if report.phase == "map"]
    reduces = [report for report in reports if report.phase == "reduce"]
    return {
        "maptasks": sum(report.tasks for report in maps),
        "reducetasks": sum(report.tasks for report in reduces),
        "inputrecords": sum(report.records_in for report in maps),
        "inputbytes": sum(report.bytes_in for report in maps),
        "shuffledrecords": sum(r.records_in for r in reduces) + sum(r.folded_pairs for r in maps),
        "vectorizedrecords": sum(report.vectorized for report in maps),
        "outputrecords": sum(report.records_out for report in reports),
        "outputbytes": output_bytes,
        "spills": sum(report.spills for report in maps),
        "extramerges": sum(report.extra_merges for report in reduces),
    }


def summed_counters(reports: list[Report]) -> dict[str, int | float]:
    counters: dict[str, int | float] = {}
    for report in reports:
        for name, amount in report.counters.items():
            counters[name] = counters.get(name, 0) + amount
    return dict(sorted(counters.items()))
