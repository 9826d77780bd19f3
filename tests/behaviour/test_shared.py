"""`happy.shared`."""

import os
import platform
import signal
import sys
import threading
from dataclasses import dataclass
from functools import partial

import numpy as np
import pyarrow as pa
import pytest

import happy
from tests import scripts
from tests.behaviour.jobs import Copy, calls_so_far

LINES = "a\nb\nc\nd\n"


def changing_job(tally):
    def loads_so_far(name):
        return calls_so_far(tally, f"{name} on {platform.node()}")

    @dataclass
    class Model:
        weights: np.ndarray
        table: pa.Table

    def load_model():
        loads_so_far("model")
        return Model(np.zeros((3, 2)).T, pa.table({"n": [len(words.get()) * 7]}))

    words = happy.shared(lambda: {"loads": [loads_so_far("words")]})

    class Job(happy.HappyJob):
        model, unused = happy.shared(load_model), happy.shared(lambda: 1 / 0)

        def change(self, task):
            model = self.model.get()
            model.weights += 1
            words.get()["loads"].append(1)
            seen = self.model.get().weights.sum(), model.table["n"][0], words.get()["loads"]
            task.count("{} {} {} {}".format(type(model) is Model, *seen))

        mapconfig = reduceconfig = change

        def reduce(self, key, values, task):
            pass

    return Job


def assert_each_machine_loaded_once(tally):
    loads = {(name.split()[0], name.rpartition("-")[2]) for name in os.listdir(tally)}
    assert loads == {("model", "0"), ("words", "0")}


@pytest.mark.parametrize("workers", [0, 2])
def test_it_is_loaded_once_and_each_task_has_its_own_copy(site, tally, workers):
    job = site.job(changing_job(tally), LINES, maptasks=4, reducetasks=1, workers=workers)
    assert job.run().counters == {"True 6.0 7 [0, 1]": 5}
    assert_each_machine_loaded_once(tally)


def test_it_works_in_a_unit_test(tally):
    assert happy.testing.run(changing_job(tally)(), [(1, 1)]).counters == {"True 6.0 7 [0, 1]": 2}
    assert_each_machine_loaded_once(tally)


def test_later_tasks_inherit_plain_data_and_do_not_unpickle_it(local):
    class Job(Copy):
        table = happy.shared(lambda: {"a": {1, 2}})

        def mapconfig(self):
            happy.results["opened"] = opened = []
            sys.addaudithook(lambda event, _: event == "mmap.__new__" and opened.append(1))
            self.table.get()["a"].remove(1)

    results = local.job(Job, LINES, maptasks=4, workers=1).run()
    assert results["opened"] == [[1], [], [], []]


def test_a_loader_that_fails_gives_its_traceback(site):
    def load():
        return {}["model"]

    class Job(Copy):
        model = happy.shared(load)

        def mapconfig(self):
            self.model.get()

    with pytest.raises(happy.JobError, match=r'(?s)in load\n    return \{\}\["model"\].*KeyError'):
        site.job(Job, LINES, maptasks=2).run()


def test_another_task_loads_if_the_first_is_killed(local, tally):
    class Job(Copy):
        value = happy.shared(
            lambda: calls_so_far(tally, "x") or os.kill(os.getpid(), signal.SIGKILL)
        )

        def mapconfig(self):
            happy.results["value"] = self.value.get()

    assert local.job(Job, LINES, maptasks=4, workers=2).run()["value"] == [1] * 4


@pytest.mark.parametrize("workers", [0, 2])
def test_what_cannot_be_pickled_is_loaded_by_each_task(local, capsys, workers):
    class Job(Copy):
        lock = happy.shared(partial(threading.Lock))

        def mapconfig(self, task):
            task.count("got it", self.lock.get().acquire(blocking=False))

    assert local.job(Job, LINES, maptasks=4, workers=workers).run().counters == {"got it": 4}
    assert capsys.readouterr().err.count("is loaded again for each task") == 1


def test_a_handle_in_a_module_is_the_clients_one(local, tmp_path):
    model = """
    import happy

    def load():
        print("loading")
        return open("in.txt").read()

    TEXT = happy.shared(load)
    """
    job = """
    import happy, model

    class Job(happy.HappyJob):
        def mapconfig(self, task):
            task.count(model.TEXT.get())

    job = Job(inputpaths="in.txt", includepaths="in.txt", outputpath=False, reducetasks=0)
    job.maptasks = 4
    assert job.run().counters == {model.TEXT.get(): 4}
    """
    local.write("in.txt", LINES)
    scripts.write(tmp_path, "model.py", model)
    done = scripts.python(scripts.write(tmp_path, "job.py", job), cwd=tmp_path)
    assert (done.stderr.count("loading"), done.stdout) == (1, "loading\n")


def test_mistakes_are_named():
    with pytest.raises(happy.ParameterError, match="takes a function that loads the value"):
        happy.shared({"loaded": "already"})

    class Job(Copy):
        value = happy.shared(lambda: Job.value.get())

        def mapconfig(self):
            self.value.get()

    with pytest.raises(happy.JobError, match="asks for its own value"):
        happy.testing.run(Job(), [])
