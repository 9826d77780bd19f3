"""Compares the jobs of many seeds, and counts which paths they took."""

from collections import Counter

from tests.optimizer import jobs, shrinking, trials


def run(seeds):
    """The totals, and the difference for each seed that has one."""
    totals, differences = Counter(), {}
    for seed in seeds:
        difference, on = trials.compare(jobs.case_of(seed))
        if difference:
            differences[seed] = difference
        maps = [report for report in on.reports if report.phase == "map"]
        totals.update(
            {
                "jobs": 1,
                "jobs that differed": int(bool(difference)),
                "jobs with records on columns": int(on.vectorized > 0),
                "jobs that folded": int(on.has_folded),
                "jobs that ran again unfolded": int(on.ran_again),
                "jobs that ended in an error": int(bool(on.seen["error"])),
                "records": sum(report.records_in for report in maps),
                "records on columns": on.vectorized,
            }
        )
    return totals, differences


def explained(seed):
    return shrinking.described(jobs.case_of(seed))
