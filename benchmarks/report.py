"""A suite's results as a Markdown table, each figure beside its target."""

import statistics

from benchmarks import suites
from benchmarks.race import Result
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
    cells = {"job": case.job, "input": size_text(case.size * case.times)}
    if own.failure:
        return cells | {"happy": "FAILED"}
    cells["happy"] = f"{own.seconds:.2f} s"
    if suite != "yarn":  # there the tasks are not the client's children
        cells["peak"] = f"{own.peak_bytes / MB:.0f} MB"
    targets = {label(name): target for name, target in case.rivals.items()}
    cells |= {name: _rival(results[name], own, target) for name, target in targets.items()}
    allowed, fits = _allowed(targets, results), True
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
        cells["allowed"] = f"{allowed:.2f} s"
        cells["target"] = "met" if fits and own.seconds <= allowed else "missed"
    return cells


def _rival(result: Result, own: Result, target: float | None) -> str:
    if result.failure:
        return "FAILED"
    if result.contestant == "floor":
        ratio = f"Happy takes {own.seconds / result.seconds:.2f}x"
        return f"{result.seconds:.2f} s ({ratio}{f', target {1 / target:.1f}x' if target else ''})"
    ratio = f"{result.seconds / own.seconds:.2f}x{f', target {target:g}x' if target else ''}"
    return f"{'more than ' * result.stopped}{result.seconds:.2f} s ({ratio})"


def _allowed(targets: dict[str, float | None], results: dict[str, Result]) -> float:
    """The most seconds that meet the target, or 0 if there is none."""
    limits = {name: results[name].seconds / target for name, target in targets.items() if target}
    floor = limits.pop("floor", 0)
    return max(floor, min(limits.values(), default=0))


def means(rows: list[Row]) -> list[str]:
    """A line for each size, on the lead over whichever peer was the fastest on each job."""
    leads: dict[int, list[float]] = {}
    for case, results in rows:
        peers = [results[name] for name in suites.PYTHON_PEERS if name in results]
        if peers and case.size != suites.ONE_LINE and not any(r.failure for r in results.values()):
            fastest = min(peer.seconds for peer in peers)
            leads.setdefault(case.size, []).append(fastest / results["happy"].seconds)
    return [
        f"At {size_text(size)}, the geometric mean over {len(ratios)} job(s) is "
        f"{statistics.geometric_mean(ratios):.2f}x the fastest peer"
        f"{f' (target {suites.MEAN_TARGET}x)' if size > MB else ''}.\n"
        for size, ratios in leads.items()
    ]
