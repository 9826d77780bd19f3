"""Each job gives the lines that it gives under mrjob's own runners."""

import bz2
import gzip
import json
import shutil

import pytest

from tests import scripts
from tests.mrjobrunner.conftest import AWKWARD, HAPPY_MRJOB, MRJOB

TEXTS = ("harbour.txt", "awkward.txt")
MANY_TASKS = ("-D", "mapreduce.job.maps=7", "-D", "mapred.reduce.tasks=3")
LOCAL = ("-r", "local", "--num-cores=1", "--no-bootstrap-mrjob")


@pytest.mark.parametrize(
    "job",
    [
        *("Words", "Lines", "Shapes", "ShapesByPickle", "ShapesByRepr", "Mean"),
        *("CombinerChangesKey", "Hooks", "CombinerHooks", "Chain", "SortedChain", "SortedValues"),
        *("ReducerOnly", "CombinerOnly", "Bytes", "OwnPairs", "ShapesByStandard"),
    ],
)
def test_jobs(folder, job):
    folder.compare(*TEXTS, job=job, own=MANY_TASKS)


@pytest.mark.parametrize("job", ["TextProtocols", "SortedText", "TextByLines"])
def test_text_with_tabs_and_line_breaks(folder, job):
    """mrjob's inline runner sorts a line that has no tab in its own way."""
    folder.compare("awkward.txt", *LOCAL, job=job, own=MANY_TASKS)


def test_a_custom_protocol_decides_the_groups(folder):
    folder.compare(*TEXTS, job="CustomProtocol")


def test_output_is_in_the_order_of_the_encoded_keys(folder):
    lines = folder.run(HAPPY_MRJOB, "jobs.py", *TEXTS, *MANY_TASKS).stdout.splitlines()
    assert len(lines) > 50
    assert lines == sorted(lines)


def test_every_way_to_cut_a_file_gives_its_lines(folder):
    folder.compare("awkward.txt", job="Lines", own=["-D", f"mapreduce.job.maps={len(AWKWARD)}"])


def test_a_compressed_file_is_cut(folder):
    (folder.path / "a.gz").write_bytes(gzip.compress(AWKWARD * 5))
    folder.compare("a.gz", job="Lines", own=MANY_TASKS)


@pytest.mark.parametrize(
    ("job", "odd"),
    [("UsualByStandard", b""), ("Usual", b"a\rb,1\r\r\n"), ("Usual", b"caf\xe9,2\n")],
)
def test_a_usual_job_runs_on_columns_and_is_folded(folder, job, odd):
    names = ["\ufeffa", "é/", '"q', "a b", "\\", ""]
    lines = [f"{names[n % 6]}{n},{n if n % 50 else 'x'}\r\n" for n in range(3000)]
    (folder.path / "in.csv").write_bytes("".join(lines).encode() + odd)
    arguments = ["jobs.py", "in.csv", "-D", "mapreduce.job.reduces=2"]
    expected = folder.run(MRJOB, *arguments, job=job).stdout
    happy = [*scripts.HAPPY, "--explain", "--status=status.json", "mrjob"]
    done = folder.run(happy, *arguments, job=job)
    assert done.stdout.splitlines() == sorted(expected.splitlines())
    status = json.loads((folder.path / "status.json").read_text())
    assert status["counters"] == {"lines, bad": 60}
    assert status["stats"]["vectorizedrecords"] > 2900
    assert b"1 of 1 map task folded" in done.stderr


@pytest.mark.parametrize("job", ["JsonValues", "JsonValuesByStandard"])
def test_json_rows(folder, job):
    rows = [{"kind": ["a/é", n % 3], "size": n / 3} for n in range(300)]
    rows += [{"kind": "odd", "size": size} for size in (2**70, -0.0, 1e-320, float("inf"))]
    (folder.path / "rows.json").write_text("\r\n".join(map(json.dumps, rows)))
    folder.compare("rows.json", job=job)
    latin = b'{"kind": "a", "size": 1}\n{"kind": "caf\xe9", "size": 1}'
    folder.run(MRJOB, "jobs.py", job=job, stdin=latin, status=1)
    stderr = folder.run(HAPPY_MRJOB, "jobs.py", job=job, stdin=latin, status=1).stderr.decode()
    assert "STDIN, byte 25" in stderr
    assert "UnicodeDecodeError" in stderr


@pytest.mark.parametrize("job", ["Commands", "Prints"])
def test_what_only_the_local_runner_does(folder, job):
    (folder.path / "short.txt").write_text("the cat and the hat\nno match\n")
    folder.compare("short.txt", *LOCAL, job=job)


@pytest.mark.parametrize("job", ["FileNames", "Words"])
def test_kinds_of_input(folder, job):
    (folder.path / "in/deep").mkdir(parents=True)
    (folder.path / "in/a.gz").write_bytes(gzip.compress(AWKWARD))
    (folder.path / "in/deep/_b.bz2").write_bytes(bz2.compress(b"one two\n"))
    (folder.path / "in/empty").touch()
    folder.compare("in", "harb*.txt", "harbour.txt", job=job)


@pytest.mark.parametrize("inputs", [[], ["-", "harbour.txt"]])
def test_stdin(folder, inputs):
    folder.compare(*inputs, stdin=AWKWARD)


def test_hooks_run_on_empty_input(folder):
    assert folder.compare(job="Hooks") == b'"mapper_init"\t0\n'


@pytest.mark.parametrize("runner", [(), LOCAL], ids=["inline", "local"])
def test_mapper_raw(folder, runner):
    (folder.path / "a.txt.gz").write_bytes(gzip.compress(AWKWARD * 9))
    folder.compare("a.txt.gz", "harbour.txt", *runner, job="Raw")


def test_files_options_and_properties(folder):
    scripts.write(folder.path, "side/stop.txt", "the a")
    scripts.write(folder.path, "side/helper.py", "NAME = 'helper'")
    shutil.make_archive(str(folder.path / "side"), "zip", folder.path / "side")
    options = ["--least", "-3", "--words=side/helper.py", "--cmdenv=COLOUR=a b", "-Down.d=$x"]
    folder.compare(*options, job="Surroundings", stdin=b"x")


def test_a_configuration_file_and_py_files(folder):
    source = """
        import os
        from mrjob.job import MRJob

        class Job(MRJob):
            def __init__(self):
                super().__init__()

            def mapper(self, _, line):
                import zipped
                yield zipped.NAME, os.environ["COLOUR"]

        if __name__ == "__main__":
            Job.run()
    """
    scripts.write(folder.path, "job.py", source)
    scripts.write(folder.path, "lib/zipped.py", "NAME = 'zipped'")
    scripts.write(folder.path, "own.conf", "runners: {local: {cmdenv: {COLOUR: red}}}")
    shutil.make_archive(str(folder.path / "lib"), "zip", folder.path / "lib")
    folder.compare(*LOCAL, "-c", "own.conf", "--py-files=lib.zip", script="job.py", stdin=b"x")


def test_output_folders(folder):
    """A folder that exists keeps its other files, and loses its old parts."""
    expected = folder.run(MRJOB, "jobs.py", "harbour.txt", job="Chain").stdout
    arguments = ["jobs.py", "harbour.txt", "--output-dir", "out.csv.gz", "--step-output-dir=steps"]
    assert folder.run(HAPPY_MRJOB, *arguments, *MANY_TASKS, job="Chain").stdout == b""
    out = folder.path / "out.csv.gz"
    assert b"".join(map(type(out).read_bytes, sorted(out.glob("part-?????")))) == expected
    assert b'\t"the"\n' in b"".join(p.read_bytes() for p in folder.path.glob("steps/0000/part-*"))
    (out / "notes").touch()
    (out / "part-00009").write_text("old")
    folder.run(HAPPY_MRJOB, *arguments, job="Chain")
    assert {path.name for path in out.iterdir()} == {"_SUCCESS", "notes", "part-00000"}
    assert (out / "part-00000").read_bytes() == expected


def test_a_driver(folder):
    driver = """
        import io, json, os, sys
        from jobs import Counts, Words

        job = Counts(["harbour.txt"])
        with job.make_runner() as runner:
            runner.run()
            print(list(job.parse_output(runner.cat_output())))
            print([line[:5] for line in runner.cat_output() if line])
            print(json.dumps(runner.counters(), sort_keys=True))
            output = runner.get_output_dir()
            print(os.path.isdir(output), bool(list(runner.fs.ls(output))))
        print(os.path.exists(output))

        job = Words(["-r", "inline", "-"]).sandbox(stdin=io.BytesIO(b"b a b"))
        with job.make_runner() as runner:
            runner.run()
            print(sorted(job.parse_output(runner.cat_output())), sys.argv[1:])
    """
    scripts.write(folder.path, "driver.py", driver)
    assert b'"lines; all": {"0": ' in folder.compare("--own", "x", script="driver.py")


SHARING = {
    "a class attribute": ("", "Job.seen.append(line)", "len(self.seen)"),
    "a global": ("total = 0", "global total; total += 1", "total"),
    "a new global": ("", "global last; last = line", "last"),
    "an object": ("class Box: pass\nbox = Box()", "box.line = line", "box.line"),
    "a nested object": ("class Box: n = 0\nboxes = [Box()]", "boxes[0].n += 1", "boxes[0].n"),
    "a function's attribute": ("def f(): pass", "f.line = line", "f.line"),
    "a default": ("def f(seen=[]): return seen", "f().append(line)", "f()"),
    "a closure": ("f = (lambda seen: lambda: seen)([])", "f().append(line)", "f()"),
    "a counter": ("import itertools; ids = itertools.count()", "next(ids)", "next(ids)"),
    "a library's object": ("import io; text = io.StringIO()", "text.write(line)", "text.tell()"),
    "a seed": ("import random; random.seed(1)", "random.random()", "random.random()"),
    "NumPy's seed": ("from numpy import random; random.seed(1)", "random.rand()", "random.rand()"),
    "an open file": ("file = open('awkward.txt', 'rb')", "file.readline()", "file.tell()"),
    "a file read on import": ("size = len(open('harbour.txt').read())", "pass", "size"),
}


HARMLESS = {
    "a cache": ("import functools\n@functools.cache\ndef f(x): return x", "f(line)", "f(2)"),
    "a table": ("import numpy; table = {'a': numpy.ones(3)}", "table.get(line)", "len(table)"),
    "a log": ("import logging; log = logging.getLogger('a')", "log.debug(line)", "log.name"),
    "variables": ("from os import environ", "environ['map_input_file']", "'x' in environ"),
    "no seed": ("import random; random.random()", "random.random()", "random.random() < 1"),
    "an unused seed": ("import random; random.seed(1)", "random.seed", "1"),
}


@pytest.mark.parametrize("name", SHARING | HARMLESS)
def test_only_a_script_that_needs_the_inline_runner_gets_it(folder, name):
    source = """from mrjob.job import MRJob
{}
class Job(MRJob):
    seen = []
    def mapper(self, _, line):
        {}
        yield 1, 1
    def reducer(self, *_):
        yield 1, {}
if __name__ == "__main__":
    Job.run()"""
    scripts.write(folder.path, "job.py", source.format(*(SHARING | HARMLESS)[name]))
    scripts.write(folder.path, "driver.py", "from job import Job; Job.run()")
    script = "driver.py" if "import" in name else "job.py"
    folder.compare(script=script, stdin=b"a\nb\n", is_inline=name in SHARING)
