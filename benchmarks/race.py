"""Runs the contestants of one case in turn, and compares their outputs."""

import json
import math
import statistics
import subprocess
import sys
import tempfile
from collections.abc import Iterator
from dataclasses import dataclass, replace
from pathlib import Path

import happy
from benchmarks import digest
from benchmarks.commands import COMMANDS
from benchmarks.suites import PYTHON_PEERS, SIZES, Case, label
from benchmarks.venues import Machine

STOPWATCH = Path(__file__).with_name("stopwatch.py")
SHORTEST_LIMIT = 20
FAR_BEHIND = 1.5


@dataclass(frozen=True)
class Result:
    contestant: str
    seconds: float
    peak_bytes: int
    stopped: bool = False  # so it would have taken more than `seconds`
    failure: str = ""
    digest: tuple[int, int] | None = None


def without_stragglers(case: Case, earlier: list[tuple[Case, dict[str, Result]]]) -> Case:
    """At the largest size, leave out the peers that were far behind the fastest at the middle one.

    Start-up will count for little, so each is judged by its time less that at the smallest size.
    """
    by_size = {other.size: results for other, results in earlier if other.job == case.job}
    small, middle = (by_size.get(size, {}) for size in SIZES[:2])
    if case.size < SIZES[2] or not all(name in small and name in middle for name in PYTHON_PEERS):
        return case
    working = {
        name: math.inf if middle[name].stopped else middle[name].seconds - small[name].seconds
        for name in PYTHON_PEERS
    }
    most = FAR_BEHIND * min(working.values())
    return replace(case, rivals={k: v for k, v in case.rivals.items() if working.get(k, 0) <= most})


def race(case: Case, source: Path, venue: Machine, rounds: int, limit: float) -> Iterator[Result]:
    """Every run's result, as soon as it is known. Contestants alternate, Happy first."""
    placed = venue.place(source)
    remaining = list(case.rivals)
    for _ in range(max(rounds, case.rounds)):
        own = run(case, case.happy, placed, venue)
        yield own
        if own.failure:
            return
        for rival in list(remaining):
            # Most of the floor's run is off its clock, so a limit would say nothing about it.
            seconds = 0 if label(rival) == "floor" else max(SHORTEST_LIMIT, limit * own.seconds)
            result = run(case, rival, placed, venue, seconds)
            if result.digest and result.digest != own.digest:
                counts = f"{result.digest[0]} records against {own.digest[0]}"
                result = replace(result, failure=f"its output differs from Happy's ({counts})")
            if result.stopped or result.failure:
                remaining.remove(rival)
            yield result


def run(case: Case, contestant: str, source: Path | str, venue: Machine, limit: float = 0):
    with tempfile.TemporaryDirectory(prefix="happy-benchmark-") as scratch:
        output, log = Path(scratch, "output"), Path(scratch, "log")
        target = venue.target(output)
        command = COMMANDS[contestant](case.job, source, target)
        with open(log, "wb") as errors:
            timing = subprocess.check_output(
                [sys.executable, "-P", STOPWATCH, str(limit), *command],
                env=venue.environment(contestant) | {"TMPDIR": scratch},
                cwd=scratch,
                stderr=errors,
            )
        printed = log.read_text(errors="replace")
        venue.settle(printed)
        seconds, peak_bytes, stopped, status = json.loads(timing)
        result = Result(label(contestant), seconds, peak_bytes, stopped)
        if stopped:
            return result
        if status:
            return replace(result, failure=f"it exited with {status}:\n{printed[-3000:]}")
        if result.contestant == "floor":
            result = replace(result, seconds=float((output / "_seconds").read_text()))
        venue.fetch(target, output)
        return _checked(result, output, case.check)


def _checked(result: Result, output: Path, check: str) -> Result:
    try:
        if check in ("lines", "sorted"):
            found = digest.of_lines(output, check == "sorted" and result.contestant != "floor")
        else:
            found = digest.of_records(output, check)
    except (digest.Unsorted, happy.HappyError) as error:
        return replace(result, failure=str(error))
    return replace(result, digest=found, failure="" if found[0] else "its output is empty")


def summarise(results: list[Result]) -> dict[str, Result]:
    """For each contestant its failure, or else its median time and highest peak."""
    summary = {}
    for name in dict.fromkeys(result.contestant for result in results):
        runs = [result for result in results if result.contestant == name]
        finished = [result for result in runs if not result.stopped] or runs
        summary[name] = replace(
            finished[-1],
            seconds=statistics.median(result.seconds for result in finished),
            peak_bytes=max(result.peak_bytes for result in finished),
        )
    return summary
