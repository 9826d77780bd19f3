"""The rules that keep the benchmark fair. No rival is run here."""

import ast
import subprocess
import sys

import pytest

import happy
from benchmarks import commands, digest, fingerprint, race, report, suites
from benchmarks.contestants import collector
from benchmarks.results import History, Result
from benchmarks.suites import MB


def case_of(suite, job, size, peers=None):
    (case,) = suites.select(suite, [size], [job], peers)
    return case


def test_rivals_get_the_collector_setting_of_happys_tasks(tmp_path):
    class Threshold(happy.HappyJob):
        def map(self, records, task):
            import gc

            for _ in records:
                yield "threshold", gc.get_threshold()[0]

    (tmp_path / "in").write_text("line\n")
    Threshold(inputpaths=tmp_path / "in", outputpath=tmp_path / "out", reducetasks=0).run()
    ((_, threshold),) = happy.read(tmp_path / "out", "keyvalue")
    assert int(threshold) == collector.ALLOCATIONS_BETWEEN_COLLECTIONS


def test_peers_run_in_the_order_of_the_next_smaller_size(tmp_path):
    history = History(tmp_path / "results")
    for size, result in [
        (100 * MB, Result("dask", 12, 0)),
        (100 * MB, Result("mrjob", 9, 0, stopped=True)),
        (100 * MB, Result("spark", 9, 0)),
        (MB, Result("dask", 0.3, 0)),
    ]:
        history.add(result, run="first", suite="core", job="trips", size=size)
    case = case_of("core", "trips", 1000 * MB)
    order = race.running_order("core", case, History(tmp_path / "results"))
    assert order == ["spark", "mrjob", "dask"]


def test_the_median_of_the_latest_run_is_reused(tmp_path):
    history = History(tmp_path / "results")
    for run, seconds in [("old", 50), ("new", 3), ("new", 1), ("new", 2)]:
        history.add(Result("dask", seconds, 0, digest=(1, 2), fingerprint="a"), run=run)
    history.add(Result("dask", 0.1, 0, failure="it crashed", fingerprint="a"), run="last")
    history = History(tmp_path / "results")
    found = history.reusable("a")
    assert (found.seconds, found.digest, found.reused) == (2, (1, 2), True)
    assert history.reusable("b") is None


def test_a_fingerprint_follows_the_input_and_the_imported_code(tmp_path, monkeypatch):
    scripts, source = tmp_path / "scripts", tmp_path / "source"
    scripts.mkdir()
    source.mkdir()
    monkeypatch.setattr(commands, "SCRIPTS", scripts)
    (scripts / "dask_jobs.py").write_text("import folds\n")
    (scripts / "folds.py").write_text("from logic import tabbed\n")
    seen = [fingerprint.of("dask", "words", source)]
    for path in (scripts / "logic.py", source / "part-00000", scripts / "happy_jobs.py"):
        path.write_text("changed")
        seen.append(fingerprint.of("dask", "words", source))
    assert seen[0] != seen[1] != seen[2] == seen[3]
    assert fingerprint.of("unoptimized/happy", "words", source) == ""


def test_a_digest_ignores_order_and_parts_and_is_the_same_in_another_process(tmp_path):
    for name, text in {"a/1": "x\ny\n", "b/1": "y\n", "b/2": "x\n", "c/1": "x\nz\n"}.items():
        (tmp_path / name).parent.mkdir(exist_ok=True)
        (tmp_path / name).write_text(text)
    code = (
        "import pathlib, sys, benchmarks.digest as d; print(d.of_lines(pathlib.Path(sys.argv[1])))"
    )
    command = [sys.executable, "-c", code, tmp_path / "b"]
    other = subprocess.check_output(command, cwd=commands.SCRIPTS.parent.parent, text=True)
    assert digest.of_lines(tmp_path / "a") == ast.literal_eval(other)
    assert digest.of_lines(tmp_path / "a") != digest.of_lines(tmp_path / "c")
    with pytest.raises(digest.Unsorted):
        digest.of_lines(tmp_path / "b", ordered=True)


@pytest.mark.parametrize(
    ("suite", "job", "size", "own", "other", "verdict"),
    [
        ("public", "sessions", 100 * MB, 10.1, 10, "met"),
        ("public", "sessions", 100 * MB, 10.3, 10, "missed"),
        ("core", "oneline", suites.ONE_LINE, 0.209, 0.2, "met"),
        ("core", "oneline", suites.ONE_LINE, 0.211, 0.2, "missed"),
    ],
)
def test_the_optimizers_allowance(suite, job, size, own, other, verdict):
    results = {"happy": Result("happy", own, 0), "unoptimized": Result("unoptimized", other, 0)}
    case = case_of(suite, job, size, ["unoptimized"])
    assert report.table(suite, [(case, results)]).endswith(f"| {verdict} |\n")
    (rival,) = case.rivals
    assert commands.variables(rival) == {"HAPPY_OPTIMIZE": "0"}
