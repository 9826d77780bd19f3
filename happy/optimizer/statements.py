"""Runs the body of the loop over `records` for a whole batch.

A statement takes a scope, and gives the scope of the rows that go on to the next one. Handlers are
never run, since any record that would raise is left to Python.
"""

import ast
import functools
import operator
from collections.abc import Sequence
from typing import Any, NamedTuple

import numpy as np

from happy.columns.arrays import Numbers as Vector
from happy.optimizer import scopes
from happy.optimizer.analysis import flow, purity
from happy.optimizer.analysis.loop import Loop
from happy.optimizer.analysis.screening import TaskFunctions
from happy.optimizer.analysis.source import Refusal, quoted, source_of
from happy.optimizer.calls import COUNTS, PAIRS, Calls
from happy.optimizer.columns import Coded, Column, Constant, Lists, Record
from happy.optimizer.expressions import Frame, Once
from happy.optimizer.operations import Operations
from happy.optimizer.scopes import Emission, Level, Scope

_MOST_TURNS = 64  # of an inner loop that must be taken one turn at a time


class Outcome(NamedTuple):
    """What a batch gives. The rows of the emissions are records, none of which is `doubted`."""

    doubted: Vector
    pairs: Emission | None
    counts: Emission | None
    reason: Refusal | None  # the commonest one for a doubt


def evaluate(
    loop: Loop,
    variables: dict[str, Any],
    task: TaskFunctions,
    operations: Operations,
    records: Record,
    unreadable: Vector | None,
) -> Outcome:
    """`variables` are those set before the loop. `unreadable` marks records that hold NaN."""
    fixed = {n: value for n, value in variables.items() if n not in flow.assigned_in(loop.node)}
    evaluator = _Statements(Frame(loop.source, fixed), task, operations, len(records))
    level = Level(np.arange(len(records)))
    scope = Scope(level, level.rows, {})
    if unreadable is not None:
        evaluator.doubt(scope, Refusal("it meets NaN", loop.node), unreadable)
    with np.errstate(all="ignore"):
        evaluator.turn(loop.node, records, scope, None)
    doubted = evaluator.doubted
    pairs, counts = (_without(level.take_emitted(each), doubted) for each in (PAIRS, COUNTS))
    reason = max(evaluator.reasons, key=operator.itemgetter(0), default=(0, None))[1]
    return Outcome(doubted, pairs, counts, reason)


def _without(emission: Emission | None, doubted: Vector) -> Emission | None:
    if emission is None or not doubted.any():
        return emission
    kept = np.flatnonzero(~doubted.take(emission.rows))
    return Emission(emission.rows.take(kept), emission.values.take(kept)) if len(kept) else None


class _Statements(Calls):
    _continued: list[Scope] = []  # Each loop puts lists of its own here.
    _broken: list[Scope] | None = None  # if the loop is one that rows may leave
    _depth = 0

    def turn(self, loop: ast.For, items: Column, scope: Scope, broken: Any) -> list[Scope | None]:
        """One turn of a loop. It returns the scopes that would go on to the next."""
        outer, continued = (self._continued, self._broken), list[Scope]()
        self._continued, self._broken = continued, broken
        try:
            self._node = loop
            self.assign(loop.target, items, scope)
            return [self._block(loop.body, scope), *continued]
        except Refusal as refusal:
            self.doubt(scope, refusal)
            return []
        finally:
            self._continued, self._broken = outer

    def _block(self, statements: Sequence[ast.stmt], scope: Scope | None) -> Scope | None:
        checked = 0
        for statement in statements:
            if scope and len(self.reasons) != checked:
                checked = len(self.reasons)
                scope = scope.where(~self.doubted.take(scope.records))
            if not scope:
                break
            try:
                self._node = statement
                scope = self._statement(statement, entered := scope)
            except Refusal as refusal:
                self._node = statement
                self.doubt(entered, refusal)
                return None
        return scope

    def _statement(self, node: ast.stmt, scope: Scope) -> Scope | None:
        match node:
            case ast.Expr(ast.Yield(ast.expr() as value)):
                self._yield(self.value(value, scope), scope)
            case ast.Expr(ast.YieldFrom(value)):
                parents, items = self.items(value, scope)[0].flattened()
                if len(parents):
                    self._yield(items, inner := scope.inner(parents))
                    scope.take_in(inner.level, parents)
            case ast.Expr(value):
                self.value(value, scope)
            case ast.Assign([ast.Tuple(names)], ast.Tuple(values)) if _are_plain_names(
                names, values
            ):
                for name, column in zip(names, [self.value(v, scope) for v in values], strict=True):
                    self.assign(name, column, scope)
            case ast.Assign([target], value) | ast.AnnAssign(target, _, ast.expr() as value):
                self.assign(target, self.value_or_iterator(value, scope), scope)
            case ast.Assign(targets, value):
                found = self.value(value, scope)
                for target in targets:
                    self.assign(target, found, scope)
            case ast.AugAssign(ast.Name(name), op, value):
                if not _is_immutable(old := self.value(ast.Name(name), scope)):
                    raise Refusal(f"{quoted(node)} changes a container", node)
                scope.assign(name, self.operate(op, old, self.value(value, scope), scope))
            case ast.If(test, body, orelse):
                if_true, if_false = self.split(test, scope)
                return scopes.merged([self._block(body, if_true), self._block(orelse, if_false)])
            case ast.Try(body, _, orelse, []):
                return self._block(orelse, self._block(body, scope))
            case ast.Assert(test):
                passed, failed = self.split(test, scope)
                if failed:
                    self.doubt(failed, Refusal("an assertion fails", node))
                return passed
            case ast.For():
                return self._loop(node, scope)
            case ast.Continue():
                self._continued.append(scope)
                return None
            case ast.Break() if self._broken is not None:
                self._broken.append(scope)
                return None
            case ast.Return(value) if self._depth:
                returned = self.value_or_iterator(value or ast.Constant(None), scope)
                self._frame.returned.append((scope, returned))
                return None
            case ast.Pass():
                pass
            case _:
                raise Refusal(f"{quoted(node)} must be run by Python", node)
        return scope

    def assign(self, target: ast.expr, value: Column | Once, scope: Scope) -> None:
        if isinstance(target, ast.Name) and isinstance(value, Column):
            return scope.assign(target.id, value)
        if not isinstance(target, ast.Tuple | ast.List):
            raise Refusal(f"an iterator or a value is kept in {quoted(target)}", target)
        stars = [n for n, each in enumerate(target.elts) if isinstance(each, ast.Starred)]
        items = value.items if isinstance(value, Once) else value
        parts = self._unpacked(items, len(target.elts), stars[0] if stars else None, scope)
        for each, part in zip(target.elts, parts, strict=True):
            self.assign(each.value if isinstance(each, ast.Starred) else each, part, scope)

    def _unpacked(self, value: Column, count: int, star: int | None, scope: Scope) -> list[Column]:
        if isinstance(value, Record) and issubclass(value.kind, tuple | list):  # noqa: SIM102
            if value.width == count and star is None:
                return value.fields()
        if value.kind is not list and (value.kind is not tuple or star is not None):
            value = self.apply(scope, list, value)
        wanted = Constant(count - (star is not None), scope.size)
        test = operator.ne if star is None else operator.lt
        is_wrong = self.truth(self.apply(scope, test, self.apply(scope, len, value), wanted), scope)
        if is_wrong.any():
            self.doubt(scope, Refusal("it unpacks the wrong number of items"), is_wrong)
        places: list[Any] = [n if star is None or n < star else n - count for n in range(count)]
        if star is not None:
            places[star] = slice(star, star + 1 - count or None)
        return [self.apply(scope, operator.getitem, value, Constant(p, scope.size)) for p in places]

    def _yield(self, value: Column, scope: Scope) -> None:
        if self._depth:
            return scope.level.emit(id(self._frame), scope.rows, value)
        kinds = {part.kind for part in value.parts} if isinstance(value, Coded) else {value.kind}
        if not all(issubclass(kind, tuple | list) for kind in kinds):
            raise Refusal("it yields something other than a pair")
        self.collect(self._unpacked(value, self._task.arguments, None, scope), scope)

    def _loop(self, node: ast.For, scope: Scope) -> Scope | None:
        lists, iterator = self.items(node.iter, scope)
        assigned, own = flow.assigned_in(node), _targets(node)
        if iterator and any(name.id in assigned for name in flow.names(ast.Load, node.iter)):
            raise Refusal("the loop changes a variable that its iterator reads", node)
        if _may_leave(node) or flow.carried(node) or (assigned - own) & scope.variables.keys():
            if iterator and iterator.has_counted:
                raise Refusal("a generator counts, and may not be read to its end", node)
            return self._turn_by_turn(node, lists, scope)
        parents, items = lists.flattened()
        if len(parents):
            self.turn(node, items, inner := scope.inner(parents), None)
            scope.take_in(inner.level, parents)
        for name in assigned:
            scope.variables.pop(name, None)
        return self._block(node.orelse, scope)

    def _turn_by_turn(self, node: ast.For, lists: Lists, scope: Scope) -> Scope | None:
        """A loop whose turns depend on each other: every row's first turn, and then the second."""
        finished: list[Scope | None] = []
        broken: list[Scope] = []
        going: Scope | None = scope
        lengths = lists.lengths
        for number in range(_MOST_TURNS):
            if going:
                has_more = lengths.take(scopes.positions(scope.rows, going.rows)) > number
                finished.append(going.where(~has_more))
                going = going.where(has_more)
            if going:
                items = lists.nth(number, scopes.positions(scope.rows, going.rows))
                going = scopes.merged(self.turn(node, items, going, broken))
        if going:
            self.doubt(going, Refusal("a loop whose turns depend on each other is long", node))
        return scopes.merged([self._block(node.orelse, scopes.merged(finished)), *broken])

    def _follow(self, function: Any, given: list[Column], names: Any, scope: Scope) -> Any:
        source, count = source_of(function), len(given) - len(names)
        keywords = dict(zip(names, given[count:], strict=True))
        parameters = source.parameters(given[:count], keywords, lambda v: Constant(v, scope.size))
        inner = Scope(scope.level, scope.rows, {})
        for name, column in parameters.items():
            inner.assign(name, column)
        frame, outer, node, counts = Frame(source), self._frame, self._node, self._counts
        self._frame = frame
        self._depth += 1
        self._lazy_depth += source.is_generator
        try:
            if rest := self._block(source.tree.body, inner):
                frame.returned.append((rest, Constant(None, rest.size)))
        finally:
            self._frame, self._node = outer, node
            self._depth -= 1
            self._lazy_depth -= source.is_generator
        if source.is_generator:
            return Once(self.produced(id(frame), scope), self._counts != counts)
        if [each.size for each, _ in frame.returned] == [scope.size]:
            return frame.returned[0][1]
        values = [(each, value) for each, value in frame.returned if isinstance(value, Column)]
        if not values or len(values) < len(frame.returned):
            raise Refusal(f"{source.function.__name__} gives no value that columns can hold")
        return scopes.gathered(scope.rows, values)


def _are_plain_names(names: list[ast.expr], values: list[ast.expr]) -> bool:
    return len(names) == len(values) and all(isinstance(each, ast.Name) for each in names)


def _is_immutable(column: Column) -> bool:
    parts = column.parts if isinstance(column, Coded) else [column]
    return all(part.kind is tuple or purity.is_scalar(part.kind) for part in parts)


@functools.cache
def _targets(loop: ast.For) -> frozenset[str]:
    return frozenset(flow.assignments(loop.target))


@functools.cache
def _may_leave(loop: ast.For) -> bool:
    return any(isinstance(each, ast.Break | ast.Return) for each in flow.walk(*loop.body))
