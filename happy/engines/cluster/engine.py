"""The client's side: keeps the run's scratch, and puts there all that each stage needs."""

import errno
import os
import pickle
import secrets
import shutil
import tempfile
import time
from contextlib import suppress
from dataclasses import replace
from functools import partial
from itertools import count
from pathlib import Path

from happy.engines.choice import EngineOptions
from happy.engines.cluster import adapters
from happy.engines.cluster.follower import Follower
from happy.engines.cluster.nodes import Nodes
from happy.engines.cluster.orders import Greeting, Order, Setup, disk_identity
from happy.engines.cluster.reach import SCRATCH_ADVICE, Reach
from happy.engines.retries import GaveUp
from happy.engines.shipping import archives, interpreter, shipment
from happy.engines.shipping.advice import with_module_advice
from happy.engines.watchdog import Watchdog
from happy.engines.worker.environment import copy_includes
from happy.errors import HappyError, ParameterError, file_error
from happy.hadoop import hadoopsetup
from happy.log import log
from happy.runtime.client.engine import Engine
from happy.runtime.client.progress import Observer
from happy.runtime.client.summary import count_text
from happy.runtime.plan.specs import RunContext, Stage, Step
from happy.state.snapshot import Capture
from happy.storage import Location
from happy.storage.filesystem import INTERNAL_PREFIX

# All agents together look this often in a second at whether to stop, and one agent at most so.
_POLLS_OF_ALL, _POLLS_OF_ONE, _POLLS_OF_ONE_ON_A_SERVER = 200, 5, 1
_STOP_SECONDS = 5


def create(options: EngineOptions) -> "ClusterEngine":
    return ClusterEngine(options)


class ClusterEngine(Engine):
    """The engine for any cluster that can call a function on its nodes."""

    split_bytes = (1 << 20, 128 << 20)
    most_pieces = 1_000_000

    def __init__(self, options: EngineOptions) -> None:
        choice, self._packages = options.choice, options.packages
        self._python = options.python or os.environ.get("HAPPY_PYTHON") or None
        if self._python and interpreter.packed(self._python, choice.resolver):
            raise ParameterError(
                f"python names the archive {self._python}, which only Hadoop can ship. "
                "Name an interpreter that the nodes have."
            )
        self._adapter = adapters.connect(choice.engine, choice.cluster, options.workers)
        self.slots = max(1, self._adapter.slots)
        self.description = f"{self._adapter.name}, with {count_text(self.slots, 'slot')}"
        home = choice.resolver.home
        top = choice.scratch or (home / ".happy" if home else Location(tempfile.gettempdir()))
        # Both names are hidden from listings. A store knows the second for one of Happy's own.
        prefix = "_happy-" if top.is_local else f"{INTERNAL_PREFIX}run-"
        self.scratch = top / f"{prefix}{secrets.token_hex(8)}"
        self._stage_numbers = count()
        self._steps_with_includes: set[int] = set()
        self._has_setup = False
        self._watchdog: Watchdog | None = None

    def start(self, run_context: RunContext, capture: Capture) -> None:
        self._run_context = run_context
        polls = _POLLS_OF_ONE if self.scratch.is_local else _POLLS_OF_ONE_ON_A_SERVER
        self._greeting = greeting = Greeting(
            self.scratch,
            run_context.hadoop_settings,
            run_context.snapshot.variables | _hadoop_user(),
            run_context.modules,
            disk_identity(),
            max(1 / polls, self.slots / _POLLS_OF_ALL),
            self._adapter.holds_answers_back,
        )
        self._local = Path(tempfile.mkdtemp(prefix="happy-"))
        self._watchdog = Watchdog(
            self._local, partial(_stop_agents, greeting), partial(_delete, greeting, self._local)
        )
        self._make_scratch()
        self._nodes = Nodes(self._adapter, greeting, self._python, self._packages)
        self._reach = Reach(self.scratch, self._nodes.ask_all)

    def _make_scratch(self) -> None:
        try:
            if not self.scratch.is_local and self.scratch.parent.name == ".happy":
                self.scratch.parent.mkdir(private=True)  # as the Hadoop engine requires
            self.scratch.mkdir(private=True)
            self._greeting.mailbox.open()
        except OSError as error:
            message = f"The scratch can't be made. {error}\n{SCRATCH_ADVICE}"
            raise file_error(error.errno or errno.EIO, self.scratch, message) from None
        if not self.scratch.filesystem.is_private(self.scratch.path):
            message = (
                f"The scratch holds code that your tasks run, but a folder in "
                f"{self.scratch.parent} can't be made private to you. Name another."
            )
            raise file_error(errno.EACCES, self.scratch, message)

    def can_reach(self, location: Location) -> bool:
        return self._reach.has(location)

    def out_of_reach(self, files: list[Location]) -> set[Location]:
        return self._reach.missing(files)

    def remove_if_abandoned(self, location: Location) -> None:
        assert self._watchdog
        self._watchdog.remove_too(location)
        self._reach.expect(location)

    def close(self) -> None:
        try:
            self._adapter.close()
        finally:
            if self._watchdog:
                _delete(self._greeting, self._local)
                self._watchdog.dismiss()

    def run(self, stage: Stage, observer: Observer) -> None:
        self._reach.require_scratch()
        step, number = stage.settings.step, next(self._stage_numbers)
        self._ship(step)
        orders = write_stage(stage, number, self._greeting.stage_file(number))
        (mailbox := self._greeting.stage_mailbox(number)).open()
        follower = Follower(stage, orders, self._nodes, self._adapter, mailbox, observer)
        try:
            follower.follow(self._greeting.poll_seconds)
        except GaveUp as end:
            end.failure = with_module_advice(end.failure)
            raise end.as_error(step) from None
        finally:
            follower.stop(self._greeting.poll_seconds + _STOP_SECONDS)

    def _ship(self, step: Step) -> None:
        """Put in the scratch whatever the step's tasks need and it lacks."""
        if not self._has_setup:
            happy_path, files = shipment.happy_path()
            files |= shipment.user_modules(self._run_context.snapshot, "modules")
            files |= self._nodes.missing_packages("packages")
            archives.write(self._greeting.code, files)
            run_context = replace(self._run_context, shared_folders=[*self._reach.shared_folders])
            self._greeting.setup.write_bytes(pickle.dumps(Setup(run_context, happy_path)))
            self._has_setup = True
        if step.includes and step.number not in self._steps_with_includes:
            copy_includes(step.includes, self._greeting.includes(step.number))
            self._steps_with_includes.add(step.number)


def write_stage(stage: Stage, number: int, file: Location) -> list[Order]:
    """Write a stage's file, and return the order for each of its tasks."""
    orders = []
    with file.create() as stream:
        settings_bytes = end = stream.write(pickle.dumps(stage.settings))
        for task in stage.tasks:
            start, end = end, end + stream.write(pickle.dumps(task))
            orders.append(Order(number, settings_bytes, start, end))
    return orders


def _hadoop_user() -> dict[str, str | None]:
    """Without Kerberos, a worker would be its own user to HDFS, and be refused the scratch."""
    with suppress(HappyError):
        if not hadoopsetup.uses_kerberos():
            return {"HADOOP_USER_NAME": hadoopsetup.user()}
    return {}


def _stop_agents(greeting: Greeting) -> None:
    greeting.scratch.delete()
    time.sleep(2 * greeting.poll_seconds + 1)


def _delete(greeting: Greeting, local: Path) -> None:
    try:
        greeting.mailbox.close()
        greeting.scratch.delete()
    except (OSError, HappyError) as error:
        log.warning("Scratch files were left behind. %s", error)
    shutil.rmtree(local, ignore_errors=True)
