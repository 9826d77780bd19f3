"""The pytest plugin for the engines' clusters.

Under `bin/cluster.sh KIND -- pytest`, the tests that take `site` or `remote` run on that cluster,
and no other test runs. Anywhere else, those that take `remote` are left out.
"""

import os
import tempfile
from contextlib import ExitStack
from pathlib import Path

import pytest

from happy.storage import Location
from tests.site import Site

from . import KIND_VARIABLE, KINDS

KIND = os.environ.get(KIND_VARIABLE)
SCRATCH = os.environ.get("HAPPY_SCRATCH")


def pytest_configure(config):
    config.addinivalue_line("markers", "engines(*kinds): `remote` is only for these clusters")


def pytest_report_header():
    return f"engine: {KIND}, on several machines" if KIND else []


@pytest.hookimpl(tryfirst=True)
def pytest_collection_modifyitems(items):
    items[:] = filter(_belongs_to_this_run, items)


def _belongs_to_this_run(item):
    is_remote = "remote" in item.fixturenames or parameters_of(item).get("site") in [*KINDS]
    if not KIND:
        return not is_remote
    only = item.get_closest_marker("engines")
    return is_remote and (not only or bool({KIND, KINDS[KIND].engine} & {*only.args}))


def parameters_of(item):
    return item.callspec.params if hasattr(item, "callspec") else {}


@pytest.fixture(scope="session")
def connection():
    """This process's connection to the cluster, made as a user would. Slurm needs none."""
    engine = KINDS[KIND].engine
    if engine == "dask":
        from distributed import Client

        with Client() as client:
            yield client
    elif engine == "spark":
        from pyspark.sql import SparkSession

        with SparkSession.builder.getOrCreate() as session:
            yield session
    elif engine == "ray":
        import ray

        with ray.init() as context:
            yield context
    else:
        yield None


@pytest.fixture
def remote(connection, new_shared_folder, monkeypatch):
    """The run's cluster, and a folder that its nodes share. No job may leave any scratch."""
    scratch = Path(tempfile.mkdtemp(dir=SCRATCH))
    monkeypatch.setenv("HAPPY_ENGINE", KINDS[KIND].engine)
    monkeypatch.setenv("HAPPY_SCRATCH", str(scratch))
    yield Site(KINDS[KIND].engine, Location(str(new_shared_folder())))
    assert [*scratch.iterdir()] == []


@pytest.fixture
def own_cluster():
    """A second, bare cluster of the run's kind, which a test may damage, for a new process."""
    with ExitStack() as running:
        folder = running.enter_context(tempfile.TemporaryDirectory(ignore_cleanup_errors=True))
        yield running.enter_context(KINDS[KIND](Path(folder), is_bare=True))
