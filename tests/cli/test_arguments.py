"""A job's own options, as keywords and as flags."""

import dataclasses
import datetime
import enum
import re
from decimal import Decimal
from pathlib import Path
from typing import Annotated, ClassVar, Literal, Optional

import pytest
from hypothesis import given
from hypothesis import strategies as st

import happy
from happy.cli.arguments import parse
from happy.cli.values import syntax_of
from tests.behaviour.jobs import Copy


class Colour(enum.Enum):
    RED = "red"
    BLUE = 2


def job_with(hint, **default):
    return type("Job", (Copy,), {"__annotations__": {"my_option": hint}, **default})


@pytest.mark.parametrize(
    ("hint", "words", "value"),
    [
        (str, "--my-option=-x", "-x"),
        (int, "--my_option -3", -3),
        (float, "--my-option 1e3", 1000.0),
        (Decimal, "--my-option 0.10", Decimal("0.10")),
        (bool, "--my-option", True),
        (bool, "--my-option=No", False),
        (bool, "--my-option --no-my-option", False),
        (bool, "", False),
        (Path, "--my-option a/b", Path("a/b")),
        (list[int], "--my-option 2 --my-option 1", [2, 1]),
        (tuple[Path, ...], "--my-option a", (Path("a"),)),
        (set[str], "--my-option a --my-option a", {"a"}),
        (Optional[int], "", None),  # noqa: UP045
        (int | None, "--my-option 4", 4),
        (int | str, "--my-option four", "four"),
        (Literal["a", 1], "--my-option 1", 1),
        (Colour, "--my-option red", Colour.RED),
        (Colour, "--my-option BLUE", Colour.BLUE),
        (datetime.date, "--my-option 2027-01-03", datetime.date(2027, 1, 3)),
        (datetime.datetime, "--my-option 2027-01-03T04:05", datetime.datetime(2027, 1, 3, 4, 5)),
        ("list[Colour] | None", "--my-option red", [Colour.RED]),
        (list["datetime.date"], "--my-option 2027-01-03", [datetime.date(2027, 1, 3)]),
        (Annotated[int | None, "a note"], "", None),
    ],
)
def test_each_type_is_read_and_leaves_the_inputs_alone(hint, words, value):
    found = parse(job_with(hint), ["a", *words.split(), "b", "--", "-c"], {})
    assert repr(found.options) == repr({"my_option": value})
    assert found.paths == {"inputpaths": ["a", "b", "-c"]}


@given(st.text(), st.lists(st.integers(), min_size=1))
def test_any_text_and_numbers_arrive_as_they_are(text, numbers):
    class Job(Copy):
        text: str
        numbers: list[int] = [7]

    words = [f"--text=.{text}", *(f"--numbers={number}" for number in numbers)]
    assert parse(Job, words, {}).options == {"text": f".{text}", "numbers": numbers}


@pytest.mark.parametrize(
    ("hint", "words", "message"),
    [
        (int, "--my-option x", "--my-option must be a whole number, not 'x'."),
        (bool, "--my-option=maybe", "must be true or false, not 'maybe'"),
        (Colour, "--my-option green", "must be one of red, BLUE, not 'green'"),
        (datetime.date, "--my-option 3/1/27", "must be a date such as"),
        (Decimal, "--my-option x", "must be a number"),
        (str, "", "Job needs --my-option."),
        (str, "--my-opton x", "Did you mean --my-option?"),
        (bool, "-D x", "-D must be NAME=VALUE"),
    ],
)
def test_a_mistake_names_its_flag(hint, words, message):
    with pytest.raises(happy.ParameterError, match=re.escape(message)):
        parse(job_with(hint), words.split(), {})


def test_annotated_state_is_not_asked_for(local):
    class Job(Copy):
        total: int
        seen: dict[str, int]
        model: "OnlyForMypy"  # noqa: F821
        limit: "OnlyForMypy" = 3  # noqa: F821
        kind: ClassVar[str] = "a"
        other: "ClassVar[int]" = 1
        _private: int
        maptasks: int = 1

        def mapconfig(self):
            self.total = self.limit

        def mapclose(self, task):
            task.collect("total", self.total)

    assert parse(Job, [], {}).options == {}
    assert parse(Job, ["--limit", "4"], {}).options == {"limit": 4}
    local.job(Job, "", limit=5).run()
    assert local.lines() == ["total\t5"]
    for name in ("kind", "other", "_private"):
        with pytest.raises(happy.ParameterError, match="Unknown parameter"):
            Job(**{name: 1})
    with pytest.raises(happy.ParameterError, match="Did you mean 'limit'"):
        Job(limt=1)


def test_the_parameters_are_flags():
    words = "--overwrite in --memory 1GB --reducetasks 2 --tasktimeout 1.5 --packages a -D a=b=c"
    found = parse(Copy, words.split(), {})
    assert found.paths == {"inputpaths": ["in"]}
    assert found.parameters == {
        **{"overwrite": True, "memory": "1GB", "reducetasks": 2, "tasktimeout": 1.5},
        **{"packages": ["a"], "jobargs": {"a": "b=c"}},
    }
    assert parse(Copy, ["--overwrite=partitions"], {}).parameters == {"overwrite": "partitions"}
    either = syntax_of(bool | Literal["partitions", "all"])
    assert (either.is_switch, either.metavar, either.parse("all")) == (
        True,
        "{partitions,all}",
        "all",
    )


def test_an_option_may_have_the_name_of_one_of_happys_flags():
    class Job(Copy):
        status: int
        engine: str

    found = parse(Job, ["--status", "404", "--engine", "v8"], {})
    assert (found.options, found.for_run) == ({"status": 404, "engine": "v8"}, {})


def test_help_has_the_docstring_the_options_and_the_parameters(capsys):
    class Job(Copy):
        """Keeps 100% of the lines."""

        share: Annotated[float, "how much, in %"] = 0.5

    with pytest.raises(SystemExit, match="0"):
        Job.main(["--help"])
    shown = " ".join(capsys.readouterr().out.split())
    for text in ("Keeps 100% of", "--share NUMBER how much, in % (default: 0.5)", "--overwrite"):
        assert text in shown
    assert "--retryon" not in shown


class Tagged(Copy):
    inputformat, workers = "text", 0

    def map(self, records, task):
        task.collect(self.tag, self.times)


@dataclasses.dataclass
class Data(Tagged):
    tag: str
    times: int = 2


class Keywords(Tagged):
    tag: str

    def __init__(self, tag, times=2):
        self.tag, self.times = tag, times


class NoKeywords(Tagged):
    tag: str

    def __init__(self):
        self.times, self.tag = 2 * len(self.tag), "default"


@pytest.mark.parametrize("kind", [Data, Keywords, NoKeywords])
def test_main_gives_options_to_any_constructor(local, capfd, kind):
    kind.main([local.write("in", "x\n"), "--tag", "t"])
    assert capfd.readouterr().out == "t\t2\n"
