import os
import secrets
import venv

import pytest
from hypothesis import HealthCheck, settings

from happy.storage import Location, Resolver
from tests.cluster.engines import KIND_VARIABLE, KINDS
from tests.engines.hadoop.client import Client
from tests.site import Site

pytest_plugins = [
    "tests.cluster.fixtures",
    "tests.cluster.engines.fixtures",
    "tests.production.selection",
]

settings.register_profile(
    "seeded",
    derandomize=True,
    deadline=None,
    database=None,
    suppress_health_check=list(HealthCheck),
)
settings.load_profile("seeded")

# The tests must never reach a cluster that this machine happens to be set up for.
for variable in list(os.environ):
    if variable.startswith("HADOOP_") or variable in ("HAPPY_ENGINE", "HAPPY_PATH", "HAPPY_PYTHON"):
        del os.environ[variable]

SITES = ["local", pytest.param("hadoop", marks=pytest.mark.hadoop)]
if kind := os.environ.get(KIND_VARIABLE):
    SITES = [kind]


@pytest.fixture
def local(tmp_path):
    """The embedded engine, on the local disk."""
    return Site("local", Location(str(tmp_path)))


@pytest.fixture
def use_hadoop(monkeypatch):
    """Sets this process up for a cluster, and gives a new folder on its HDFS."""

    def use(cluster, framework="yarn", **options):
        for name, value in cluster.env(framework, **options).items():
            monkeypatch.setenv(name, value)
        folder = Resolver().locate(f"{cluster.hdfs_url}/tmp/test-{secrets.token_hex(4)}")
        folder.mkdir()
        return Site("hadoop", folder)

    return use


@pytest.fixture(scope="session")
def bare_python(new_shared_folder):
    """An interpreter with no packages, which is all that a node needs."""
    folder = new_shared_folder()
    venv.create(folder, symlinks=True)
    return str(folder / "bin/python")


@pytest.fixture
def tally(new_shared_folder):
    """An empty folder in which tasks leave notes for the test, from whichever machine."""
    return new_shared_folder()


@pytest.fixture
def new_client(tmp_path, new_shared_folder, request):
    def make(cluster):
        client = Client(tmp_path / f"client-{secrets.token_hex(2)}", cluster, new_shared_folder())
        request.addfinalizer(client.stop)
        return client

    return make


@pytest.fixture
def client(cluster, new_client):
    return new_client(cluster)


@pytest.fixture
def yarn(request, cluster, use_hadoop, bare_python, monkeypatch):
    """Hadoop's real containers, which cost some seconds a job. Tasks have only what is shipped."""
    monkeypatch.setenv("HAPPY_PYTHON", bare_python)
    if cluster.machines and request.node.get_closest_marker("one_machine"):
        cluster = request.getfixturevalue("cluster_on_one_machine")
    return use_hadoop(cluster)


@pytest.fixture(params=SITES)
def site(request, use_hadoop):
    """Each engine in turn. Hadoop here is its LocalJobRunner, with real HDFS."""
    if request.param == "local":
        return request.getfixturevalue("local")
    if request.param in KINDS:
        return request.getfixturevalue("remote")
    return use_hadoop(request.getfixturevalue("cluster"), "local")
