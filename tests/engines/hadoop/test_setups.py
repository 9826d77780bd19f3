"""Which engine and which file system a job gets."""

import os

import pytest

from happy.storage import Location
from tests.site import Site

from . import jobs

COUNTS = ["a\t1", "b\t2", "c\t1"]


@pytest.fixture
def disk(tmp_path):
    return Site("hadoop", Location(str(tmp_path / "files")))


def test_yarn_with_the_local_disk_as_its_file_system(
    cluster_on_one_machine, use_hadoop, new_client, disk, bare_python
):
    use_hadoop(cluster_on_one_machine, default_fs="file")
    client = new_client(cluster_on_one_machine)
    client.start(jobs.Words, disk, python=bare_python).results()
    assert disk.lines() == COUNTS
    assert disk.names() == ["in.txt", "out"]
    assert client.application.final_status == "SUCCEEDED"


def test_a_bare_installation_in_a_vendors_layout(hadoop_home, new_client, disk, monkeypatch):
    client = new_client(None)
    home, beside = client.folder / "lib/hadoop", client.folder / "lib/hadoop-mapreduce"
    for folder in (home, beside):
        folder.mkdir(parents=True)
    (home / "bin").symlink_to(hadoop_home / "bin")
    (home / "conf").symlink_to(hadoop_home / "etc/hadoop")
    (beside / "hadoop-streaming.jar").symlink_to(next(hadoop_home.rglob("hadoop-streaming*.jar")))
    monkeypatch.setenv("HADOOP_HOME", str(home))
    # LocalJobRunner would take these for its own, if it ran in the client's folder.
    (client.folder / "happy-bundle").mkdir()
    before = os.listdir(client.folder)

    client.start(jobs.Words, disk, level="debug").results()
    assert disk.lines() == COUNTS
    assert "on Hadoop, with its LocalJobRunner (HADOOP_HOME is set)" in client.stderr
    assert "Running job: job_local" in client.stderr
    assert set(os.listdir(client.folder)) == {*before, "order", "outcome", "stderr", "stdout"}
    assert os.listdir(client.temporary) == []


def test_hadoop_conf_comes_first_and_localfs_means_the_disk(yarn, cluster, disk, monkeypatch):
    monkeypatch.setenv("HADOOP_CONF", cluster.env("local")["HADOOP_CONF_DIR"])
    awkward = disk.folder / "tmp, [50%] ${x}"
    awkward.mkdir()
    monkeypatch.setattr("tempfile.tempdir", awkward.path)
    results = disk.job(jobs.Awkward, localfs=True).run()
    assert results["paths"] == [disk.path("in.txt")]
    assert disk.lines()[-1] == "groups\t8"


def test_what_tasks_print_reaches_the_client_from_the_local_runner(runner, client):
    client.start(jobs.Awkward, runner, "x\n").results()
    lines = [line for line in client.stderr.splitlines() if not line.startswith(("happy: ", "  "))]
    assert lines == ["an unfinished linereporter:counter:a,b,1", "printed é", "from a child"]


def test_localjob_keeps_hdfs_as_the_default_file_system(yarn, client):
    yarn.write("in.txt", "a b\nb c\n")
    paths = {"inputpaths": f"{yarn.folder.path}/in.txt", "outputpath": f"{yarn.folder.path}/out"}
    client.start(jobs.Words, yarn, localjob=True, **paths).results()
    assert yarn.lines() == COUNTS
    assert "on the embedded engine" in client.stderr


def test_happy_engine_overrides_hadoop_home(yarn, client, disk, monkeypatch):
    monkeypatch.setenv("HAPPY_ENGINE", "local")
    client.start(jobs.Words, disk).results()
    assert disk.lines() == COUNTS
    assert "on the embedded engine" in client.stderr
    assert "(HAPPY_ENGINE is local)" in client.stderr
