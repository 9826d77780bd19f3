"""The folder in which a run keeps its finished work, so that a later run need not repeat it.

    _CHECKPOINT-1       marks the folder as a checkpoint, in version 1 of this layout
    run-HOLDER          is there while a run is using the folder
    output-DIGEST       says that an output with just these files was published by a step
    step-N-KEY/         all that belongs to one step
        done            the step's receipt
        map-0-KEY       a task's receipt
        run-TOKEN/      what one run's tasks wrote

A key is a digest of all that the work depends on, including Happy's own code. So work that is stale
is never found, and no pickle is loaded that another version of Happy wrote. A step's key covers its
input files. Those that an earlier step hands over are in that step's `run-TOKEN`, so a step that is
done again gives new keys to all that depend on it.
"""

import errno
import re
import secrets
from collections.abc import Iterable, Iterator
from contextlib import contextmanager, suppress
from dataclasses import replace
from typing import NamedTuple

from happy.errors import file_error
from happy.formats.reading import InputFile
from happy.log import log
from happy.runtime.plan import receipts
from happy.runtime.plan.files import StagedFile
from happy.runtime.plan.report import Report
from happy.runtime.plan.specs import Stage, Step, TaskSpec
from happy.state import fingerprint
from happy.storage import Location
from happy.storage.commit import lease
from happy.storage.listing import tree_of
from happy.util.threads import each_in_threads

_MARK = "_CHECKPOINT-1"
_ANY_MARK = re.compile(r"_CHECKPOINT-\d+")
_OURS = re.compile(rf"run-{lease.HOLDER.pattern}|output-[0-9a-f]{{32}}|step-\d+-[0-9a-f]{{32}}")


class FinishedStep(NamedTuple):
    """What later steps and the results need of a step that has been published."""

    reports: list[Report]
    output_bytes: int
    rejected: list[StagedFile]  # the rejected records that it leaves to the last step
    side_files: set[Location]


class Checkpoint:
    """A run's checkpoint. `fingerprints` has a digest of each step's code, state and parameters."""

    def __init__(self, folder: Location, fingerprints: list[str]) -> None:
        self.folder, self._fingerprints = folder, fingerprints
        self._run = f"run-{secrets.token_hex(6)}"

    @contextmanager
    def in_use(self) -> Iterator[None]:
        """Make or open the folder for the block, and remove it if the block succeeds."""
        self._make()
        holder = lease.new_holder()
        claim = self.folder / f"run-{holder}"
        try:
            claim.write_now()
            self._refuse_rivals(holder)
            yield
        finally:
            with suppress(OSError):
                claim.delete()
            lease.release(holder)
        try:
            # The mark goes last, so that a folder that is half removed is still a checkpoint.
            self._delete(_OURS)
            self._delete(_ANY_MARK)
            self.folder.remove_if_empty()
        except OSError as error:
            log.warning("The checkpoint was left behind. %s", error)

    def step_folder(self, step: Step, files: list[InputFile]) -> Location:
        inputs = [
            (f.location, f.size, f.version, f.settings, f.input_name, f.partition) for f in files
        ]
        key = fingerprint.of_data((self._fingerprints[step.number], inputs))
        return self.folder / f"step-{step.number}-{key}"

    def begin(self, step: Step, folder: Location) -> Location:
        """Delete the step's stale work, and return the folder for this run's tasks to write in."""
        self._delete(re.compile(rf"(?!{folder.name})step-{step.number}-[0-9a-f]{{32}}"))
        (folder / self._run).mkdir()
        return folder / self._run

    def finished(self, folder: Location) -> FinishedStep | None:
        step: FinishedStep | None = receipts.read(folder / "done")
        return step

    def keep(self, folder: Location, step: FinishedStep, published: list[Location]) -> None:
        """Note that the step is done. `published` are the files that it has put in place."""
        reports = [replace(report, runs=[], files=[]) for report in step.reports]
        files = [report.handover for report in reports if report.handover]
        files += [file.staged for file in step.rejected]
        read = list(dict.fromkeys(path for report in reports for path in report.paths_read))
        (folder / "done").delete()
        receipts.write(folder / "done", step._replace(reports=reports), files + published, read)
        each_in_threads(Location.delete, run_files(step.reports))

    def note_outputs(self, outputs: Iterable[Location]) -> None:
        for output in outputs:
            with suppress(FileExistsError):
                self._note_of(output).write_now()

    def has_published(self, output: Location) -> bool:
        """Whether an earlier run of this chain wrote the output, and nothing has changed it."""
        return self._note_of(output).exists()

    def _note_of(self, output: Location) -> Location:
        files = sorted(
            (str(path), entry) for path, entry in tree_of(output) if entry.kind == "file"
        )
        return self.folder / f"output-{fingerprint.of_data((str(output), files))}"

    def _make(self) -> None:
        folder = self.folder
        if (entry := folder.stat()) and entry.kind != "folder":
            raise self._error(errno.ENOTDIR, "is a file. Name a new folder.")
        names = folder.list() if entry else {}
        if names and not any(map(_ANY_MARK.fullmatch, names)):
            raise self._error(errno.EEXIST, "has other files in it. Name a new or empty folder.")
        folder.mkdir(private=True)
        if not names and folder.is_mine() and (permissions := folder.permissions()):
            folder.set_permissions(permissions._replace(mode=0o700, acl=()))
        if not folder.filesystem.is_private(folder.path):
            problem = "is not private to you, and its pickles could run any code. Delete it."
            raise self._error(errno.EACCES, problem)
        with suppress(FileExistsError):
            (folder / _MARK).write_now()

    def _refuse_rivals(self, own: str) -> None:
        for name in self.folder.list():
            holder = name.removeprefix("run-")
            if lease.HOLDER.fullmatch(holder) and holder != own:
                if lease.is_alive(holder):
                    raise self._error(errno.EBUSY, "is being used by another run.")
                # A run on another machine can't be asked. It may fail, but can't mix in its work.
                (self.folder / name).delete()

    def _delete(self, pattern: re.Pattern[str]) -> None:
        for name in filter(pattern.fullmatch, self.folder.list()):
            (self.folder / name).delete()

    def _error(self, number: int, problem: str) -> OSError:
        return file_error(number, self.folder, f"The checkpointpath {self.folder} {problem}")


def run_files(reports: list[Report]) -> list[Location]:
    """The files that hold the reports' sorted runs, each once."""
    return list({run.file for report in reports for run in report.runs})


def resume(stage: Stage) -> tuple[Stage, list[Report]]:
    """The stage's tasks that are left to do, and the reports of those that are done."""
    folder = stage.settings.receipts
    # What maps give to an engine's own shuffle is gone with its job.
    if (
        folder is None
        or stage.reducers
        or any(t.phase not in ("map", "regroup", "reduce") for t in stage.tasks)
    ):
        return stage, []
    settings = stage.settings
    common = fingerprint.of_data((settings.step, settings.shares_runs, settings.packs_runs))

    def with_receipt(task: TaskSpec) -> TaskSpec:
        splits = [(s.file.path, s.file.input_name, s.start, s.end) for s in task.splits]
        key = fingerprint.of_data((common, splits, task.segments, task.share))
        return replace(task, receipt=folder / f"{task.phase}-{task.index}-{key}")

    tasks = list(map(with_receipt, stage.tasks))
    reports = each_in_threads(receipts.read, [task.receipt for task in tasks if task.receipt])
    left = [task for task, report in zip(tasks, reports, strict=True) if not report]
    if done := len(tasks) - len(left):
        log.info("Resuming: %d of %d %s tasks are done already.", done, len(tasks), tasks[0].phase)
    return replace(stage, tasks=left), list(filter(None, reports))
