"""Runs an agent's tasks: fetches what each needs, gives it to a launcher, and packs its runs."""

import fcntl
import os
import pickle
import platform
import secrets
import sys
import time
import zipfile
from collections.abc import Callable
from contextlib import redirect_stderr, suppress
from dataclasses import replace

from happy.engines.cluster.courier import Courier
from happy.engines.cluster.orders import Greeting, Order, Setup, disk_identity
from happy.engines.cluster.reach import SCRATCH_ADVICE
from happy.engines.mailbox import FailureNote
from happy.engines.worker.channel import Channel
from happy.engines.worker.environment import copy_includes
from happy.engines.worker.processes import ProcessExecutor
from happy.engines.worker.spawn import LauncherProcess
from happy.errors import HappyError
from happy.log import adopt_levels
from happy.runtime.plan import receipts
from happy.runtime.plan.report import Failure, Report, describe
from happy.runtime.plan.specs import AttemptSpec, StageSettings, TaskSpec
from happy.shuffle import packed
from happy.shuffle.layout import Run
from happy.storage import Location
from happy.util import context


class Attempts:
    """One slot's attempts, one at a time. `courier` is that of the one that is running."""

    def __init__(self, greeting: Greeting, machine: Location) -> None:
        self._greeting, self._machine = greeting, machine
        self._folder = machine / f"slot-{secrets.token_hex(6)}"
        self._folder.mkdir()
        self._has_client_disk = disk_identity() == greeting.client_disk
        self._launcher = LauncherProcess()
        for command in (("delete at the end", self._folder.path), ("import", greeting.modules)):
            Channel(self._launcher.socket).send(command)
        self._executor: ProcessExecutor | None = None
        self._settings: dict[int, StageSettings] = {}  # of the latest stage
        self.courier: Courier | None = None

    def close(self) -> None:
        (self._executor or self._launcher).close()
        self._folder.delete()

    def run(self, order: Order) -> Report | Failure:
        # The client can't name the attempt, since a cluster may run one order twice.
        name, mailbox = f"attempt-{secrets.token_hex(8)}", self._greeting.stage_mailbox(order.stage)
        try:
            if mailbox.is_closed():  # If that is really so, nobody is waiting for the answer.
                return self._cannot_reach(self._greeting.scratch.parent, SCRATCH_ADVICE)
            settings, task = self._read(order)
            # Not every node need have been probed, and this one would write where nobody looks.
            for folder in (settings.staging, settings.scratch):
                is_elsewhere = folder.is_local and not self._greeting.scratch.holds(folder)
                if is_elsewhere and not folder.exists():
                    return self._cannot_reach(folder, "Other nodes can, so all of them must.")
            spec = AttemptSpec(settings, task, name, self._folder / name)
            return self._run(spec, Courier(mailbox, name))
        except (OSError, HappyError) as error:
            return describe(error, "its node")

    def _cannot_reach(self, path: Location, advice: str) -> Failure:
        problem = f"The node {platform.node()} can't reach {path}. {advice}"
        return Failure("its node", "", problem, retry=True, back_off=True)

    def _read(self, order: Order) -> tuple[StageSettings, TaskSpec]:
        self._executor = self._executor or self._set_up()
        file = self._greeting.stage_file(order.stage)
        if order.stage not in self._settings:
            self._settings = {order.stage: pickle.loads(file.read_range(0, order.settings_bytes))}
        return self._settings[order.stage], pickle.loads(file.read_range(order.start, order.end))

    def _set_up(self) -> ProcessExecutor:
        code = self._once_per_machine("code", self._unpack_code)
        if (packages := code / "packages").exists():
            sys.path.append(packages.path)
            self._launcher.close()  # What it has imported may have looked for them in vain.
            self._launcher = LauncherProcess()
        modules = (code / "modules").path
        sys.path.insert(0, modules)
        self._launcher.import_path.insert(0, modules)
        setup: Setup = pickle.loads(self._greeting.setup.read_bytes())
        context.path[:] = [(code / entry).path for entry in setup.happy_path]
        adopt_levels(setup.run_context.log_levels)
        run_context = replace(setup.run_context, reaches_client_disk=self._has_client_disk)
        executor = ProcessExecutor(run_context, self._launcher, self._machine.path)
        executor.remove_if_abandoned(self._folder.path)
        return executor

    def _unpack_code(self, folder: Location) -> None:
        self._greeting.code.copy(archive := folder / "code.zip")
        with zipfile.ZipFile(archive.path) as opened:
            for member in opened.infolist():
                os.chmod(opened.extract(member, folder.path), member.external_attr >> 16 & 0o700)
        archive.delete()

    def _includes(self, settings: StageSettings) -> str:
        shared = self._greeting.includes(settings.step.number)
        if shared.is_local or not settings.step.includes:
            return shared.path

        def download(folder: Location) -> None:
            copies = [shared / each.name for each in settings.step.includes]
            copy_includes(list(filter(Location.exists, copies)), folder)
            for each in copies:  # An object store can't hold an empty folder.
                if not (folder / each.name).exists():
                    (folder / each.name).mkdir()

        return self._once_per_machine(shared.name, download).path

    def _once_per_machine(self, name: str, fill: Callable[[Location], None]) -> Location:
        folder, draft = self._machine / name, self._folder / name
        with open(f"{folder.path}.lock", "a") as lock:
            fcntl.flock(lock, fcntl.LOCK_EX)
            if not folder.exists():
                draft.delete()
                draft.mkdir()
                fill(draft)
                draft.rename(folder)
        return folder

    def _run(self, spec: AttemptSpec, courier: Courier) -> Report | Failure:
        self.courier, has_succeeded = courier, False
        try:
            try:
                with redirect_stderr(courier):
                    outcome = self._carry_out(spec, courier)
            except (OSError, HappyError) as error:
                outcome = describe(error, spec.task.phase)
            courier.post_printed()
            if isinstance(outcome, Failure):
                if self._greeting.posts_ends and (
                    not outcome.retry or spec.settings.step.attempts == 1
                ):
                    note = FailureNote(outcome, 1, False, [])
                    courier.mailbox.post_failure(f"{spec.task.index}:{spec.name}", note)
            elif courier.mailbox.is_closed():
                return Failure(spec.task.phase, "", "Its stage has ended.", retry=True)
            else:
                if spec.task.receipt:
                    receipts.write_for_task(spec.task.receipt, outcome)
                if self._greeting.posts_ends:
                    courier.finished(outcome)
                has_succeeded = True
            return outcome
        except BaseException as error:
            if self._executor and not isinstance(error, OSError | HappyError):
                self._executor.close()  # The task must be dead before its files are deleted.
            raise
        finally:
            self.courier = None
            with suppress(OSError):
                if not has_succeeded:
                    self._discard(spec)
                spec.work.delete()

    def _carry_out(self, spec: AttemptSpec, courier: Courier) -> Report | Failure:
        assert self._executor
        settings, task, started = spec.settings, spec.task, time.time()
        spool, target = spec.work / "spool", settings.scratch / spec.name / "runs"
        spec.work.mkdir()
        if task.share:
            offsets = packed.fetch(task.share, spool)
            if task.phase == "regroup" and not settings.step.total_order:
                spool.copy(target)
                runs, seconds = [Run(target, offsets, [])], time.time() - started
                return Report(task.phase, task.index, runs=runs, started=started, seconds=seconds)
            task = replace(task, segments=packed.segments_in(spool, task.share))
        # A map spills to this machine's disk, and only its packed file goes to the scratch.
        on_node = replace(settings, shares_runs=False)
        self._executor.start(
            replace(spec, settings=on_node, task=task, includes=self._includes(settings))
        )
        _, outcome = self._executor.wait(courier)
        if isinstance(outcome, Report):
            outcome.runs = packed.pack(outcome.runs, target)
            outcome.started, outcome.seconds = started, time.time() - started
        return outcome

    def _discard(self, spec: AttemptSpec) -> None:
        folders = dict.fromkeys((spec.settings.staging, spec.settings.scratch))
        for folder in folders:
            (folder / spec.name).delete()
        # The client may have deleted these already, and the attempt have made them again.
        if self._greeting.mailbox.is_closed():
            for folder in (*folders, scratch := self._greeting.scratch):
                folder.remove_if_empty()
            if scratch.filesystem.is_object_store:  # where a note needs no folder
                scratch.delete()
