"""A real S3-compatible server on loopback: SeaweedFS."""

import json
import secrets
import shutil
import subprocess
import tempfile
from contextlib import contextmanager, suppress
from pathlib import Path

from tests.cluster.cache import conda_environment
from tests.cluster.processes import ClusterError, free_ports, wait_for

_SERVICES = ["master", "volume", "filer", "s3"]


def client(options):
    """A client that shares no code with Happy's storage, to judge what that has done."""
    import s3fs

    return s3fs.S3FileSystem(**options, use_listings_cache=False, skip_instance_cache=True)


@contextmanager
def running(host="127.0.0.1"):
    """Gives the storage options of a user who may do anything, and of one who may only read."""
    weed = shutil.which("weed") or conda_environment("SeaweedFS", "seaweedfs") / "bin/weed"
    ports = free_ports([f"{name}.port{kind}" for name in _SERVICES for kind in ("", ".grpc")])
    endpoint = f"http://{host}:{ports['s3.port']}"
    users = {"owner": ["Admin", "Read", "Write", "List"], "reader": ["Read", "List"]}
    options = {
        name: {"key": f"{name}-key", "secret": secrets.token_hex(16), "endpoint_url": endpoint}
        for name in users
    }
    identities = [
        {
            "name": name,
            "actions": users[name],
            "credentials": [{"accessKey": given["key"], "secretKey": given["secret"]}],
        }
        for name, given in options.items()
    ]
    with tempfile.TemporaryDirectory(prefix="s3-") as folder:
        Path(folder, "users.json").write_text(json.dumps({"identities": identities}))
        settings = ports | {
            "dir": folder,
            "ip": host,
            "ip.bind": host,
            "master.telemetry": "false",
            "master.peers": "none",
            "master.volumeSizeLimitMB": 256,
            "volume.max": 100,
            "volume.minFreeSpace": "100MiB",
            "filer.localSocket": f"{folder}/filer.sock",
            "s3": "true",
            "s3.config": f"{folder}/users.json",
            "s3.localSocket": f"{folder}/s3.sock",
            "s3.port.iceberg": 0,
        }
        command = [weed, "server", *(f"-{name}={value}" for name, value in settings.items())]
        with (log := Path(folder, "log")).open("wb") as output:
            server = subprocess.Popen(command, cwd=folder, stdout=output, stderr=output)
        try:
            wait_for(lambda: _is_ready(server, options["owner"], log), "SeaweedFS to start")
            yield options["owner"], options["reader"]
        finally:
            server.kill()
            server.wait()
            for port in ports.values():
                for socket in Path("/tmp").glob(f"seaweedfs-*-{port}.sock"):
                    socket.unlink()


def _is_ready(server, options, log):
    if server.poll() is not None:
        raise ClusterError(f"SeaweedFS ended:\n{log.read_text()[-2000:]}")
    if "Start Seaweed S3 API Server" in log.read_text():
        with suppress(Exception):
            (store := client(options)).makedirs("bucket", exist_ok=True)
            store.pipe_file("bucket/ready", b"x" * 10_000)
            return True
    return False
