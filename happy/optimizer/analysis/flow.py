"""Says which names a block sets, and which it may read before it has set them."""

import ast
import functools
from collections.abc import Iterator, Sequence
from itertools import chain

COMPREHENSIONS = (ast.ListComp, ast.SetComp, ast.DictComp, ast.GeneratorExp)
# The names that are certainly set at some point, or `None` if that point is never reached.
_Set = frozenset[str] | None


def walk(*nodes: ast.AST) -> Iterator[ast.AST]:
    return chain.from_iterable(map(_nodes_in, nodes))


@functools.cache
def _nodes_in(node: ast.AST) -> tuple[ast.AST, ...]:
    return tuple(ast.walk(node))


def names(context: type, *nodes: ast.AST) -> list[ast.Name]:
    """The names that are loaded, or stored, anywhere in the nodes."""
    return [n for n in walk(*nodes) if isinstance(n, ast.Name) and isinstance(n.ctx, context)]


def assignments(*nodes: ast.AST) -> list[str]:
    """A name for each place that sets a variable, other than a comprehension's own."""
    loops = (each.target for each in walk(*nodes) if isinstance(each, ast.comprehension))
    private = set(names(ast.Store, *loops))
    caught = [n.name for n in walk(*nodes) if isinstance(n, ast.ExceptHandler) and n.name]
    return [each.id for each in names(ast.Store, *nodes) if each not in private] + caught


@functools.cache
def assigned_in(loop: ast.For) -> frozenset[str]:
    return frozenset(assignments(loop.target, *loop.body))


@functools.cache
def carried(loop: ast.For) -> ast.Name | None:
    """The first place where one turn of the loop may read what an earlier turn has set."""
    flow = _Flow()
    flow.block(loop.body, frozenset(assignments(loop.target)))
    return next((name for name in flow.early_reads if name.id in assigned_in(loop)), None)


class _Flow:
    """A walk through a block in the order that it runs. If in doubt, it takes a name for unset."""

    def __init__(self) -> None:
        self.early_reads: list[ast.Name] = []

    def block(self, statements: Sequence[ast.stmt], known: _Set) -> _Set:
        for statement in statements:
            if known is not None:
                known = self._statement(statement, known)
        return known

    def _statement(self, node: ast.stmt, known: frozenset[str]) -> _Set:
        match node:
            case ast.Assign(targets, value):
                return self._expression(value, known).union(assignments(*targets))
            case ast.AnnAssign(target, _, ast.expr() as value):
                return self._expression(value, known).union(assignments(target))
            case ast.AugAssign(ast.Name(name) as target, _, value):
                self.early_reads += [] if name in known else [target]
                return self._expression(value, known)
            case ast.If(test, body, orelse):
                if_true, if_false = self._test(test, known)
                return _in_all(self.block(body, if_true), self.block(orelse, if_false))
            case ast.For(target, items, body, orelse):
                known = self._expression(items, known)
                self.block(body, known.union(assignments(target)))
                self.block(orelse, known)
                return known
            case ast.Try(body, handlers, orelse, finalbody):
                # The name of a caught error is deleted when its handler ends.
                ends = [self.block(orelse, self.block(body, known))]
                ends += [self.block(each.body, known | {each.name or ""}) for each in handlers]
                self.block(finalbody, known)
                end = _in_all(*ends)
                return end and end.difference(each.name for each in handlers)
            case ast.Expr(value):
                return self._expression(value, known)
        self.early_reads += [each for each in names(ast.Load, node) if each.id not in known]
        return (
            None if isinstance(node, ast.Continue | ast.Break | ast.Return | ast.Raise) else known
        )

    def _test(self, node: ast.expr, known: frozenset[str]) -> tuple[frozenset[str], frozenset[str]]:
        """The names that are set if the expression is true, and those if it is false."""
        match node:
            case ast.UnaryOp(ast.Not(), operand):
                return self._test(operand, known)[::-1]
            case ast.BoolOp(op, values):
                goes_on, stops = isinstance(op, ast.Or), []
                for value in values:
                    outcomes = self._test(value, known)
                    known = outcomes[goes_on]
                    stops.append(outcomes[not goes_on])
                stopped = frozenset.intersection(*stops)
                return (stopped, known) if goes_on else (known, stopped)
        known = self._expression(node, known)
        return known, known

    def _expression(self, node: ast.AST, known: frozenset[str]) -> frozenset[str]:
        match node:
            case ast.Name(name, ast.Load()):
                self.early_reads += [] if name in known else [node]
            case ast.NamedExpr(target, value):
                return self._expression(value, known) | {target.id}
            case ast.BoolOp():
                return frozenset.intersection(*self._test(node, known))
            case ast.IfExp(test, body, orelse):
                if_true, if_false = self._test(test, known)
                return self._expression(body, if_true) & self._expression(orelse, if_false)
            case ast.ListComp() | ast.SetComp() | ast.DictComp() | ast.GeneratorExp():
                inner = known
                for each in node.generators:
                    inner = self._expression(each.iter, inner).union(assignments(each.target))
                    for condition in each.ifs:
                        inner = self._test(condition, inner)[0]
                for part in (
                    (node.key, node.value) if isinstance(node, ast.DictComp) else [node.elt]
                ):
                    self._expression(part, inner)
            case ast.Compare(left, [_], [right]):
                return self._expression(right, self._expression(left, known))
            case _:
                # What one part sets is not counted on, since that would depend on their order.
                for child in ast.iter_child_nodes(node):
                    self._expression(child, known)
        return known


def _in_all(*ends: _Set) -> _Set:
    reached = [each for each in ends if each is not None]
    return frozenset.intersection(*reached) if reached else None
