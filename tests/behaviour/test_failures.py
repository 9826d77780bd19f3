"""A job that goes wrong says where and why, and leaves nothing behind."""

import os
import signal
import sys
import threading

import pytest

import happy
from tests.behaviour.jobs import Copy, WordCount, calls_so_far


def failure(site, kind, text="first\nsecond\n", **parameters):
    with pytest.raises(happy.JobError) as caught:
        site.job(kind, text, **parameters).run()
    assert site.names() == ["in.txt"]
    return caught.value


def test_an_error_in_map_shows_the_users_traceback_and_the_record(site, tally):
    class Broken(WordCount):
        def parse(self, line):
            return {"first": 1}[line]

        def map(self, records, task):
            calls_so_far(tally, "map")
            for _, line in records:
                try:
                    self.parse(line)
                except KeyError as error:
                    raise ValueError("unparsed") from error

    error = failure(site, Broken)
    assert (error.phase, error.place) == ("map", f"{site.path('in.txt')}, byte 6")
    message = str(error)
    for shown in (error.place, __file__, 'return {"first": 1}[line]', "KeyError: 'second'"):
        assert shown in message
    assert message.endswith("ValueError: unparsed")
    assert os.path.dirname(happy.__file__) + os.sep not in message
    assert os.listdir(tally) == ["map-0"]


def test_an_error_in_reduce_names_the_key(site):
    class Broken(WordCount):
        def reduce(self, key, values, task):
            task.collect(key, 1 / (key != "second"))

    error = failure(site, Broken)
    assert (error.phase, error.place) == ("reduce", "key 'second'")
    assert 'task.collect(key, 1 / (key != "second"))' in error.traceback


def test_undecodable_bytes_name_the_file_the_offset_and_the_parameter(site):
    class Swallowing(Copy):
        def map(self, records, task):
            try:
                list(records)
            except Exception:
                return

    error = failure(site, Swallowing, b"fine\ncaf\xe9\n")
    assert f"{site.path('in.txt')}, byte 8" in str(error)
    assert "inputencoding" in str(error)


class Stops(WordCount):
    def map(self, records, task):
        while True:
            next(records)


class Exits(WordCount):
    def reduce(self, key, values, task):
        sys.exit(0)


class YieldsNoPair(WordCount):
    def map(self, records, task):
        yield "ab"


class ChangesKey(WordCount):
    def combine(self, key, values, task):
        task.collect(key.upper(), sum(values))


class BadKey(WordCount):
    def map(self, records, task):
        for offset, line in records:
            task.collect([line] if offset else line, 1)


class BreaksLine(WordCount):
    def reduce(self, key, values, task):
        task.collect(key, "two\nlines")


@pytest.mark.parametrize(
    ("kind", "phase", "shown"),
    [
        (Stops, "map", ["StopIteration", "next(records)"]),
        (Exits, "reduce", ["SystemExit", "key 'first'"]),
        (YieldsNoPair, "map", ["not a (key, value) pair", 'yield "ab"']),
        (ChangesKey, "combine", ["must keep its key", "'FIRST'", "key.upper()"]),
        (BadKey, "map", ["tuple(key)", "byte 6", "task.collect([line]"]),
        (BreaksLine, "reduce", ["line break", "jsonl", "key 'first'"]),
    ],
)
def test_a_mistake_is_an_error_and_never_a_short_result(site, kind, phase, shown):
    error = failure(site, kind)
    assert error.phase == phase
    assert [text for text in shown if text not in str(error)] == []


class StopsInReduce(WordCount):
    def reduce(self, key, values, task):
        task.collect(next(values), next(values))


class StopsInGenerator(WordCount):
    def reduce(self, key, values, task):
        yield next(values), next(values)


class Returns(WordCount):
    def reduce(self, key, values, task):
        return key, sum(values)


class BadHook(WordCount):
    def reduceconfig(self):
        raise KeyError("setting")


class BadValue(WordCount):
    def map(self, records, task):
        task.collect("key", threading.Lock())


class BadResult(WordCount):
    def mapclose(self):
        happy.results["guard"] = threading.Lock()


class Nested(WordCount):
    def mapconfig(self):
        self.run()


@pytest.mark.parametrize("workers", [0, 1])
@pytest.mark.parametrize(
    ("kind", "shown"),
    [
        (Exits, "SystemExit"),
        (StopsInReduce, "StopIteration"),
        (StopsInGenerator, "StopIteration"),
        (Returns, "returned ('first', 1)"),
        (BadHook, "failed in reduceconfig"),
        (BadValue, "can't be pickled"),
        (BadResult, "happy.results['guard']"),
        (Nested, "main guard"),
    ],
)
def test_further_mistakes_with_and_without_workers(local, kind, shown, workers):
    assert shown in str(failure(local, kind, workers=workers))


def test_a_death_or_an_os_error_is_retried_and_counts_once(site, tally):
    class Flaky(WordCount):
        def mapclose(self, task):
            task.count("maps")
            happy.results["attempt"] = attempt = calls_so_far(tally, "map")
            if attempt == 0:
                raise ConnectionError("try again")
            if attempt == 1:
                os.kill(os.getpid(), signal.SIGKILL)

        def reduceclose(self):
            if not calls_so_far(tally, "reduce"):
                os._exit(0)

    results = site.job(Flaky, "a b a\n").run()
    assert (results, results.counters) == ({"attempt": [2]}, {"maps": 1})
    assert site.lines() == ["a\t2", "b\t1"]


def test_a_task_that_always_dies_is_tried_only_so_often(site, tally):
    class Dying(WordCount):
        def reduce(self, key, values, task):
            calls_so_far(tally, "reduce")
            os.kill(os.getpid(), signal.SIGSEGV)

    message = str(failure(site, Dying, attempts=2))
    assert "reduce task 0, after 2 attempts" in message
    assert "SIGSEGV" in message
    assert len(os.listdir(tally)) == 2
