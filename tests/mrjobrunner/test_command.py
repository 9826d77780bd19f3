"""What is Happy's own in `happy mrjob`: its options, engines, refusals and errors."""

import json
import sysconfig
import venv
from pathlib import Path

import pytest

from tests import scripts
from tests.mrjobrunner.conftest import HAPPY_MRJOB, MRJOB
from tests.scripts import HAPPY


def write_job(folder, body):
    lines = ["from mrjob.job import MRJob", "from mrjob.step import *", "class Job(MRJob):"]
    lines += [f"    {line}" for line in body.splitlines()]
    scripts.write(folder.path, "job.py", "\n".join([*lines, "Job.run()"]))


def stderr_of(folder, body, *arguments, status):
    write_job(folder, body)
    done = folder.run(HAPPY_MRJOB, "job.py", *arguments, status=status, stdin=b"1\n22\nx\n4\n")
    assert done.stdout == b""
    return done.stderr.decode()


def test_every_engine(site, folder):
    engine = ["-r", "hadoop"] if site.engine == "hadoop" else ["--engine", site.engine]
    arguments = ["jobs.py", "harbour.txt", "awkward.txt"]
    expected = folder.run(MRJOB, *arguments, job="Mean").stdout
    there = [*engine, "-o", site.path("out"), "--cat-output"]
    done = folder.run(HAPPY_MRJOB, *arguments, *there, job="Mean")
    assert done.stdout.splitlines() == sorted(expected.splitlines())
    assert site.lines() == done.stdout.decode().splitlines()
    assert f"engine is {site.engine}" in done.stderr.decode()


def test_mrjob_is_shipped_to_nodes_that_lack_it(yarn, folder):
    expected = folder.run(MRJOB, "jobs.py", "harbour.txt", job="Raw").stdout
    assert (
        folder.run(HAPPY_MRJOB, "jobs.py", "harbour.txt", "-r", "hadoop", job="Raw").stdout
        == expected
    )


def python_without(folder, *prefixes):
    """An interpreter that has all of this one's packages, but for these."""
    venv.create(folder, symlinks=True)
    [own] = Path(folder).glob("lib/*/site-packages")
    for entry in Path(sysconfig.get_path("purelib")).iterdir():
        if not entry.name.lower().startswith(prefixes):
            (own / entry.name).symlink_to(entry)
    return f"{folder}/bin/python"


@pytest.mark.engines("dask", "ray", "slurm")
@pytest.mark.parametrize(
    ("client_lacks", "nodes_lack"),
    [((), ("mrjob", "yaml", "pyyaml", "ujson")), ((), ("ujson",)), (("ujson",), ())],
)
def test_nodes_get_the_clients_mrjob_and_json(
    remote, folder, monkeypatch, client_lacks, nodes_lack
):
    client = python_without(folder.path / "client", *client_lacks)
    expected = folder.run([client], "jobs.py", "harbour.txt", job="Shapes").stdout
    monkeypatch.setenv("HAPPY_PYTHON", python_without(remote.path("nodes"), *nodes_lack))
    done = folder.run([client, "-m", "happy", "mrjob"], "jobs.py", "harbour.txt", job="Shapes")
    assert sorted(done.stdout.splitlines()) == sorted(expected.splitlines())
    assert f"engine is {remote.engine}" in done.stderr.decode()


MAPPER = "def mapper(self, _, line):\n    yield line, int(line)\n"
REDUCER = "def reducer(self, key, lines):\n    yield key, sum(map(int, lines))\n"
BY_LINES = "def pick_protocols(self, *given):\n    return super().pick_protocols(*given)\n"


@pytest.mark.parametrize(
    ("body", "place", "source"),
    [
        (MAPPER, "STDIN, byte 5", "yield line, int(line)"),
        (MAPPER + BY_LINES, "STDIN, byte 5", "yield line, int(line)"),
        (REDUCER, "reduce at key 'null'", "sum(map(int, lines))"),
        (REDUCER + BY_LINES, "key b'null'", "sum(map(int, lines))"),
    ],
)
def test_a_failure_shows_the_traceback_and_the_place(folder, body, place, source):
    stderr = stderr_of(folder, body, "-q", status=1)
    assert place in stderr
    assert stderr.count(source) == 1
    assert "ValueError: invalid literal for int() with base 10: 'x'" in stderr
    assert "mrjobrunner" not in stderr


@pytest.mark.parametrize(
    ("body", "message"),
    [
        ("def mapper(self, _, line):\n    yield 1, {line}\n" + REDUCER, "not JSON serializable"),
        ("def mapper(self, _, line):\n    print('here')\n" + REDUCER, "The job printed b'here'"),
        ("def mapper_cmd(self):\n    return 'ls missing'", "ls missing, exited with status 2"),
        ("def mapper_cmd(self):\n    return 'no-such'", "no-such, could not be started"),
        ("def mapper_pre_filter(self):\n    return 'no-such'", "exited with status 127"),
    ],
)
def test_other_failures(folder, body, message):
    assert message in stderr_of(folder, body, status=1)


def test_a_filter_may_match_nothing(folder):
    stderr_of(folder, "def mapper_pre_filter(self):\n    return 'grep nothing'", status=0)


@pytest.mark.parametrize(
    ("body", "arguments", "message"),
    [
        ("def spark(self, source, target): pass", [], "Step 1 is a SparkStep"),
        ("def steps(self): return [MRStep(mapper=print), JarStep('a')]", [], "2 is a JarStep"),
        (MAPPER + "HADOOP_OUTPUT_FORMAT = 'a.B'", [], "HADOOP_OUTPUT_FORMAT, which here is a.B"),
        (MAPPER, ["-r", "emr"], "Happy has no emr runner"),
        (MAPPER, ["-r", "local", "--setup", "true"], "--setup"),
        (MAPPER, ["-r", "hadoop", "--engine=local", "-Dstream.x=1"], "can't set stream.x"),
        (MAPPER, ["--engine", "hadop"], "Did you mean 'hadoop'?"),
        (MAPPER, ["--scratch"], "--scratch needs a value"),
        (MAPPER, ["missing.txt"], "missing.txt does not exist"),
    ],
)
def test_refusals(folder, body, arguments, message):
    assert message in stderr_of(folder, body, *arguments, status=2)


def test_a_driver_can_catch_a_failed_step(folder):
    driver = """
        from jobs import JsonValues
        from mrjob.step import StepFailedException

        with JsonValues(["harbour.txt"]).make_runner() as runner:
            try:
                runner.run()
            except StepFailedException as error:
                print(error.place)
    """
    scripts.write(folder.path, "driver.py", driver)
    assert folder.run(HAPPY_MRJOB, "driver.py").stdout.endswith(b"harbour.txt, byte 0\n")


def test_options_are_shared_out(folder):
    source = "import os, sys; print(sys.argv[1:], os.environ['HAPPY_SCRATCH'])  # '--engine'"
    scripts.write(folder.path, "own.py", source)
    done = folder.run(HAPPY_MRJOB, "own.py", "--engine=v8", "--scratch", "s", "--", "--scratch")
    assert done.stdout == b"['--engine=v8', '--', '--scratch'] s\n"


def test_the_status_file_has_the_counters(folder):
    folder.run([*HAPPY, "--status=status.json", "mrjob"], "jobs.py", job="Counts", stdin=b"a b")
    status = json.loads((folder.path / "status.json").read_text())
    assert (status["state"], status["counters"]) == ("succeeded", {"keys, seen": 3})


def test_a_reducer_with_a_final_method_sees_every_key(folder):
    """There would be several reducers for this much input."""
    body = "def mapper(self, _, line):\n    yield line[0], 1\n"
    body += "def reducer(self, key, ones): pass\ndef reducer_final(self):\n    yield 'end', 1"
    write_job(folder, body)
    lines = b"".join(bytes([letter]) * (1 << 20) + b"\n" for letter in b"abcdefghij")
    assert folder.run(HAPPY_MRJOB, "job.py", "--num-cores=2", stdin=lines).stdout == b'"end"\t1\n'


@pytest.mark.parametrize(
    ("change", "look", "seen"),
    [
        ("os.umask(0o027)", "os.umask(0)", "23"),
        ("os.environ['PATH'] += ':/x'", "os.environ['PATH'][-3:]", '":/x"'),
        ("setrlimit(RLIMIT_NOFILE, (999, 999))", "getrlimit(RLIMIT_NOFILE)[0]", "999"),
        ("sys.path.append('lib')", "__import__('late').NUMBER", "7"),
    ],
)
def test_tasks_inherit_what_the_script_changes_before_it_runs(folder, change, look, seen):
    """The launcher is started before the script is."""
    scripts.write(folder.path, "lib/late.py", "NUMBER = 7")
    script = f"""
        import os, sys
        from resource import *
        from mrjob.job import MRJob
        from mrjob.protocol import StandardJSONValueProtocol

        class Job(MRJob):
            OUTPUT_PROTOCOL = StandardJSONValueProtocol

            def mapper(self, _, line):
                yield None, {look}

        {change}
        Job.run()
    """
    scripts.write(folder.path, "job.py", script)
    assert folder.run(HAPPY_MRJOB, "job.py", stdin=b"a").stdout.decode() == f"{seen}\n"


def test_a_script_can_import_what_mrjob_was_loaded_without(folder):
    pytest.importorskip("setuptools")
    script = """
        import sys, warnings
        assert "mrjob.job" in sys.modules and not {"setuptools", "pyspark"} & set(sys.modules)
        warnings.filterwarnings("error", ".*[Dd]istutils was imported")
        import setuptools, distutils.version
    """
    scripts.write(folder.path, "own.py", script)
    assert folder.run(HAPPY_MRJOB, "own.py").stderr == b""
