"""What the engines' test clusters have in common: three machines, and the daemons on them."""

from __future__ import annotations

import importlib.util
import os
import signal
import subprocess
import sys
from collections.abc import Iterable, Mapping, Sequence
from contextlib import ExitStack, suppress
from pathlib import Path

from .. import processes
from ..cache import Unavailable
from ..machines import Machine, Network
from ..machines.machine import Word, environment
from ..processes import ClusterError

KIND_VARIABLE = "HAPPY_TEST_ENGINE"
WORKERS = ["node1", "node2"]
# These would lead a client to some other cluster.
FOREIGN = ("DASK_", "SPARK_", "PYSPARK_", "RAY_", "SLURM_", "SALLOC_", "HADOOP_", "YARN_")


def package_folder(name: str) -> Path:
    """Where a package is installed, found without importing it."""
    if (spec := importlib.util.find_spec(name)) is None or spec.origin is None:
        raise Unavailable(f"{name} is not installed for {sys.executable}")
    return Path(spec.origin).parent


class EngineCluster:
    """A head and two workers with one slot each, which are blind to the client's files.

    All of them see `scratch`, the enclosure's shared folder, and the folders of `visible`. Each
    has a temporary folder of its own. `folder` holds those, and the daemons' logs.

    They also see the client's libraries, which the tests' own modules import. With `is_bare`, they
    see only what the engine itself needs, which for Spark is a CPython with no packages.
    """

    kind: str  # its name on the command line
    engine: str  # Happy's name for it

    def __init__(self, folder: Path, visible: Iterable[Path] = (), is_bare: bool = False) -> None:
        self.folder, self.is_bare = folder, is_bare
        self._visible = [*visible] if is_bare else [*visible, Path(sys.prefix)]
        self.scratch, self.settings = folder / "scratch", folder / "settings"
        self._daemons: dict[str, subprocess.Popen[bytes]] = {}

    @classmethod
    def fetch(cls) -> list[Path]:
        """Download what is missing, and return the installations that the machines need."""
        return [Path(sys.prefix), package_folder("happy")]

    def start_daemons(self) -> dict[str, str]:
        """Wait until there are two workers, and return the variables that a client needs."""
        raise NotImplementedError

    def __enter__(self) -> EngineCluster:
        shared = [self.scratch, self.settings, *self._visible, *self.fetch()]
        visible = {name: [self.folder / name, *shared] for name in ["head", *WORKERS]}
        for name in ["scratch", "settings", "logs", *visible]:
            (self.folder / name).mkdir(parents=True)
        with ExitStack() as running:
            running.callback(self._stop_daemons)
            machines = running.enter_context(Network(visible, hidden=[self.folder]))
            self.head, self.workers = machines["head"], [machines[name] for name in WORKERS]
            self._variables = self.start_daemons()
            self._running = running.pop_all()
        return self

    def __exit__(self, *exception: object) -> None:
        self._running.close()

    def client_environment(self) -> dict[str, str]:
        """This process's variables, changed so that a job runs on this cluster."""
        kept = {name: text for name, text in os.environ.items() if not name.startswith(FOREIGN)}
        ours = {"HAPPY_ENGINE": self.engine, "HAPPY_SCRATCH": str(self.scratch)}
        return kept | ours | {KIND_VARIABLE: self.kind} | self._variables

    def temporary_folder(self, machine: Machine) -> Path:
        return self.folder / name_of(machine)

    def start(
        self,
        name: str,
        machine: Machine | None,
        command: Sequence[Word],
        variables: Mapping[str, str] | None = None,
    ) -> None:
        """Start a daemon without waiting for it. With no machine, it runs beside the client."""
        if machine is None:
            daemon = processes.start_daemon(command, self.log(name), environment(variables))
        else:
            usual = {"TMPDIR": str(self.temporary_folder(machine))}
            usual["AWS_EC2_METADATA_DISABLED"] = "true"  # No task may look for a cloud's account.
            daemon = machine.start(command, self.log(name), {**usual, **(variables or {})})
        self._daemons[name] = daemon

    def wait_for_log(self, name: str, text: str, times: int = 1) -> None:
        def logged(daemon: str) -> str:
            return self.log(daemon).read_text(errors="replace")

        def is_there() -> bool:
            for each, daemon in self._daemons.items():
                if daemon.poll() is not None:
                    raise ClusterError(f"{self.kind}'s {each} ended:\n{logged(each)[-3000:]}")
            return logged(name).count(text) >= times

        processes.wait_for(is_there, f"{text!r} in {self.log(name)}")

    def log(self, name: str) -> Path:
        return self.folder / "logs" / f"{name}.log"

    def _stop_daemons(self) -> None:
        for daemon in self._daemons.values():
            if daemon.returncode is None:
                with suppress(ProcessLookupError):
                    os.killpg(daemon.pid, signal.SIGKILL)
                daemon.wait()


def name_of(machine: Machine) -> str:
    return machine.host.partition(".")[0]
