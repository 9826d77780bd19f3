"""What Hadoop Streaming runs on a node, as both mapper and reducer.

It runs its one task as the embedded engine would, in a process of its own, so that the user's code
never shares the pipes to Java. It then gives Java the task's runs and its report.
"""

import io
import os
import pickle
import shutil
import sys
import tempfile
import time
from dataclasses import dataclass, field, replace
from pathlib import Path
from typing import BinaryIO, NoReturn

from happy.engines.hadoop import counters, frames, reports
from happy.engines.hadoop.heartbeat import Heartbeat
from happy.engines.mailbox import FailureNote, Mailbox
from happy.engines.retries import GaveUp, pause
from happy.engines.worker.processes import ProcessExecutor
from happy.engines.worker.scheduler import Scheduler
from happy.errors import HappyError
from happy.hadoop import hadoopsetup
from happy.log import adopt_levels
from happy.runtime.plan.report import describe
from happy.runtime.plan.specs import RunContext, StageSettings, TaskSpec
from happy.state.settings import set_variables
from happy.storage import Location
from happy.util import context

# Under LocalJobRunner, tasks print to the same stream as Hadoop. This marks their lines.
PRINTED_PREFIX = "happy-task:"
_PIPE_TO_JAVA = 3  # see start.sh


@dataclass(frozen=True)
class DriverConfig:
    """What all of a stage's drivers are told. Relative paths are in the bundle.

    If any of the user's files has a name that is not ASCII, they all travel under numbers, and
    `numbered` has their names.
    """

    run_context: RunContext
    settings: StageSettings
    reducers: int
    mailbox: Location
    modules: list[str]
    happy_path: list[str]
    on_yarn: bool
    numbered: list[str] = field(default_factory=list)


def main(bundle: str) -> NoReturn:
    config: DriverConfig = pickle.loads(Path(bundle, "config").read_bytes())
    users = _with_names_restored(bundle, config.numbered)
    _prepare_process(users, config)
    status = _attempt(Path(bundle, "tasks"), os.path.join(users, "includes"), config)
    sys.stderr.flush()
    # The heartbeat's thread may be inside a library that would not survive an orderly exit.
    os._exit(status)


def _with_names_restored(bundle: str, numbered: list[str]) -> str:
    """The folder in which the user's files have their own names."""
    folder = os.path.abspath("happy-named") if numbered else bundle
    for number, name in enumerate(numbered):
        Path(folder, name).parent.mkdir(parents=True, exist_ok=True)
        # Data is linked, since it may be large. Code is copied, since a module may resolve its own
        # path to find the files beside it.
        restore = os.symlink if name.startswith("includes/") else shutil.copy
        restore(os.path.join(bundle, "numbered", str(number)), os.path.join(folder, name))
    return folder


def _attempt(tasks: Path, includes: str, config: DriverConfig) -> int:
    attempt = _property("mapreduce.task.attempt.id")
    number = _property("mapreduce.task.partition")
    task = TaskSpec("reduce", int(number))
    mailbox = Mailbox(config.mailbox)
    heartbeat = Heartbeat(mailbox, attempt, has_timeout=config.settings.step.timeout is not None)
    executor = ProcessExecutor(config.run_context, machine_folder=_machine_folder(config))
    work = Location(tempfile.mkdtemp(prefix="happy-", dir=os.getcwd()))
    try:
        if mailbox.is_closed():
            print("The job has already failed.", file=sys.stderr)
            return 1
        with open(_PIPE_TO_JAVA, "wb") as pipe:
            if _property("mapreduce.task.ismap") == "true":
                task = pickle.loads((tasks / number).read_bytes())
            else:
                segments = frames.receive(sys.stdin.buffer, work / "spool", pipe)
                task = replace(task, segments=segments)
            _run(task, config, Scheduler(executor, 1, work, attempt), includes, heartbeat, pipe)
            site = config.run_context.hadoop_settings
            counters.report(heartbeat.reports[0].counters, mailbox.counter_names, site)
        heartbeat.post_last_update()
        return 0
    except (GaveUp, HappyError, OSError) as error:
        end = error if isinstance(error, GaveUp) else GaveUp(task, describe(error, task.phase), 1)
        is_final = not (config.on_yarn and end.failure.retry)
        if config.on_yarn:
            print(end.failure.details, file=sys.stderr)
        failed = FailureNote(end.failure, end.attempts, is_final, heartbeat.failed_attempts)
        mailbox.post_failure(attempt, failed)
        # YARN starts the next attempt when this one ends. A new master counts on from 1000.
        failures = int(attempt.rpartition("_")[2]) % 1000 + 1
        if not is_final and failures < config.settings.step.attempts:
            time.sleep(pause(end.failure, failures))
        return 1
    finally:
        executor.close()
        work.delete()


def _machine_folder(config: DriverConfig) -> str:
    """YARN gives an application folders on each node, and deletes them when it ends."""
    return (
        min(os.environ["LOCAL_DIRS"].split(",")) if config.on_yarn else config.mailbox.parent.path
    )


def _property(name: str) -> str:
    return os.environ[name.replace(".", "_")]


def _prepare_process(folder: str, config: DriverConfig) -> None:
    hadoopsetup.adopt(config.run_context.hadoop_settings)
    adopt_levels(config.run_context.log_levels)
    # Some variables count only if they are set before the task's libraries are loaded.
    set_variables(config.run_context.snapshot.variables)
    sys.path[:0] = [os.path.join(folder, entry) for entry in config.modules]
    context.path[:] = [os.path.join(folder, entry) for entry in config.happy_path]
    if not config.on_yarn:
        sys.stderr = _Prefixed()
    elif not hadoopsetup.uses_kerberos():
        # The container may run as the NodeManager's own user.
        os.environ["HADOOP_USER_NAME"] = _property("mapreduce.job.user.name")


def _run(
    task: TaskSpec,
    config: DriverConfig,
    scheduler: Scheduler,
    includes: str,
    heartbeat: Heartbeat,
    pipe: BinaryIO,
) -> None:
    settings = config.settings
    # YARN retries a task itself, and on another node. LocalJobRunner never does.
    if config.on_yarn:
        settings = replace(settings, step=replace(settings.step, attempts=1))
    scheduler.run(settings, [task], includes, heartbeat)
    [report] = heartbeat.reports
    if config.reducers and task.phase == "map":
        lines = reports.as_lines((replace(report, runs=[]), heartbeat.failed_attempts))
        frames.send(report.runs, lines, task.index, config.reducers, pipe)
    else:
        pipe.writelines(reports.as_lines((report, heartbeat.failed_attempts)))


class _Prefixed(io.TextIOBase):
    """A stderr that starts each line with `PRINTED_PREFIX`."""

    def write(self, text: str) -> int:
        for line in text.removesuffix("\n").replace("\r", "\n").split("\n") if text else ():
            os.write(2, f"{PRINTED_PREFIX}{line}\n".encode(errors="backslashreplace"))
        return len(text)
