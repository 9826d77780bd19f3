"""What only a real cluster shows: its own objects as the engine, and nodes with other disks."""

import pytest

import happy
from happy.cli import doctor
from happy.engines.cluster.engine import ClusterEngine
from tests.behaviour.jobs import Copy, WordCount


def test_the_doctor_checks_the_cluster_and_the_scratch(remote, capsys, tmp_path):
    assert doctor.main([]) == 0
    assert "answers, and has 2 slots" in capsys.readouterr().out
    assert doctor.main(["--scratch", str(tmp_path)]) == 1
    assert f"can't reach the scratch in {tmp_path}" in capsys.readouterr().out


@pytest.mark.engines("dask", "spark")
def test_a_session_or_a_client_is_an_engine(remote, connection, monkeypatch):
    monkeypatch.delenv("HAPPY_ENGINE")
    monkeypatch.setattr(ClusterEngine, "most_pieces", 1)
    job = remote.job(WordCount, "b a\nb\n", outputpath=None, maptasks=2, reducetasks=2)
    assert sorted(happy.read(job, engine=connection)) == [("a", 1), ("b", 2)]


def test_only_what_is_not_shared_is_uploaded(remote, local, capsys):
    inputs = [remote.write("shared", "a\n"), local.write("own", "b b\n")]
    local.job(WordCount, inputpaths=inputs).run()
    assert local.lines() == ["a\t1", "b\t2"]
    assert "Uploading 4 bytes of input" in capsys.readouterr().err


def test_a_task_reads_shared_files_and_is_told_of_others(remote, local):
    class Job(Copy):
        def mapconfig(self):
            happy.results["read"] = [line for _, line in happy.read(self.side, "text")]

    job = remote.job(Job, outputpath=False, maptasks=1)
    job.side = remote.write("side", "shared\n")
    assert job.run() == {"read": [["shared"]]}
    job.side = local.write("side", "the client's\n")
    with pytest.raises(happy.JobError, match="is on the client's disk"):
        job.run()


def test_a_checkpoint_that_the_nodes_cant_reach_is_refused(remote, local):
    with pytest.raises(happy.ParameterError, match="can't reach the checkpointpath"):
        remote.job(WordCount, checkpointpath=local.path("kept")).run()
    assert local.names() == []
