"""The pytest plugin that gives tests a real Hadoop. The workers of one run share a cluster.

In an enclosure, where bin/test.sh --production runs them, every cluster is on several machines.
"""

import os
import secrets
import socket
import tempfile
from contextlib import ExitStack, contextmanager
from pathlib import Path

import pytest

from . import Cluster, Unavailable, distribution, machines, watchdog

WATCHDOG = pytest.StashKey[watchdog.Watchdog]()
USUAL_MACHINES = 3


def pytest_configure(config):
    config.addinivalue_line("markers", "hadoop: needs a real Hadoop")
    config.addinivalue_line("markers", "production: slow; needs HA, Kerberos or a second user")


def pytest_report_header():
    where = "several machines" if machines.is_enclosed() else "one machine"
    return f"hadoop: {distribution.chosen_version()}, on {where}"


@pytest.hookimpl(optionalhook=True)
def pytest_configure_node(node):
    node.workerinput["clusters"] = str(clusters_folder(node.config))


@pytest.hookimpl(trylast=True)
def pytest_sessionfinish(session):
    if WATCHDOG in session.config.stash:
        session.config.stash[WATCHDOG].finish(keep_logs=bool(session.testsfailed))


@pytest.hookimpl(tryfirst=True)
def pytest_collection_modifyitems(items):
    for item in filter(needs_hadoop, items):
        item.add_marker(pytest.mark.hadoop)


def needs_hadoop(item):
    fixtures = {"cluster", "cluster_on_one_machine", "hadoop_home", "start_cluster"}
    return bool(fixtures & set(item.fixturenames) or item.get_closest_marker("hadoop"))


def start_for_tests(config, name, **options):
    if machines.is_enclosed():
        sizes = options.get("datanodes", 0), options.get("nodemanagers", 0)
        options.setdefault("machines", max(USUAL_MACHINES, *sizes))
    with skip_if_unavailable():
        return watchdog.start(clusters_folder(config), name, **options)


def clusters_folder(config):
    """Where this run keeps its clusters. It stays, with their logs, if a test fails."""
    if hasattr(config, "workerinput"):
        return Path(config.workerinput["clusters"])
    if WATCHDOG not in config.stash:
        config.stash[WATCHDOG] = watchdog.Watchdog()
    return config.stash[WATCHDOG].folder


@contextmanager
def skip_if_unavailable(what="Hadoop"):
    try:
        yield
    except Unavailable as reason:
        if os.environ.get("CI"):
            pytest.fail(f"{what} is required in CI: {reason}", pytrace=False)
        pytest.skip(f"{what} is unavailable: {reason}")


@pytest.fixture(scope="session")
def hadoop_home():
    """A HADOOP_HOME with no daemons: LocalJobRunner on the local disk."""
    with skip_if_unavailable():
        return distribution.hadoop_home()


@pytest.fixture(scope="session")
def cluster(pytestconfig):
    """HDFS and YARN: the run's own, or the running cluster that HAPPY_TEST_CLUSTER names."""
    if named := os.environ.get("HAPPY_TEST_CLUSTER"):
        return Cluster.attach(named)
    return start_for_tests(pytestconfig, "shared")


@pytest.fixture(scope="session")
def cluster_on_one_machine(pytestconfig):
    """A cluster that shares the client's files, even in an enclosure."""
    return start_for_tests(pytestconfig, "loopback", machines=0)


@pytest.fixture(scope="session")
def new_shared_folder(tmp_path_factory):
    """Makes a folder that tasks can see too, on whichever machine they run."""
    top = machines.shared_folder() if machines.is_enclosed() else tmp_path_factory.getbasetemp()
    return lambda: Path(tempfile.mkdtemp(dir=top))


@pytest.fixture
def dead_address():
    """A port that refuses connections, and that nothing else can take meanwhile."""
    with socket.socket() as reserved:
        reserved.bind(("127.0.0.1", 0))
        yield f"127.0.0.1:{reserved.getsockname()[1]}"


@pytest.fixture(scope="module")
def start_cluster(pytestconfig):
    """`start_cluster(ha=True)` gives a cluster that lasts until the module's tests are over.

    A test that asks for `machines` is skipped where there can be none.
    """
    with ExitStack() as running:

        def start(**options):
            started = start_for_tests(pytestconfig, secrets.token_hex(4), **options)
            running.callback(started.stop)
            return started

        yield start
