"""Reads a regular expression as a plain sequence of steps, if it is one.

Most patterns for log lines are: literals and runs of one class of characters, in groups. Python
itself parses the pattern, and says which characters each class has.
"""

import functools
import importlib
import re
from typing import Any, NamedTuple

_parser: Any = importlib.import_module("re._parser")
_compiler: Any = importlib.import_module("re._compiler")
_ONE_CHARACTER = ("IN", "ANY", "LITERAL", "NOT_LITERAL")
_HARMLESS_FLAGS = re.UNICODE | re.ASCII | re.VERBOSE | re.DOTALL
_MOST_CLASSES = 8


class Run(NamedTuple):
    """From `least` to `most` of the ASCII characters that are in `members`."""

    members: frozenset[int]
    least: int
    most: int
    is_lazy: bool = False


class Edge(NamedTuple):
    """Where a group starts or ends."""

    group: int


START, END = "start", "end"
Step = bytes | Run | Edge | str


class _Unusual(Exception):
    pass


@functools.lru_cache(64)
def steps_of(pattern: re.Pattern[Any]) -> tuple[Step, ...] | None:
    if type(pattern.pattern) is not str or pattern.flags & ~_HARMLESS_FLAGS:
        return None
    parsed = _parser.parse(pattern.pattern, pattern.flags)
    steps: list[Step] = []
    try:
        _add_steps(steps, parsed, parsed.state)
    except _Unusual:
        return None
    classes = {step.members for step in steps if isinstance(step, Run)}
    return tuple(steps) if len(classes) <= _MOST_CLASSES else None


def literal_after(steps: tuple[Step, ...], index: int) -> bytes:
    """The text that must follow a step, as far as that is known."""
    following = next((step for step in steps[index + 1 :] if not isinstance(step, Edge)), None)
    return following if isinstance(following, bytes) else b""


def _add_steps(steps: list[Step], items: Any, state: Any) -> None:
    for item in items:
        match str(item[0]), item[1]:
            case "LITERAL", code if code < 128:
                before = steps.pop() if steps and isinstance(steps[-1], bytes) else b""
                steps.append(bytes([*before, code]))
            case "SUBPATTERN", (group, 0, 0, inner):
                steps += [Edge(group)] if group else []
                _add_steps(steps, inner, state)
                steps += [Edge(group)] if group else []
            case "MAX_REPEAT" | "MIN_REPEAT" as name, (least, most, inner) if len(inner) == 1:
                steps.append(Run(_members(inner[0], state), least, int(most), name == "MIN_REPEAT"))
            case "AT", where if str(where).startswith("AT_BEGINNING") and not steps:
                steps.append(START)
            case "AT", where if str(where) in ("AT_END", "AT_END_STRING"):
                steps.append(END)
            case _:
                steps.append(Run(_members(item, state), 1, 1))


def _members(item: Any, state: Any) -> frozenset[int]:
    if str(item[0]) not in _ONE_CHARACTER:
        raise _Unusual
    alone = _compiler.compile(_parser.SubPattern(state, [item]))
    return frozenset(code for code in range(128) if alone.match(chr(code)))
