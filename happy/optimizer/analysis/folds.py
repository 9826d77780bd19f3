"""Finds whether `reduce` or `combine` needs no more of its values than a sum, a count or extremes.

Every use of `values` must be one that is known here. The rest of the method is not looked at, since
it runs as it was written.
"""

import ast
import dis
import functools
import heapq
import operator
import sys
from typing import Any, NamedTuple

from happy.optimizer.analysis import flow, purity
from happy.optimizer.analysis.loop import READ_ANY_VARIABLE
from happy.optimizer.analysis.source import Refusal, Source, has_python_code, quoted, source_of

# The way to a part of a value: `(1, "a")` is `value[1]["a"]`.
Path = tuple[int | str, ...]

EVERY_FIELD = -1 << 32
_DEEPEST_CALL = 4
_UNKNOWN: Any = object()


class Extreme(NamedTuple):
    path: Path
    is_largest: bool
    count: int  # type: ignore[assignment]


class Fold:
    """All that a method can tell about its values."""

    def __init__(self) -> None:
        self.sums: set[Path] = set()
        self.extremes: set[Extreme] = set()
        self.parts: set[Path] = set()  # which are read, and so must be there
        self.converted: set[Path] = set()  # by `int` or `float`, which must not raise
        self.needs_count = self.adds_to_float = False

    def __str__(self) -> str:
        needs = [f"the sum{_of(path)}" for path in self.sums] + ["the count"] * self.needs_count
        for path, is_largest, count in self.extremes:
            needs.append(f"the {count} {'largest' if is_largest else 'smallest'}{_of(path)}")
        return ", ".join(sorted(needs)).replace(" 1 ", " ") or "none of them"


def _of(path: Path) -> str:
    steps = ("[...]" if step == EVERY_FIELD else f"[{step!r}]" for step in path)
    return f" of value{''.join(steps)}" if path else ""


class _View(NamedTuple):
    """What an expression has of the values: a part of each, or a constant if `path` is `None`."""

    path: Path | None = ()
    order: Extreme | None = None  # what comes first, if they have been sorted


def find(method: Any) -> Fold:
    """Raises `Refusal` if the method may need all of its values."""
    fold, source = Fold(), source_of(method)
    try:
        parameters = source.parameters([_UNKNOWN, _View(), _UNKNOWN], {}, lambda value: value)
    except Refusal as refusal:
        raise refusal.within(source.code) from None
    _Uses(fold, source, parameters, 0).check()
    return fold


def addition(node: ast.stmt) -> tuple[str, ast.expr] | None:
    """The variable and the term in `total += term`, or in `total = total + term`."""
    match node:
        case ast.AugAssign(ast.Name(total), ast.Add(), term):
            return total, term
        case ast.Assign([ast.Name(total)], ast.BinOp(ast.Name(same), ast.Add(), term)):
            return (total, term) if same == total else None
    return None


class _Uses:
    """The uses of the values in one function."""

    def __init__(self, fold: Fold, source: Source, parameters: dict[str, Any], depth: int) -> None:
        self._fold, self._source, self._parameters, self._depth = fold, source, parameters, depth
        tree = source.tree
        self._parent = {c: node for node in flow.walk(tree) for c in ast.iter_child_nodes(node)}
        self._assigned = flow.assignments(tree)
        self._views: dict[str, _View] = {}

    def check(self) -> None:
        try:
            for name in flow.names(ast.Load, *self._source.tree.body):
                if name.id in READ_ANY_VARIABLE and not self._source.is_local(name.id):
                    raise Refusal(f"{name.id}() can read any variable", name)
            for parameter, value in self._parameters.items():
                if isinstance(value, _View):
                    self._variable(parameter, value)
        except Refusal as refusal:
            raise refusal.within(self._source.code) from None

    def _variable(self, name: str, view: _View) -> None:
        self._views[name] = view
        for node in flow.walk(*self._source.tree.body):
            if isinstance(node, ast.AugAssign) and getattr(node.target, "id", "") == name:
                raise Refusal(f"{quoted(node)} may need every value", node)
            if isinstance(node, ast.Name) and node.id == name and isinstance(node.ctx, ast.Load):
                self._use(node, view)

    def _use(self, node: ast.expr, view: _View) -> None:
        match parent := self._parent[node]:
            case ast.Call() if node in parent.args and self._is_call_known(parent, node, view):
                return
            case ast.Assign([ast.Name(name)]) if self._source.is_local(name):
                if name not in self._views:
                    return self._variable(name, view)
                if self._views[name] == view:
                    return
            case ast.comprehension(target, items, []) if items is node and view.path is not None:
                made = self._parent[parent]
                if isinstance(made, ast.ListComp | ast.GeneratorExp) and len(made.generators) == 1:
                    return self._use(made, _View(self._term(made.elt, self._bind(target, view))))
            case ast.For(_, items, _, []) if items is node and view.path is not None:
                return self._loop(parent, view)
            case ast.Subscript(items, where) if items is node and view.order:
                if isinstance(parent.ctx, ast.Load) and (end := self._end(where)):
                    is_largest = view.order.is_largest == (end > 0)
                    return self._fold.extremes.add(Extreme(view.order.path, is_largest, abs(end)))
            case ast.Starred() if view.path is not None and self._sums_each_field(parent):
                return self._fold.sums.add((*view.path, EVERY_FIELD))
            case ast.If(test) | ast.IfExp(test) | ast.UnaryOp(ast.Not(), test) if test is node:
                return
        shown = parent.iter if isinstance(parent, ast.comprehension) else parent
        raise Refusal(f"{quoted(shown)} may need every value", node)

    def _is_call_known(self, call: ast.Call, node: ast.expr, view: _View) -> bool:
        function, fold = self._resolved(call.func), self._fold
        others = [self._resolved(each) for each in call.args if each is not node]
        named = {each.arg: each.value for each in call.keywords}
        is_alone, is_last = not others, node is call.args[-1] and len(others) == 1
        is_mean = function is getattr(sys.modules.get("statistics"), "mean", None)
        adds = function is functools.reduce and is_last and others[0] is operator.add
        if not callable(function):
            return False
        if function in (list, tuple) and is_alone and not named:
            self._use(call, view)
        elif function is len or (function is sum and view.path is None and is_alone and not named):
            fold.needs_count = True
        elif view.path is None:
            return False
        elif ((function is sum or is_mean) and is_alone and not named) or adds:
            fold.sums.add(view.path)
            fold.needs_count |= is_mean
        elif function is map and is_last and others[0] in (int, float):
            fold.adds_to_float |= others[0] is float
            fold.converted.add(view.path)
            self._use(call, _View(view.path))
        elif function in (max, min) and is_alone and not view.order:
            fold.extremes.add(self._order(named.get("key"), view.path, function is max, 1))
        elif function in (heapq.nlargest, heapq.nsmallest) and is_last and _is_count(others[0]):
            is_largest = function is heapq.nlargest
            fold.extremes.add(self._order(named.get("key"), view.path, is_largest, others[0]))
        elif function is sorted and is_alone and None not in named:
            reverse = self._resolved(named.get("reverse", ast.Constant(False)))
            if type(reverse) is not bool:
                return False
            order = self._order(named.get("key"), view.path, reverse, 1)
            before = len(fold.extremes)
            self._use(call, _View(view.path, order))
            if len(fold.extremes) == before:  # The values must be fit to be sorted all the same.
                fold.extremes.add(order)
        elif has_python_code(function) and self._depth < _DEEPEST_CALL and None not in named:
            if any(isinstance(each, ast.Starred) for each in call.args):
                return False
            given = [view if each is node else self._resolved(each) for each in call.args]
            keywords = {str(name): self._resolved(each) for name, each in named.items()}
            source = source_of(function)
            parameters = source.parameters(given, keywords, lambda value: value)
            _Uses(fold, source, parameters, self._depth + 1).check()
        else:
            return False
        return None not in named

    def _sums_each_field(self, star: ast.Starred) -> bool:
        """Whether it is in `map(sum, zip(*values))` or `[sum(each) for each in zip(*values)]`."""
        call = self._parent[star]
        if not (isinstance(call, ast.Call) and call.args == [star] and self._calls(call, zip)):
            return False
        match outer := self._parent[call]:
            case ast.Call(_, [function, _]):
                return self._calls(outer, map) and self._resolved(function) is sum
            case ast.comprehension(ast.Name(name), _, []):
                made: Any = self._parent[outer]
                match getattr(made, "elt", None):
                    case ast.Call(_, [ast.Name(same)]) if len(made.generators) == 1:
                        return same == name and self._calls(made.elt, sum)
        return False

    def _calls(self, call: ast.Call, function: Any) -> bool:
        return self._resolved(call.func) is function and not call.keywords

    def _order(self, key: ast.expr | None, path: Path, is_largest: bool, count: int) -> Extreme:
        found: Path | None = path
        match key:
            case None:
                pass
            case ast.Lambda(ast.arguments([], [only], None, [], _, None, []), body):
                if isinstance(body, ast.UnaryOp) and isinstance(body.op, ast.USub):
                    body, is_largest = body.operand, not is_largest
                found = self._term(body, {only.arg: path}, may_convert=False)
            case ast.Call(_, [ast.Constant(int(step) | str(step))]) if self._calls(
                key, operator.itemgetter
            ):
                found = (*path, step)
            case _:
                found = None
        if found is None:
            raise Refusal("it orders the values by something other than a part of each", key)
        self._fold.parts.add(found)
        return Extreme(found, is_largest, count)

    def _end(self, where: ast.expr) -> int | None:
        """How many items a subscript may reach from the start or, if negative, from the end."""
        match where:
            case ast.Slice(None | ast.Constant(0), ast.expr() as stop, None):
                return count if _is_count(count := self._resolved(stop)) else None
            case ast.Slice(ast.expr() as start, None, None):
                return count if type(count := self._resolved(start)) is int and count < 0 else None
        return index + (index >= 0) if type(index := self._resolved(where)) is int else None

    def _bind(self, target: ast.expr, view: _View) -> dict[str, Path]:
        """The part of a value that each of a loop's variables has."""
        path = view.path or ()
        names = [getattr(each, "id", None) for each in getattr(target, "elts", [target])]
        if None in names:
            raise Refusal(f"{quoted(target)} takes values apart in an unknown way", target)
        paths = [path] if isinstance(target, ast.Name) else [(*path, n) for n in range(len(names))]
        self._fold.parts.update(paths)
        return dict(zip(map(str, names), paths, strict=True))

    def _term(
        self, node: ast.expr, paths: dict[str, Path], may_convert: bool = True
    ) -> Path | None:
        """The part of a value that the expression gives, or `None` for a whole number."""
        match node:
            case ast.Constant(int() as number) if type(number) is int:
                return None
            case ast.Name(name) if name in paths:
                return paths[name]
            case ast.Subscript(owner, ast.Constant(int(step) | str(step))):
                if (path := self._term(owner, paths, may_convert=False)) is not None:
                    self._fold.parts.add((*path, step))
                    return (*path, step)
            case ast.Call(_, [given]) if may_convert and (
                self._calls(node, int) or self._calls(node, float)
            ):
                self._fold.adds_to_float |= self._calls(node, float)
                if (path := self._term(given, paths, may_convert=False)) is not None:
                    self._fold.converted.add(path)
                    return path
        raise Refusal(f"{quoted(node)} is not simply a value, or a part of one", node)

    def _loop(self, loop: ast.For, view: _View) -> None:
        paths, tree = self._bind(loop.target, view), self._source.tree
        inside, changed = set(flow.walk(loop)), flow.assignments(*loop.body)
        outside = {each.id for each in flow.names(ast.Load, tree) if each not in inside}
        node: ast.AST = loop
        while (node := self._parent[node]) is not tree:
            if not isinstance(node, ast.If | ast.Try | ast.With):
                raise Refusal("its loop over the values is inside another, or a function", loop)
        is_own = len(set(changed)) == len(changed) and all(map(self._source.is_local, changed))
        if view.order or not is_own or paths.keys() & {*outside, *changed}:
            raise Refusal("its loop over the values is not one that only adds or compares", loop)
        for statement in loop.body:
            if added := addition(statement):
                self._check_start(added[0], loop)
                if (path := self._term(added[1], paths)) is None:
                    self._fold.needs_count = True
                else:
                    self._fold.sums.add(path)
            elif not isinstance(statement, ast.Pass):
                self._fold.extremes.add(self._best(statement, paths))

    def _check_start(self, total: str, loop: ast.For) -> None:
        """A sum is exact only if it starts from a whole number."""
        stores = [n for n in flow.names(ast.Store, self._source.tree) if n.id == total]
        starts = [name for name in stores if name.lineno < loop.lineno]
        is_whole = bool(starts) and total not in self._parameters
        for name in starts:
            parent = self._parent[name]
            start = self._parent[parent] if isinstance(parent, ast.Tuple) else parent
            given = getattr(start, "value", None) if type(start) is not ast.AugAssign else None
            for each in given.elts if isinstance(given, ast.Tuple) else [given]:
                number = each.value if isinstance(each, ast.Constant) else None
                is_whole &= (
                    isinstance(number, int | float) and 0 <= number < 1 << 20 and number % 1 == 0
                )
                self._fold.adds_to_float |= type(number) is float
        unseen = ast.Nonlocal | ast.Import | ast.ImportFrom | ast.Match  # These set names too.
        if not is_whole or any(
            _may_set(each, total) for each in self._parent if isinstance(each, unseen)
        ):
            raise Refusal(f"{total} may not start as a whole number", loop)

    def _best(self, node: ast.stmt, paths: dict[str, Path]) -> Extreme:
        """The extreme that a statement keeps, as `best = max(best, value)` does."""
        match node:
            case ast.Assign([ast.Name(best)], ast.Call(_, [one, other]) as call):
                terms = [each for each in (one, other) if getattr(each, "id", "") != best]
                if len(terms) == 1 and (self._calls(call, max) or self._calls(call, min)):
                    path = self._term(terms[0], paths, may_convert=False)
                    return Extreme(path or (), self._calls(call, max), 1)
            case ast.If(test, body, []):
                is_either = isinstance(test, ast.BoolOp) and isinstance(test.op, ast.Or)
                *unset, last = test.values if is_either else [test]  # type: ignore[attr-defined]
                match last:
                    case ast.Compare(term, [op], [ast.Name(best)]):
                        path = self._term(term, paths, may_convert=False)
                        is_kept = path is not None and self._kept(body, paths).get(best) == path
                        is_plain = all(ast.unparse(each) == f"{best} is None" for each in unset)
                        if (
                            is_kept
                            and is_plain
                            and isinstance(op, ast.Gt | ast.GtE | ast.Lt | ast.LtE)
                        ):
                            return Extreme(path or (), isinstance(op, ast.Gt | ast.GtE), 1)
        raise Refusal(f"{quoted(node)} may need every value", node)

    def _kept(self, body: list[ast.stmt], paths: dict[str, Path]) -> dict[str, Path | None]:
        """The part of a value that the statements put in each variable."""
        kept = {}
        for node in body:
            if not isinstance(node, ast.Assign) or len(node.targets) != 1:
                raise Refusal(f"{quoted(node)} may need every value", node)
            target, value = node.targets[0], node.value
            are_tuples = isinstance(target, ast.Tuple) and isinstance(value, ast.Tuple)
            names, terms = (each.elts if are_tuples else [each] for each in (target, value))  # type: ignore[attr-defined]
            for name, term in zip(names, terms, strict=False):
                if not isinstance(name, ast.Name):
                    raise Refusal(f"{quoted(node)} may need every value", node)
                kept[name.id] = self._term(term, paths, may_convert=False)
        return kept

    def _resolved(self, node: ast.expr) -> Any:
        """The value of a constant, a name or an attribute, if it is known before the call."""
        match node:
            case ast.Constant(value):
                return value
            case ast.UnaryOp(ast.USub(), operand) if type(n := self._resolved(operand)) is int:
                return -n
            case ast.Name(name) if not self._source.is_local(name) and not self._is_hidden(name):
                return self._source.outer_value(name, node)
            case ast.Name(name) if name not in self._assigned and not self._is_hidden(name):
                found = self._parameters.get(name, _UNKNOWN)
                return _UNKNOWN if isinstance(found, _View) else found
            case ast.Attribute(owner, name) if (found := self._resolved(owner)) is not _UNKNOWN:
                stores = (n for n in self._parent if isinstance(getattr(n, "ctx", 0), ast.Store))
                if all(getattr(each, "attr", "") != name for each in stores):
                    try:
                        value = purity.attribute(found, name)
                        return value if callable(value) or _is_steady(found, name) else _UNKNOWN
                    except AttributeError:
                        pass
        return _UNKNOWN

    def _is_hidden(self, name: str) -> bool:
        """Whether the name may be set in the function, or be an inner function's own."""
        own = set(flow.walk(self._source.tree.args))
        return any(
            (isinstance(n, ast.Name) and n.id == name and isinstance(n.ctx, ast.Store))
            or (isinstance(n, ast.arg) and n.arg == name and n not in own)
            for n in self._parent
        )


def _may_set(node: ast.AST, name: str) -> bool:
    return isinstance(node, ast.Match) or name in ast.unparse(node).replace(",", " ").split()


def _is_steady(owner: Any, name: str) -> bool:
    """Whether none of the object's methods sets the attribute, other than its constructor."""
    methods = (each for kind in type(owner).__mro__ for each in vars(kind).values())
    codes = (m.__code__ for m in methods if has_python_code(m) and m.__name__ != "__init__")
    steps = (step for code in codes if name in code.co_names for step in dis.get_instructions(code))
    return not any(step.opname == "STORE_ATTR" and step.argval == name for step in steps)


def _is_count(value: Any) -> bool:
    return type(value) is int and value > 0
