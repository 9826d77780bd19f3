"""`maxbadfiles`: finds a step's damaged files in a stage of its own, before any is mapped.

That costs one more read of the input. In return no code of the job's sees a record of such a file,
not even the garbage that a corrupt stream may give before its checksum fails, and no map is redone.
"""

from collections import Counter
from contextlib import closing
from dataclasses import replace

from happy import json
from happy.errors import JobError
from happy.formats.reading import InputFile
from happy.log import log
from happy.runtime.client import splits, uploads
from happy.runtime.client.engine import Engine
from happy.runtime.client.history import StepRecord
from happy.runtime.client.progress import Progress
from happy.runtime.client.stages import run_stage
from happy.runtime.client.summary import count_text
from happy.runtime.plan.files import StagedFile
from happy.runtime.plan.report import Damage, Report
from happy.runtime.plan.specs import HANDOVER, Stage, StageSettings, Step, TaskSpec
from happy.storage import Location

_MOST_SHOWN = 10


def find(engine: Engine, step: Step, files: list[InputFile]) -> dict[str, Damage]:
    """The first fault of each damaged file, by its path. Raises if there are too many."""
    files = [_plain(file) for file in files if file.settings != HANDOVER and step.max_bad_files]
    if not files:
        return {}
    damaged: dict[str, Damage] = {}
    faults = [each for report in _check(engine, step, files) for each in report.damage]
    records: Counter[str] = Counter()
    for fault in faults:
        records[fault.path] += fault.records
    for fault in faults:
        # A few lines in the wrong encoding are bad records, if the job allows that many.
        if not fault.records or records[fault.path] > step.max_bad_records:
            damaged.setdefault(fault.path, fault)
    shown = "\n".join(map(str, list(damaged.values())[:_MOST_SHOWN]))
    counted = count_text(len(damaged), "damaged file")
    if len(damaged) > step.max_bad_files:
        problem = f"its input has {counted}, and maxbadfiles is {step.max_bad_files}"
        raise JobError(f"{step.name} failed: {problem}.\n{shown}", "check")
    if damaged:
        log.warning("Setting aside %s:\n%s", counted, shown)
    return damaged


def reports_of(damaged: dict[str, Damage], step: Step, staging: Location) -> list[Report]:
    """What counts the files, and lists them with the rejected records."""
    if not damaged:
        return []
    entries = (
        {"file": each.path, "position": each.place, "reason": each.reason, "record": None}
        for each in damaged.values()
    )
    data = "".join(f"{json.encode(each)}\n" for each in entries).encode("utf-8", "backslashreplace")
    (staged := staging / "badfiles").write_bytes(data)
    listed = StagedFile(staged, step.rejected_name("badfiles"))
    return [Report("check", 0, counters={"badfiles": len(damaged)}, files=[listed])]


def _check(engine: Engine, step: Step, files: list[InputFile]) -> list[Report]:
    scratch = engine.scratch / f"check-{step.number}"
    count = splits.map_count(files, engine.slots, *engine.split_bytes)
    shares = splits.share_out(files, count, False, engine)
    shares = uploads.within_reach(shares, engine, scratch)
    tasks = [TaskSpec("check", index, share) for index, share in enumerate(shares)]
    step = replace(step, sources=[], map_tasks=len(tasks), reduce_tasks=0)
    with closing(Progress({"check": len(tasks)}, StepRecord(step.name), lambda _: None)) as shown:
        return run_stage(engine, Stage(StageSettings(step, scratch, scratch), tasks), shown)


def _plain(file: InputFile) -> InputFile:
    """The file without `linespersplit`, for which the client itself would have to read it."""
    options = {name: v for name, v in file.settings.options.items() if name != "linespersplit"}
    return replace(file, settings=replace(file.settings, options=options))
