"""Spark's standalone cluster, with or without a Connect server. Its nodes lack Happy."""

import sys
import venv
from pathlib import Path

from ..cache import cache_folder, java_home
from ..machines import Machine
from ..machines.enclosure_init import CLIENT_ADDRESS
from .base import EngineCluster, name_of, package_folder

# A session gets one core on each worker. The other cores are for a script that a test starts.
WORKER_SIZE = ["--cores", "2", "--memory", "4g"]
DEFAULTS = """
spark.master {master}
spark.cores.max 2
spark.executor.cores 1
spark.scheduler.minRegisteredResourcesRatio 1
spark.ui.enabled false
spark.ui.showConsoleProgress false
spark.master.rest.enabled false
spark.sql.warehouse.dir {settings}/warehouse
"""


class Spark(EngineCluster):
    kind = engine = "spark"

    @classmethod
    def fetch(cls) -> list[Path]:
        cache_folder().mkdir(parents=True, exist_ok=True)
        return [package_folder("pyspark"), java_home(), cache_folder()]

    def start_daemons(self) -> dict[str, str]:
        master = f"spark://{self.head.address}:7077"
        defaults = DEFAULTS.format(master=master, settings=self.settings)
        (self.settings / "spark-defaults.conf").write_text(defaults)
        self._python = sys.executable
        if self.is_bare:
            venv.create(self.settings / "python", symlinks=True)
            self._python = str(self.settings / "python/bin/python")
        deploy = "org.apache.spark.deploy"
        self._start_java("master", self.head, f"{deploy}.master.Master", "-h", self.head.address)
        self.wait_for_log("master", "I have been elected leader")  # A worker is slow to ask again.
        for worker in self.workers:
            options = [*WORKER_SIZE, "--work-dir", str(self.temporary_folder(worker)), master]
            self._start_java(name_of(worker), worker, f"{deploy}.worker.Worker", *options)
        # A driver that came sooner would take both of its cores from one worker.
        self.wait_for_log("master", "Registering worker", len(self.workers))
        return self._start_driver()

    def _start_driver(self) -> dict[str, str]:
        """A classic session starts its own, in the client."""
        return self._variables_at(CLIENT_ADDRESS)

    def _start_java(self, name: str, machine: Machine, *arguments: str) -> None:
        variables = self._variables_at(machine.address) | {
            "SPARK_LOCAL_DIRS": str(self.temporary_folder(machine)),
            # The master and the workers do little but start, and this halves the cost of that.
            "SPARK_DAEMON_JAVA_OPTS": "-XX:TieredStopAtLevel=1 -XX:+UseSerialGC",
        }
        launcher = package_folder("pyspark") / "bin/spark-class"
        self.start(name, machine, [launcher, *arguments], variables)

    def _variables_at(self, address: str) -> dict[str, str]:
        return {
            "JAVA_HOME": str(java_home()),
            "SPARK_HOME": str(package_folder("pyspark")),
            "SPARK_CONF_DIR": str(self.settings),
            "SPARK_LOCAL_IP": address,
            "PYSPARK_PYTHON": self._python,
        }


class SparkConnect(Spark):
    kind = "spark-connect"

    def _start_driver(self) -> dict[str, str]:
        server = "org.apache.spark.sql.connect.service.SparkConnectServer"
        submit = ["org.apache.spark.deploy.SparkSubmit", "--class", server, "spark-internal"]
        self._start_java("connect", self.head, *submit)
        self.wait_for_log("connect", "Spark Connect server started")
        return {"SPARK_REMOTE": f"sc://{self.head.address}:15002"}
