"""Runs the contestants of one case in turn, and compares their outputs."""

import math
import tempfile
from collections.abc import Iterator
from dataclasses import dataclass, replace
from pathlib import Path

import happy
from benchmarks import digest, fingerprint
from benchmarks.results import History, Result
from benchmarks.suites import PYTHON_PEERS, Case, label
from benchmarks.venues import Machine

SHORTEST_LIMIT = 20


@dataclass(frozen=True)
class Rules:
    rounds: int = 1
    limit: float = 12  # a rival is stopped at this many times Happy's time
    finish: bool = False  # a peer runs on when it is already behind another
    reuse: bool = False


def running_order(suite: str, case: Case, history: History) -> list[str]:
    """The peers by their times at the next smaller size, then the other rivals."""

    def rank(rival: str) -> tuple[float, bool]:
        earlier = history.at_smaller_size(suite, case.job, case.size, rival)
        return earlier.rank if earlier and rival in PYTHON_PEERS else (math.inf, True)

    return sorted(case.rivals, key=rank)


def race(
    suite: str, case: Case, source: Path, venue: Machine, rules: Rules, history: History
) -> Iterator[Result]:
    """Every run's result, as soon as it is known. Contestants alternate, Happy first."""
    placed, remaining = venue.place(source), running_order(suite, case, history)
    fingerprints = {rival: fingerprint.of(rival, case.job, source) for rival in remaining}
    known = {rival: history.reusable(fingerprints[rival]) for rival in remaining if rules.reuse}
    # A recorded finish costs nothing, and may cut the others short.
    remaining.sort(key=lambda rival: not known.get(rival) or known[rival].stopped)
    best_reused = math.inf
    _read_into_cache(source)
    for _ in range(max(rules.rounds, case.rounds)):
        own = run(case, case.happy, placed, venue)
        yield own
        if own.failure:
            return
        longest, best, again = max(SHORTEST_LIMIT, rules.limit * own.seconds), best_reused, {}
        for rival in remaining:
            cut_short = rival in PYTHON_PEERS and not rules.finish
            limit = min(longest, best) if cut_short else longest
            result = known.pop(rival, None)
            if not result or (result.stopped and result.seconds < limit):
                result = run(case, rival, placed, venue, limit)
            result = _compared(replace(result, fingerprint=fingerprints[rival]), own)
            yield result
            if result.stopped or result.failure:
                continue
            if cut_short:
                best = min(best, result.seconds)
            if not result.reused:
                again[rival] = result.seconds
            elif cut_short:
                best_reused = min(best_reused, result.seconds)
        remaining = sorted(again, key=again.get)


def _read_into_cache(source: Path) -> None:
    """Or else the first contestant would wait for the disk, and the others would not."""
    for file in filter(Path.is_file, source.rglob("*")):
        with file.open("rb", buffering=0) as stream:
            while stream.read(1 << 20):
                pass


def _compared(result: Result, own: Result) -> Result:
    if not result.digest or result.digest == own.digest:
        return result
    counts = f"{result.digest[0]} records against {own.digest[0]}"
    return replace(result, failure=f"its output differs from Happy's ({counts})")


def run(case: Case, contestant: str, source: Path | str, venue: Machine, limit: float = 0):
    with tempfile.TemporaryDirectory(prefix="happy-benchmark-", dir=venue.work) as scratch:
        output, log = Path(scratch, "output"), Path(scratch, "log")
        target = venue.target(output)
        timing = venue.time(contestant, case.job, source, target, log, limit)
        printed = log.read_text(errors="replace")
        venue.settle(printed)
        seconds, peak_bytes, stopped, status, cpu_seconds = timing
        result = Result(label(contestant), seconds, peak_bytes, stopped, cpu_seconds=cpu_seconds)
        if stopped:
            return result
        if status:
            return replace(result, failure=f"it exited with {status}:\n{printed[-3000:]}")
        venue.fetch(target, output)
        return _checked(result, output, case.check)


def _checked(result: Result, output: Path, check: str) -> Result:
    try:
        if check in ("lines", "sorted"):
            found = digest.of_lines(output, check == "sorted")
        else:
            found = digest.of_records(output, check)
    except (digest.Unsorted, happy.HappyError) as error:
        return replace(result, failure=str(error))
    return replace(result, digest=found, failure="" if found[0] else "its output is empty")
