"""Pairs that are yielded, which the generated loop takes without a call of `collect`."""

import json
import threading
import time

import numpy as np
import pytest

import happy


class Listing(happy.HappyJob):
    reducetasks = 1

    def reduce(self, key, values, task):
        yield key, list(values)


VALUES = [1] * 400 + [2.5, "a", None, (1, 2), [3], {"a": 1}, True, (1, "b"), 7] * 40 + [1] * 400


class Mixed(Listing):
    def map(self, records, task):
        for number, value in enumerate(VALUES):
            if number % 97 == 0:
                task.collect("k", value)
            elif number % 101 == 0:
                yield ["k", value]
            else:
                yield "k", value
            if number == 900:
                task.collectbatch(np.zeros(100, int), 5)


def test_yielded_and_collected_pairs_keep_their_order_as_shapes_change(local):
    local.job(Mixed).run()
    listed = json.dumps(VALUES, separators=(",", ":"))
    assert local.lines() == [f"0\t[{','.join('5' * 100)}]", f"k\t{listed}"]


@pytest.mark.parametrize("settings", [{}, {"reducetasks": 0, "outputformat": "jsonl"}])
@pytest.mark.parametrize(
    ("bad", "message"),
    [((1, 2, 3), "not a .key, value. pair"), (({1}, 1), "it is a set|a set has")],
)
def test_a_bad_pair_is_refused_at_its_yield_and_cannot_be_caught(local, settings, bad, message):
    class Bad(Listing):
        def map(self, records, task):
            for number in range(500):
                yield "k", number
            try:
                yield bad
            except Exception:
                yield "caught", 1

    with pytest.raises(happy.JobError, match=message) as caught:
        local.job(Bad, **settings).run()
    assert "yield bad" in str(caught.value)


@pytest.mark.parametrize("settings", [{}, {"reducetasks": 0, "outputformat": "jsonl"}])
def test_yielded_pairs_take_the_lock_once_the_generator_starts_a_thread(local, settings):
    class Threaded(Listing):
        def map(self, records, task):
            for number in range(500):
                yield "k", number
            holding, released = threading.Event(), []

            def hold():
                with task.collect.gate.lock:
                    holding.set()
                    time.sleep(0.1)
                    released.append(True)

            threading.Thread(target=hold).start()
            holding.wait()
            yield "k", 500
            happy.results["waited"] = bool(released)

    assert local.job(Threaded, **settings).run() == {"waited": [True]}


def test_yielding_is_progress(local):
    class Slow(Listing):
        tasktimeout, attempts = 1, 5

        def map(self, records, task):
            for number in range(150):
                time.sleep(0.01)
                yield "k", number

    local.job(Slow).run()
    assert local.lines() == [f"k\t[{','.join(map(str, range(150)))}]"]
