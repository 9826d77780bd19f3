"""The optimizer as a user meets it: the switch, the statistic and `happy --explain`."""

import os
import re

import pytest

import happy
from tests import scripts
from tests.scripts import HAPPY, ROOT


class Miles(happy.HappyJob):
    def map(self, records, task):
        for _, line in records:
            try:
                plate, miles = line.split(",")
                yield plate, float(miles) if "." in miles else int(miles)
            except ValueError:
                task.count("bad")

    def reduce(self, plate, miles, task):
        yield plate, sum(miles)


def test_clean_records_go_by_columns_and_dirty_ones_by_python(site):
    text = "plate,miles\n" + "".join(f"p{n % 3},{n}\n" for n in range(300)) + "torn\n"
    results = site.job(Miles, text, maptasks=1).run()
    assert sorted(site.lines()) == ["p0\t14850", "p1\t14950", "p2\t15050"]
    assert results.counters == {"bad": 2}
    assert (results.stats["vectorizedrecords"], results.stats["shuffledrecords"]) == (300, 300)


def test_integers_after_another_tasks_float_are_added_one_by_one(site):
    inputs = [site.write("a", "p,9007199254740992.0\n"), site.write("b", "p,1\n" * 100)]
    site.job(Miles, inputpaths=inputs, maptasks=2).run()
    assert site.lines() == [f"p\t{sum([2.0**53] + [1] * 100)}"]


def test_the_optimizer_can_be_turned_off(monkeypatch):
    def vectorized(**switch):
        job = Miles(inputpaths=happy.Items(["p,1"] * 10), outputpath=False, maptasks=1)
        return job.run(**switch).stats["vectorizedrecords"]

    assert (vectorized(), vectorized(optimize=False)) == (10, 0)
    monkeypatch.setenv("HAPPY_OPTIMIZE", "0")
    assert (vectorized(), vectorized(optimize=True)) == (0, 10)
    monkeypatch.setenv("HAPPY_OPTIMIZE", "no")
    with pytest.raises(happy.ParameterError, match="HAPPY_OPTIMIZE must be 0 or 1, not 'no'"):
        vectorized()


def test_the_word_counts_of_the_readme_and_the_examples_run_on_columns(tmp_path):
    os.symlink(ROOT / "examples", tmp_path / "examples")
    [source] = re.findall(r"```python\n(.*?)```", (ROOT / "README.md").read_text(), re.S)
    scripts.write(tmp_path, "count.py", source)
    for command in ["count.py"], ["examples/wordcount.py", "examples/data/harbour.txt", "out"]:
        said = scripts.run(*HAPPY, "--explain", *command, cwd=tmp_path).stderr
        assert "map runs on columns: 8 of 8 records." in said
        assert "reduce is a fold" in said


def test_explain_names_the_line_that_keeps_each_method_in_python(tmp_path):
    source = """\
        import happy

        class Changes(happy.HappyJob):
            def map(self, records, task):
                last = None
                for _, line in records:
                    if line != last:
                        yield line, 1
                    last = line

            def reduce(self, key, values, task):
                yield key, len(set(values))

        Changes(inputpaths=happy.Items(list("aab")), outputpath=False).run()
        """
    script = scripts.write(tmp_path, "changes.py", source)
    said = scripts.run(*HAPPY, "--explain", script, cwd=tmp_path).stderr
    assert f"map runs in Python: {script}, line 7: last may carry a value from one record" in said
    assert f"reduce gets every value: {script}, line 12: `set(values)` may need every" in said


class Shares(happy.HappyJob):
    def map(self, records, task):
        for _, line in records:
            yield int(line) % 2, 1 / (int(line) + 1)

    def combine(self, key, values, task):
        task.count("calls")
        yield key, sum(values)

    reduce = Miles.reduce


def test_a_combiner_gets_all_of_a_tasks_values_at_once_however_often_it_spills(site):
    text = "".join(f"{n}\n" for n in range(20_000))
    results = site.job(Shares, text, maptasks=1, reducetasks=1, memory="128KB").run()
    assert results.counters == {"calls": 2}
    sums = [sum(1 / (n + 1) for n in range(key, 20_000, 2)) for key in (0, 1)]
    assert site.lines() == [f"0\t{sums[0]}", f"1\t{sums[1]}"]
