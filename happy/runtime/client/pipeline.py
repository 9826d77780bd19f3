"""The client's side of a run: plans each step, has an engine run its stages, and publishes."""

import os
import sys
import time
from collections.abc import Callable, Iterator
from contextlib import closing
from dataclasses import replace
from functools import partial
from typing import cast

from happy.errors import JobError
from happy.log import log
from happy.runtime.client import badfiles, folds, history, results, splits, summary
from happy.runtime.client.checkpoint import Checkpoint, FinishedStep
from happy.runtime.client.engine import Engine
from happy.runtime.client.history import StepRecord
from happy.runtime.client.outputs import Outputs
from happy.runtime.client.progress import Progress
from happy.runtime.client.publish import publish
from happy.runtime.client.results import Results
from happy.runtime.client.stages import Planner, run_stage
from happy.runtime.client.stepinputs import StepInputs
from happy.runtime.plan.files import NewFolder, StagedFile
from happy.runtime.plan.report import Report
from happy.runtime.plan.specs import PARTITIONS, Stage, StageSettings, Step, TaskSpec
from happy.storage import Location
from happy.storage.commit import staging
from happy.util.pickling import Pickles


class Pipeline:
    """One run of a chain. Call `discard_staging` at the end, once no task can be writing.

    Each step has a planner, and a function that may refuse its results before they are published.
    """

    def __init__(
        self,
        engine: Engine,
        steps: list[Step],
        planners: list[Planner],
        validators: list[Callable[[Results], object] | None],
        pickles: Pickles,
        checkpoint: Checkpoint | None,
    ) -> None:
        self._engine, self._steps, self._pickles = engine, steps, pickles
        self._planners, self._validators, self._checkpoint = planners, validators, checkpoint
        self._outputs: dict[int, Outputs] = {}
        self._rejected: list[StagedFile] = []  # by steps with no output; the last step keeps them
        self._side_files: set[Location] = set()

    def run(self) -> Results:
        # Every step's inputs and output are checked before the first task starts.
        self.inputs = StepInputs(self._steps, self._engine.scratch, self._pickles)
        finished = self._finished_steps()
        for step in self._steps:
            if step.number not in finished:
                self._prepare_outputs(step)
        every: list[Results] = []
        for step in self._steps:
            with history.step(step.name) as record:
                record.note_paths(self._steps, step.number)
                if step.number in finished:
                    every.append(self._resume_step(step, record, finished[step.number]))
                else:
                    every.append(self._run_step(step, record, every))
        return every[-1]

    def discard_staging(self) -> None:
        for output in (each for step in self._outputs.values() for each in step.folders.values()):
            try:
                staging.discard(output.staging)
            except OSError as error:
                log.warning("Scratch files were left behind. %s", error)

    def _finished_steps(self) -> dict[int, FinishedStep]:
        """The steps that an earlier run has finished, and whose work still holds."""
        finished: dict[int, FinishedStep] = {}
        for step in self._steps[:-1] if self._checkpoint else ():
            origins = (source.origin for source in step.sources)
            if self._checkpoint and all(n in finished for n in origins if isinstance(n, int)):
                folder = self._checkpoint.step_folder(step, self.inputs.for_checkpoint(step))
                if not (done := self._checkpoint.finished(folder)):
                    continue
                # A file that its tasks opened may be written by any earlier step that runs again.
                if len(finished) == step.number or not any(r.paths_read for r in done.reports):
                    finished[step.number] = done
                    self.inputs.hand_over(step, done.reports)
        return finished

    def _prepare_outputs(self, step: Step) -> None:
        if self._checkpoint and not step.overwrite:
            # A step that is done again replaces what it published the last time.
            there = [location for location, _ in step.outputs().values() if location.exists()]
            if there and all(map(self._checkpoint.has_published, there)):
                step = replace(step, overwrite=True)
        outputs = self._outputs[step.number] = Outputs(step)
        for output in outputs.folders.values():
            self._engine.remove_if_abandoned(output.staging)
            output.prepare(self._protected)

    def _protected(self) -> Iterator[tuple[str, Location]]:
        yield "the current directory", Location(os.getcwd())
        if script := getattr(sys.modules["__main__"], "__file__", None):
            yield "the script", Location(os.path.abspath(script))
        for step, listed in zip(self._steps, self.inputs.listed, strict=True):
            origins = [source.origin for source in step.sources]
            paths = [origin for origin in origins if isinstance(origin, Location)]
            paths += [file.location for files in listed for file in files]
            yield from (("an input", path) for path in paths + step.includes)

    def _resume_step(self, step: Step, record: StepRecord, done: FinishedStep) -> Results:
        log.info("Step %d of %d is done already: %s", step.number + 1, len(self._steps), step.name)
        self._rejected += done.rejected
        self._side_files |= done.side_files
        merged = results.merge(done.reports, self._pickles, done.output_bytes)
        merged.stats["seconds"] = 0.0
        record.reports = [replace(each, started=record.started, seconds=0) for each in done.reports]
        record.stats = merged.stats
        return merged

    def _plan(self, step: Step) -> tuple[StageSettings, list[TaskSpec], list[Report]]:
        """What the step's tasks have in common, its map tasks, and a report of any bad files."""
        engine, outputs = self._engine, self._outputs[step.number]
        staging = scratch = engine.scratch / f"step-{step.number}"
        receipts = None
        if checkpoint := self._checkpoint:
            receipts = checkpoint.step_folder(step, self.inputs.for_checkpoint(step))
        if damaged := badfiles.find(engine, step, files := self.inputs.files(step)):
            self.inputs.set_aside(step, damaged)
            files = self.inputs.files(step)
        outputs.keep_types(partial(self.inputs.models, step))
        shares = self._planners[step.number].split_input(step, files, scratch)
        reducers = step.reduce_tasks
        if reducers is None:
            reducers = splits.reduce_count(files, engine.slots, engine.least_per_reducer)
        if checkpoint and receipts:
            staging = scratch = checkpoint.begin(step, receipts)
        elif (output := outputs.folders.get("")) and engine.can_reach(output.staging):
            staging = output.staging
        settings = StageSettings(
            replace(
                outputs.for_tasks(step), sources=[], map_tasks=len(shares), reduce_tasks=reducers
            ),
            staging,
            scratch,
            # A total order's ranges are known only once every map has finished.
            shares_runs=bool(reducers) and (step.total_order or not engine.has_own_shuffle),
            receipts=receipts,
        )
        maps = [TaskSpec("map", index, share) for index, share in enumerate(shares)]
        return settings, maps, badfiles.reports_of(damaged, step, staging)

    def _run_step(self, step: Step, record: StepRecord, earlier: list[Results]) -> Results:
        engine, planner = self._engine, self._planners[step.number]
        outputs = self._outputs[step.number]
        if len(self._steps) > 1:
            log.info("Step %d of %d: %s", step.number + 1, len(self._steps), step.name)
        settings, maps, set_aside = self._plan(step)
        limit = _BadRecordLimit(step)
        counts = {"map": len(maps), "reduce": settings.step.reduce_tasks or 0}
        with closing(Progress(counts, record, limit.check)) as progress:
            if (reports := folds.run_exactly(planner, settings, maps, progress)) is None:
                log.info("%s has values of several types, so it runs again unfolded.", step.name)
                limit.start_again()
                progress.reports.clear()
                settings = replace(settings, step=replace(settings.step, may_fold=False))
                reports = planner.map_and_reduce(settings, maps, progress)
            reports += set_aside
            written = [file for report in reports for file in report.files]
            written = outputs.finish(
                written,
                settings.step,
                engine.slots,
                lambda now, tasks: run_stage(
                    engine, Stage(replace(settings, step=now), tasks), progress
                ),
            )

        size = sum(file.size for file in written if not file.output)
        merged = results.merge(reports, self._pickles, size)
        if step is self._steps[-1]:
            merged.steps = list(earlier)
        if validate := self._validators[step.number]:
            merged.stats["seconds"] = time.time() - record.started
            try:
                validate(merged)
            except Exception as error:
                error.add_note(f"So the output of {step.name} has not been published.")
                raise
        self._publish(step, written, FinishedStep(reports, size, [], set()), settings.receipts)
        self.inputs.hand_over(step, reports)
        merged.stats["seconds"] = time.time() - record.started
        record.stats = merged.stats
        summary.log_summary(step, merged, reports)
        return merged

    def _publish(
        self, step: Step, files: list[StagedFile], done: FinishedStep, receipts: Location | None
    ) -> None:
        folders = self._outputs[step.number].folders
        inside, outside = self._outputs[step.number].divide(files)
        if "" not in folders:
            done.rejected.extend(inside[""])
            self._rejected += inside[""]
        elif step is self._steps[-1]:
            inside[""] += self._rejected
        publish({folders[name]: inside[name] for name in folders}, outside, self._side_files)
        if self._checkpoint and receipts and step is not self._steps[-1]:
            if step.overwrite != PARTITIONS:
                self._checkpoint.note_outputs(each.location for each in folders.values())
            done.side_files.update(self._side_files)
            published = [file.target for file in outside if not isinstance(file, NewFolder)]
            for name, folder in folders.items():
                published += [folder.location / str(f.target) for f in inside[name] if f.is_part]
            self._checkpoint.keep(receipts, done, cast(list[Location], published))


class _BadRecordLimit:
    """`maxbadrecords` for a whole step. A task knows only how many it has rejected itself."""

    def __init__(self, step: Step) -> None:
        self._step = step
        self._rejected = 0

    def start_again(self) -> None:
        self._rejected = 0

    def check(self, report: Report) -> None:
        self._rejected += report.rejected
        if self._rejected > self._step.max_bad_records:
            raise JobError(
                f"{self._step.name} failed: its tasks rejected at least {self._rejected} records, "
                f"and maxbadrecords is {self._step.max_bad_records}. One of them:\n"
                f"{report.first_rejected}",
                report.phase,
            )
