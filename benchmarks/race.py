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
    """At the largest size, leave out the peers that were far behind at the middle one.

    A peer must be so both outright and once its start-up counts for less. The likeliest go first.
    """
    by_size = {other.size: results for other, results in earlier if other.job == case.job}
    small, middle = (by_size.get(size, {}) for size in SIZES[:2])
    if case.size < SIZES[2] or not all(name in small and name in middle for name in PYTHON_PEERS):
        return case
    taken = {n: math.inf if middle[n].stopped else middle[n].seconds for n in PYTHON_PEERS}
    likely = {n: taken[n] + 9 * (taken[n] - small[n].seconds) for n in PYTHON_PEERS}
    kept = [
        name
        for name in sorted(likely, key=likely.get)
        if any(times[name] <= FAR_BEHIND * min(times.values()) for times in (taken, likely))
    ]
    kept += [name for name in case.rivals if name not in PYTHON_PEERS]
    return replace(case, rivals={name: case.rivals[name] for name in kept})


def race(case: Case, source: Path, venue: Machine, rounds: int, limit: float) -> Iterator[Result]:
    """Every run's result, as soon as it is known. Contestants alternate, Happy first."""
    placed = venue.place(source)
    remaining = list(case.rivals)
    for _ in range(max(rounds, case.rounds)):
        own = run(case, case.happy, placed, venue)
        yield own
        if own.failure:
            return
        longest = max(SHORTEST_LIMIT, limit * own.seconds)
        for rival in list(remaining):
            # Most of the floor's run is off its clock, so a limit would say nothing about it.
            result = run(case, rival, placed, venue, 0 if label(rival) == "floor" else longest)
            if result.digest and result.digest != own.digest:
                counts = f"{result.digest[0]} records against {own.digest[0]}"
                result = replace(result, failure=f"its output differs from Happy's ({counts})")
            if result.stopped or result.failure:
                remaining.remove(rival)
            elif case.size >= SIZES[2] and rival in PYTHON_PEERS:
                longest = result.seconds  # only the fastest bears on the target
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
