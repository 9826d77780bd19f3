"""What `bin/cluster.sh ENGINE -- COMMAND` runs."""

import argparse
import shutil
import signal
import subprocess
import sys
import tempfile
from pathlib import Path

from .. import ClusterError, Unavailable, machines
from . import KINDS


def main() -> int:
    parser = argparse.ArgumentParser(
        prog="cluster.sh",
        description="Run one command with a two-worker cluster that ends when it does. The "
        "command has no other network, and the workers can't see your files.",
    )
    parser.add_argument("kind", choices=KINDS)
    parser.add_argument(
        "--share",
        action="append",
        default=[],
        type=lambda text: Path(text).resolve(strict=True),
        metavar="FOLDER",
        help="let the workers see this folder too",
    )
    parser.add_argument("command", nargs="+", help="put -- before it if it has options")
    options = parser.parse_args()
    KINDS[options.kind].fetch()
    machines.enclose()
    folder = Path(tempfile.mkdtemp(prefix="happy-cluster-"))
    try:
        with KINDS[options.kind](folder, options.share) as cluster:
            signal.signal(signal.SIGINT, lambda *_: None)  # The command decides what Ctrl-C means.
            return subprocess.call(options.command, env=cluster.client_environment())
    finally:
        shutil.rmtree(folder, ignore_errors=True)


if __name__ == "__main__":
    try:
        sys.exit(main())
    except (ClusterError, Unavailable, OSError) as error:
        sys.exit(f"cluster.sh: {error}")
    except KeyboardInterrupt:
        sys.exit(130)
