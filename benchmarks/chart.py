"""The recorded core results as a small SVG bar chart."""

import statistics
from pathlib import Path

from benchmarks.report import size_text
from benchmarks.results import History
from benchmarks.suites import MB

SIZE = 100 * MB
# Mid-tones on no background, so that one file reads on light and dark pages.
SERIES = {
    "happy": ("Happy", "#e8830c"),
    "dask": ("Dask bag", "#4f8fd0"),
    "spark": ("PySpark", "#98a2ad"),
    "mrjob": ("mrjob", "#6aa889"),
}
INK = "#768390"
WIDTH, LEFT, LONGEST, TOP, BAR, GAP = 640, 56, 490, 40, 14, 12


def _latest(results: Path) -> dict[str, list[dict]]:
    """For each job, the records of the latest run in which every series has a sound result."""
    runs: dict[tuple[str, str], list[dict]] = {}
    for record in History(results).records:
        if (record["suite"], record["size"]) == ("core", SIZE) and record["contestant"] in SERIES:
            runs.setdefault((record["job"], record["run"]), []).append(record)
    return {
        job: records
        for (job, _), records in runs.items()
        if {record["contestant"] for record in records} == set(SERIES)
        and not any(record["failure"] for record in records)
    }


def _text(x: float, y: float, text: str, more: str = "") -> str:
    return f'<text x="{x:.0f}" y="{y:.0f}" {more}>{text}</text>'


def _bar(x: float, y: float, width: float, colour: str) -> str:
    return f'<rect x="{x}" y="{y}" width="{width:.1f}" height="{BAR - 2}" rx="2" fill="{colour}"/>'


def draw(results: Path) -> str:
    jobs = _latest(results)
    if not jobs:
        raise SystemExit(f"{results} has no core results at {size_text(SIZE)}: run core first.")
    records = [record for records in jobs.values() for record in records]
    scale = LONGEST / max(record["seconds"] for record in records)
    title = f"Seconds for {size_text(SIZE)} on {records[0]['cores']} cores (shorter is better)"
    shapes = [f"<title>{title}</title>", _text(0, 16, title)]
    for number, (name, colour) in enumerate(SERIES.values()):
        x = WIDTH - 78 * (len(SERIES) - number)
        shapes += [_bar(x, 6, BAR - 2, colour), _text(x + 17, 16, name)]
    y = TOP
    for job, records in jobs.items():
        shapes.append(
            _text(
                LEFT - 10,
                y + len(SERIES) * BAR / 2 + 3,
                job,
                'text-anchor="end" font-weight="bold"',
            )
        )
        for contestant, (_, colour) in SERIES.items():
            runs = [record for record in records if record["contestant"] == contestant]
            seconds = statistics.median(run["seconds"] for run in runs)
            figure = f"{'more than ' * all(run['stopped'] for run in runs)}{seconds:.1f}"
            weight = 'font-weight="bold"' * (contestant == "happy")
            shapes.append(_bar(LEFT, y, seconds * scale, colour))
            shapes.append(_text(LEFT + seconds * scale + 6, y + 10, figure, weight))
            y += BAR
        y += GAP
    opening = (
        f'<svg xmlns="http://www.w3.org/2000/svg" width="{WIDTH}" height="{y}" role="img" '
        f'viewBox="0 0 {WIDTH} {y}" font-family="sans-serif" font-size="12" fill="{INK}">'
    )
    return "\n".join([opening, *shapes, "</svg>\n"])
