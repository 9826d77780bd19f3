"""Dask: a scheduler, and two workers of one thread."""

import sys
from pathlib import Path

from .base import EngineCluster, name_of, package_folder


class Dask(EngineCluster):
    kind = engine = "dask"

    @classmethod
    def fetch(cls) -> list[Path]:
        return [*super().fetch(), package_folder("distributed")]

    def start_daemons(self) -> dict[str, str]:
        dask, address = [sys.executable, "-m", "dask"], f"tcp://{self.head.address}:8786"
        quiet = ["--no-dashboard", "--dashboard-address", "127.0.0.1:0"]
        self.start("scheduler", self.head, [*dask, "scheduler", *quiet, "--host", address])
        for worker in self.workers:
            options = [*quiet, "--host", worker.address, "--nthreads", "1"]
            self.start(name_of(worker), worker, [*dask, "worker", address, *options])
        for worker in self.workers:
            self.wait_for_log(name_of(worker), "Registered to")
        return {"DASK_SCHEDULER_ADDRESS": address}
