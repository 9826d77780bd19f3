"""Checks that no record can change what a later one sees.

Records that are left to Python run after the rest of their batch has been evaluated, and may take
any branch. So every branch is screened, in helpers too. None may store anything, or call what isn't
known to be harmless. An expression is `Known` if it is the same for every record. Any other is
`None`, and can only be a plain value, because nothing else is let into one.
"""

import ast
import io
import re
import sys
from typing import Any, NamedTuple

from happy.optimizer.analysis import flow, patterns, purity
from happy.optimizer.analysis.loop import Loop, field_name
from happy.optimizer.analysis.source import Refusal, Source, has_python_code, quoted, source_of

_MOST_CALLS = 200
_DEEPEST_CALL = 8
_FRESH = (ast.Constant, ast.JoinedStr, ast.BinOp, ast.UnaryOp, ast.Compare, ast.List, ast.Tuple)
_HARMLESS = (
    *(*_FRESH, ast.Expr, ast.Return, ast.Pass, ast.Continue, ast.Break, ast.Assert, ast.For),
    *(ast.While, ast.Try, ast.BoolOp, ast.IfExp, ast.Dict, ast.Set, ast.Subscript, ast.Slice),
    *(ast.FormattedValue, ast.Starred, ast.Yield, ast.YieldFrom, ast.NamedExpr, ast.Assign),
    ast.comprehension,
)


class Known(NamedTuple):
    value: Any


class TaskFunctions(NamedTuple):
    """What a map can call on its task."""

    collect: Any
    count: Any
    steady: tuple[Any, ...]  # those whose result is the same throughout a split
    effects: tuple[Any, ...]  # those that only Python may call, and that change nothing in the job
    output: Any
    arguments: int  # how many `collect` takes

    def has(self, function: Any) -> bool:
        return function in (self.collect, self.count, self.output, *self.steady, *self.effects)


class Screening:
    """Raises `Refusal` unless the loop is safe. `variables` are those set before it."""

    def __init__(self, loop: Loop, variables: dict[str, Any], task: TaskFunctions) -> None:
        self.task = task
        self.fields: set[str] = set()  # the names that may be looked up in a JSON object
        self.has_slow_pattern = False  # one that only Python can match
        self.may_count_fractions = False
        self.reads_containers = False
        self.in_place: Refusal | None = None  # an operator that might change one of those
        self.calls = 0
        self._plain: dict[int, Any] = {}
        known = {n: Known(v) for n, v in variables.items() if n not in flow.assigned_in(loop.node)}
        _Function(self, loop.source, known, 0).screen([loop.node.target, *loop.node.body])
        if self.reads_containers and self.in_place:
            raise self.in_place

    def is_plain(self, value: Any) -> bool:
        if purity.is_scalar(type(value)) or id(value) in self._plain:
            return True
        if not purity.is_plain(value):
            return False
        self._plain[id(value)] = value
        items = value if type(value) in (tuple, frozenset) else [value]
        self.reads_containers |= not all(map(purity.is_scalar, set(map(type, items))))
        return True


class _Function:
    """The screening of one call."""

    def __init__(self, whole: Screening, source: Source, known: dict[str, Any], depth: int) -> None:
        self._whole, self._source, self._known, self._depth = whole, source, known, depth
        self._private: list[str] = []  # the variables of the comprehensions that are open
        self._assigned = flow.assignments(source.tree)

    def screen(self, nodes: list[Any]) -> None:
        try:
            self._data(*nodes)
        except Refusal as refusal:
            raise refusal.within(self._source.code) from None

    def _data(self, *nodes: ast.AST | None) -> None:
        """Screen nodes whose values may end up anywhere."""
        for node in filter(None, nodes):
            self._require_plain(self._visit(node), node)

    def _require_plain(self, known: Known | None, node: ast.AST) -> None:
        if known and not self._whole.is_plain(known.value):
            kind = type(known.value).__name__
            raise Refusal(f"{quoted(node)} ({kind}) is not plain data, such as text or dicts", node)

    def _visit(self, node: ast.AST) -> Known | None:
        if (name := field_name(node)) is not None:
            self._whole.fields.add(name)
        match node:
            case ast.Compare(ast.Constant(str(sought)), [ast.In() | ast.NotIn()]):
                self._whole.fields.add(sought)
        match node:
            case ast.Constant(value):
                return Known(value)
            case ast.Name(name, ast.Load()):
                if name in self._private:
                    return None
                if self._source.is_local(name):
                    return self._known.get(name)
                return Known(self._source.outer_value(name, node))
            case ast.Name(_, ast.Store()) | ast.operator() | ast.unaryop() | ast.cmpop():
                pass
            case ast.boolop() | ast.expr_context():
                pass
            case ast.Attribute(_, _, ast.Store()) | ast.Subscript(_, _, ast.Store()):
                raise Refusal(f"it stores into {quoted(node)}", node)
            case ast.Attribute():
                return self._attribute(node)
            case ast.Call():
                self._call(node)
            case ast.Assign([ast.Name(name)], value) if self._is_set_once(name):
                self._known[name] = self._visit(value)
            case ast.AnnAssign(target, _, value):
                self._data(target, value)
            case ast.AugAssign(target, _, value):
                self._data(target, value)
                self._note_in_place(node, getattr(target, "id", ""))
            case ast.If(test, body, orelse) | ast.IfExp(test, body, orelse):
                truth = self._truth(test)
                for branch, is_taken in ((body, truth is not False), (orelse, truth is not True)):
                    if is_taken:
                        self._data(*(branch if isinstance(branch, list) else [branch]))
            case ast.Compare(left, [ast.Is() | ast.IsNot()], [right]):
                self._visit(left)
                self._visit(right)
            case ast.ExceptHandler(_, _, body):
                self._data(*body)
            case ast.Raise(error, cause):
                self._data(cause, None if self._is_error_class(error) else error)
            case ast.ListComp() | ast.SetComp() | ast.DictComp() | ast.GeneratorExp():
                self._comprehension(node)
            case _ if isinstance(node, _HARMLESS):
                self._data(*ast.iter_child_nodes(node))
            case _:
                raise Refusal(f"{quoted(node)} can't be done on columns", node)
        return None

    def _is_set_once(self, name: str) -> bool:
        is_parameter = any(getattr(n, "arg", "") == name for n in flow.walk(self._source.tree.args))
        return self._assigned.count(name) == 1 and not is_parameter

    def _truth(self, test: ast.expr) -> bool | None:
        """The outcome of a test, if it is the same for every record."""
        match test:
            case ast.UnaryOp(ast.Not(), operand):
                return None if (truth := self._truth(operand)) is None else not truth
            case ast.Compare(left, [ast.Is() | ast.IsNot() as op], [ast.Constant(None)]):
                known = self._visit(left)
                return known and (known.value is None) == isinstance(op, ast.Is)
        if (known := self._visit(test)) and has_python_code(known.value):
            return True
        self._require_plain(known, test)
        return known and bool(known.value)

    def _note_in_place(self, node: ast.AugAssign, name: str) -> None:
        """`items += more` changes a list, which may be one that other records read."""
        fresh = 0
        for each in flow.walk(self._source.tree):
            match each:
                case ast.AugAssign(ast.Name(target)):
                    fresh += target == name
                case ast.Assign(targets, value) if isinstance(value, _FRESH) or _converts(value):
                    fresh += sum(getattr(target, "id", "") == name for target in targets)
        if fresh < self._assigned.count(name) or name in self._known:
            reason = f"{quoted(node)} may change a container that other records read"
            self._whole.in_place = Refusal(reason, node).within(self._source.code)

    def _comprehension(self, node: Any) -> None:
        if any(isinstance(each, ast.NamedExpr) for each in flow.walk(node)):
            raise Refusal("a comprehension sets a variable with :=", node)
        outer = list(self._private)
        for each in node.generators:
            self._data(each.iter)
            self._private += flow.assignments(each.target)
            self._data(each.target, *each.ifs)
        self._data(*([node.key, node.value] if isinstance(node, ast.DictComp) else [node.elt]))
        self._private = outer

    def _attribute(self, node: ast.Attribute) -> Known | None:
        owner = self._visit(node.value)
        if owner is None and purity.is_pure_attribute(node.attr):
            return None
        if owner is None:
            raise Refusal(f"{quoted(node)} may change its object, or tell the time", node)
        try:
            return Known(purity.attribute(owner.value, node.attr))
        except AttributeError:
            raise Refusal(f"{quoted(node)} is computed, or is missing", node) from None

    def _is_error_class(self, node: ast.expr | None) -> bool:
        known = self._visit(node) if isinstance(node, ast.Name | ast.Attribute) else None
        return bool(known and _is_error(known.value))

    def _call(self, node: ast.Call) -> None:
        arguments = [*node.args, *(each.value for each in node.keywords)]
        match node.func:
            case ast.Attribute(ast.Call(output, folder, []), "collect"):
                if (known := self._visit(output)) and known.value == self._whole.task.output:
                    return self._data(*folder, *arguments)
        known = self._visit(node.func)
        if known is None and not isinstance(node.func, ast.Attribute):
            raise Refusal(f"it can't be told what {quoted(node.func)} calls", node)
        function, task = known and known.value, self._whole.task
        method, bound = purity.unbound(function)
        if known is None or purity.is_pure(method):
            if getattr(method, "__name__", "") in ("match", "search", "fullmatch", "sub"):
                self._whole.has_slow_pattern |= not self._is_plain_pattern(method, bound, node)
            self._require_plain(Known(bound), node.func)
            for argument in arguments:
                self._argument(argument)
        elif self._writes_elsewhere(function):
            self._data(*node.args, *(each.value for each in node.keywords if each.arg != "file"))
            for each in (each.value for each in node.keywords if each.arg == "file"):
                if not ((file := self._visit(each)) and _is_console(file.value)):
                    raise Refusal("it prints to a file", node)
        elif function is task.count:
            self._data(*arguments)
            self._whole.may_count_fractions |= not all(map(self._is_whole, arguments[1:]))
        elif (
            function is task.collect
            or _is_error(function)
            or (type(function) is type and purity.is_record(function))
        ):
            self._data(*arguments)
        elif has_python_code(function) and function not in task.steady:
            self._follow(function, node)
        elif not has_python_code(function):
            raise Refusal(f"{quoted(node.func)} is not known to be free of effects", node)

    def _is_plain_pattern(self, method: Any, bound: tuple[Any, ...], node: ast.Call) -> bool:
        known = Known(*bound) if bound else self._visit(node.args[0]) if node.args else None
        try:
            pattern = re.compile(known and known.value)  # type: ignore[type-var]
        except (re.error, TypeError):
            return False
        return method.__name__ != "sub" and patterns.steps_of(pattern) is not None

    def _is_whole(self, node: ast.expr) -> bool:
        known = self._visit(node.func if isinstance(node, ast.Call) else node)
        return bool(known and (type(known.value) is int or known.value in (int, len)))

    def _writes_elsewhere(self, function: Any) -> bool:
        if function is print or purity.log_state(function) is not None:
            return True
        if has_python_code(function) and function in self._whole.task.effects:
            return True
        is_write = getattr(function, "__name__", "") in ("write", "flush")
        return is_write and _is_console(getattr(function, "__self__", None))

    def _argument(self, node: ast.expr) -> None:
        """An argument of a pure function may be another, such as `int` in `map(int, cells)`."""
        for each in node.elts if isinstance(node, ast.Tuple) else [node]:
            known = self._visit(each)
            function, bound = purity.unbound(known and known.value)
            self._require_plain(Known(bound) if purity.is_pure(function) else known, each)

    def _follow(self, function: Any, node: ast.Call) -> None:
        self._whole.calls += 1
        if self._depth >= _DEEPEST_CALL or self._whole.calls > _MOST_CALLS:
            raise Refusal("its helpers call themselves, or too many others", node)
        if any(isinstance(n, ast.Starred) for n in node.args) or not all(
            each.arg for each in node.keywords
        ):
            raise Refusal("a helper is called with * or ** arguments", node)
        arguments = list(map(self._visit, node.args))
        keywords = {str(each.arg): self._visit(each.value) for each in node.keywords}
        try:
            source = source_of(function)
            known = source.parameters(arguments, keywords, Known)
        except Refusal as refusal:
            raise Refusal(refusal.reason, node) from None
        if any(isinstance(each, ast.Global | ast.Nonlocal) for each in flow.walk(source.tree)):
            raise Refusal(f"{quoted(node.func)} sets a global or nonlocal variable", node)
        for name in known.keys() & flow.assignments(source.tree):
            self._require_plain(known[name], node)
            known[name] = None
        _Function(self._whole, source, known, self._depth + 1).screen(source.tree.body)


def _converts(node: ast.expr) -> bool:
    """Whether it is a call of a kind that gives a number or a string."""
    match node:
        case ast.Call(ast.Name(name)):
            return name in ("int", "float", "len", "str", "round", "abs")
        case ast.Call(ast.Attribute(_, name)):
            return name in ("count", "find", "index", "lower", "upper", "strip", "join")
    return False


def _is_error(value: Any) -> bool:
    """Whether it is a class of error that runs no code of the user's when one is made."""
    if not (isinstance(value, type) and issubclass(value, BaseException)):
        return False
    return not any(has_python_code(each) for kind in value.__mro__ for each in vars(kind).values())


def _is_console(value: Any) -> bool:
    return isinstance(value, io.TextIOBase) and (value is sys.stderr or value is sys.stdout)
