"""What `happy --explain` prints: how each method of each job was run, and why."""

from happy.runtime.client.history import History, StepRecord
from happy.runtime.client.summary import count_text


def as_text(history: History) -> str:
    lines = [line for step in history.steps for line in _lines_for(step)]
    return "\n".join(lines or ["happy: The script ran no job, so there is nothing to explain."])


def _lines_for(step: StepRecord) -> list[str]:
    maps = [report for report in step.reports if report.phase == "map"]
    read, done = sum(r.records_in for r in maps), sum(r.vectorized for r in maps)
    verdicts: dict[str, list[str]] = {}
    for report in step.reports:
        for method, verdict in report.verdicts.items():
            verdicts.setdefault(method, []).append(verdict)
    lines = [f"{step.name}:"]
    for method, found in sorted(verdicts.items(), key=lambda each: "map" not in each[0]):
        if "map" not in method:
            folded = sum(report.has_folded for report in maps)
            counted = f". {folded} of {count_text(len(maps), 'map task')} folded their values"
            is_fold = any(fold for report in step.reports for fold in report.folds)
            lines.append(f"  {method} {found[0]}{counted if is_fold else ''}.")
        elif reason := next(filter(None, found), ""):
            how = f"on columns for {done:,} of {count_text(read, 'record')}, and otherwise "
            lines.append(f"  {method} runs {how if done else ''}in Python: {reason}.")
        else:
            lines.append(f"  {method} runs on columns: {done:,} of {count_text(read, 'record')}.")
    if not verdicts:
        lines.append(
            "  runs in Python as it is. The optimizer is off, or workers is 0, or no task has "
            "finished, or the job has no map or reduce of its own to work on."
        )
    return lines
