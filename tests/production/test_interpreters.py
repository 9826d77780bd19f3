"""Clients and nodes whose Pythons and systems differ. Each works, or says what to do."""

import os
import shutil
import sys
import sysconfig
import tarfile
from pathlib import Path

import pytest

import happy
from tests.cluster import pythons
from tests.cluster.fixtures import skip_if_unavailable
from tests.engines.hadoop import jobs
from tests.engines.hadoop.test_setups import COUNTS
from tests.engines.hadoop.test_shipping import script

pytestmark = [pytest.mark.production, pytest.mark.usefixtures("environments")]
in_the_cache = pytest.mark.one_machine("its nodes run an interpreter from the client's cache")


@pytest.fixture(scope="module")
def environments():
    with skip_if_unavailable():
        pythons.fetch()


@pytest.fixture
def conda_client(new_client, tmp_path, monkeypatch):
    """A client with conda's NumPy, Arrow and cramjam, and the tests' own other libraries."""
    (others := tmp_path / "site-packages").mkdir()
    for entry in Path(sysconfig.get_path("purelib")).iterdir():
        if not entry.name.startswith(("numpy", "pyarrow", "cramjam")):
            (others / entry.name).symlink_to(entry)
    monkeypatch.setenv("PYTHONPATH", f"{others}{os.pathsep}{Path(happy.__file__).parents[1]}")
    made = new_client(None)
    made.python = pythons.with_arrow() / "bin/python"
    return made


def test_an_interpreter_is_shipped_to_nodes_that_have_another_version(
    yarn, client, new_client, new_shared_folder, tmp_path
):
    other = new_shared_folder() / "python3.9"
    archive = tmp_path / "my env #1.tar.gz"
    with tarfile.open(archive, "w:gz", compresslevel=1) as packed:
        for name in ("bin", "lib"):
            packed.add(pythons.bare() / name, name)
    shutil.copytree(pythons.of_another_version(), other, symlinks=True)
    # The tests' own interpreter is on every machine, so it is hidden behind one that fails.
    script(other / f"bin/python3.{sys.version_info[1]}", "exit 1")
    path = f"PATH={other}/bin:/usr/bin:/bin"
    jobargs = {f"mapreduce.{kind}.env": path for kind in ("map", "reduce")}

    with pytest.MonkeyPatch.context() as patch:
        patch.delenv("HAPPY_PYTHON")
        message = str(client.start(jobs.Words, yarn, jobargs=jobargs, attempts=1).error())
    assert "A node's Python is 3.9" in message
    assert "conda-pack" in message

    first = new_client(None)
    first.let_go()
    results = first.start(jobs.Whereabouts, yarn, jobargs=jobargs, python=str(archive)).results()
    assert results["python"][0].endswith("/happy-python/bin/python")
    assert "Uploading python" in first.stderr

    named = {"python": f"{archive}#bin/python3", "overwrite": True}
    second = new_client(None).start(jobs.Words, yarn, jobargs=jobargs, **named)
    second.results()
    assert yarn.lines() == COUNTS
    assert "Uploading" not in second.stderr


def test_a_conda_client_and_a_bare_node(yarn, conda_client):
    message = str(conda_client.start(jobs.Words, yarn, attempts=1).error())
    assert "cramjam, numpy, pyarrow came from conda" in message
    assert "virtual environment that pip has filled" in message
    assert "conda-pack" in message


@in_the_cache
def test_a_conda_client_and_a_node_with_libraries_of_its_own(yarn, conda_client):
    conda_client.start(jobs.Words, yarn, python=sys.executable).results()
    assert yarn.lines() == COUNTS


@in_the_cache
def test_a_bare_node_with_an_old_glibc(yarn, client):
    python = pythons.on_old_glibc(pythons.bare())
    message = str(client.start(jobs.Words, yarn, python=python, attempts=1).error())
    assert "A node has glibc 2.17" in message
    assert "CONDA_OVERRIDE_GLIBC=2.17" in message


@in_the_cache
def test_an_old_node_with_the_environment_that_the_error_advises(yarn, client):
    client.start(jobs.Words, yarn, python=pythons.on_old_glibc(pythons.with_arrow())).results()
    assert yarn.lines() == COUNTS
