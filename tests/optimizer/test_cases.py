"""Jobs that are easy to get wrong. Each must give the same with the optimizer on and off."""

from textwrap import dedent, indent

import pytest

from happy.optimizer.weighting import weighted
from tests.optimizer.trials import Case, compare

_IMPORTS = """
import json, re
from collections import Counter
from happy import HappyJob
"""
_PHRASES = ["a b c", "b c", "the cat a"] * 30
_DIGITS = [str(n % 7) for n in range(90)]
_SQUARES = [str(37 * n * n) for n in range(300)]


def job(body, lines, reduce="", module="", members="", before="", copies=1, **options):
    """`body` is that of the loop over the records."""
    parts = [
        (0, _IMPORTS),
        (0, module),
        (0, "class Job(HappyJob):"),
        (1, members),
        (1, "def map(self, records, task):"),
        (2, before),
        (2, "for key, value in records:"),
        (3, body),
        (1, reduce and "def reduce(self, key, values, task):"),
        (2, reduce),
    ]
    source = "".join(indent(dedent(text), "    " * depth) + "\n" for depth, text in parts)
    return Case(source, [lines] * copies, **options)


CASES = {
    "counters_keep_their_order": job(
        """
        try:
            task.count(str(int(value)))
        except ValueError:
            task.count("bad")
        """,
        ["1"] * 20 + ["2", "x"],
    ),
    "a_count_still_converts": job(
        "yield 'k', value",
        [*_DIGITS, "x", *_DIGITS],
        "yield key, len([int(v) for v in values])",
    ),
    "a_sum_still_sorts": job(
        "yield 'k', (int(value), {'a': key})",
        [*_SQUARES, "37"],
        "yield key, sum(v[0] for v in sorted(values))",
    ),
    "a_sum_of_floats_starts_high": job(
        "yield 'k', int(value)",
        _DIGITS,
        """
        total = 9007199254740992
        for v in values:
            total += float(v)
        yield key, total
        """,
    ),
    "a_sum_starts_from_an_import": job(
        "yield 'k', int(value)",
        _SQUARES,
        """
        from math import pi as total
        for v in values:
            total += v
        yield key, total
        """,
    ),
    "a_limit_is_set_by_reduceconfig": job(
        "yield value, key",
        _PHRASES,
        "yield key, sorted(values)[self.k]",
        members="""
        k = 0
        def reduceconfig(self):
            self.k = 5
        """,
    ),
    "a_limit_changes_and_changes_back": job(
        "yield value, key",
        ["a", "b"] * 40,
        "self.toggle()\nyield key, sorted(values)[: self.k]",
        members="""
        k = 1
        def toggle(self):
            self.k = 6 - self.k
        """,
    ),
    "a_method_adds_up_runs_of_values": job(
        "yield 'k', (int(value), 1)",
        _DIGITS * 5,
        "yield from self.totals(10, values)",
        members="""
        def totals(self, scale, pairs):
            total = count = 0
            for number, one in pairs:
                total += number
                count += 1
            yield scale * total, count
        """,
    ),
    "an_iterator_is_read_once": job(
        """
        letters = Counter(value).elements()
        for word in value.split():
            yield word, len(list(letters))
        """,
        ["a"] * 20 + _PHRASES,
    ),
    "the_reader_refuses_a_field_that_is_not_read": job(
        "yield value['n'], 1",
        ['{"n": 1}'] * 20 + ['{"n": 2, "z": 1e400}'],
        format="jsonl",
    ),
    "the_writer_refuses_one_of_the_first_pairs": job(
        """
        try:
            task.collect(None, {"x": value} if value else {(1, 2): 3})
            task.count("written")
        except Exception:
            task.count("bad")
        """,
        ["1", "", *_DIGITS],
        output="jsonl",
    ),
    "a_property_is_read_for_each_file": job(
        "yield value, number",
        _PHRASES,
        before="number = self.next_number",
        members="""
        count = 0
        @property
        def next_number(self):
            self.count += 1
            return self.count
        """,
        copies=2,
    ),
    "a_generator_reads_the_variable_of_its_loop": job(
        """
        word = ""
        for word in (each for each in value.split() if each != word):
            yield word, 1
        """,
        ["a"] * 20 + ["a a b"],
    ),
    "a_method_is_given_the_wrong_type": job(
        "yield key, dict.get(value.split(' ', 1), 'a') if ' ' in value else 0",
        ["a"] * 20 + _PHRASES,
    ),
}
# Each has as many objects as lines, but not one on each.
_OBJECTS_ACROSS_LINES = {
    "in_an_array": ['{"n": 2}{"n": 3}', '{"n": 4, "z": [{}', ",{}]}"],
    "in_a_string": ['{"n": 2}{"n": 3}', '{"n": 4, "z": "}', '{"}'],
    "by_a_blank_line": ['{"n": 2} {"n": 3}', ""],
}
CASES |= {
    f"json_spans_lines_{name}": job(
        """
        try:
            yield json.loads(value)["n"], key
        except ValueError:
            task.count("bad")
        """,
        ['{"n": 1}'] * 20 + lines + ['{"n": 5}'],
    )
    for name, lines in _OBJECTS_ACROSS_LINES.items()
}


@pytest.mark.parametrize("name", CASES)
def test_the_optimizer_changes_nothing(name):
    assert compare(CASES[name])[0] == ""


class Passing:
    def reduce(self, key, values, task):
        return self.mean(2, values)

    def mean(self, scale, numbers):
        total = count = 0
        for number in numbers:
            total += number
            count += 1
        return scale * total / count


def test_weights_reach_a_method_that_is_passed_the_values():
    assert weighted(Passing().reduce)("k", [(6, 1), (0, 10**12 - 1)], None) == 12 / 10**12
