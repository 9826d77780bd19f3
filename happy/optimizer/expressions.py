"""Evaluates expressions for all the rows of a scope.

There are two ways to leave a record to Python. `doubt` marks some rows, which carry on to the end
of the statement with values that mean nothing. A `Refusal` marks all those of the statement.
"""

import ast
import dataclasses
import functools
import operator
from abc import ABC, abstractmethod
from typing import Any

import numpy as np

from happy.columns.arrays import Numbers as Vector
from happy.optimizer import building, columns, scopes
from happy.optimizer.analysis import purity
from happy.optimizer.analysis.screening import TaskFunctions
from happy.optimizer.analysis.source import Refusal, Source, quoted
from happy.optimizer.columns import Column, Constant, Lists, Numbers, Record
from happy.optimizer.kernels import containers, text
from happy.optimizer.operations import Member, Operations
from happy.optimizer.scopes import Scope

_OPERATORS: dict[type, Any] = {
    **{ast.Add: operator.add, ast.Sub: operator.sub, ast.Mult: operator.mul},
    **{ast.Div: operator.truediv, ast.FloorDiv: operator.floordiv, ast.Mod: operator.mod},
    **{ast.Pow: operator.pow, ast.LShift: operator.lshift, ast.RShift: operator.rshift},
    **{ast.BitAnd: operator.and_, ast.BitOr: operator.or_, ast.BitXor: operator.xor},
    **{ast.USub: operator.neg, ast.UAdd: operator.pos, ast.Invert: operator.invert},
    **{ast.Eq: operator.eq, ast.NotEq: operator.ne, ast.Lt: operator.lt, ast.LtE: operator.le},
    **{ast.Gt: operator.gt, ast.GtE: operator.ge},
}
_CONVERSIONS = {ord("s"): str, ord("r"): repr, ord("a"): ascii}


@dataclasses.dataclass
class Once:
    """An iterator, whose items have all been worked out. It can only be read on the spot."""

    items: Column
    has_counted: bool = False  # in which case it must be read to its end


@dataclasses.dataclass
class Frame:
    """A call that is under way. `fixed` has those locals that are the same for every record."""

    source: Source
    fixed: dict[str, Any] = dataclasses.field(default_factory=dict)
    returned: list[tuple[Scope, Column | Once]] = dataclasses.field(default_factory=list)


class Expressions(ABC):
    def __init__(
        self, frame: Frame, task: TaskFunctions, operations: Operations, size: int
    ) -> None:
        self.doubted = np.zeros(size, bool)
        self.reasons: list[tuple[int, Refusal]] = []  # each with the number of rows that it marked
        self._frame, self._task, self._operations = frame, task, operations
        self._node: ast.AST = frame.source.tree
        self._counts = 0
        self._lazy_depth = 0  # how many generators are being worked out ahead of their time

    @abstractmethod
    def assign(self, target: ast.expr, value: Column | Once, scope: Scope) -> None: ...

    @abstractmethod
    def _call(self, node: ast.Call, scope: Scope) -> Column | Once: ...

    def doubt(self, scope: Scope, refusal: Refusal, mask: Vector | None = None) -> None:
        records = scope.records if mask is None else scope.records[mask]
        if len(records := records[~self.doubted[records]]):
            self.doubted[records] = True
            refusal.line = refusal.line or getattr(self._node, "lineno", 0)
            self.reasons.append((len(records), refusal.within(self._frame.source.code)))

    def apply(self, scope: Scope, function: Any, *given: Column, names: Any = ()) -> Column:
        result, bad = self._operations.apply(function, given, names)
        if bad is not None:
            if bad.all():
                raise Refusal("it raises an error, or gives NaN")
            self.doubt(scope, Refusal("it raises an error, or gives NaN"), bad)
        return result

    def truth(self, column: Column, scope: Scope) -> Vector:
        flags: Any = building.spelled_out(self.apply(scope, operator.truth, column))
        mask: Vector = flags.values
        return mask

    def split(self, test: ast.expr, scope: Scope) -> tuple[Scope | None, Scope | None]:
        """The rows for which the test is true, and those for which it is false."""
        match test:
            case ast.UnaryOp(ast.Not(), operand):
                return self.split(operand, scope)[::-1]
            case ast.BoolOp(op, values):
                goes_on, stopped = isinstance(op, ast.Or), []
                rest: Scope | None = scope
                for value in values:
                    if rest:
                        outcomes = self.split(value, rest)
                        rest = outcomes[goes_on]
                        stopped.append(outcomes[not goes_on])
                return (scopes.merged(stopped), rest)[:: 1 if goes_on else -1]  # type: ignore[return-value]
        mask = self.truth(self.value(test, scope), scope)
        return scope.where(mask), scope.where(~mask)

    def value(self, node: ast.expr, scope: Scope) -> Column:
        if isinstance(found := self.value_or_iterator(node, scope), Once):
            raise Refusal(f"the iterator {quoted(node)} is not read on the spot", node)
        return found

    def value_or_iterator(self, node: ast.expr, scope: Scope) -> Column | Once:
        size = scope.size
        match node:
            case ast.Constant(value):
                return Constant(value, size)
            case ast.Name(name):
                return self._variable(name, scope)
            case ast.NamedExpr(target, value):
                self.assign(target, found := self.value(value, scope), scope)
                return found
            case ast.Attribute(owner, name):
                return self._attribute(self.value(owner, scope), name, scope)
            case ast.Subscript(owner, where):
                return self.apply(scope, operator.getitem, *self._values([owner, where], scope))
            case ast.Slice(lower, upper, step):
                bounds = [each or ast.Constant(None) for each in (lower, upper, step)]
                return self.apply(scope, slice, *self._values(bounds, scope))
            case ast.UnaryOp(ast.Not(), operand):
                return Numbers(~self.truth(self.value(operand, scope), scope))
            case ast.UnaryOp(op, operand):
                return self.apply(scope, _OPERATORS[type(op)], self.value(operand, scope))
            case ast.BinOp(left, op, right):
                return self.operate(op, self.value(left, scope), self.value(right, scope), scope)
            case ast.Compare(left, [op], [right]):
                return self._compare(self.value(left, scope), op, right, scope)
            case ast.Compare() | ast.BoolOp() | ast.IfExp() if not _sets_variable(node):
                return self._choose(node, scope)
            case ast.JoinedStr(values) if values:
                pieces = self._values(values, scope)
                return self.apply(scope, text.concatenate, *pieces) if pieces[1:] else pieces[0]
            case ast.FormattedValue(value, conversion, spec):
                given = self._values([value, *filter(None, [spec])], scope)
                if conversion in _CONVERSIONS:
                    given[0] = self.apply(scope, _CONVERSIONS[conversion], given[0])
                return self.apply(scope, format, *given)
            case ast.Tuple(items) | ast.List(items):
                return _display(
                    tuple if isinstance(node, ast.Tuple) else list, self._values(items, scope), size
                )
            case ast.Dict(keys, values) if None not in keys and not _sets_variable(node):
                return self._dict(self._values(keys, scope), self._values(values, scope), scope)
            case ast.ListComp() | ast.SetComp() | ast.DictComp() | ast.GeneratorExp():
                return self._comprehension(node, scope)
            case ast.Call():
                return self._call(node, scope)
        raise Refusal(f"{quoted(node)} can't be done on columns", node)

    def operate(self, op: ast.operator, left: Column, right: Column, scope: Scope) -> Column:
        if type(op) not in _OPERATORS:
            raise Refusal("its operator can't be done on columns")
        return self.apply(scope, _OPERATORS[type(op)], left, right)

    def items(self, node: ast.expr, scope: Scope) -> tuple[Lists, Once | None]:
        """What a loop over the expression would get, and the iterator if it is one."""
        match node:
            case ast.Call(ast.Name() as name, [_] | [_, _] as given, []) if self._is_range(
                name, scope
            ):
                bounds = [building.spelled_out(each) for each in self._values(given, scope)]
                numbers = [b.values for b in bounds if isinstance(b, Numbers) and b.kind is int]
                if len(numbers) == len(bounds) and max(abs(n * 1.0).max() for n in numbers) < 1e18:
                    return containers.counting(*[0, *numbers][-2:]), None
                return self.as_lists(self.apply(scope, range, *bounds), scope), None
        found = self.value_or_iterator(node, scope)
        if isinstance(found, Once):
            return self.as_lists(found.items, scope), found
        return self.as_lists(found, scope), None

    def as_lists(self, column: Column, scope: Scope) -> Lists:
        if (lists := containers.as_lists(column)) is not None:
            return lists
        if isinstance(column, columns.Coded) and len(column.parts) > 1:
            pieces = []
            for rows, part, codes in column.branches():
                own = Scope(scope.level, scope.rows.take(rows), {})
                pieces.append((rows, self.as_lists(part.take(codes), own)))
            return building.joined_lists(pieces, scope.size)
        if column.kind not in (list, tuple, set, frozenset, dict, range):
            column = self.apply(scope, list, column)
        lists, bad = building.lists_of(column.objects())
        if bad is not None:
            self.doubt(scope, Refusal("it meets NaN"), bad)
        if lists.items.origins:
            lists.items.holding(column.origins)
        return lists

    def _is_range(self, name: ast.Name, scope: Scope) -> bool:
        return getattr(self.value(name, scope), "value", None) is range

    def _values(self, nodes: Any, scope: Scope) -> list[Column]:
        return [self.value(each, scope) for each in nodes]

    def _variable(self, name: str, scope: Scope) -> Column:
        frame = self._frame
        if name in scope.variables:
            return scope.variables[name].at(scope.rows)
        if frame.source.is_local(name) and name not in frame.fixed:
            raise Refusal(f"{name} may not have been set")
        is_fixed = frame.source.is_local(name)
        return _constant(frame.fixed[name] if is_fixed else frame.source.outer_value(name), scope)

    def _attribute(self, owner: Column, name: str, scope: Scope) -> Column:
        if not isinstance(owner, Constant):
            return self.apply(scope, Member(name, False), owner)
        try:
            return _constant(purity.attribute(owner.value, name), scope).holding(owner.origins)
        except AttributeError:
            raise Refusal(f"the attribute {name} is computed, or is missing") from None

    def _compare(self, left: Column, op: ast.cmpop, node: ast.expr, scope: Scope) -> Column:
        if isinstance(op, ast.In | ast.NotIn):
            if isinstance(node, ast.Set | ast.List):
                right = _display(tuple, self._values(node.elts, scope), scope.size)
                right = self.apply(scope, frozenset, right) if isinstance(node, ast.Set) else right
            else:
                right = self.value(node, scope)
            found = self.apply(scope, operator.contains, right, left)
        elif isinstance(op, ast.Is | ast.IsNot):
            right = self.value(node, scope)
            # Any other object's identity is an accident.
            if not isinstance(right, Constant) or right.kind not in (type(None), bool, type):
                raise Refusal("`is` compares with something other than None, a bool or a type")
            found = self.apply(scope, operator.is_, left, right)
        else:
            right = self.value(node, scope)
            found = self.apply(scope, _OPERATORS[type(op)], left, right)
        is_negated = isinstance(op, ast.NotIn | ast.IsNot)
        return Numbers(~self.truth(found, scope)) if is_negated else found

    def _choose(self, node: ast.Compare | ast.BoolOp | ast.IfExp, scope: Scope) -> Column | Once:
        """An expression of which some parts are evaluated only for some rows."""
        if isinstance(node, ast.IfExp):
            branches = zip(self.split(node.test, scope), (node.body, node.orelse), strict=True)
            values = [(rows, self.value(branch, rows)) for rows, branch in branches if rows]
            return scopes.gathered(scope.rows, values)
        if isinstance(node, ast.Compare):
            node = _as_conjunction(node)
        is_or, values, rest = isinstance(node.op, ast.Or), [], scope
        for each in node.values[:-1]:
            found = self.value_or_iterator(each, rest)
            if isinstance(found, Once):  # It is always true.
                if is_or and not values:
                    return found
                raise Refusal(f"the iterator {quoted(each)} is not read on the spot", each)
            stops = self.truth(found, rest) == is_or
            if stopped := rest.where(stops):
                values.append((stopped, found.take(np.flatnonzero(stops))))
            if not (going := rest.where(~stops)):
                return scopes.gathered(scope.rows, values)
            rest = going
        return scopes.gathered(scope.rows, [*values, (rest, self.value(node.values[-1], rest))])

    def _dict(self, keys: list[Column], values: list[Column], scope: Scope) -> Column:
        names = tuple(k.value for k in keys if isinstance(k, Constant) and k.kind is str)
        if len(set(names)) == len(keys):
            return Record.of(dict, values, scope.size, names)
        pairs = [Record.of(tuple, [k, v], scope.size) for k, v in zip(keys, values, strict=True)]
        return self.apply(scope, dict, Record.of(tuple, list(pairs), scope.size))

    def _comprehension(self, node: Any, scope: Scope) -> Column | Once:
        is_lazy, counts = isinstance(node, ast.GeneratorExp), self._counts
        element = ast.Tuple([node.key, node.value]) if isinstance(node, ast.DictComp) else node.elt
        self._lazy_depth += is_lazy
        try:
            self._generate(node.generators, element, scope, node)
        finally:
            self._lazy_depth -= is_lazy
        lists = self.produced(node, scope)
        if is_lazy:
            return Once(lists, self._counts != counts)
        kind = {ast.SetComp: set, ast.DictComp: dict}.get(type(node))
        return self.apply(scope, kind, lists) if kind else lists

    def _generate(self, loops: Any, element: ast.expr, scope: Scope, destination: object) -> None:
        if not loops:
            return scope.level.emit(destination, scope.rows, self.value(element, scope))
        lists, iterator = self.items(loops[0].iter, scope)
        self._counts += bool(iterator and iterator.has_counted)
        parents, items = lists.flattened()
        if len(parents):
            inner = scope.inner(parents)
            self.assign(loops[0].target, items, inner)
            kept: Scope | None = inner
            for condition in loops[0].ifs:
                kept = kept and self.split(condition, kept)[0]
            if kept:
                self._generate(loops[1:], element, kept, destination)
            scope.take_in(inner.level, parents)

    def produced(self, destination: object, scope: Scope) -> Lists:
        """A list for each row, of what has been emitted for this destination."""
        if not (emission := scope.level.take_emitted(destination)):
            return Lists.of(Constant(None, 0), np.zeros(scope.size, np.int64))
        rows = scopes.positions(scope.rows, emission.rows)
        return Lists.of(emission.values, np.bincount(rows, minlength=scope.size))


def _constant(value: Any, scope: Scope) -> Constant:
    if type(value) is float and value != value:
        raise Refusal("it meets NaN")
    return Constant(value, scope.size)


def _display(kind: type, fields: list[Column], size: int) -> Column:
    if kind is tuple and all(isinstance(each, Constant) for each in fields):
        value = tuple(each.value for each in fields)  # type: ignore[attr-defined]
        return Constant(value, size).holding(frozenset().union(*(f.origins for f in fields)))
    return Record.of(kind, fields, size)


@functools.lru_cache(1024)
def _sets_variable(node: ast.expr) -> bool:
    return any(isinstance(each, ast.NamedExpr) for each in ast.walk(node))


@functools.lru_cache(1024)
def _as_conjunction(node: ast.Compare) -> ast.BoolOp:
    """`a < b < c` as `a < (x := b) and x < c`, where no code can use the name of `x`."""
    parts, left = [], node.left
    for number, (op, right) in enumerate(zip(node.ops, node.comparators, strict=True)):
        name = ast.Name(f"{id(node)} {number}")
        kept = ast.NamedExpr(name, right) if right is not node.comparators[-1] else right
        parts.append(ast.Compare(left, [op], [kept]))
        left = name
    return ast.BoolOp(ast.And(), list(parts))
