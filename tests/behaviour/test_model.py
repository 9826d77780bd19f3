"""Map, combine and reduce, the hooks, and what `run()` returns."""

import os
import random
import sys
from collections import Counter, namedtuple
from dataclasses import dataclass
from datetime import UTC, date, datetime
from decimal import Decimal

import numpy as np
import pytest

import happy
from happy import results as imported_results
from tests.behaviour.jobs import Copy, WordCount


def seeded_text(lines):
    generator = random.Random(1)
    words = [f"w{n}é" for n in range(500)]
    return "".join(" ".join(generator.choices(words, k=6)) + "\n" for _ in range(lines))


def test_word_count_has_sorted_parts_and_a_summary(site, capfd):
    text = seeded_text(2000)
    results = site.job(WordCount, text, maptasks=3, reducetasks=2).run()
    assert site.names("out") == ["_SUCCESS", "part-00000", "part-00001"]
    assert site.names() == ["in.txt", "out"]
    assert sorted(site.lines()) == sorted(f"{w}\t{n}" for w, n in Counter(text.split()).items())
    assert all(part == sorted(part) for part in site.parts())
    # The partition of a key is part of "the same parts on every engine".
    assert [len(part) for part in site.parts()] == [271, 229]
    expected = {"maptasks": 3, "inputrecords": 2000, "shuffledrecords": 12000, "outputrecords": 500}
    assert expected.items() <= results.stats.items()
    printed = capfd.readouterr()
    assert printed.out == ""
    engine = "embedded" if site.engine == "local" else site.engine.title()
    assert engine in printed.err.splitlines()[0]
    assert "map 100%, reduce 100%" in printed.err
    assert "2,000 records" in printed.err


def test_map_only_keeps_input_order_and_passes_pairs_on_by_default(site):
    site.job(Copy, "b\n\na\r\nc", maptasks=2).run()
    assert site.parts() == [["0\tb", "2\t", "3\ta"], ["6\tc"]]


def test_hooks_run_once_in_each_task_even_an_empty_one(site):
    class Hooks(happy.HappyJob):
        def note(self, event):
            happy.results.setdefault("events", []).append(event)

        def mapconfig(self):
            self.note("mapconfig")

        def mapclose(self, task):
            self.note("mapclose")
            task.collect("from mapclose", 1)

        def combineconfig(self):
            self.note("combineconfig")

        def combine(self, key, values, task):
            yield key, sum(values)

        def combineclose(self):
            self.note("combineclose")

        def reduceconfig(self, task):
            self.note("reduceconfig")
            yield "from reduceconfig", happy.job.getTaskPartition()

        def reduce(self, key, values, task):
            task.collect(key, sum(values))

        def reduceclose(self):
            self.note("reduceclose")

    results = site.job(Hooks, "", reducetasks=3).run()
    assert results["events"] == [
        ["combineconfig", "mapconfig", "mapclose", "combineclose"],
        *[["reduceconfig", "reduceclose"]] * 3,
    ]
    assert [part[0] for part in site.parts()] == [f"from reduceconfig\t{n}" for n in range(3)]
    assert site.lines().count("from mapclose\t1") == 1


def test_results_are_lists_in_task_order_and_counters_are_sums(site):
    @dataclass
    class Note:
        partition: int

    class Reporting(WordCount):
        def mapclose(self, task):
            imported_results["who"] = f"map {happy.job.getTaskPartition()}"
            task.count("tasks")
            for number in range(150):
                task.count(f"odd, name:\n{'x' * 80}{number}", np.int64(2))

        def reduceclose(self, task):
            happy.results = {"who": "reduce", ("a", 1): Note(happy.job.getTaskPartition())}
            task.count("tasks")
            task.count("share", 0.25)

    happy.results["who"] = "the client"
    results = site.job(Reporting, "a\nb\nc\n", maptasks=3, reducetasks=2, outputpath=False).run()
    assert happy.results.pop("who") == "the client"
    assert isinstance(results, dict)
    assert results == {
        "who": ["map 0", "map 1", "map 2", "reduce", "reduce"],
        ("a", 1): [Note(0), Note(1)],
    }
    odd = {f"odd, name:\n{'x' * 80}{number}": 6 for number in range(150)}
    assert results.counters == {"tasks": 5, "share": 0.5, **odd}
    assert site.names() == ["in.txt"]


def test_keys_come_in_order_and_values_unchanged(site):
    Point = namedtuple("Point", "x y")

    @dataclass
    class Box:
        items: list

    keys = [None, -(10**30), -0.5, 1, 2**64, "", "a", "é", b"a", date(2020, 1, 1)]
    keys += [datetime(2020, 1, 1), datetime(2020, 1, 1, tzinfo=UTC), (), (1, "a"), ("a",)]
    values = [1, 2.5, True, "x", b"x", None, (1, [2]), Point(1, 2), Box([1]), Decimal("1.10"), {3}]

    class Types(happy.HappyJob):
        def map(self, records, task):
            for key in reversed(keys):
                for value in values:
                    task.collect(key, value)
            changing = []
            for equal in (1.0, True):
                changing.append(equal)
                task.collect(equal, changing)

        def reduce(self, key, values, task):
            happy.results.setdefault("groups", []).append((key, list(values)))

    [groups] = site.job(Types, reducetasks=1).run()["groups"]
    expected = [(key, values + [[1.0], [1.0, True]] * (key == 1)) for key in keys]
    assert groups == expected
    assert repr(groups) == repr(expected)


def test_values_keep_input_order_through_spills_and_merge_passes(site):
    class Gather(happy.HappyJob):
        def map(self, records, task):
            for _, line in records:
                task.collect(int(line) % 7, int(line))
                task.collect("hot", line * 5)

        def reduce(self, key, values, task):
            happy.results[key] = list(values)

    numbers = list(range(12_000))
    paths = [
        site.write(name, "".join(f"{n}\n" for n in part))
        for name, part in (("z", numbers[:5000]), ("a", numbers[5000:]))
    ]
    results = site.job(Gather, inputpaths=paths, memory="16KB", maptasks=3, reducetasks=2).run()
    assert results == {
        "hot": [[str(n) * 5 for n in numbers]],
        **{rest: [numbers[rest::7]] for rest in range(7)},
    }
    assert results.stats["spills"] > 100
    assert results.stats["extramerges"] > 0


def test_what_a_combiner_emits_takes_the_place_of_what_it_read(site):
    class Combined(WordCount):
        def combine(self, key, values, task):
            if key != "w0é":
                task.collect(key, sum(values))

    text = seeded_text(3000)
    results = site.job(Combined, text, memory="256KB", maptasks=1).run()
    counts = Counter(word for word in text.split() if word != "w0é")
    assert site.lines() == [f"{word}\t{count}" for word, count in sorted(counts.items())]
    assert results.stats["shuffledrecords"] < counts.total() / 2


def test_a_task_has_a_world_of_its_own(site, tmp_path, capfd):
    (tmp_path / "table, #1.txt").write_text("looked up")
    (tmp_path / "folder").mkdir()
    (tmp_path / "folder" / "inner").write_text("nested")
    shared = []

    class Isolated(happy.HappyJob):
        seen = []

        def map(self, records, task):
            log = happy.log.getLog("mine")
            print("printed\nreporter:counter:a,b,1")
            os.write(1, b"from C\n")
            log.debug("hidden")
            log.warn("logged %d", 7)
            task.setStatus("busy")
            task.progress()
            for holder in (shared, self.seen, self.state, sys.__dict__.setdefault("stray", [])):
                holder.append(1)
                happy.results.setdefault("lengths", []).append(len(holder))
            with open("table, #1.txt") as table, open("folder/inner") as inner:
                happy.results["files"] = table.read(), inner.read(), sorted(os.listdir())
            open("litter", "w").close()
            conf = happy.job.getJobConf()
            happy.results["conf"] = (
                conf["my.setting"],
                conf.getJobName(),
                happy.getJobConf() == conf,
            )
            happy.results["input"] = task.getInputPath(), task.getInputName()
            happy.results["hash"] = hash("text")
            happy.results["random"] = random.random(), np.random.random()
            happy.results["stdin"] = sys.stdin.read()

    source = happy.Input(site.write("in.txt", "a\nb\n"), name="main")
    job = site.job(Isolated, inputpaths=source, maptasks=2, reducetasks=0, workers=1)
    job.includepaths += [tmp_path / "table, #1.txt", str(tmp_path / "folder")]
    job.jobargs["my.setting"], job.jobname, job.state = "a, b", "named ${user.name}", []
    results = job.run()
    assert results["lengths"] == [[1, 1, 1, 1]] * 2
    assert (shared, Isolated.seen, job.state, happy.job) == ([], [], [], None)
    assert results["files"] == [("looked up", "nested", ["folder", "table, #1.txt"])] * 2
    assert results["conf"] == [("a, b", "named ${user.name}", True)] * 2
    assert results["input"] == [(site.path("in.txt"), "main")] * 2
    assert results["hash"][0] == results["hash"][1]
    assert len({*results["random"][0], *results["random"][1]}) == 4
    assert (results["stdin"], results.counters, site.lines()) == (["", ""], {}, [])
    printed = capfd.readouterr()
    assert printed.out == ""
    for text in ("printed\n", "from C\n", "mine WARNING: logged 7\n", "happy.dfs"):
        assert printed.err.count(text) == 2
    assert "hidden" not in printed.err


def test_the_clients_log_level_holds_in_tasks(site, capfd):
    log = happy.log.getLog("chatty")

    class Chatty(Copy):
        def map(self, records, task):
            log.trace("too fine")
            log.debug("shown %s", log.isDebugEnabled())
            log.setLevel("trace")
            log.trace("now shown")

    log.setLevel("debug")
    try:
        site.job(Chatty).run()
    finally:
        log.setLevel(0)
    printed = capfd.readouterr().err
    assert "chatty DEBUG: shown True" in printed
    assert "chatty TRACE: now shown" in printed
    assert "too fine" not in printed


@pytest.mark.parametrize("workers", [0, 1, 3])
def test_any_number_of_workers_gives_the_same_answer(local, workers):
    class Counting(WordCount):
        calls = 0

        def mapclose(self):
            self.calls += 1
            happy.results["calls"] = self.calls
            happy.results["pid"] = os.getpid()

    before = os.getcwd()
    results = local.job(Counting, "a b\nb\nc b\n", workers=workers, maptasks=3).run()
    assert local.lines() == ["a\t1", "b\t3", "c\t1"]
    assert results["calls"] == [1, 1, 1]
    assert (set(results["pid"]) == {os.getpid()}) == (workers == 0)
    assert (os.getcwd(), happy.results) == (before, {})
