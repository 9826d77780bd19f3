"""Where a case runs: on this machine's disk, on YARN with its files in HDFS, or on an engine."""

import json
import os
import secrets
import shutil
import subprocess
import sys
import tempfile
import time
from collections.abc import Iterator
from contextlib import ExitStack, contextmanager, suppress
from pathlib import Path

from benchmarks import commands
from tests.cluster import Cluster, hadoop_home

STOPWATCH = Path(__file__).with_name("stopwatch.py")
CHECKOUT = Path(__file__).resolve().parents[1]


class Machine:
    """Nothing in the caller's environment may point a contestant at a real cluster."""

    work: Path | None = None  # where outputs go, if not in the usual temporary folder

    def __init__(self) -> None:
        foreign = ("HADOOP_", "YARN_", "HAPPY_", "SPARK_", "PYSPARK_", "DASK_", "MRJOB_")
        foreign += ("PYTHONUNBUFFERED",)  # It would cost a rival a system call for each line.
        self._variables = {k: v for k, v in os.environ.items() if not k.startswith(foreign)}

    def environment(self, contestant: str) -> dict[str, str]:
        if contestant != "localjobrunner":
            return self._variables
        return self._with_hadoop(hadoop_home())

    def time(
        self,
        contestant: str,
        job: str,
        source: Path | str,
        target: Path | str,
        log: Path,
        limit: float,
    ) -> list:
        """Run a contestant in the folder of `log`, and return what the stopwatch prints."""
        command = commands.command(contestant, job, source, target)
        variables = commands.variables(contestant) | {"TMPDIR": str(log.parent)}
        with open(log, "wb") as errors:
            timing = subprocess.check_output(
                [sys.executable, "-P", STOPWATCH, str(limit), *command],
                env=self.environment(contestant) | variables,
                cwd=log.parent,
                stderr=errors,
            )
        return json.loads(timing)

    def _with_hadoop(self, home: Path) -> dict[str, str]:
        return self._variables | {"PATH": f"{home}/bin:{self._variables['PATH']}"}

    def place(self, source: Path) -> Path | str:
        """Read the input once, so that the first contestant is not the one to wait for the disk."""
        for path in filter(Path.is_file, source.rglob("*")):
            with open(path, "rb") as file:
                while file.read(1 << 24):
                    pass
        return source

    def target(self, output: Path) -> Path | str:
        return output

    def fetch(self, target: Path | str, output: Path) -> None:
        """Bring what was written at `target` to `output`."""

    def settle(self, log: str) -> None:
        """Wait until nothing is left of the contestant that printed `log`."""


class Yarn(Machine):
    def __init__(self, cluster: Cluster) -> None:
        super().__init__()
        self._cluster = cluster
        self.folder = f"{cluster.hdfs_url}/tmp/benchmark-{secrets.token_hex(4)}"
        self._placed: set[Path] = set()
        cluster.run("hadoop", "fs", "-mkdir", self.folder)

    def environment(self, contestant: str) -> dict[str, str]:
        python = {"HAPPY_PYTHON": sys.executable}  # the one that the other contestants' tasks use
        return self._with_hadoop(self._cluster.home) | self._cluster.env() | python

    def place(self, source: Path) -> str:
        if source not in self._placed:
            self._cluster.run("hadoop", "fs", "-put", source, self.folder)
            self._placed.add(source)
        return f"{self.folder}/{source.name}"

    def target(self, output: Path) -> str:
        return f"{self.folder}/{output.parent.name}"

    def fetch(self, target: Path | str, output: Path) -> None:
        self._cluster.run("hadoop", "fs", "-get", target, output)

    def settle(self, log: str) -> None:
        applications = self._cluster.applications
        for its in applications.all():
            if its.id.removeprefix("application_") in log:
                if its.final_status == "UNDEFINED":  # its client was stopped at the limit
                    self._cluster.run("yarn", "application", "-kill", its.id, check=False)
                while applications.containers(its.id):
                    time.sleep(0.2)


class WarmCluster(Machine):
    """Two workers of an engine, and one client whose session serves every contestant.

    No contestant is stopped at a limit, since it has no process of its own.
    """

    def __init__(self, kind: str, inputs: Path, work: Path) -> None:
        super().__init__()
        self.work, self._log = work, work / "log"
        shared = [f"--share={folder}" for folder in (inputs, work, commands.SCRIPTS)]
        client = [sys.executable, commands.SCRIPTS / "on_cluster.py"]
        with open(self._log, "wb") as log:
            self.client = subprocess.Popen(
                [sys.executable, "-m", "tests.cluster.engines", kind, *shared, "--", *client],
                env=self._variables,
                cwd=CHECKOUT,
                stdin=subprocess.PIPE,
                stdout=subprocess.PIPE,
                stderr=log,
                text=True,
            )

    def time(
        self,
        contestant: str,
        job: str,
        source: Path | str,
        target: Path | str,
        log: Path,
        limit: float,
    ) -> list:
        with open(self._log, "rb") as printed:
            printed.seek(0, os.SEEK_END)
            request = json.dumps([contestant, job, str(source), str(target)])
            with suppress(BrokenPipeError):
                print(request, file=self.client.stdin, flush=True)
            if not (answer := self.client.stdout.readline()):
                sys.exit(f"The cluster's client has ended:\n{self._log.read_text()[-3000:]}")
            log.write_bytes(printed.read())
        seconds, status = json.loads(answer)
        return [seconds, 0, False, status, 0]


@contextmanager
def venue_for(suite: str, cluster: str, inputs: Path) -> Iterator[Machine]:
    if cluster:
        with tempfile.TemporaryDirectory(prefix="happy-benchmark-") as work:
            venue = WarmCluster(cluster, inputs, Path(work))
            with venue.client:  # The cluster stops when the client's stdin is closed.
                yield venue
        return
    if suite != "yarn":
        yield Machine()
        return
    with ExitStack() as stack:
        if shared := os.environ.get("HAPPY_TEST_CLUSTER"):
            hadoop = Cluster.attach(shared)
        else:
            folder = tempfile.mkdtemp(prefix="happy-benchmark-")
            stack.callback(shutil.rmtree, folder)
            hadoop = stack.enter_context(Cluster(folder, usual_containers=2))
        yarn = Yarn(hadoop)
        stack.callback(hadoop.run, "hadoop", "fs", "-rm", "-r", "-skipTrash", yarn.folder)
        yield yarn
