"""What befalls a job on Dask, Spark, Ray and Slurm: lost nodes, repeated tasks and Ctrl-C."""

import json
import os
import shutil
import signal
import subprocess
import sys
from collections import Counter
from contextlib import suppress
from pathlib import Path
from typing import NamedTuple

import pytest

import happy
from tests.behaviour.jobs import WordCount
from tests.cluster import processes
from tests.cluster.engines.base import WORKERS
from tests.cluster.processes import wait_for

from . import held

pytestmark = pytest.mark.production

LINES = [str(number) for number in range(held.MAPS)]


class Attempt(NamedTuple):
    task: str
    host: str
    mark: Path

    def pids(self):
        """Its process, by the client's id, or nothing once it has ended."""
        found = set()
        for folder in Path("/proc").glob("[0-9]*/fd"):
            with suppress(OSError):  # It has just ended.
                if any(os.readlink(each) == str(self.mark) for each in folder.iterdir()):
                    found.add(int(folder.parent.name))
        return found


class HeldRun:
    """held.py, running in a process group of its own, as it would from a terminal."""

    def __init__(self, site, folder, marks, free, environment):
        self.site, self.marks, self.free, self.log = site, marks, free, folder / "log"
        script = shutil.copy(held.__file__, folder)
        source = site.write("in.txt", "".join(f"{line}\n" for line in LINES))
        with self.log.open("wb") as log:
            self.process = subprocess.Popen(
                [sys.executable, script, source, site.path("out"), marks, str(free)],
                cwd=folder,
                env=environment,
                stdout=log,
                stderr=log,
                start_new_session=True,
            )

    def attempts(self):
        marks = sorted(self.marks.glob("*/*"), key=lambda mark: int(mark.parent.name))
        return [Attempt(*mark.name.split(), mark) for mark in marks]

    def wait_until_both_nodes_are_held(self):
        def one_on_each():
            assert self.process.poll() is None, self.log.read_text()
            waiting = {attempt.host: attempt for attempt in self.attempts()[self.free :]}
            return len(waiting) == 2 and [waiting[host] for host in sorted(waiting)]

        return wait_for(one_on_each, "a task on each node")

    def let_go(self):
        (self.marks / "go").touch()

    def assert_each_task_counts_once(self):
        assert self.process.wait() == 0, self.log.read_text()
        results = json.loads(self.log.with_name("results.json").read_text())
        assert results == [{"lines": len(LINES)}, LINES]
        assert sorted(self.site.lines()) == ["0\t6", "1\t9"]
        assert self.site.lines("out-side") == [f"{line}\t1" for line in LINES]
        assert self.site.names() == ["in.txt", "out", "out-side"]

    def repeated_tasks(self):
        tries = Counter(attempt.task for attempt in self.attempts())
        return {task for task in tries if tries[task] > 1}


@pytest.fixture
def start_held(remote, tmp_path, tally):
    runs = []

    def start(free=0, cluster=None):
        environment = cluster.client_environment() if cluster else None
        runs.append(HeldRun(remote, tmp_path, tally, free, environment))
        return runs[-1]

    yield start
    for run in runs:
        run.let_go()
        with run.process, suppress(ProcessLookupError):
            os.killpg(run.process.pid, signal.SIGKILL)


def test_a_killed_node_costs_only_the_task_that_it_was_running(own_cluster, start_held):
    run = start_held(free=3, cluster=own_cluster)
    _, doomed = run.wait_until_both_nodes_are_held()
    own_cluster.workers[1].kill_processes()
    run.let_go()
    run.assert_each_task_counts_once()
    assert run.repeated_tasks() == {doomed.task}
    assert [*own_cluster.scratch.iterdir()] == []


def test_a_task_that_the_cluster_runs_twice_counts_once(own_cluster, start_held):
    run = start_held(cluster=own_cluster)
    _, first = run.wait_until_both_nodes_are_held()
    # The attempt's own processes are frozen, so they outlive the worker that the cluster knows of.
    [pid] = first.pids()
    frozen = []
    while b"happy.engines" in (command := Path(f"/proc/{pid}/cmdline").read_bytes()):
        frozen.append(pid)
        os.kill(pid, signal.SIGSTOP)
        pid = int(Path(f"/proc/{pid}/stat").read_text().rpartition(")")[2].split()[1])
    # Slurm has no such worker, and repeats nothing. There the client does, when its agent dies.
    processes.kill([frozen.pop() if own_cluster.engine == "slurm" else pid])
    run.let_go()
    wait_for(run.repeated_tasks, f"a second attempt, after the end of {command}")
    for pid in frozen:
        with suppress(ProcessLookupError):
            os.kill(pid, signal.SIGCONT)
    run.assert_each_task_counts_once()
    assert run.repeated_tasks() == {first.task}
    wait_for(lambda: not first.pids(), "the first attempt to end")
    assert [*own_cluster.scratch.iterdir()] == []


def test_ctrl_c_stops_the_tasks_and_removes_the_scratch(remote, start_held):
    run = start_held(free=2)
    waiting = run.wait_until_both_nodes_are_held()
    os.killpg(run.process.pid, signal.SIGINT)
    assert run.process.wait() != 0
    assert "KeyboardInterrupt" in run.log.read_text()
    wait_for(lambda: not any(attempt.pids() for attempt in waiting), "the tasks to end", 30)
    assert remote.names() == ["in.txt"]
    remote.job(WordCount).run()  # The slots are free again.
    assert remote.lines() == [f"{line}\t1" for line in LINES]
    assert len(run.attempts()) == 4


def test_the_scratch_is_private(remote, start_held):
    run = start_held(free=2)
    run.wait_until_both_nodes_are_held()
    [folder] = Path(os.environ["HAPPY_SCRATCH"]).iterdir()
    assert folder.stat().st_mode & 0o077 == 0
    run.let_go()
    run.assert_each_task_counts_once()
    assert run.repeated_tasks() == set()


def test_a_scratch_that_the_nodes_cant_see_is_refused_before_any_task(remote, tmp_path, tally):
    class Marks(WordCount):
        def mapconfig(self):
            (tally / "ran").touch()

    with pytest.raises(happy.HappyError, match="scratch") as raised:
        remote.job(Marks).run(scratch=str(tmp_path))
    assert str(tmp_path) in str(raised.value)
    assert [*tally.iterdir(), *tmp_path.iterdir()] == []
    assert remote.names() == ["in.txt"]


# What a worker can see of itself and its node. The sleep makes one probe go to each worker.
PROBE = """
import glob, os, signal, socket, sys, tempfile, time
time.sleep(1)
def command(path):
    try:
        return open(path).read()
    except OSError:
        return ""
commands = map(command, glob.glob("/proc/*/cmdline"))
files = os.listdir(tempfile.gettempdir())
state = socket.gethostname(), {
    "modules": sorted(name for name in sys.modules if name.split(".")[0] == "happy"),
    "path": sys.path[:],
    "folder": os.getcwd(),
    "variables": {name: text for name, text in os.environ.items() if name[:5] != "SLURM"},
    "handlers": [callable(signal.getsignal(number)) for number in (2, 15, 17)],
    "processes": [text for text in commands if "happy.engines" in text],
    "files": [name for name in files if "happy" in name and "happy-cluster" not in name],
}
"""
TRACES = ["modules", "processes", "files"]


def states_of_the_workers(engine, connection):
    def probe(*_, source=PROBE):
        import json

        exec(source, names := {})
        return json.dumps(names["state"])

    if engine == "dask":
        answers = connection.run(probe).values()
    elif engine == "ray":
        import ray

        answers = ray.get([ray.remote(probe).remote() for _ in range(2)])
    elif engine == "spark":
        from pyspark.sql.functions import udf

        answers = connection.range(0, 2, 1, 2).select(udf(probe, useArrow=False)("id")).collect()
        answers = [row[0] for row in answers]
    else:
        srun = ["srun", "--nodes=1", "--ntasks=1", "--overlap", "--chdir=/", "--nodelist"]
        source = f"{PROBE}\nimport json; print(json.dumps(state))"
        commands = [[*srun, node, sys.executable, "-"] for node in WORKERS]
        answers = [subprocess.check_output(each, input=source, text=True) for each in commands]
    return dict(map(json.loads, answers))


def test_workers_are_left_as_they_were_found(remote, connection):
    class Untidy(WordCount):
        def mapconfig(self):
            os.environ["LEFT_BEHIND"] = "1"
            sys.path.append("/left/behind")
            os.chdir("/usr")
            signal.signal(signal.SIGCHLD, print)

    class Failing(Untidy):
        def mapclose(self):
            raise ValueError("as asked")

    def states_at_rest():
        for _ in range(15):  # Agents leave a moment after their run.
            states = states_of_the_workers(remote.engine, connection)
            traces = [state[key] for state in states.values() for key in TRACES if state[key]]
            if len(states) == 2 and not traces:
                return states
        pytest.fail(f"{[*states]} answered, and have {traces}")

    remote.job(WordCount, "a\nb\nc\nd\n", outputpath=False).run()  # Spark keeps what is shipped.
    before = states_at_rest()
    remote.job(Untidy, maptasks=4).run()
    with pytest.raises(happy.JobError, match="as asked"):
        remote.job(Failing, maptasks=4, outputpath=False).run()
    assert states_at_rest() == before
