"""What bin/test.sh --production runs: pytest in an enclosure, on each Hadoop and each other engine.

HAPPY_TEST_HADOOP chooses one version of Hadoop, and nothing else. The arguments go to pytest.
"""

import os
import subprocess
import sys
import tempfile
from contextlib import suppress

from tests.cluster import Cluster, Unavailable, cache, connectors, distribution, pythons
from tests.cluster.engines import KINDS, suite
from tests.cluster.machines import enclosure
from tests.storage import emulators


def fetch(version):
    with tempfile.TemporaryDirectory(prefix="happy-cluster-") as directory:
        encryption = "kms" if version == distribution.NEWEST else "file"
        Cluster(directory, kerberos=True, encryption=encryption, version=version).fetch()
        if distribution.lacks_class_archive(version):
            Cluster(directory, version=version).start().stop()
    cache.program("weed")
    connectors.s3a_classpath(version)
    for fetch_emulator in (emulators.azurite_program, emulators.fake_gcs_program):
        with suppress(Unavailable):  # Its tests are then skipped, with the reason.
            fetch_emulator()
    pythons.fetch()


def run_suite(version, arguments):
    print(f"Hadoop {version}. The first run also downloads it.", flush=True)
    fetch(version)
    command = [sys.executable, "-m", "pytest", "-m", "production", *arguments]
    variables = {distribution.VERSION_VARIABLE: version}
    if obstacle := enclosure.obstacle():
        print(f"Every cluster will be on this one machine. {obstacle}.", flush=True)
        return subprocess.call(command, env=os.environ | variables)
    return enclosure.run(command, variables)


def main(arguments):
    is_chosen = os.environ.get(distribution.VERSION_VARIABLE)
    statuses = {}
    for version in [distribution.chosen_version()] if is_chosen else distribution.RELEASES:
        if not any(map(suite.is_cut_short, statuses.values())):
            statuses[f"Hadoop {version}"] = run_suite(version, arguments)
    for kind in [] if is_chosen else KINDS:
        if not any(map(suite.is_cut_short, statuses.values())):
            statuses |= suite.run([kind], "", arguments)
    return suite.summarise(statuses)


if __name__ == "__main__":
    try:
        sys.exit(main(sys.argv[1:]))
    except (Unavailable, ValueError) as error:
        sys.exit(f"test.sh: {error}")
