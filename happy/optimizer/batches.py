"""Runs one batch on columns, and gives Python the records that are in doubt."""

import inspect
import sys
from collections.abc import Callable, Generator, Iterator
from contextlib import ExitStack
from typing import TYPE_CHECKING, Any, NamedTuple

import numpy as np

from happy.columns.arrays import Numbers as Vector
from happy.formats.reading import Batch, Deferred
from happy.log import log
from happy.optimizer import emitting, inputs, statements
from happy.optimizer.analysis.loop import Loop
from happy.optimizer.analysis.screening import Screening
from happy.optimizer.analysis.source import Refusal, refusing_on_error
from happy.optimizer.columns import TooLarge
from happy.optimizer.emitting import Pairs, Refused
from happy.optimizer.inputs import Input
from happy.optimizer.operations import Operations
from happy.optimizer.scopes import Emission
from happy.optimizer.statements import Outcome
from happy.util.gates import Gate

if TYPE_CHECKING:
    from happy.optimizer.mapping import Host

_RECORDS_TO_CHECK = 16
_FEWEST_RECORDS_TO_SHRINK = 64


class Result(NamedTuple):
    records: int
    is_checked: bool = False
    doubt: Refusal | None = None  # why some records were left to Python
    setback: Refusal | None = None  # why all were
    is_final: bool = False  # whether that goes for all later batches too
    pairs: int = 0  # how many the columns gave


class Runner:
    """Serves one call of `map`, whose loop has been screened."""

    def __init__(
        self, loop: Loop, variables: dict[str, Any], screening: Screening, host: "Host"
    ) -> None:
        self._loop, self._variables, self._screening, self._host = loop, variables, screening, host
        self._operations = Operations(screening.fields, host.watched)
        self._sink: emitting.Sink = host.sink()
        self._most_records = sys.maxsize  # to evaluate at once

    def run(self, batch: Batch | Deferred, must_check: bool) -> Generator[Batch, None, Result]:
        given = None
        if isinstance(batch, Deferred):
            given, _ = self._attempt(inputs.from_deferred, batch, self._operations)
        if given is None:
            batch = batch.records().cut(0)[1]
            if not batch.values:
                return Result(0)
            given, setback = self._attempt(inputs.from_batch, batch)
        if given is None:
            self._host.count_records(batch.size, 0)
            yield batch.records()
            return Result(batch.size, setback=setback)
        size, start, result = len(given.records), 0, Result(0)
        self._host.count_records(size, 0)
        while start < size and not result.setback:
            end = min(start + self._most_records, size)
            prepared, setback = self._attempt(self._prepare, part := given.part(start, end))
            if isinstance(setback, TooLarge) and end - start > _FEWEST_RECORDS_TO_SHRINK:
                self._most_records = (end - start) // 4
            elif setback:
                result = Result(size, result.is_checked, setback=setback)
            else:
                own = yield from self._run_part(
                    part, prepared[0], prepared[1], must_check, batch.position
                )
                start, result = end, own._replace(records=size, pairs=result.pairs + own.pairs)
                must_check &= not own.is_checked
        if start < size:
            yield (
                _picked(given, np.arange(start, size), batch.position) if start else batch.records()
            )
        return result

    def _run_part(
        self, given: Input, outcome: Outcome, pairs: Pairs | None, must_check: bool, position: int
    ) -> Generator[Batch, None, Result]:
        size = len(outcome.doubted)
        start = min(_RECORDS_TO_CHECK, size) if must_check else 0
        agrees = (yield from self._agrees(given, outcome, start, position)) if start else True
        if not agrees:
            reason = "columns and Python gave different pairs"
            setback = self._placed(Refusal("a pair was refused" if agrees is None else reason))
            if agrees is False:
                log.warning("The optimizer is off for this task: %s. Please report this.", setback)
            yield _picked(given, np.arange(start, size), position)
            return Result(size, setback=setback, is_final=agrees is False)
        yield from self._emit(given, outcome, pairs, start, position)
        return Result(
            size, True, outcome.reason, pairs=len(outcome.pairs.rows) if outcome.pairs else 0
        )

    def _attempt(self, function: Callable[..., Any], *arguments: Any) -> tuple[Any, Refusal | None]:
        """The function's result, or else why there is none. It must have no effects."""
        try:
            with refusing_on_error():
                return function(*arguments), None
        except Refusal as refusal:
            return None, self._placed(refusal)

    def _placed(self, refusal: Refusal) -> Refusal:
        refusal.line = refusal.line or self._loop.node.lineno
        return refusal.within(self._loop.source.code)

    def _prepare(self, given: Input) -> tuple[Outcome, Pairs | None]:
        host = self._host
        outcome = statements.evaluate(
            self._loop, self._variables, host.functions, self._operations, *given[:2]
        )
        doubts = np.count_nonzero(outcome.doubted)
        if outcome.reason and 2 * doubts > len(outcome.doubted):
            raise outcome.reason
        # Counts are added in bulk, which gives the same sum only if all are integers.
        may_be_fractions = doubts and self._screening.may_count_fractions
        if outcome.counts and (may_be_fractions or float in map(type, host.counters.values())):
            raise Refusal("a counter may have fractions, whose sum depends on their order")
        return outcome, outcome.pairs and Pairs(outcome.pairs.values, self._sink)

    def _agrees(
        self, given: Input, outcome: Outcome, count: int, position: int
    ) -> Generator[Batch, None, bool | None]:
        """Have Python run the first records, and compare what it collects and counts.

        It returns `None` if `collect` has refused a pair, since Python then takes another course.
        """
        functions, record, is_refused = self._host.functions, 0, False
        pairs, counts = list[Any](), list[Any]()

        def reach(row: int) -> bool:
            nonlocal record
            record = row
            return True

        def noting(gate: Gate, calls: list[Any]) -> Callable[..., bool]:
            def note(*arguments: Any, **keywords: Any) -> bool:
                nonlocal is_refused
                is_noted = not outcome.doubted[record]
                calls.extend([arguments] * is_noted)
                try:
                    gate.bare(*arguments, **keywords)
                except Exception:
                    is_refused |= is_noted
                    raise
                return False

            return note

        with ExitStack() as undo:
            for function, calls in ((functions.collect, pairs), (functions.count, counts)):
                undo.enter_context(function.gate.screened(noting(function.gate, calls)))
            yield _picked(given, np.arange(count), position, reach)
        if is_refused:
            return None
        counts = [(*each, 1)[:2] for each in counts]
        expected = [_objects_before(each, count) for each in (outcome.pairs, outcome.counts)]
        return _is_same([pairs, counts], expected)

    def _emit(
        self, given: Input, outcome: Outcome, pairs: Pairs | None, start: int, position: int
    ) -> Iterator[Batch]:
        """Emit what the records from `start` on give, with Python's own in their places."""
        size, reached = len(outcome.doubted), start
        rows = outcome.pairs.rows if outcome.pairs else np.empty(0, int)
        doubted = np.flatnonzero(outcome.doubted[start:]) + start
        stops = [*doubted.tolist(), size]
        ends = dict(zip(stops, rows.searchsorted(stops).tolist(), strict=True))
        refused: int | None = None

        def reach(record: int) -> bool:
            nonlocal reached, refused
            try:
                if pairs:
                    pairs.release(ends[record])
            except Refused as error:
                refused, record = error.index, int(rows[error.index])
            reached = record
            return refused is None

        if pairs:
            pairs.skip(int(rows.searchsorted(start)))
        try:
            if len(doubted):
                yield _picked(given, doubted, position, reach)
            if refused is None:
                reach(size)
        finally:  # The loop may have been left, and then the later records must give nothing.
            for name, amount in emitting.totals(outcome.counts, start, reached).items():
                self._host.functions.count(name, amount)
            self._host.count_records(0, reached - int(np.count_nonzero(outcome.doubted[:reached])))
        if refused is not None:
            # Python runs that record again, without repeating the pairs that were taken.
            taken = iter(range(refused - int(rows.searchsorted(reached))))
            with self._sink.gate.screened(lambda *_, **__: next(taken, None) is None):
                yield _picked(given, np.arange(reached, size), position)


def _picked(
    given: Input, rows: Vector, position: int, reach: Callable[[int], bool] | None = None
) -> Batch:
    """Some records. `reach` is called just before Python gets each, and may end the batch there."""
    keys, values = given.pick(rows)
    numbers = rows.tolist()

    def announced(reach: Callable[[int], bool]) -> Iterator[Any]:
        for key, row in zip(keys, numbers, strict=True):
            if not reach(row):
                return values.clear()
            yield key

    place = given.place
    return Batch(announced(reach) if reach else keys, values, lambda n: place(numbers[n]), position)


def _objects_before(emission: Emission | None, record: int) -> list[Any]:
    count = int(emission.rows.searchsorted(record)) if emission else 0
    return emission.values.take(np.arange(count)).objects() if emission and count else []


def _is_same(one: Any, other: Any) -> bool:
    """Whether they are equal, and of the same types all the way down."""
    if type(one) is not type(other):
        return False
    if isinstance(one, dict):
        return _is_same(list(one.items()), list(other.items()))
    if isinstance(one, tuple | list):
        return len(one) == len(other) and all(map(_is_same, one, other))
    has_own_repr = inspect.getattr_static(one, "__repr__") is not object.__repr__
    return (
        one == other
        if isinstance(one, set | frozenset)
        else not has_own_repr or repr(one) == repr(other)
    )
