"""Where a case runs: on this machine's disk, or on YARN with its files in HDFS."""

import os
import secrets
import shutil
import sys
import tempfile
import time
from collections.abc import Iterator
from contextlib import ExitStack, contextmanager
from pathlib import Path

from tests.cluster import Cluster, hadoop_home


class Machine:
    """Nothing in the caller's environment may point a contestant at a real cluster."""

    def __init__(self) -> None:
        foreign = ("HADOOP_", "YARN_", "HAPPY_", "SPARK_", "PYSPARK_", "DASK_", "MRJOB_")
        foreign += ("PYTHONUNBUFFERED",)  # It would cost a rival a system call for each line.
        self._variables = {k: v for k, v in os.environ.items() if not k.startswith(foreign)}

    def environment(self, contestant: str) -> dict[str, str]:
        if contestant != "localjobrunner":
            return self._variables
        return self._with_hadoop(hadoop_home())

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


@contextmanager
def venue_for(suite: str) -> Iterator[Machine]:
    if suite != "yarn":
        yield Machine()
        return
    with ExitStack() as stack:
        if shared := os.environ.get("HAPPY_TEST_CLUSTER"):
            cluster = Cluster.attach(shared)
        else:
            folder = tempfile.mkdtemp(prefix="happy-benchmark-")
            stack.callback(shutil.rmtree, folder)
            cluster = stack.enter_context(Cluster(folder, usual_containers=2))
        yarn = Yarn(cluster)
        stack.callback(cluster.run, "hadoop", "fs", "-rm", "-r", "-skipTrash", yarn.folder)
        yield yarn
