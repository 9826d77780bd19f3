"""Generates a `collect` with a case for each shape of pair, for the shuffle and for the writers.

shuffle/collect/pair_buffer.py shows what the code looks like.

No text of the user's, such as a dict's key, is ever written into the source. The code refers to
such objects by global names that are made up here, so data can't be run as code.
"""

import os
from collections.abc import Callable, Iterator, Sequence
from typing import Any, NoReturn

from happy.errors import DataError, StickyError
from happy.util import gates

_RETURN = ["for _ in countdown: return", "return check_batch()"]
_CONTINUE = ["for _ in countdown: break", "else: check_batch()", "continue"]
_LOOP = """def collect_from(items):
 for item in items:
  if type(item) is not {accepted}: return [item]
  try: {arguments} = item
  except ValueError: return [item]
  """


class CaseCode:
    """The statements that test a pair for one shape, and append its leaves to `leaf_lists`.

    Nothing is appended until every test has passed, so a pair of another shape falls through to
    the next case. `globals` has the objects that the code refers to, under names that start with
    `prefix`. `sizes` has an expression for the size of each leaf that may be large.
    """

    def __init__(self, prefix: str) -> None:
        self.globals: dict[str, Any] = {}
        self.leaf_lists: list[list[Any]] = []
        self.sizes: list[str] = []
        self._prefix = prefix
        self._statements: list[str] = []
        self._appends: list[str] = []
        self._variables = 0

    def name(self, value: object) -> str:
        """A new global name, by which the code can refer to `value`."""
        name = f"{self._prefix}_{len(self.globals)}"
        self.globals[name] = value
        return name

    def require(self, condition: str) -> None:
        """Add a test. Tests in succession share one `if`, since Python limits indentation."""
        if self._statements and self._statements[-1].endswith(":"):
            self._statements[-1] = f"{self._statements[-1][:-1]} and ({condition}):"
        else:
            self._statements.append(f"if ({condition}):")

    def require_type(self, variable: str, kind: type) -> None:
        self.require(f"type({variable}) is {self.name(kind)}")

    def assign(self, expression: str) -> str:
        [variable] = self._new_variables(1)
        self._statements.append(f"{variable} = {expression}")
        return variable

    def unpack(self, expression: str, count: int) -> list[str]:
        variables = self._new_variables(count)
        self._statements.append(f"{', '.join(variables)}, = {expression}")
        return variables

    def unpack_dict(self, variable: str, names: Sequence[str]) -> list[str]:
        """Test that a dict of the right length has these keys in this order, and get its values."""
        keys = self.unpack(variable, len(names))
        for key, name in zip(keys, map(self.name, names), strict=True):
            self.require(f"{key} is {name} or type({key}) is str and {key} == {name}")
        return [self.assign(f"{variable}[{key}]") for key in keys]

    def append(self, items: Any, expression: str) -> None:
        """Have a pair that passes every test append the expression to `items`."""
        self._appends.append(f"{self.name(items)}.append({expression})")

    def keep(self, variable: str, size: str = "") -> None:
        """Append the variable to a list of its own. `size` is an expression for its bytes."""
        self.leaf_lists.append([])
        self.append(self.leaf_lists[-1], variable)
        if size:
            self.sizes.append(size)

    def lines(self, ending: list[str]) -> list[str]:
        """The source, with `ending` as the last thing that a matching pair runs."""
        lines, depth = [], 0
        for statement in [*self._statements, *self._appends]:
            lines.append(" " * depth + statement)
            if statement.endswith(":"):
                depth += 1
        return lines + [" " * depth + line for line in ending]

    def _new_variables(self, count: int) -> list[str]:
        self._variables += count
        return [f"item{number}" for number in range(self._variables - count, self._variables)]


class _Dropped:
    """Stands for an object of a dropped case. Only a second thread can still be in that code."""

    def __init__(self, sticky_error: StickyError) -> None:
        self._sticky_error = sticky_error

    def __call__(self, *arguments: object) -> NoReturn:
        with self._sticky_error:
            raise concurrent_call()

    append = get = __contains__ = __call__


def concurrent_call() -> DataError:
    return DataError(
        "collect() was called by two threads at once. Happy makes that safe for threads that "
        "Python starts, but not for those of a native library. Hold a lock around their calls."
    )


class GeneratedCollect:
    """A function `collect` that keeps its identity, since a job may hold on to it, as cases change.

    A pair that fits a case takes an item from the iterator `countdown`, and calls `check_batch` if
    there is none. Those two are in `names`, the code's globals. Any other pair runs `missed`.

    For a method that yields its pairs, the same code is also generated inside a loop, which saves a
    call for each. That is `collect.collect_from`.
    """

    def __init__(self, parameters: list[str], names: dict[str, Any], missed: list[str]) -> None:
        self.compilations = 0
        self.sticky_error = StickyError()
        self._arguments, self._globals, self._missed = ", ".join(parameters), names, missed
        self._cases: list[tuple[CaseCode, list[str]]] = []
        self._loop: Callable[[Iterator[Any]], list[Any] | None] | None = None
        self._accepted = "accepted"  # the global that has the type of the loop's items
        self.collect: Callable[..., None] = self._compile()
        vars(self.collect)["collect_from"] = self.collect_from

    def set_cases(self, cases: list[tuple[CaseCode, list[str]]]) -> None:
        """Try these cases in order. Each comes with more lines for a pair that fits it."""
        dropped = {name for code, _ in self._cases for name in code.globals}
        self._cases, self._loop = cases, None
        self._stop_loop()
        names = {name: each for code, _ in cases for name, each in code.globals.items()}
        self._globals.update(names)
        gates.set_code(self.collect, self._compile().__code__)
        self._globals.update(dict.fromkeys(dropped - names.keys(), _Dropped(self.sticky_error)))

    def collect_from(self, items: Iterator[Any]) -> list[Any] | None:
        """Store tuples as `collect` would, or stop and give a list of one that it must be given.

        The code that makes an item may change the cases, or start a thread so that the gate of
        `collect` gets its lock. The loop is then stopped, at no cost for each pair, by changing the
        type that it accepts to one that nothing has.
        """
        gate = vars(self.collect)["gate"]
        gate.on_lock = self._stop_loop
        if self._loop is None:
            self._accepted = f"accepted{self.compilations}"
            start = _LOOP.format(accepted=self._accepted, arguments=self._arguments)
            self._loop = self._define("collect_from", start + "\n  ".join(self._lines(_CONTINUE)))
        self._globals[self._accepted] = tuple
        if not gate.is_bare:  # This comes last, since the timer of `tasktimeout` may arm it.
            self._stop_loop()
        return self._loop(items)

    def _stop_loop(self) -> None:
        if self._accepted in self._globals:
            self._globals[self._accepted] = None

    def _compile(self) -> Any:
        self.compilations += 1
        lines = [f"def collect({self._arguments}):", *self._lines(_RETURN)]
        return self._define("collect", "\n ".join(lines))

    def _lines(self, last: list[str]) -> list[str]:
        cases = (line for code, ending in self._cases for line in code.lines(ending + last))
        return [*cases, *self._missed]

    def _define(self, name: str, source: str) -> Any:
        # Tracebacks leave out what is in our folder, and profiles need a name for each version.
        file = os.path.join(os.path.dirname(__file__), f"<collect {self.compilations}>")
        exec(compile(source, file, "exec"), self._globals)
        return self._globals.pop(name)
