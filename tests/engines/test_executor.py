"""The engine that shuffles through shared storage, on a real pool of processes."""

import multiprocessing
import os
import signal
import subprocess
import sys
import tempfile
import time
from concurrent.futures import Executor, ProcessPoolExecutor, ThreadPoolExecutor
from contextlib import suppress
from pathlib import Path

import pytest

import happy
from happy.cli import doctor
from happy.engines.cluster.engine import ClusterEngine
from happy.secondsort import SecondSortJob
from happy.streaming import StreamingJob
from tests import scripts
from tests.behaviour.jobs import Copy, WordCount, calls_so_far

TEXT = "".join(f"{n % 97} {n * n % 1009} {n}\n" for n in range(500))


class Values(WordCount):
    """Its output shows the order in which each key's values came."""

    memory = "32KB"

    def map(self, records, task):
        for offset, line in records:
            for word in line.split():
                task.collect(word, offset)

    def reduce(self, key, values, task):
        task.collect(key, str(list(values)))


def new_pool(size=2):
    return ProcessPoolExecutor(size, multiprocessing.get_context("spawn"))


@pytest.fixture(scope="module")
def pool():
    with new_pool() as running:
        yield running


@pytest.fixture(autouse=True)
def scratch(tmp_path_factory, monkeypatch):
    folder = tmp_path_factory.mktemp("scratch")
    monkeypatch.setenv("HAPPY_SCRATCH", str(folder))
    yield folder
    assert os.listdir(folder) == []


@pytest.mark.parametrize("most_pieces", [1_000_000, 4])
@pytest.mark.parametrize("total_order", [False, True])
def test_the_parts_are_those_of_the_embedded_engine(
    local, pool, monkeypatch, total_order, most_pieces
):
    monkeypatch.setattr(ClusterEngine, "most_pieces", most_pieces)
    monkeypatch.setenv("HAPPY_OPTIMIZE", "0")  # By columns, a map would spill only once.
    shape = {"maptasks": 4, "reducetasks": 3, "totalorder": total_order}
    expected = local.job(Values, TEXT, outputpath=local.path("expected"), **shape).run().stats
    stats = local.job(Values, **shape).run(pool).stats
    assert local.parts() == local.parts("expected")
    assert stats | {"seconds": 0} == expected | {"seconds": 0}
    assert stats["spills"] > 4


@pytest.mark.parametrize("reverse", [False, True])
def test_regrouping_keeps_a_total_order_of_a_secondary_sort(local, pool, monkeypatch, reverse):
    class Job(SecondSortJob):
        memory, maptasks, reducetasks = "32KB", 4, 21
        totalorder, reversekeys = True, reverse

        def smap(self, records, task):
            for offset, line in records:
                for word in line.split():  # One key is hot, and some ranges have no keys at all.
                    task.collect(int(word) % 13 if offset % 3 else 7, len(word), offset)

        def sreduce(self, key, values, task):
            task.collect(key, str(list(values)))

    monkeypatch.setattr(ClusterEngine, "most_pieces", 1)
    local.job(Job, TEXT, outputpath=local.path("expected")).run()
    local.job(Job).run(pool)
    assert local.parts() == local.parts("expected")
    assert len(local.lines()) == 13


def test_a_chain_with_includes_and_a_module_of_its_own(local, tmp_path, capsys):
    scripts.write(tmp_path, "lib/only_in_tasks.py", "SUFFIX = '!'")
    happy.path.append(str(tmp_path / "lib"))

    class Shout(Copy):
        def map(self, records, task):
            from only_in_tasks import SUFFIX

            for word, total in records:
                print("shouting", word)
                task.count("words")
                task.collect(word + Path("tail").read_text() + SUFFIX, total)

    first = local.job(WordCount, "a b a\n", outputpath=None)
    job = Shout(inputpaths=first, includepaths=local.write("tail", "h"))
    try:
        with ThreadPoolExecutor(1) as threads:
            assert list(happy.read(job, engine=threads)) == [("ah!", 2), ("bh!", 1)]
    finally:
        happy.path.pop()
    said = capsys.readouterr().err
    assert "on a ThreadPoolExecutor, with 1 slot (engine is ThreadPoolExecutor)" in said
    assert "shouting a\nshouting b\n" in said


def test_streaming_scripts(local, pool):
    mapper = local.write("mapper.sh", "tr ' ' '\\n'")
    job = local.job(StreamingJob, "b a b\n", mapper="sh mapper.sh", reducer="uniq -c", files=mapper)
    job.run(pool)
    assert [line.split() for line in local.lines()] == [["1", "a"], ["2", "b"]]


def test_the_users_error_comes_once_and_stops_the_other_tasks(local, pool, tmp_path, capsys):
    class Job(Copy):
        def mapconfig(self):
            if happy.job.getTaskPartition() == 0:
                (tmp_path / "draft").write_text(str(os.getpid()))
                (tmp_path / "draft").rename(tmp_path / "pid")
                time.sleep(600)
            scripts.wait_until((tmp_path / "pid").exists)
            print("last words")
            raise ValueError(f"call {calls_so_far(tmp_path, 'call')}")

    with pytest.raises(happy.JobError, match=r"(?s)in mapconfig.*ValueError: call 0"):
        local.job(Job, TEXT, maptasks=2).run(pool)
    assert "last words" in capsys.readouterr().err
    scripts.wait_until(lambda: not scripts.is_running((tmp_path / "pid").read_text()))
    assert local.names() == ["call-0", "in.txt", "pid"]


def parent_of(pid):
    return int(Path(f"/proc/{pid}/stat").read_text().rpartition(")")[2].split()[1])


@pytest.mark.parametrize("victim", ["attempt", "launcher", "agent"])
def test_a_killed_process_costs_only_its_own_task(local, pool, tmp_path, victim):
    class Job(WordCount):
        def mapclose(self, task):
            task.count("maps")
            if calls_so_far(tmp_path, "call") == 0:
                family = {"attempt": os.getpid(), "launcher": os.getppid()}
                os.kill(family.get(victim) or parent_of(os.getppid()), signal.SIGKILL)
                time.sleep(600)

    assert local.job(Job, "a\nb\na\n", maptasks=3).run(pool).counters == {"maps": 3}
    assert local.lines() == ["a\t2", "b\t1"]
    assert calls_so_far(tmp_path, "call") == 4


def test_a_pool_that_breaks_fails_the_job(local, tmp_path):
    class Job(Copy):
        def mapconfig(self):
            (tmp_path / "pid").write_text(str(os.getpid()))
            os.kill(parent_of(parent_of(os.getppid())), signal.SIGKILL)
            time.sleep(600)

    with new_pool(1) as doomed, pytest.raises(happy.JobError, match="BrokenProcessPool"):
        local.job(Job).run(doomed)
    scripts.wait_until(lambda: not scripts.is_running((tmp_path / "pid").read_text()))


class Twice(Executor):
    """Runs every order twice on a pool, and answers with the second."""

    def __init__(self, pool):
        self.pool = pool

    def submit(self, function, *arguments):
        self.pool.submit(function, *arguments).result()
        return self.pool.submit(function, *arguments)


def test_an_order_that_is_run_twice_counts_once(local, pool, tmp_path):
    class Job(WordCount):
        def mapclose(self, task):
            task.count("maps")
            happy.results["call"] = calls_so_far(tmp_path, "call")

    results = local.job(Job, "a\na\n", maptasks=2, workers=1).run(Twice(pool))
    assert (len(results["call"]), results.counters) == (2, {"maps": 2})
    assert calls_so_far(tmp_path, "call") == 4
    assert local.lines() == ["a\t2"]


@pytest.mark.parametrize("most_pieces", [1_000_000, 1])
def test_a_checkpoint_keeps_the_maps_and_the_reducers(
    local, pool, tmp_path, monkeypatch, most_pieces
):
    class Job(WordCount):
        def mapconfig(self):
            calls_so_far(tmp_path / "calls", "map")

        def reduceconfig(self):
            if calls_so_far(tmp_path / "calls", "reduce") == 1:
                raise ValueError("once")

    def run(engine):
        job = local.job(Job, "a b\nc a\n", maptasks=2, reducetasks=2)
        job.checkpointpath = local.path("kept")
        job.run(engine)

    (tmp_path / "calls").mkdir()
    monkeypatch.setattr(ClusterEngine, "most_pieces", most_pieces)
    with ThreadPoolExecutor(1) as one, pytest.raises(happy.JobError, match="once"):
        run(one)
    run(pool)
    assert sorted(local.lines()) == ["a\t2", "b\t1", "c\t1"]
    assert local.names("calls") == ["map-0", "map-1", "reduce-0", "reduce-1", "reduce-2"]


def test_another_engine_does_not_take_packed_runs_for_its_own(local, pool, tmp_path):
    class Job(WordCount):
        def reduceconfig(self):
            if calls_so_far(tmp_path, "reduce") == 0:
                raise ValueError("once")

    job = local.job(Job, "a b a\n", maptasks=1, reducetasks=1, checkpointpath=local.path("kept"))
    with pytest.raises(happy.JobError, match="once"):
        job.run(pool)
    job.run("local")
    assert local.lines() == ["a\t2", "b\t1"]


def worker_state():
    import threading

    children = Path(f"/proc/self/task/{os.getpid()}/children")
    return dict(os.environ), sys.path, os.getcwd(), threading.active_count(), children.read_text()


def test_a_worker_is_left_as_it_was_found(local, tmp_path_factory, monkeypatch):
    monkeypatch.setenv("TMPDIR", str(temporary := tmp_path_factory.mktemp("node")))
    with new_pool(1) as own:
        before = own.submit(worker_state).result()
        local.job(WordCount).run(own)
        scripts.wait_until(lambda: own.submit(worker_state).result() == before)
    assert os.listdir(temporary) == []


HELD = """
    import os, sys, time, happy
    from concurrent.futures import ProcessPoolExecutor

    class Held(happy.HappyJob):
        def map(self, records, task):
            task.collect(1, 1)
            print("held", os.getpid())
            time.sleep(600)

    if __name__ == "__main__":
        with ProcessPoolExecutor(1) as pool:
            Held(inputpaths=happy.Items(range(9)), outputpath="out", reducetasks=0).run(pool)
"""


@pytest.mark.parametrize("number", [signal.SIGINT, signal.SIGTERM, signal.SIGKILL])
def test_the_end_of_the_client_stops_the_task_and_removes_the_scratch(tmp_path, scratch, number):
    script = scripts.write(tmp_path, "held.py", HELD)
    with subprocess.Popen(
        [sys.executable, script],
        cwd=tmp_path,
        stderr=subprocess.PIPE,
        text=True,
        start_new_session=True,
        preexec_fn=lambda: signal.signal(signal.SIGINT, signal.SIG_DFL),
    ) as client:
        try:
            pid = next(line for line in client.stderr if line.startswith("held")).split()[1]
            [folder] = scratch.iterdir()
            assert folder.stat().st_mode & 0o077 == 0
            client.send_signal(number)
            assert client.wait() == -number
            scripts.wait_until(lambda: not scripts.is_running(pid))
            scripts.wait_until(lambda: os.listdir(scratch) + os.listdir(tmp_path) == ["held.py"])
        finally:
            with suppress(ProcessLookupError):  # The pool's worker outlives a killed client.
                os.killpg(client.pid, signal.SIGKILL)


def test_a_node_whose_python_does_not_suit(local, pool, bare_python, tmp_path):
    def error(python):
        with pytest.raises(happy.HappyError) as raised:
            local.job(WordCount, python=python).run(pool)
        return str(raised.value)

    assert "can't run /no/python. Install the same Happy" in error("/no/python")
    assert "can't import Happy or its libraries" in error(bare_python)
    assert "only Hadoop can ship" in error(local.write("env.tar.gz", ""))
    scripts.write(tmp_path, "other/happy/__init__.py", "")
    wrapper = scripts.write(
        tmp_path, "python", f'#!/bin/sh\nPYTHONPATH={tmp_path}/other exec {bare_python} "$@"'
    )
    wrapper.chmod(0o700)
    assert "has another version of Happy" in error(wrapper)


def test_a_start_up_script_may_print(local, pool, tmp_path):
    source = f'#!/bin/sh\nprintf "Welcome\\nto the cluster"\nexec {sys.executable} "$@"'
    (wrapper := scripts.write(tmp_path, "python", source)).chmod(0o700)
    local.job(WordCount, python=wrapper).run(pool)
    assert local.lines() == ["x\t1"]


def test_a_scratch_that_a_node_cant_reach_is_found_before_any_task(local, pool):
    with pytest.raises(happy.ParameterError, match=r"can't reach the scratch.*HAPPY_SCRATCH"):
        local.job(WordCount).run(pool, scratch="memory://only/here")
    assert local.names() == ["in.txt"]


def test_files_that_the_nodes_cant_reach_are_copied(local, pool, capsys):
    with happy.dfs.write(source := f"memory://{local.folder.name}/in") as file:
        file.write("b a\nb\n")
    output = f"memory://{local.folder.name}/out"
    WordCount(inputpaths=source, inputformat="text", outputpath=output).run(pool)
    assert list(happy.read(output, "keyvalue")) == [("a", "1"), ("b", "2")]
    assert "Uploading 6 bytes of input" in capsys.readouterr().err
    local.job(StreamingJob, inputpaths=source, mapper="cat", reducer="cat").run(pool)
    assert local.lines() == ["b\t", "b a\t"]


@pytest.mark.parametrize(
    ("given", "message"),
    [
        ({"engine": 3}, "or a concurrent.futures.Executor, not 3"),
        ({"engine": ProcessPoolExecutor}, "not <class"),
        ({"engine": "slurm"}, "sbatch or salloc"),
        ({"scratch": ""}, "scratch must name a folder"),
        ({"scratch": "out/scratch"}, "scratch is in the output"),
    ],
)
def test_a_wrong_engine_or_scratch(local, monkeypatch, given, message):
    monkeypatch.chdir(local.folder.path)
    monkeypatch.delenv("SLURM_JOB_NODELIST", raising=False)
    with pytest.raises(happy.ParameterError, match=message):
        local.job(WordCount).run(**given)


@pytest.mark.parametrize(
    ("engine", "module"), [("dask", "distributed"), ("ray", "ray"), ("spark", "pyspark.sql")]
)
def test_a_missing_library_is_named_with_its_extra(monkeypatch, capsys, engine, module):
    monkeypatch.setitem(sys.modules, module, None)
    assert doctor.main(["--engine", engine]) == 1
    assert f'pip install "happy-mapreduce[{engine}]"' in capsys.readouterr().out


def test_the_command_line_passes_the_scratch_on(local, capsys):
    words = [local.write("in", "x\n"), "-o", local.path("out"), "--scratch", local.path("out/s")]
    with pytest.raises(SystemExit):
        WordCount.main(words)
    assert "scratch is in the output" in capsys.readouterr().err


def test_the_default_scratch_is_the_temporary_folder(local, pool, scratch, monkeypatch):
    class Job(Copy):
        def mapconfig(self):
            happy.results["seen"] = [name[:7] for name in os.listdir(scratch) if name[0] == "_"]

    monkeypatch.delenv("HAPPY_SCRATCH")
    monkeypatch.setattr(tempfile, "tempdir", str(scratch))
    assert local.job(Job, maptasks=1).run(pool) == {"seen": [["_happy-"]]}


@pytest.mark.hadoop
def test_a_scratch_on_hdfs(cluster, use_hadoop, local, monkeypatch):
    site = use_hadoop(cluster)
    local.job(Values, TEXT, maptasks=3, reducetasks=2).run("local")
    job = site.job(Values, TEXT, maptasks=3, reducetasks=2, includepaths=local.path("in.txt"))
    with new_pool() as own:
        job.run(own, scratch=site.path("scratch"))
    assert site.parts() == local.parts()
    assert site.names("scratch") == []


def test_a_step_whose_fold_was_inexact_runs_again(local, pool, capsys):
    class Mixed(WordCount):
        def map(self, records, task):
            for _, line in records:
                for _ in range(5000):
                    task.collect("sum", 1 if line == "int" else 0.1)

    shape = {"maptasks": 2, "reducetasks": 1}
    local.job(Mixed, "flt\nint\n", outputpath=local.path("plain"), **shape).run(optimize=False)
    local.job(Mixed, **shape).run(pool, optimize=True)
    assert local.lines() == local.lines("plain")
    assert "runs again unfolded" in capsys.readouterr().err
