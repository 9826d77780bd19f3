"""Ray: two workers, and a head with no slots beside the client, since a driver needs a node."""

import json
import secrets
import sys
from pathlib import Path

from ..cache import cache_folder
from ..machines import Machine
from ..machines.enclosure_init import CLIENT_ADDRESS
from ..processes import free_ports
from .base import EngineCluster, name_of, package_folder

# With the variables below, `ray start` refuses a second node. ray.cluster_utils adds one like this.
NODE = """
import json, signal, sys
from ray._private.node import Node
from ray._private.parameter import RayParams

options = json.loads(sys.argv[1])
node = Node(RayParams(**options), head="gcs_address" not in options)
print("The node is up.", flush=True)
signal.pause()
"""


class Ray(EngineCluster):
    kind = engine = "ray"

    @classmethod
    def fetch(cls) -> list[Path]:
        return [*super().fetch(), package_folder("ray")]

    def start_daemons(self) -> dict[str, str]:
        # Even with its statistics off, Ray asks the clouds' metadata services where it is unless it
        # has this file, probes a public address to learn its own, and reports that they are off.
        (self.settings / "ray_bootstrap_config.yaml").write_text("provider: {type: local}\n")
        self._offline = {
            "HOME": str(self.settings),
            "RAY_TMPDIR": str(self.folder),
            "RAY_USAGE_STATS_ENABLED": "0",
            "RAY_ENABLE_WINDOWS_OR_OSX_CLUSTER": "0",
            "RAY_USAGE_STATS_REPORT_URL": "http://127.0.0.1:9/",
            "RAY_AUTH_TOKEN": secrets.token_hex(32),
        }
        port = free_ports(["gcs"])["gcs"]
        address = f"{CLIENT_ADDRESS}:{port}"
        self._start_node("head", None, num_cpus=0, gcs_server_port=port, include_dashboard=False)
        self.wait_for_log("head", "The node is up.")
        for worker in self.workers:
            self._start_node(name_of(worker), worker, num_cpus=1, gcs_address=address)
        for worker in self.workers:
            self.wait_for_log(name_of(worker), "The node is up.")
        cache = {"XDG_CACHE_HOME": str(cache_folder().parent)}  # It does not move with HOME.
        return self._offline | cache | {"RAY_ADDRESS": address}

    def _start_node(self, name: str, machine: Machine | None, **options: object) -> None:
        options |= {
            "node_ip_address": machine.address if machine else CLIENT_ADDRESS,
            "num_gpus": 0,
            "object_store_memory": 150 << 20,
            "dashboard_agent_listen_port": 0,
        }
        self.start(name, machine, [sys.executable, "-c", NODE, json.dumps(options)], self._offline)
