"""`retryon`, back-off and `tasktimeout`."""

import ctypes
import re
import time
from concurrent.futures import ThreadPoolExecutor

import pytest

import happy
from happy.engines.retries import pause
from happy.runtime.plan.report import death, describe
from happy.streaming import StreamingJob
from tests.behaviour.jobs import Copy, WordCount, calls_so_far


@pytest.mark.parametrize("workers", [0, 1])
def test_retryon_tries_its_classes_again_and_no_others(site, tally, workers):
    class Busy(Exception):
        pass

    class VeryBusy(Busy):
        pass

    class Job(Copy):
        retryon = [KeyError, Busy]

        def mapclose(self):
            raise ValueError("for good") if calls_so_far(tally, "map") else VeryBusy

    with pytest.raises(happy.JobError, match=r"(?s)after 2 attempts.*ValueError: for good"):
        site.job(Job, workers=workers, attempts=5).run()


def test_pauses_grow_to_a_limit_and_a_death_needs_none():
    busy = describe(KeyError(), "map", retry_on=LookupError)
    for failures, least in {1: 0.25, 2: 1, 3: 4, 4: 16, 5: 64, 10_000: 64}.items():
        assert least <= pause(busy, failures) <= 1.25 * least
    assert pause(describe(OSError(), "map"), 1) > pause(death("map", -9), 5) == 0


def test_a_hung_attempt_is_tried_again_and_counts_once(site, tally):
    class Job(WordCount):
        def mapclose(self, task):
            task.count("maps")
            if not calls_so_far(tally, "map"):
                try:
                    time.sleep(600)
                except BaseException:
                    task.collect("carried on", 1)

    assert site.job(Job, tasktimeout=1, attempts=9).run().counters == {"maps": 1}
    assert site.lines() == ["x\t1"]


def backtrack(task):
    re.match("(a*)*b", "a" * 99)


def hold_the_gil(task):
    ctypes.PyDLL(None).system(b"sleep 600")


def only_count(task):
    while True:
        task.count("tries")
        time.sleep(0.01)


def wait_in_a_pool(task):
    def fetché():
        time.sleep(600)

    ThreadPoolExecutor().submit(fetché).result()


@pytest.mark.parametrize(
    ("hang", "shown"),
    [
        (backtrack, "byte 2 (map task 0)"),
        (hold_the_gil, 'system(b"sleep 600")'),
        (only_count, "in only_count"),
        (wait_in_a_pool, "in fetché\n    time.sleep(600)"),
    ],
)
def test_the_error_says_where_the_task_was_stuck(local, hang, shown):
    class Job(Copy):
        def map(self, records, task):
            for _, line in records:
                if line == "b":
                    hang(task)

    with pytest.raises(happy.JobError, match="no progress for 1 s") as caught:
        local.job(Job, "a\nb\nc\n", tasktimeout=1, attempts=1).run()
    assert shown in str(caught.value)
    assert re.search(r"last\):\n  File .* in map\n    hang\(task\)\n", str(caught.value))
    assert "/happy/" not in caught.value.traceback.replace(__file__, "")


def test_reading_collecting_and_progress_each_keep_a_task_alive(local):
    """Quick records come first, so that the slow ones are in the middle of a batch."""

    def slowly(items):
        for number, _ in enumerate(items):
            if number >= 5000:
                time.sleep(0.1)

    class Job(happy.HappyJob):
        def map(self, records, task):
            task.collectbatch(["key"] * 5013, list(range(5013)))

        def reduce(self, key, values, task):
            slowly(values)

    def repeating(action):
        return lambda self, records, task: slowly(n < 5000 or action(task) for n in range(5013))

    ways = [
        lambda self, records, task: slowly(records),
        repeating(lambda task: task.collect(1, 1)),
        repeating(lambda task: task.collectbatch([1], [1])),
        repeating(lambda task: task.output("folder").collect(1, 1)),
        repeating(lambda task: task.progress()),
    ]
    kinds = [Job, *(type("Way", (Copy,), {"map": way}) for way in ways)]
    jobs = [
        local.job(
            kind, "x\n" * 5013, tasktimeout=1, attempts=5, outputpath=local.path(f"out-{number}")
        )
        for number, kind in enumerate(kinds)
    ]
    with ThreadPoolExecutor(len(jobs)) as pool:
        assert [each.stats["maptasks"] for each in pool.map(happy.HappyJob.run, jobs)] == [1] * 6


def test_a_silent_script_is_timed_out_and_one_that_writes_is_not(local):
    with pytest.raises(happy.JobError, match="no progress for 1 s"):
        local.job(StreamingJob, mapper="sleep 600", tasktimeout=1, attempts=1).run()
    script = ["sh", "-c", "for n in 1 2 3 4 5 6 7; do echo $n; sleep 0.2; done"]
    local.job(StreamingJob, mapper=script, reducetasks=0, tasktimeout=1, attempts=5).run()
    assert len(local.lines()) == 7
