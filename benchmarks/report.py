"""A suite's results as a Markdown table, each figure beside its target."""

import statistics

from benchmarks import suites
from benchmarks.results import Result
from benchmarks.suites import MB, Case, label

Row = tuple[Case, dict[str, Result]]


def size_text(size: int) -> str:
    if size == suites.ONE_LINE:
        return "1 line"
    return f"{size / 1000 / MB:g} GB" if size >= 1000 * MB else f"{size / MB:g} MB"


def table(suite: str, rows: list[Row]) -> str:
    cells = [_cells(suite, case, results, rows) for case, results in rows]
    last = ["allowed", "target"]
    columns = [*dict.fromkeys(name for row in cells for name in row if name not in last), *last]
    lines = [columns, ["---"] * len(columns), *([row.get(c, "") for c in columns] for row in cells)]
    return "\n".join([f"## {suite}", "", *(f"| {' | '.join(line)} |" for line in lines), ""])


def _cells(suite: str, case: Case, results: dict[str, Result], rows: list[Row]) -> dict[str, str]:
    own = results["happy"]
    cells = {"cluster": case.cluster} if case.cluster else {}
    cells |= {"job": case.job, "input": size_text(case.size * case.times)}
    if own.failure:
        return cells | {"happy": "FAILED"}
    cells["happy"] = _time(own, suite)
    if suite not in ("yarn", "engines"):  # there the tasks are not the client's children
        cells["peak"] = f"{own.peak_bytes / MB:.0f} MB"
    targets = {label(name): target for name, target in case.rivals.items()}
    cells |= {name: _rival(results[name], own, target, suite) for name, target in targets.items()}
    allowed, fits = _allowed(case, targets, results), True
    if case.times > 1:
        smaller = next(r["happy"] for c, r in rows if (c.job, c.size) == (case.job, case.size))
        growing = smaller.seconds * case.times * suites.GROWTH_ALLOWANCE
        allowed = min(allowed, growing) if allowed else growing
        fits = own.peak_bytes <= suites.MEMORY_ALLOWANCE
        cells["growth"] = f"{own.seconds / smaller.seconds:.1f}x"
        cells["peak"] += f" (limit {suites.MEMORY_ALLOWANCE / MB:.0f})"
    if any(result.failure for result in results.values()):
        cells["target"] = "FAILED"
    elif allowed:
        cells["allowed"] = _seconds(allowed)
        cells["target"] = "met" if fits and own.seconds <= allowed else "missed"
    return cells


def _seconds(seconds: float) -> str:
    return f"{seconds:.{3 if seconds < 1 else 2}f} s"


def _time(result: Result, suite: str) -> str:
    cpu = f", CPU {_seconds(result.cpu_seconds)}" * (suite == "paths")
    return f"{'more than ' * result.stopped}{_seconds(result.seconds)}{cpu}"


def _rival(result: Result, own: Result, target: float | None, suite: str) -> str:
    if result.failure:
        return "FAILED"
    ratio = f"{result.seconds / own.seconds:.2f}x{f', target {target:.2g}x' if target else ''}"
    return f"{_time(result, suite)} ({ratio}{', reused' * result.reused})"


def _allowed(case: Case, targets: dict[str, float | None], results: dict[str, Result]) -> float:
    """The most seconds that meet every target, or 0 if there is none."""
    limits = [
        results[name].seconds / target + case.grace.get(name, 0)
        for name, target in targets.items()
        if target
    ]
    return min(filter(None, [*limits, case.seconds]), default=0)


def means(rows: list[Row], targets: dict[int, float] = suites.MEAN_TARGETS) -> list[str]:
    """A line for each size, on the lead over whichever peer was the fastest on each job."""
    by_size: dict[int, list[tuple[str, float, bool]]] = {}
    for case, results in rows:
        peers = [results[name] for name in suites.PYTHON_PEERS if name in results]
        if peers and case.size != suites.ONE_LINE and not any(r.failure for r in results.values()):
            fastest = min(peers, key=lambda peer: peer.rank)
            lead = fastest.seconds / results["happy"].seconds
            by_size.setdefault(case.size, []).append((case.job, lead, fastest.stopped))
    return [_mean(size, leads, targets.get(size)) for size, leads in by_size.items()]


def _mean(size: int, leads: list[tuple[str, float, bool]], target: float | None) -> str:
    mean = statistics.geometric_mean(lead for _, lead, _ in leads)
    bound = "at least " * any(stopped for _, _, stopped in leads)
    verdict = f" (target {target}x, {'met' if mean >= target else 'missed'})" if target else ""
    lost = ", ".join(job for job, lead, _ in leads if lead < 1) or "none"
    return (
        f"At {size_text(size)}, the geometric mean over {len(leads)} job(s) is {bound}{mean:.2f}x "
        f"the fastest peer{verdict}. A peer is ahead on {lost}.\n"
    )
