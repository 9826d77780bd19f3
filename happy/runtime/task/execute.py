"""Runs one attempt at a task. Every engine comes through here."""

import gc
import os
import resource
import sys
import tempfile
import time
import zlib
from collections.abc import Iterator
from contextlib import ExitStack, contextmanager, nullcontext
from typing import Any

from happy.errors import DataError, brief
from happy.hadoop import hadoopsetup
from happy.log import adopt_levels, log
from happy.runtime.plan.report import Failure, Report, describe
from happy.runtime.plan.specs import AttemptSpec, RunContext
from happy.runtime.task import checktask, ending, profiler, rewrite, stalling
from happy.runtime.task.attempt import Attempt, OnProgress
from happy.state import isolation, sharing, snapshot
from happy.state.snapshot import Capture
from happy.storage import closing
from happy.util import context, gates
from happy.util.pickling import Pickles

_ALLOCATIONS_BETWEEN_COLLECTIONS = 200_000
_RSS_UNIT = 1 if sys.platform == "darwin" else 1024


def in_own_process(
    run_context: RunContext, spec: AttemptSpec, on_progress: OnProgress, shared_folder: str
) -> Report | Failure:
    """Run in a process that exists for this attempt alone, and whose import path has been set.

    `shared_folder` is where the step's tasks on this machine keep the values of `happy.shared`.
    """
    sys.argv = run_context.argv
    adopt_levels(run_context.log_levels)
    hadoopsetup.adopt(run_context.hadoop_settings)
    if not run_context.snapshot.has_native_threads:
        gates.start_single_threaded()
    phase, retry_on = "loading the job", ()
    try:
        enter_directory(spec)
        # With this, the attempt's temporary files are deleted with it, however it ends.
        (spec.work / "tmp").mkdir()
        os.environ["TMPDIR"] = tempfile.tempdir = (spec.work / "tmp").path
        with stalling.answering(spec), closing.in_background(), ending.watched():
            jobs, pickles = snapshot.restore(run_context.snapshot, spec.task_id)
            phase = spec.task.phase
            # Batches hold many small objects and no cycles, which the collector would rescan.
            gc.freeze()
            gc.set_threshold(_ALLOCATIONS_BETWEEN_COLLECTIONS)
            job = jobs[spec.settings.step.number]
            retry_on = job.retryon
            with sharing.serving(sharing.FolderStore(pickles, shared_folder)):
                report = run(job, pickles, run_context, spec, on_progress)
            gc.unfreeze()
        report.peak_memory = resource.getrusage(resource.RUSAGE_SELF).ru_maxrss * _RSS_UNIT
        return report
    except BaseException as error:
        return describe(error, phase, retry_on)


@contextmanager
def in_client(capture: Capture, spec: AttemptSpec) -> Iterator[Any]:
    """Lend the client's process to an attempt for the block, and yield its copy of the job."""
    with context.inline_task_lock, ExitStack() as undo:
        undo.callback(context.results.update, dict(context.results))
        undo.callback(context.results.clear)
        kept = capture.shared_values.setdefault(spec.settings.step.number, {})
        undo.enter_context(sharing.serving(sharing.Store(capture.pickles, kept)))
        with ending.watched(), isolation.isolated(capture, spec.task_id) as jobs:
            yield jobs[spec.settings.step.number]


def enter_directory(spec: AttemptSpec) -> None:
    """Change to a new folder, with links to the job's `includepaths`."""
    directory = spec.work / "current"
    directory.mkdir()
    os.chdir(directory.path)
    for include in spec.settings.step.includes:
        os.symlink(os.path.join(spec.includes, include.name), include.name)


def run(
    job: Any, pickles: Pickles, run_context: RunContext, spec: AttemptSpec, on_progress: OnProgress
) -> Report:
    directory = os.getcwd()
    attempt = Attempt(run_context, spec, pickles, on_progress)
    timer = attempt.tripwire.timed() if attempt.tripwire else nullcontext()
    with timer, running(attempt), profiler.recorded(attempt.report, run_context.profile):
        if attempt.task.phase == "rewrite":
            rewrite.run(attempt)
        elif attempt.task.phase == "check":
            checktask.run(attempt)
        elif attempt.task.phase == "regroup":
            from happy.runtime.task import regroup

            regroup.run(attempt)
        else:
            job.__happy_kind__.run_task(job, attempt)
    if left := sorted(set(os.listdir(directory)) - {each.name for each in attempt.step.includes}):
        log.warning(
            "The %s left %s in its current directory, which is scratch and will be deleted. "
            "Write files with happy.dfs to keep them.",
            attempt.task,
            brief(left),
        )
    attempt.report.seconds = time.time() - attempt.report.started
    return attempt.report


@contextmanager
def running(attempt: Attempt) -> Iterator[None]:
    """Make this `happy.job` for the block. On success, close its files and take its results."""
    context.results.clear()
    context.job = attempt
    try:
        yield
        ending.finish()
        attempt.close_gates()
        attempt.sticky_error.check()
        attempt.closing.close()
        attempt.report.results = _packed_results(attempt.pickles)
    finally:
        context.job = None


def _packed_results(pickles: Pickles) -> bytes:
    if not context.results:
        return b""
    try:
        return zlib.compress(pickles.dumps(dict(context.results)), 1)
    except DataError:
        for key, value in context.results.items():
            try:
                pickles.dumps(value)
            except DataError as error:
                raise DataError(f"happy.results[{brief(key)}]: {error}") from None
        raise
