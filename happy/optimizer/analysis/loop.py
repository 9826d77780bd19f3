"""Finds the loop over `records` in `map`, and checks that no variable outlives a record."""

import ast
from typing import Any, NamedTuple

from happy.optimizer.analysis import flow
from happy.optimizer.analysis.source import Refusal, Source, quoted, source_of

READ_ANY_VARIABLE = frozenset({"locals", "vars", "eval", "exec", "dir", "breakpoint"})


class Loop(NamedTuple):
    """The one `for` over a map's records."""

    source: Source
    node: ast.For

    def is_at(self, line: int) -> bool:
        """Whether a frame that is at this line asks for a record on the loop's behalf."""
        return self.node.lineno <= line <= (self.node.iter.end_lineno or 0)

    def varying(self) -> frozenset[str]:
        """The variables that differ between records, or between calls of the method."""
        return flow.assigned_in(self.node) | {getattr(self.node.iter, "id", "")}

    def is_whole_method(self) -> bool:
        """Whether the rest of the method does no more than give names to what is there already."""
        idle = (ast.Assign, ast.Expr, ast.Name, ast.Attribute, ast.Tuple, ast.Constant)
        others = flow.walk(*(each for each in self.source.tree.body if each is not self.node))
        return not self.node.orelse and all(
            isinstance(each, (*idle, ast.expr_context))
            and not (isinstance(each, ast.Attribute) and isinstance(each.ctx, ast.Store))
            for each in others
        )

    def fields_read(self) -> frozenset[str] | None:
        """The names in `row["name"]` and `row.get("name")`, if a row has no other use."""
        match self.node.target:
            case ast.Tuple([_, ast.Name(row)]):
                tree = self.source.tree
                found = [
                    name for each in flow.walk(tree) if (name := field_name(each, row)) is not None
                ]
                uses = [each for each in flow.names(ast.Load, tree) if each.id == row]
                if len(found) == len(uses) and flow.assignments(tree).count(row) == 1:
                    return frozenset(found)
        return None


def field_name(node: ast.AST, row: str | None = None) -> str | None:
    """The name in `row["name"]` or `row.get("name")`, where `row` is anything unless given."""
    match node:
        case ast.Subscript(owner, ast.Constant(str(name)), ast.Load()) | ast.Call(
            ast.Attribute(owner, "get"), [ast.Constant(str(name)), *_]
        ) if row is None or getattr(owner, "id", None) == row:
            return name
    return None


def find(method: Any) -> Loop:
    source = source_of(method)
    try:
        node = _only_loop(source)
        _check_variables(source.tree, node)
    except Refusal as refusal:
        raise refusal.within(source.code) from None
    return Loop(source, node)


def _only_loop(source: Source) -> ast.For:
    tree, bound = source.tree, len(source.bound)
    parameters = [each.arg for each in (*tree.args.posonlyargs, *tree.args.args)]
    if len(parameters) <= bound:
        raise Refusal("it is wrapped by a decorator, or takes * arguments")
    records = parameters[bound]
    loops = [each for each in _outermost_loops(tree) if getattr(each.iter, "id", "") == records]
    allowed = [loop.iter for loop in loops[:1]]
    for node in flow.walk(tree):
        match node:
            # It is usual to skip a header this way.
            case ast.Call(ast.Name("next"), [first, *_]) if loops and _is_before(node, loops[0]):
                if not source.is_local("next") and source.outer_value("next") is next:
                    allowed.append(first)
    for name in flow.names(ast.expr_context, tree):
        if name.id == records and name not in allowed:
            raise Refusal(f"{records} is used other than in one plain `for` loop", name)
        if name.id in READ_ANY_VARIABLE and not source.is_local(name.id):
            raise Refusal(f"{name.id}() can read any variable", name)
    if not loops:
        raise Refusal(f"it has no `for` loop over {records}")
    return loops[0]


def _outermost_loops(node: ast.AST) -> list[ast.For]:
    """The function's own loops that run at most once."""
    found = []
    for child in ast.iter_child_nodes(node):
        if isinstance(child, ast.For):
            found.append(child)
        elif isinstance(child, ast.If | ast.With | ast.Try):
            found += _outermost_loops(child)
    return found


def _is_before(node: ast.expr, loop: ast.For) -> bool:
    return node.lineno < loop.lineno


def _check_variables(tree: ast.FunctionDef, loop: ast.For) -> None:
    if name := flow.carried(loop):
        raise Refusal(f"{name.id} may carry a value from one record to the next", name)
    inside, assigned = set(flow.walk(loop.target, *loop.body)), flow.assigned_in(loop)
    deferred = ast.FunctionDef | ast.Lambda | ast.GeneratorExp | ast.ClassDef
    may_run_later = set(flow.walk(*(n for n in flow.walk(*tree.body) if isinstance(n, deferred))))
    for node in flow.walk(*tree.body):
        match node:
            case ast.Global(shared) | ast.Nonlocal(shared) if assigned.intersection(shared):
                raise Refusal(f"{quoted(node)} keeps a value between records", node)
            case ast.Name(used, ast.Load() | ast.Del()) | ast.AugAssign(ast.Name(used)):
                is_earlier = node.lineno < loop.lineno and node not in may_run_later
                if used in assigned and node not in inside and not is_earlier:
                    raise Refusal(f"{used} is set in the loop, and used outside it", node)
