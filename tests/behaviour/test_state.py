"""A task sees the user's code and state as they were at `run()`, however the job is run."""

import ast
import os
from unittest import mock

import pytest

import happy
from happy import testing
from tests import scripts
from tests.behaviour.idioms import DISTINCT, IDIOMS, REFUSED, idiom

START = "import happy, happy.testing, sys\nINCLUDES, OBSERVERS = [], []\n"
END = """
class Job(happy.HappyJob):
    reducetasks, outputpath, includepaths, inputpaths = TASKS, False, INCLUDES, sys.argv[1]

    def reduceconfig(self, task):
        happy.results["seen"] = [observe(task) for observe in OBSERVERS]

    def reduce(self, key, values, task):
        pass

WAYS = {
    "testing": lambda: happy.testing.run(Job(), [("k", "v")]),
    "in process": lambda: Job(workers=0).run(),
    "real": lambda: Job().run(),
}
for way in sys.argv[2:]:
    try:
        print(WAYS[way]()["seen"])
    except happy.ParameterError as error:
        print(repr(str(error)))
"""
WAYS = ["testing", "in process", "real"]


def observed(idioms, site, folder, ways, tasks=4):
    """For each way, what each task saw of each idiom."""
    for each in idioms:
        for name, source in each.modules.items():
            scripts.write(folder, f"{name}.py", source)
    body = "".join(f"{each.script}\nOBSERVERS.append(observe)\n" for each in idioms)
    script = scripts.write(folder, "script.py", START + body + END.replace("TASKS", str(tasks)))
    environment = os.environ | {"IDIOM_INHERITED": "inherited"}
    source = site.path("in") if site.exists("in") else site.write("in", "k\tv\n")
    done = scripts.python(script, source, *ways, cwd=folder, env=environment)
    return list(map(ast.literal_eval, done.stdout.splitlines()))


def summary(seen):
    """What all the tasks saw, if they agree."""
    if all(each == seen[0] for each in seen):
        return seen[0]
    return DISTINCT if len(set(map(repr, seen))) == len(seen) else seen


@pytest.mark.parametrize("name", IDIOMS)
def test_an_idiom_gives_the_same_in_a_test_in_process_and_for_real(local, tmp_path, name):
    ways = observed([IDIOMS[name]], local, tmp_path, WAYS)
    assert [summary([seen for [seen] in tasks]) for tasks in ways] == [IDIOMS[name].seen] * 3


def check_all_idioms_at_once(site, folder, tasks):
    [by_task] = observed(IDIOMS.values(), site, folder, ["real"], tasks)
    assert len(by_task) == tasks, by_task
    seen = dict(zip(IDIOMS, map(summary, zip(*by_task, strict=True)), strict=True))
    assert seen == {name: each.seen for name, each in IDIOMS.items()}


def test_the_idioms_hold_on_every_engine(site, tmp_path):
    check_all_idioms_at_once(site, tmp_path, tasks=4)


@pytest.mark.hadoop
def test_the_idioms_hold_on_a_node_that_has_only_what_is_shipped(yarn, tmp_path):
    check_all_idioms_at_once(yarn, tmp_path, tasks=2)


@pytest.mark.hadoop
def test_a_node_gets_no_variable_that_the_script_inherited(yarn, tmp_path):
    source = "import os\ndef observe(task): return os.getenv('IDIOM_INHERITED')"
    assert observed([idiom(source, None)], yarn, tmp_path, ["real"], tasks=1) == [[[None]]]


@pytest.mark.parametrize("name", REFUSED)
def test_what_cannot_be_carried_is_refused_by_name_in_all_three_ways(local, tmp_path, name):
    messages = observed([REFUSED[name]], local, tmp_path, WAYS)
    assert [REFUSED[name].seen in message for message in messages] == [True] * 3


def test_a_seed_gives_the_same_numbers_in_all_three_ways_and_a_second_run_others(local, tmp_path):
    source = """
        import random, numpy.random
        random.seed(1), numpy.random.seed(1)
        def observe(task): return random.random(), numpy.random.rand(), task.random.random()
    """
    firsts = [observed([idiom(source, None)], local, tmp_path, [way]) for way in WAYS[:2]]
    first, second = observed([idiom(source, None)], local, tmp_path, ["real", "real"])
    assert firsts == [[first], [first]]
    for [one], [other] in zip(first, second, strict=True):
        assert [a == b for a, b in zip(one, other, strict=True)] == [False, False, True]


class DrawsAndDies(happy.HappyJob):
    def map(self, records, task):
        with open(self.notes, "a") as notes:
            print(task.random.random(), file=notes)
        if os.path.getsize(self.notes) < 30:
            os._exit(1)


def test_task_random_is_the_same_on_every_attempt(site, tally):
    job = site.job(DrawsAndDies, reducetasks=0)
    job.notes = tally / "notes"
    job.run()
    first, second = job.notes.read_text().split()
    assert first == second


def test_globals_that_the_job_does_not_name_stay_behind(local, tmp_path):
    source = """
        import happy.state.snapshot
        PASSWORD = "hunter" + str(2)
        def log_in(): return PASSWORD
        class Job(happy.HappyJob):
            def map(self, records, task): return json.loads("[]")
        import json
        capture = happy.state.snapshot.Capture([Job()], str, in_process=False)
        print(PASSWORD.encode() in capture.snapshot.pickled)
    """
    done = scripts.python(scripts.write(tmp_path, "job.py", source), cwd=tmp_path)
    assert done.stdout == "False\n"


def test_a_module_that_was_edited_after_its_import_runs_as_it_was_imported(local, tmp_path):
    source = """
        import helper, pathlib
        pathlib.Path(helper.__file__).write_text("def answer(): return 'edited since'")
        def observe(task): return helper.answer()
    """
    edited = idiom(source, None, helper="def answer(): return 'imported'")
    assert observed([edited], local, tmp_path, ["real"], tasks=1) == [[["imported"]]]


def fetch(key):
    raise ConnectionError


class Fetches(happy.HappyJob):
    reducetasks = 0

    def map(self, records, task):
        for key, _ in records:
            task.collect(key, fetch(key))


def test_a_mock_serves_a_test_and_is_refused_by_a_real_run(local):
    with mock.patch(f"{__name__}.fetch", return_value="mocked") as mocked:
        assert testing.run(Fetches(), {"k": 0}).pairs == [("k", "mocked")]
        mocked.assert_called_once_with("k")
        with pytest.raises(happy.ParameterError, match="fetch can't be pickled"):
            local.job(Fetches).run()
