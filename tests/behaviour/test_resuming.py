"""`checkpointpath`: a run does only what is left, and never takes stale work for done."""

import os
import shutil
import signal
import stat
import subprocess
import sys
import time
from pathlib import Path

import pytest

import happy
from happy.streaming import StreamingJob
from tests import scripts

GOLDEN = Path(__file__).with_name("golden")

CHAIN = """
import dataclasses, enum, json, os, random, sys, time
import happy, helper

SCALE = 1
WORDS = {"to", "be", "or", "not", "that", "is", "the", "question"}
chance = random.Random()
STOPS = happy.shared(lambda: ["x"])


@dataclasses.dataclass
class Seen:
    count: int


class Size(enum.Enum):
    SHORT = 2


def note(step):
    # Which tasks have run, and which are to fail or wait, is no part of the job.
    name = f"{step} {happy.job.part_name}"
    with open(HERE + "/ran", "a") as ran:
        print(name, file=ran)
    if os.path.exists(f"{HERE}/fail {name}"):
        raise ValueError("told to fail")
    while os.path.exists(f"{HERE}/wait {name}"):
        time.sleep(0.02)


class First(happy.HappyJob):
    inputpaths, inputformat, includepaths = "in", "text", ["stop.txt"]
    maptasks = reducetasks = 2
    least = 1

    def mapconfig(self):
        import late
        note("first")
        self.stop = open("stop.txt").read().split() + [late.STOP, os.environ.get("STOP")]
        self.stop += happy.dfs.read("side.txt").read().split() + STOPS.get()

    def map(self, records, task):
        for _, line in records:
            for word in line.split():
                if word in WORDS and word not in self.stop and chance.random() < 1:
                    task.collect(helper.clean(word), helper.WEIGHT * SCALE)
                    task.count("words")

    def reduceconfig(self):
        note("first")

    def reduce(self, word, ones, task, extra=0):
        if (total := sum(ones) + extra) >= self.least:
            happy.results["seen"] = Seen(total)
            task.collect(word, Seen(total + Size.SHORT.value - 2))


class Last(happy.HappyJob):
    maptasks = reducetasks = 2

    def mapconfig(self):
        note("last")

    def reduceconfig(self):
        note("last")

    def reduce(self, word, seen, task):
        task.collect(word, sum(each.count for each in seen))  # the last step


HERE = os.getcwd()
first = First()
results = Last(inputpaths=first, outputpath="out", checkpointpath="kept", workers=1).run()
del results.stats["seconds"], results.steps[0].stats["seconds"]
print(results, results.stats, [(each, each.counters, each.stats) for each in results.steps])
print(sorted(happy.read("out")))
"""
FILES = {
    "job.py": CHAIN,
    "helper.py": "WEIGHT = 1\ndef clean(word):\n    return word\ndef unused():\n    pass\n",
    "late.py": "STOP = 'x'\n",
    "stop.txt": "x",
    "side.txt": "x",
    "in/1": "to be or that is the\n",
    "in/2": "not to be a question\n",
}
TASKS = ["part-m-00000", "part-m-00001", "part-r-00000", "part-r-00001"]
FIRST, LAST = ([f"{step} {task}" for task in TASKS] for step in ("first", "last"))


class Project:
    def __init__(self, folder, **changed):
        self.folder = folder
        for name, text in (FILES | changed).items():
            scripts.write(folder, name, text)

    def edit(self, name, old, new):
        text = (self.folder / name).read_text()
        assert old in text
        (self.folder / name).write_text(text.replace(old, new, 1))

    def run(self, failing=None, **variables):
        """What it printed, and the tasks that ran."""
        (self.folder / "ran").write_text("")
        (flag := self.folder / f"fail {failing}").touch()
        environment = os.environ | {"PYTHONDONTWRITEBYTECODE": "1"} | variables
        done = scripts.python("job.py", cwd=self.folder, status=int(bool(failing)), env=environment)
        flag.unlink()
        return done.stdout, self.ran()

    def ran(self):
        return (self.folder / "ran").read_text().splitlines()

    def unbroken(self, **variables):
        """What a run prints that starts from nothing."""
        assert not (self.folder / "kept").exists()
        shutil.rmtree(self.folder / "out")
        printed, ran = self.run(**variables)
        assert ran == FIRST + LAST
        return printed


@pytest.fixture
def project(tmp_path):
    return Project(tmp_path)


@pytest.mark.parametrize("done", [1, 3, 4, 7])
def test_a_failed_run_goes_on_from_the_task_that_failed(project, done):
    tasks = FIRST + LAST
    assert project.run(failing=tasks[done])[1] == tasks[: done + 1]
    assert stat.S_IMODE((project.folder / "kept").stat().st_mode) == 0o700
    printed, ran = project.run()
    assert ran == tasks[done:]
    assert printed == project.unbroken()
    assert "[('be', '2'), ('is', '1'), ('not', '1'), ('or', '1'), " in printed


@pytest.mark.parametrize("number", [signal.SIGINT, signal.SIGKILL])
def test_so_does_one_that_was_stopped_and_no_rival_may_start_meanwhile(project, number):
    (wait := project.folder / f"wait {LAST[3]}").touch()
    (project.folder / "ran").touch()
    project.edit(
        "job.py", "HERE =", "import signal; signal.signal(2, signal.default_int_handler)\nHERE ="
    )
    with subprocess.Popen([sys.executable, "job.py"], cwd=project.folder) as running:
        try:
            scripts.wait_until(lambda: LAST[3] in project.ran())
            rival = scripts.python("job.py", cwd=project.folder, status=1)
        finally:
            running.send_signal(number)
    assert "is being used by another run" in rival.stderr
    wait.unlink()
    printed, ran = project.run()
    assert ran == LAST[3:]
    assert printed == project.unbroken()


@pytest.mark.parametrize(
    ("name", "old", "new"),
    [
        ("job.py", "line.split()", "line.split()[1:]"),
        ("job.py", "SCALE = 1", "SCALE = 2"),
        ("job.py", '"or", "not"', '"or"'),
        ("job.py", '["x"]', '["be"]'),
        ("job.py", "least = 1", "least = 2"),
        ("job.py", "extra=0", "extra=1"),
        ("job.py", "SHORT = 2", "SHORT = 3"),
        ("job.py", "first = First()", "first = First(); first.least = 2"),
        ("job.py", "first = First()", "first = First(reversekeys=True)"),
        ("job.py", "first = First()", "first = First(); helper.WEIGHT = 3"),
        ("helper.py", "return word", "return word.upper()"),
        ("helper.py", "WEIGHT = 1", "WEIGHT = 5"),
        ("late.py", "'x'", "'be'"),
        ("stop.txt", "x", "to"),
        ("side.txt", "x", "to"),
        ("in/2", "not", "to "),
    ],
)
def test_a_change_to_the_first_step_repeats_both(project, name, old, new):
    project.run(failing=LAST[3])
    project.edit(name, old, new)
    assert project.run()[1] == FIRST + LAST


def test_so_does_a_variable_that_it_reads_but_no_other(project):
    project.run(failing=LAST[3])
    assert project.run(failing=LAST[3], OTHER="be")[1] == LAST[3:]
    assert project.run(STOP="be")[1] == FIRST + LAST


def test_mending_the_last_step_keeps_the_first(project):
    project.run(failing=LAST[3])
    # New classes come before the one that the first step's pairs and results name.
    new = "class Extra:\n    pass\nclass Other:\n    pass\n\n\n# A comment moves every line.\n"
    project.edit("job.py", "SCALE = 1", f"{new}SCALE = 1")
    project.edit("job.py", "  # the last step", "; Extra(), Other(), task.count('mended')")
    (project.folder / "stop.txt").write_text("x")
    printed, ran = project.run()
    assert ran == LAST
    assert printed == project.unbroken()


def test_work_whose_files_are_gone_is_done_again(project):
    project.run(failing=FIRST[3])
    [attempt] = project.folder.glob("kept/step-0-*/run-*/attempt-1")
    shutil.rmtree(attempt)
    printed, ran = project.run()
    assert ran == FIRST[1:] + LAST
    assert printed == project.unbroken()


def test_an_earlier_steps_own_output(project):
    project.edit("job.py", "first = First()", "first = First(outputpath='middle')")
    project.edit("job.py", "Seen(total + Size.SHORT.value - 2)", "total")
    project.edit("job.py", "each.count for", "each for")
    project.run(failing=LAST[0])
    assert project.run(failing=LAST[0])[1] == LAST[:1]

    project.edit("job.py", "SCALE = 1", "SCALE = 10")
    assert project.run(failing=LAST[0])[1] == FIRST + LAST[:1]
    assert dict(happy.read(project.folder / "middle"))["to"] == "20"

    (project.folder / "middle/part-00000").write_text("the user's own\n")
    assert "already exists" in scripts.python("job.py", cwd=project.folder, status=1).stderr
    shutil.rmtree(project.folder / "middle")
    assert project.run()[1] == FIRST + LAST


class Flaky(happy.HappyJob):
    """Notes each task in the folder `notes`. The task `failing` fails while "fail" is there."""

    maptasks = 3

    def note(self, task):
        with open(f"{self.notes}/ran", "a") as ran:
            print(self.jobname, happy.job.part_name, file=ran)
        task.count("tasks")
        if happy.job.part_name == self.failing and os.path.exists(f"{self.notes}/fail"):
            raise ValueError("told to fail")

    mapconfig = reduceconfig = note
    failing = ""

    def map(self, records, task):
        for _, line in records:
            if line == "bad":
                task.reject(line)
            else:
                task.collect(line, 1)

    def reduce(self, key, values, task):
        task.collect(key, sum(values))


def test_on_each_engine_steps_and_tasks_are_kept(site, tally):
    first = site.job(Flaky, "a\nb\nbad\na\n", outputpath=None, reducetasks=1, maxbadrecords=1)
    first.jobname, first.maptasks = "first", 1
    last = Flaky(inputpaths=[first, site.write("more", "c\td\n" * 3)], outputpath=site.path("out"))
    last.jobname, last.reducetasks, last.maptasks = "last", 0, 1
    last.failing = "part-m-00000"
    first.notes = last.notes = str(tally)
    last.checkpointpath = site.path("kept")
    (tally / "fail").touch()
    with pytest.raises(happy.JobError, match="told to fail"):
        last.run()
    (tally / "fail").unlink()
    (tally / "ran").unlink()
    results = last.run()
    assert (tally / "ran").read_text() == "last part-m-00000\n"
    assert results.steps[0].counters["tasks"] == 2
    assert sorted(site.lines()) == ["1\t1", "2\t1", *["d\t1"] * 3]
    assert len(site.names("out/_rejected")) == 1
    assert not site.exists("kept")


def test_on_yarn_the_tasks_of_a_map_only_job_are_kept(yarn, new_shared_folder):
    notes = new_shared_folder()

    class LastFails(happy.HappyJob):
        def map(self, records, task):
            (notes / f"{happy.job.part_name} {os.getpid()}").touch()
            if happy.job.getTaskPartition() == 1 and (notes / "fail").exists():
                folder = happy.job.task.receipt.parent
                while not any(name.startswith("map-0-") for name in folder.list()):
                    time.sleep(0.1)
                raise ValueError("told to fail")
            yield from records

    job = yarn.job(LastFails, "a\nb\n", maptasks=2, reducetasks=0, checkpointpath=yarn.path("kept"))
    (notes / "fail").touch()
    with pytest.raises(happy.JobError, match="told to fail"):
        job.run()
    (notes / "fail").unlink()
    job.run()
    assert yarn.lines() == ["0\ta", "2\tb"]
    assert sorted(name[:12] for name in os.listdir(notes)) == [TASKS[0], TASKS[1], TASKS[1]]
    assert yarn.names() == ["in.txt", "out"]


def test_a_streaming_steps_script_counts_as_its_code(local, tmp_path):
    def run():
        first = StreamingJob(
            inputpaths=text, mapper="sh mapper.sh", files=[mapper], reducetasks=0, maptasks=1
        )
        last = Flaky(inputpaths=first, outputpath=local.path("out"), checkpointpath=tmp_path / "k")
        last.notes, last.failing, last.maptasks = str(tmp_path), "part-m-00000", 1
        last.run()

    text = local.write("in.txt", "x\n")
    mapper = scripts.write(tmp_path, "mapper.sh", f"echo >> {tmp_path}/count; printf 'k\\told\\n'")
    (tmp_path / "fail").touch()
    for _ in range(2):
        with pytest.raises(happy.JobError, match="told to fail"):
            run()
    assert (tmp_path / "count").read_text() == "\n"
    (tmp_path / "fail").unlink()
    mapper.write_text("printf 'k\\tnew\\n'")
    run()
    assert local.lines() == ["new\t1"]


@pytest.mark.parametrize(
    ("folder", "message"),
    [
        ("mine", "has other files in it"),
        ("mine/file", "is a file"),
        ("out/kept", "overlaps"),
        ("in/kept", "overlaps"),
        (".", "overlaps"),
        ("open", "is not private to you"),
    ],
)
def test_a_folder_that_cant_be_a_checkpoint_is_refused_and_left_alone(local, folder, message):
    for name in ("in/text", "mine/file", "open/_CHECKPOINT-1"):
        local.write(name, "x\n")
    os.chmod(local.path("open"), 0o777)
    before = sorted(Path(local.folder.path).rglob("*"))
    job = local.job(happy.HappyJob, inputpaths=local.path("in"), reducetasks=0, workers=0)
    job.checkpointpath = os.path.normpath(f"{local.folder}/{folder}")
    with pytest.raises(happy.HappyError, match=message):
        job.run()
    assert sorted(Path(local.folder.path).rglob("*")) == before


def test_another_versions_checkpoint_is_done_again(project):
    kept = shutil.copytree(GOLDEN / "checkpoint-1", project.folder / "kept")
    kept.chmod(0o700)
    (kept / "notes of my own").touch()
    assert project.run()[1] == FIRST + LAST
    assert os.listdir(kept) == ["notes of my own"]


def test_validateoutput_may_keep_the_old_output(site):
    class Checked(happy.HappyJob):
        reducetasks = 0

        def validateoutput(self, results):
            assert happy.job is None
            if results.stats["outputrecords"] < 2:
                raise ValueError("too few")

    site.write("out/part-00000", "old\n")
    site.write("out/_SUCCESS", "")
    with pytest.raises(ValueError, match="too few"):
        site.job(Checked, "x\n", overwrite=True).run()
    assert (site.lines(), site.names()) == (["old"], ["in.txt", "out"])
    site.job(Checked, inputpaths=site.write("two", "x\ny\n"), overwrite=True, localjob=True).run()
    assert site.lines() == ["0\tx", "2\ty"]
