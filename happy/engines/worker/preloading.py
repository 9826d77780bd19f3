"""Names the modules that tasks will import, for an engine that can load them once for all.

Arrow takes longer to import than many a task takes to run, and a job that has no shuffle may never
need it. So the runtime imports whatever uses Arrow only at the point of use.
"""

from typing import Any

from happy import formats
from happy.runtime.plan.specs import HANDOVER, Step, TaskSpec

_SHUFFLE = ["happy.runtime.task.mapoutput", "happy.runtime.task.reducetask"]
_OPTIMIZER = ["happy.optimizer.batches", "happy.optimizer.folding"]
_BATCHES = "happy.runtime.task.batches"


def for_steps(steps: list[Step], jobs: list[Any], optimize: bool) -> list[str]:
    """What is known before the input has been listed."""
    modules = [_BATCHES] if any(getattr(job, "mapbatch", None) for job in jobs) else []
    modules += [name for job in jobs for name in job.__happy_kind__.modules]
    for step in steps:
        modules += for_shuffle(optimize) if step.reduce_tasks != 0 else []
        modules += ["happy.runtime.task.handover"] if step.hands_over else []
        modules += [formats.writing_module(step.write)] if step.output else []
    return modules


def for_shuffle(optimize: bool) -> list[str]:
    return _SHUFFLE + _OPTIMIZER * optimize


def for_task(task: TaskSpec) -> list[str]:
    files = [split.file for split in task.splits[:1] if split.file.settings != HANDOVER]
    return list(map(formats.likely_module, files))
