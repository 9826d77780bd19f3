import gzip
from pathlib import Path

import pytest

from happy import hadut
from happy.errors import DataError, ParameterError

ONE_MAP = {"mapreduce.job.maps": 1}


@pytest.fixture
def launcher(bare_python):
    return f"#!{bare_python}\n" + Path(__file__).with_name("pipes_word_count.py").read_text()


def test_runner_with_a_working_directory(name, launcher, tmp_path):
    source = tmp_path / "_my [1], #%20.txt.gz"
    source.write_bytes(gzip.compress("b a\na 鲁\n".encode()))
    runner = hadut.PipesRunner(prefix=f"{name} [#1,%20]/job-")
    runner.set_input(source, put=True)
    runner.set_exe(launcher)
    runner.run(more_args=["-reduces", 2, "-D", "word.weight=10"], keep_streams=True)
    assert runner.collect_output() == "a\t20\nb\t10\n鲁\t10\n"
    assert hadut.dfs(["-stat", "%a", f"{name}*/job-*"]) == "700\n"
    assert hadut.path_exists(f"{runner.output}/part-00001")
    runner.clean()
    assert not hadut.path_exists(runner.wd)


def test_run_pipes_with_relative_paths(name, launcher, tmp_path):
    (tmp_path / "count").write_text(launcher)
    (tmp_path / "in").write_text("b a\n")
    hadut.dfs(["-put", tmp_path, name])
    paths = [f"{name}/{each}" for each in ["count", "i*", "out"]]
    properties = ONE_MAP | {"mapreduce.job.reduces": 0}
    assert hadut.run_pipes(*paths, None, properties, force_pydoop_submitter=True) == ""
    assert hadut.dfs(["-cat", f"{name}/out/part-*"]) == "b\t1\na\t1\n"
    with pytest.raises(hadut.RunCmdError, match="already exists"):
        hadut.run_pipes(*paths, keep_streams=True)


@pytest.mark.parametrize(
    "name", ["mapreduce.pipes.isjavarecordwriter", "hadoop.pipes.java.recordwriter"]
)
def test_the_caller_can_turn_off_the_java_writer(on_yarn, tmp_path, name):
    # Hadoop then checks nothing about the output, and fails only on the missing input.
    (tmp_path / "count").touch()
    paths = [f"file://{tmp_path}/{each}" for each in ["count", "missing", ""]]
    with pytest.raises(hadut.RunCmdError, match="Input path does not exist"):
        hadut.run_pipes(*paths, properties={name: False}, keep_streams=True)


def test_runner_without_a_working_directory(launcher, tmp_path):
    runner = hadut.PipesRunner()
    with pytest.raises(ParameterError, match="call set_output"):
        runner.set_exe(launcher)
    runner.set_output(f"file://{tmp_path}/out")
    runner.set_input(f"file://{tmp_path}/in", put=True)
    with pytest.raises(ParameterError, match="call set_exe"):
        runner.run()
    runner.set_exe(launcher)
    assert [path.read_text() for path in tmp_path.iterdir()] == [launcher]
    (tmp_path / "out").mkdir()
    runner.clean()
    assert list(tmp_path.iterdir()) == [tmp_path / "out"]


def test_collect_output(tmp_path):
    files = {
        "part-100000": b"c\n",
        "part-99999.gz": gzip.compress(b"b\r\n"),
        "part-00000": "é\n".encode(),
        **dict.fromkeys(["_SUCCESS", ".part-00000.crc", "partial"], b"no"),
    }
    for name, content in files.items():
        (tmp_path / name).write_bytes(content)
    folder = f"file://{tmp_path}"
    assert hadut.collect_output(folder) == "é\nb\r\nc\n"
    assert hadut.collect_output(folder, tmp_path / "partial") is None
    assert (tmp_path / "partial").read_bytes() == "noé\nb\r\nc\n".encode()

    (tmp_path / "part-00001").write_bytes(b"a\xff")
    with pytest.raises(DataError, match="part-00001 is not UTF-8 text at byte 1"):
        hadut.collect_output(folder)
    with pytest.raises(FileNotFoundError, match="missing"):
        hadut.collect_output(f"{folder}/missing")
