"""A quicker `collect` for the row formats, which is generated for the rows that a job writes.

A writer's general `collect` loops over a row's names and cells, to see what each needs. But a job's
rows nearly always have the same names, and small cells of the same types, which need nothing. After
some calls such as `collect(None, {"id": 7})`, the code for a Parquet file is in effect:

    def collect(key, value):
        if key is None and type(value) is dict and len(value) == 1:
            name, = value
            if name is "id":
                cell = value[name]
                if type(cell) is int and cell.bit_length() < 64:
                    cells.append(cell)
                    for _ in countdown: return
                    return check_batch()
        general(key, value)

Only a pair that the general code is sure to take passes the tests, so errors all come from there.
"""

from collections.abc import Callable
from datetime import date
from itertools import repeat
from types import NoneType
from typing import Any

from happy.errors import DataError
from happy.formats.rows import Row
from happy.util.codegen import CaseCode, GeneratedCollect

# It adds the statements that store a row, given the expression for each cell, or returns False.
RowCode = Callable[[CaseCode, dict[str, str]], bool]

# This is a prime, so that a pattern in the rows can't hide from the checks.
ROWS_BETWEEN_CHECKS = 251
_MISSES_BEFORE_LEARNING, _GROWTH_OF_PATIENCE = 32, 2
_MOST_CELLS = 100
# The test for a cell of each type. A lone surrogate is not printable.
_TESTS = {
    str: "type({0}) is {1} and len({0}) < 1000 and ({0}.isascii() or {0}.isprintable())",
    int: "type({0}) is {1} and {0}.bit_length() < 64",
    float: "type({0}) is {1} and {0} - {0} == 0.0",
    bool: "type({0}) is {1}",
    date: "type({0}) is {1}",
    NoneType: "{0} is None",
}


class Shortcut:
    """Its `collect` gives `general` only the pairs that the generated code doesn't store.

    `as_row` is from `row_maker`. `check` is called after every `ROWS_BETWEEN_CHECKS` stored rows.
    """

    def __init__(
        self,
        general: Callable[[Any, Any], None],
        as_row: Callable[[Any, Any], Row],
        row_code: RowCode,
        check: Callable[[], None],
    ) -> None:
        self._as_row, self._row_code, self._check = as_row, row_code, check
        self._patience = _MISSES_BEFORE_LEARNING
        self._outline: object = None
        self._kinds: list[set[type]] = []  # those that have been seen in the key and in each cell
        self._globals: dict[str, Any] = {
            "general": general,
            "countdown": repeat(None, ROWS_BETWEEN_CHECKS - 1),
            "check_batch": self._check_batch,
            "misses": repeat(None, self._patience),
            "learn": self._learn,
        }
        missed = ["general(key, value)", "for _ in misses: break", "else: learn(key, value)"]
        self._generated = GeneratedCollect(["key", "value"], self._globals, missed)
        self.collect = self._generated.collect

    def forget(self) -> None:
        """Drop the code, since the writer now stores rows in another way."""
        if self._outline:
            self._outline = None
            self._generated.set_cases([])

    def _check_batch(self) -> None:
        self._globals["countdown"] = repeat(None, ROWS_BETWEEN_CHECKS - 1)
        self._check()

    def _learn(self, key: Any, value: Any) -> None:
        """Make the code for pairs like this one, which has just been stored."""
        self._patience *= _GROWTH_OF_PATIENCE
        self._globals["misses"] = repeat(None, self._patience)
        names = tuple(value) if type(value) is dict else None
        kinds = [type(key), *map(type, [value] if names is None else value.values())]
        is_named = names is None or all(type(name) is str for name in names)
        if not (is_named and 1 < len(kinds) < _MOST_CELLS and _TESTS.keys() >= set(kinds)):
            return
        # Where the key or the whole value is `None`, the row may have other columns.
        outline = names, key is None, value is None
        earlier = self._kinds if outline == self._outline else repeat(set[type]())
        widened = [some | {kind} for some, kind in zip(earlier, kinds, strict=False)]
        code = CaseCode("row")
        try:
            row = self._as_row(*_tested(code, names, widened))
        except DataError:  # The key is in a field too, and the two must be compared.
            return
        if self._row_code(code, {name: cell or "None" for name, cell in row.items()}):
            self._outline, self._kinds = outline, widened
            self._generated.set_cases([(code, [])])


def _tested(code: CaseCode, names: tuple[str, ...] | None, kinds: list[set[type]]) -> list[Any]:
    """Add the tests of a pair. The result is the pair, with variables' names for its cells."""
    _require(code, "key", kinds[0])
    key = None if kinds[0] == {NoneType} else "key"
    if names is None:
        _require(code, "value", kinds[1])
        return [key, None if kinds[1] == {NoneType} else "value"]
    code.require_type("value", dict)
    code.require(f"len(value) == {len(names)}")
    cells = code.unpack_dict("value", names)
    for cell, its_kinds in zip(cells, kinds[1:], strict=True):
        _require(code, cell, its_kinds)
    return [key, dict(zip(names, cells, strict=True))]


def _require(code: CaseCode, cell: str, kinds: set[type]) -> None:
    tests = (test.format(cell, code.name(kind)) for kind, test in _TESTS.items() if kind in kinds)
    code.require(" or ".join(tests))
