"""Runs each stage as one Hadoop Streaming job, and gathers the winning attempts' reports."""

from contextlib import closing
from dataclasses import replace
from functools import partial
from itertools import count
from pathlib import Path

from happy.engines.choice import EngineOptions
from happy.engines.cores import usable_cores
from happy.engines.hadoop import capacity, properties, reports, tasklist
from happy.engines.hadoop.bundle import BUNDLE, Bundler
from happy.engines.hadoop.submission import Submission, abandoned, stop_abandoned
from happy.engines.hadoop.watcher import DriverWatcher, Watcher
from happy.engines.hadoop.workspace import Workspace
from happy.engines.mailbox import Mailbox
from happy.engines.watchdog import Watchdog
from happy.errors import JobError
from happy.hadoop.installation import Installation
from happy.log import log
from happy.runtime.client.engine import Engine
from happy.runtime.client.progress import Observer
from happy.runtime.plan.specs import RunContext, Stage
from happy.state.snapshot import Capture
from happy.storage import Location, schemes

_PARTITIONER = "org.apache.hadoop.mapred.lib.BinaryPartitioner"
# Each of these would reserve far more virtual memory than it uses, which YARN may count.
_VARIABLES = {
    "MIMALLOC_ARENA_RESERVE": "64MiB",
    "TOKIO_WORKER_THREADS": "2",
    "MALLOC_ARENA_MAX": "2",
}


def create(options: EngineOptions) -> "HadoopEngine":
    return HadoopEngine(options)


class HadoopEngine(Engine):
    """The engine for YARN, and for the LocalJobRunner that Hadoop uses when it has no cluster."""

    split_bytes = (16 << 20, 256 << 20)
    has_own_shuffle = True

    def __init__(self, options: EngineOptions) -> None:
        self.site = options.choice.hadoop_settings
        self.installation = Installation.find()
        self.installation.streaming_jar()
        self.workspace = Workspace(options.choice.resolver, self.site)
        self.scratch = self.workspace.scratch
        self.description = (
            f"Hadoop, with {'YARN' if self.workspace.on_yarn else 'its LocalJobRunner'}"
        )
        self._bundler = Bundler(
            self.workspace, options.choice.resolver, options.python, options.packages
        )
        self._nodes, self.slots = 1, usable_cores()
        if self.workspace.on_yarn:
            self._nodes, self.slots = capacity.measure(self.installation, self.site)
            # A container takes seconds to start, and a large cluster has a great many slots.
            self.least_per_reducer = 32 << 20
        self._uses_locality = self._nodes != 1
        if self._nodes > 1:
            # A task of several blocks would seldom find them all on one node.
            self.block_bytes = capacity.block_bytes(self.site)
            self.split_bytes = (self.split_bytes[0], max(self.block_bytes, 64 << 20))
        self._stage_numbers = count()
        self._watchdog: Watchdog | None = None

    def start(self, run_context: RunContext, capture: Capture) -> None:
        self._run_context = replace(run_context, reaches_client_disk=not self.workspace.on_yarn)
        self.workspace.create()
        self._watchdog = Watchdog(
            self.workspace.local, partial(_stop_abandoned, self.workspace), self.workspace.delete
        )

    def remove_if_abandoned(self, location: Location) -> None:
        assert self._watchdog
        self._watchdog.remove_too(location)

    def close(self) -> None:
        if self._watchdog and abandoned(self.workspace.local):  # as by a second Ctrl-C
            return self._watchdog.take_over()
        self.workspace.delete()
        if self._watchdog:
            self._watchdog.dismiss()

    def can_reach(self, location: Location) -> bool:
        if not self.workspace.on_yarn or self.scratch.holds(location):
            return True
        package = schemes.fsspec_package(location.root)
        is_hadoops = schemes.is_hadoop_scheme(location.root, location.options)
        return is_hadoops or self._bundler.ships(package)

    def new_stage_folders(self) -> tuple[Path, Location]:
        """A folder on the client to submit from, and one in the scratch."""
        name = f"stage-{next(self._stage_numbers)}"
        (self.workspace.local / name).mkdir()
        return self.workspace.local / name, self.scratch / name

    def runner_properties(self) -> dict[str, str]:
        """What LocalJobRunner needs to use every core, and to leave no files behind."""
        if self.workspace.on_yarn:
            return {}
        return {
            "mapreduce.local.map.tasks.maximum": str(self.slots),
            "mapreduce.local.reduce.tasks.maximum": str(self.slots),
            "mapreduce.cluster.local.dir": f"{self.workspace.local}/hadoop",
            "mapreduce.jobtracker.staging.root.dir": f"{self.workspace.local}/hadoop-staging",
        }

    def run(self, stage: Stage, observer: Observer) -> None:
        directory, remote = self.new_stage_folders()
        step = stage.settings.step
        if self.workspace.on_yarn:
            step = replace(step, memory=capacity.fitted_memory(step, self.site))
        settings = self.runner_properties() | properties.for_driver(
            step, self.site, _file_systems(stage), stage.reducers
        )
        if not self.workspace.on_yarn:  # where Java need not even connect to HDFS
            remote = Location(str(directory))
            settings["fs.defaultFS"] = "file:///"
        mailbox = Mailbox(remote / "mailbox")
        mailbox.open()
        mailbox.counter_names.mkdir()
        listed = tasklist.write(stage.tasks, remote, self._uses_locality)
        stage = replace(stage, settings=replace(stage.settings, step=step), tasks=listed.tasks)
        options = self._bundler.ship(
            self._run_context, stage, remote / "mailbox", directory, remote
        )
        options += listed.options + _streaming_options(stage, remote)
        watcher = DriverWatcher(stage, mailbox, observer, self._bundler.needs, self._nodes)
        try:
            self.run_job(directory, settings | listed.properties, options, watcher)
        except JobError as error:
            if not (listed.properties and tasklist.was_refused(watcher.refusal)):
                raise
            log.info("Hadoop can't be told where the input's blocks are, so maps may run anywhere.")
            log.debug("%s", error)
            self._uses_locality = False
            return self.run(stage, observer)
        # Which attempts have won is known only now: Hadoop may run a finished map again.
        for report, failed_attempts in reports.read(remote / "reports"):
            for failed_attempt in failed_attempts:
                observer.failed(failed_attempt)
            observer.finished(report)

    def run_job(
        self, directory: Path, properties: dict[str, str], options: list[str], watcher: Watcher
    ) -> None:
        """Submit a streaming job from `directory`, and follow it to its end or stop it."""
        submission = Submission(
            self.installation, self.site, directory, properties, options, watcher.hear
        )
        try:
            with closing(submission):
                watcher.follow(submission)
        finally:
            if submission.on_yarn and not submission.succeeded:
                self.workspace.forget_job(submission.job_id)


def _stop_abandoned(workspace: Workspace) -> None:
    for job_id in stop_abandoned(Installation.find(), workspace.local, workspace.on_yarn):
        workspace.forget_job(job_id)


def _streaming_options(stage: Stage, remote: Location) -> list[str]:
    command = f"/bin/sh {BUNDLE}/start.sh"
    reducing = ["-reducer", command, "-partitioner", _PARTITIONER]
    return [
        *("-output", (remote / "reports").url),
        *("-mapper", command, "-numReduceTasks", str(stage.reducers)),
        *(reducing if stage.reducers else []),
        *(word for name, value in _VARIABLES.items() for word in ("-cmdenv", f"{name}={value}")),
    ]


def _file_systems(stage: Stage) -> set[str]:
    files = [split.file.location for task in stage.tasks for split in task.splits]
    used = (stage.settings.staging, stage.settings.scratch, *files)
    return {each.root for each in used if schemes.is_hadoop_scheme(each.root, each.options)}
