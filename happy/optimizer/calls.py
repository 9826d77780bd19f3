"""Evaluates calls: of pure functions, of the task's own, and of the user's helpers."""

import ast
import functools
import operator
from abc import abstractmethod
from collections import Counter
from typing import Any

from happy.optimizer.analysis import purity
from happy.optimizer.analysis.source import Refusal, has_python_code, quoted
from happy.optimizer.columns import Column, Constant, Lists, Record
from happy.optimizer.expressions import Expressions, Once
from happy.optimizer.kernels import constant, containers
from happy.optimizer.operations import Member
from happy.optimizer.scopes import Scope
from happy.state import annotations

# These do the same with a list as with an iterator, as their one argument or a method's first.
_CONSUMERS = (sum, min, max, sorted, list, tuple, set, frozenset, any, all, Counter, str.join)

PAIRS, COUNTS = "pairs", "counts"


class Calls(Expressions):
    @abstractmethod
    def _follow(self, function: Any, given: list[Column], names: Any, scope: Scope) -> Any: ...

    def _call(self, node: ast.Call, scope: Scope) -> Column | Once:
        names = tuple(each.arg for each in node.keywords)
        if None in names:
            raise Refusal("a call has ** arguments", node)
        function, bound = self._callee(node.func, scope)
        found = [self.value_or_iterator(each, scope) for each in node.args]
        found = [*bound, *found, *(self.value(each.value, scope) for each in node.keywords)]
        name = getattr(function, "name", None) or getattr(function, "__name__", "")
        if not (isinstance(function, Member) or purity.is_pure(function)):
            return self._call_other(function, _not_iterators(found), names, scope, node)
        if function is next and not names and isinstance(found[0], Once) and len(found) == 1:
            return self.apply(scope, operator.getitem, _unread(found[0]), Constant(0, scope.size))
        count = len(found) - len(names)
        is_join = name == "join" and count == 2
        if name in purity.GIVE_ITERATORS and name not in ("reversed", "finditer"):
            found = [_unread(each) if isinstance(each, Once) else each for each in found]
        elif (is_join or (count == 1 and function in (*_CONSUMERS, dict))) and isinstance(
            last := found[count - 1], Once
        ):
            found[count - 1] = _unread(last)
        given = _not_iterators(found)
        if function is str.format and given and constant(given[0], str) == "":  # a log that is off
            return Constant("", scope.size)
        if not given:
            given, function = [Constant(function, scope.size)], operator.call
        if function is map and len(given) == 2 and (lists := containers.as_lists(given[1])):
            return Once(self._mapped(given[0], lists, scope))
        result = self.apply(scope, function, *given, names=names)
        return Once(result) if name in purity.GIVE_ITERATORS else result

    def _mapped(self, function: Column, lists: Lists, scope: Scope) -> Column:
        method, bound = purity.unbound(getattr(function, "value", None))
        parents, items = lists.flattened()
        name = getattr(method, "__name__", "")
        if not purity.is_pure(method) or name in purity.GIVE_ITERATORS or not len(parents):
            return self.apply(scope, map, function, lists)
        given = [*(Constant(each, len(items)) for each in bound), items]
        return Lists.of(self.apply(scope.inner(parents), method, *given), lists.lengths)

    def _callee(self, node: ast.expr, scope: Scope) -> tuple[Any, list[Column]]:
        """What is called, and any object that it is a method of."""
        if isinstance(node, ast.Attribute):
            owner = self.value(node.value, scope)
            if not isinstance(owner, Constant) or owner.origins:
                return Member(node.attr, True), [owner]
            found = self._attribute(owner, node.attr, scope)
        else:
            found = self.value(node, scope)
        if not isinstance(found, Constant):
            raise Refusal(f"it can't be told what {quoted(node)} calls", node)
        function, bound = purity.unbound(found.value)
        return function, [Constant(each, scope.size) for each in bound]

    def _call_other(
        self, function: Any, given: list[Column], names: Any, scope: Scope, node: ast.Call
    ) -> Column | Once:
        task, nothing = self._task, Constant(None, scope.size)
        if function is task.collect and not names and not self._lazy_depth:
            self.collect(given, scope)
        elif function is task.count and not names and len(given) in (1, 2):
            name, amount = [*given, Constant(1, scope.size)][:2]
            if name.kind is not str or amount.kind is not int:
                raise Refusal("a counter's name isn't text, or its amount isn't an integer")
            self._counts += 1
            scope.level.emit(COUNTS, scope.rows, Record(tuple, [name, amount], scope.size))
        elif (is_on := purity.log_state(function)) is not None:
            if is_on or not given or names:
                raise Refusal("it writes to a log", node)
        elif type(function) is type and purity.is_record(function):
            return _instances(function, given, names, scope.size)
        elif has_python_code(function) and function in task.steady and not given:
            return Constant(function(), scope.size).holding(frozenset([object()]))
        elif has_python_code(function) and not task.has(function):
            return self._follow(function, given, names, scope)  # type: ignore[no-any-return]
        else:
            raise Refusal(f"{quoted(node.func)} must be called by Python", node)
        return nothing

    def collect(self, parts: list[Column], scope: Scope) -> None:
        if len(parts) != self._task.arguments:
            raise Refusal("it collects the wrong number of items")
        scope.level.emit(PAIRS, scope.rows, Record(tuple, parts, scope.size))


def _instances(kind: Any, given: list[Column], names: tuple[str, ...], size: int) -> Column:
    count = len(given) - len(names)
    try:
        call = _signature(kind).bind(*given[:count], **dict(zip(names, given[count:], strict=True)))
    except TypeError:
        raise Refusal(f"the arguments don't fit {kind.__name__}") from None
    call.apply_defaults()
    order = kind._fields if issubclass(kind, tuple) else tuple(kind.__dataclass_fields__)
    found = [call.arguments[name] for name in order]
    if not purity.is_plain(*(each for each in found if not isinstance(each, Column))):
        raise Refusal(f"{kind.__name__} has a default that is not plain data")
    fields = [each if isinstance(each, Column) else Constant(each, size) for each in found]
    return Record.of(kind, fields, size, order)


@functools.cache
def _signature(kind: type) -> Any:
    return annotations.signature(kind)


def _unread(iterator: Once) -> Column:
    if iterator.has_counted:
        raise Refusal("a generator counts, and may not be read to its end")
    return iterator.items


def _not_iterators(found: list[Column | Once]) -> list[Column]:
    given = [each for each in found if isinstance(each, Column)]
    if len(given) < len(found):
        raise Refusal("an iterator is passed on, and not read on the spot")
    return given
