"""Chooses, for each batch of a map's input, between columns and Python."""

import sys
import time
from collections.abc import Generator, Iterable, Iterator
from types import FrameType, MethodType
from typing import TYPE_CHECKING, Any, Protocol

from happy.formats.reading import Batch, Deferred
from happy.optimizer.analysis import loop
from happy.optimizer.analysis.screening import Screening, TaskFunctions
from happy.optimizer.analysis.source import Refusal, refusing_on_error

if TYPE_CHECKING:
    from happy.optimizer.batches import Runner

WATCHED = "a debugger, a profiler or a coverage tool is watching"
# A task that has no other use for Arrow must have this much input for loading it to pay.
_LEAST_BYTES_FOR_ARROW = 8 << 20
# Columns are slower for small batches. A few are taken, so that a trial run is like a real one.
_FEWEST_RECORDS, _MOST_SMALL_BATCHES = 200, 4
_MOST_SETBACKS = 3
_MOST_SKIPPED = 64
_CLEARLY_SLOWER = 1.25
# Python takes nearly this long just to loop over a record, and to collect a pair.
_SECONDS_FOR_RECORD, _SECONDS_FOR_PAIR = 100e-9, 60e-9


class Host(Protocol):
    """What the optimizer needs of a map task."""

    functions: TaskFunctions
    input_bytes: int
    counters: dict[str, Any]

    def has_threads(self) -> bool: ...
    def sink(self) -> Any: ...
    def watched(self, items: Iterator[Any]) -> Iterator[Any]: ...
    def count_records(self, read: int, vectorized: int) -> None: ...


def is_watched() -> bool:
    """A debugger, a profiler or a coverage tool must see every line run."""
    monitoring = getattr(sys, "monitoring", None)
    tools = map(monitoring.get_tool, range(6)) if monitoring else ()
    return bool(sys.gettrace() or sys.getprofile() or any(tools))


def _is_same(one: Any, other: Any) -> bool:
    return one is other or (type(one) is type(other) is MethodType and one == other)


class MapOptimizer:
    """Serves one task. Once it has a `refusal`, it leaves the rest of the task to Python."""

    def __init__(self, method: Any, host: Host) -> None:
        self.refusal: Refusal | None = None
        self.fields_read: frozenset[str] | None = None
        self.setback: Refusal | None = None  # why some records were last left to Python
        self._host = host
        self._runner: Runner | None = None
        self._fixed: list[Any] = []
        self._is_checked = False
        self._small_batches = self._setbacks = 0
        self._column_rates: list[float] = []  # in seconds for each record
        self._python_rate: float | None = None
        self._least_python_rate = 0.0  # Columns that beat this need not be timed against Python.
        try:
            if is_watched():
                raise Refusal(WATCHED)
            with refusing_on_error():
                self._loop = loop.find(method)
            self._is_whole_method = self._loop.is_whole_method()
            self.fields_read = self._loop.fields_read()
        except Refusal as refusal:
            self.refusal = refusal

    def batches(self, read: Iterable[Batch | Deferred]) -> Generator[Batch, None, None]:
        """The records of one split that Python must run. Close it when `map` has returned."""
        runner, skipped = None, 0
        is_in_loop = self._is_whole_method
        for batch in read:
            # Whatever takes records before the loop, as `next` does a header, gets them one by one.
            while not (is_in_loop := is_in_loop or self._is_at_loop()) and batch.size:
                first, batch = batch.records().cut(1)
                yield from self._in_python(first)
                if is_in_loop := (skipped := skipped + 1) > _MOST_SKIPPED:
                    self.refusal = Refusal("it takes many records before its loop")
            is_wanted = not (self.refusal or self._is_too_small(batch))
            if is_wanted and (runner := runner or self._new_runner()):
                yield from self._either_way(runner, batch)
            else:
                yield from self._in_python(batch)

    def _new_runner(self) -> "Runner | None":
        try:
            with refusing_on_error():
                self._runner = self._screened()
                return self._runner
        except Refusal as refusal:
            self.refusal = refusal.within(self._loop.source.code)
            return None

    def _in_python(self, given: Batch | Deferred) -> Iterator[Batch]:
        if (batch := given.records()).values:
            self._host.count_records(len(batch.values), 0)
            yield batch

    def _frame(self) -> FrameType | None:
        frame: FrameType | None = sys._getframe()
        while frame and frame.f_code is not self._loop.source.code:
            frame = frame.f_back
        return frame

    def _is_at_loop(self) -> bool:
        frame = self._frame()
        return bool(frame and self._loop.is_at(frame.f_lineno))

    def _is_too_small(self, batch: Batch | Deferred) -> bool:
        self._small_batches += (is_small := batch.size < _FEWEST_RECORDS)
        return not batch.size or (is_small and self._small_batches > _MOST_SMALL_BATCHES)

    def _screened(self) -> "Runner":
        host, frame = self._host, self._frame()
        if is_watched():
            raise Refusal(WATCHED)
        if host.has_threads() or not frame:
            raise Refusal("the job has started a thread, which might change what the loop reads")
        variables = dict(frame.f_locals)
        # What a screening has found holds until code outside the loop changes something.
        fixed = [variables[name] for name in sorted(variables) if name not in self._loop.varying()]
        earlier, self._fixed = self._fixed, fixed
        is_same = len(earlier) == len(fixed) and all(map(_is_same, earlier, fixed))
        if self._runner and self._is_whole_method and is_same:
            return self._runner
        screening = Screening(self._loop, variables, host.functions)
        if "pyarrow" not in sys.modules:
            if screening.has_slow_pattern:
                raise Refusal("a regular expression and the output are all of its work")
            if host.input_bytes < _LEAST_BYTES_FOR_ARROW:
                raise Refusal("it could run on columns, but a map-only task this small would lose")
        from happy.optimizer.batches import Runner

        return Runner(self._loop, variables, screening, host)

    def _either_way(self, runner: "Runner", batch: Batch | Deferred) -> Iterator[Batch]:
        rates, started = self._column_rates, time.thread_time()
        # The first batch pays for warming up, so it says little.
        if self._python_rate is None and rates[1:] and min(rates) > self._least_python_rate:
            yield from self._in_python(made := batch.records())
            self._python_rate = (time.thread_time() - started) / max(len(made.values), 1)
            self._give_up_if_slower()
            return
        result = yield from runner.run(batch, must_check=not self._is_checked)
        self._is_checked |= result.is_checked
        self._setbacks = self._setbacks + 1 if result.setback else 0
        if result.is_final or self._setbacks >= _MOST_SETBACKS:
            self.refusal = result.setback
        self.setback = result.setback or result.doubt or self.setback
        if not result.setback and result.records >= _FEWEST_RECORDS:
            rates.append((time.thread_time() - started) / result.records)
            del rates[:-_MOST_SETBACKS]
            pairs_each = result.pairs / result.records
            self._least_python_rate = _SECONDS_FOR_RECORD + _SECONDS_FOR_PAIR * pairs_each
            self._give_up_if_slower()

    def _give_up_if_slower(self) -> None:
        rates = self._column_rates
        margin = 1 if len(rates) == _MOST_SETBACKS else _CLEARLY_SLOWER
        if self._python_rate and min(rates) > margin * self._python_rate:
            reason = "columns proved slower than Python"
            self.refusal = Refusal(reason, self._loop.node).within(self._loop.source.code)
