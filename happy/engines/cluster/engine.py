"""The client's side: writes each stage to the scratch, follows its orders, and retries them."""

import errno
import heapq
import os
import pickle
import queue
import secrets
import shutil
import tempfile
import time
from concurrent import futures
from contextlib import suppress
from dataclasses import replace
from functools import partial
from itertools import count
from pathlib import Path

from happy.engines.choice import EngineOptions
from happy.engines.cluster import adapters
from happy.engines.cluster.adapters import Adapter
from happy.engines.cluster.nodes import Nodes
from happy.engines.cluster.orders import Greeting, Order, Setup, disk_identity
from happy.engines.cluster.reach import SCRATCH_ADVICE, Reach
from happy.engines.mailbox import Mailbox
from happy.engines.retries import GaveUp, Retries
from happy.engines.shipping import archives, interpreter, shipment
from happy.engines.shipping.advice import with_module_advice
from happy.engines.watchdog import Watchdog
from happy.engines.worker.environment import copy_includes
from happy.errors import HappyError, ParameterError, file_error
from happy.hadoop import hadoopsetup
from happy.log import log
from happy.runtime.client.engine import Engine
from happy.runtime.client.history import FailedAttempt
from happy.runtime.client.progress import Observer, echo
from happy.runtime.client.summary import count_text
from happy.runtime.plan.report import Failure, Report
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
        follower = _Follower(stage, orders, self._nodes, self._adapter, mailbox, observer)
        try:
            follower.follow(self._greeting.poll_seconds)
        except GaveUp as end:
            end.failure = with_module_advice(end.failure, bool(self._adapter.add_archive))
            raise end.as_error(step) from None
        finally:
            follower.stop(self._greeting.poll_seconds + _STOP_SECONDS)

    def _ship(self, step: Step) -> None:
        """Put in the scratch whatever the step's tasks need and it lacks."""
        if not self._has_setup:
            happy_path, files = shipment.happy_path()
            files |= shipment.user_modules(self._run_context.snapshot, "modules")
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


class _Follower:
    """Sees one stage's orders through."""

    def __init__(
        self,
        stage: Stage,
        orders: list[Order],
        nodes: Nodes,
        adapter: Adapter,
        mailbox: Mailbox,
        observer: Observer,
    ) -> None:
        self._tasks, self._orders, self._nodes, self._adapter = stage.tasks, orders, nodes, adapter
        self._mailbox, self._observer = mailbox, observer
        self._retries = Retries(stage.settings.step, observer)
        # Tasks go by their places in the stage. These are a heap, by the time to submit each.
        self._waiting = [(0.0, place) for place in range(len(orders))]
        self._submitted: dict[futures.Future[bytes], tuple[int, float]] = {}
        self._ended: queue.SimpleQueue[futures.Future[bytes]] = queue.SimpleQueue()

    def follow(self, poll_seconds: float) -> None:
        next_look = time.monotonic() + poll_seconds
        while self._waiting or self._submitted:
            if self._ended.empty():  # Tasks that failed together are then submitted together.
                self._submit_due()
            wake = min([next_look, *(when for when, _ in self._waiting[:1])])
            with suppress(queue.Empty):
                self._take(self._ended.get(timeout=max(0, wake - time.monotonic())))
            if (now := time.monotonic()) >= next_look:
                self._look()
                self._observer.tick(f"{self._adapter.name} to start a task")
                # The slower a look is, the rarer, so that a large job doesn't load the server.
                next_look = time.monotonic() + min(
                    max(poll_seconds, 10 * (time.monotonic() - now)), 30
                )

    def stop(self, seconds: float) -> None:
        """End the stage's attempts, and wait a while for them to have deleted their files."""
        self._mailbox.close()
        # A cluster may say that it has cancelled an order that goes on running. So the oldest are
        # left to their agents, which will find the mailbox closed.
        left, spared = list(self._submitted), 2 * self._adapter.slots + 8
        try:
            if not self._adapter.holds_answers_back:
                self._adapter.cancel(left[spared:])
            futures.wait(left[:spared], seconds)
        finally:
            self._adapter.cancel([each for each in left if not each.done()])
        with suppress(OSError):
            self._mailbox.read(partial(echo, observer=self._observer))

    def _submit_due(self) -> None:
        due = []
        while self._waiting and self._waiting[0][0] <= time.monotonic():
            due.append(heapq.heappop(self._waiting)[1])
        submitted = self._nodes.submit([self._orders[place] for place in due]) if due else []
        for place, future in zip(due, submitted, strict=True):
            self._submitted[future] = place, time.time()
            future.add_done_callback(self._ended.put)

    def _take(self, future: "futures.Future[bytes]") -> None:
        place, since = self._submitted.pop(future)
        outcome = self._nodes.outcome(future, self._tasks[place].phase)
        if isinstance(outcome, Report):
            return self._observer.finished(outcome)
        heapq.heappush(
            self._waiting, (time.monotonic() + self._count(place, outcome, since), place)
        )

    def _count(self, place: int, failure: Failure, since: float) -> float:
        task = self._tasks[place]
        self._observer.failed(FailedAttempt(str(task), failure.summary, since, time.time()))
        return self._retries.count(task, failure)

    def _look(self) -> None:
        # The notes only bring news sooner, so a job need not fail for want of them.
        with suppress(OSError):
            updates, notes = self._mailbox.read(partial(echo, observer=self._observer))
            for update in updates:
                self._observer.update(*update)
            for name, note in notes.items():  # No such failure is tried again.
                index = int(name.partition(":")[0])
                place = next(n for n, task in enumerate(self._tasks) if task.index == index)
                self._count(place, note.failure, time.time())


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
