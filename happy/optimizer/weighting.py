"""Lets a counting loop in `reduce` take a run of equal values in one step.

The shuffle stores such a run as one value and its length, which is its *weight*. The loop

    for value in values:
        total += value

is compiled again, at the same lines of the same file, as

    for value, weight in values:
        total += value
        if weight > 1: total = add_repeatedly(total, value, weight - 1)

If `reduce` only passes its values to another method of the job, then that one is compiled again.
"""

import ast
import copy
from types import CodeType, FunctionType, MethodType
from typing import Any

from happy.optimizer.analysis import flow
from happy.optimizer.analysis.folds import addition
from happy.optimizer.analysis.source import Source, has_python_code, source_of

# No code of the user's can have these names.
_WEIGHT, _HELPER = "a weight", "a helper"


def weighted(method: Any, position: int = 1) -> Any:
    """A method whose argument at `position` has (value, weight) pairs, or `None`.

    The method must be a fold.
    """
    source = source_of(method)
    tree = copy.deepcopy(source.tree)
    parameters = [each.arg for each in [*tree.args.posonlyargs, *tree.args.args]]
    values = parameters[len(source.bound) + position :][:1]
    uses = [each for each in flow.names(ast.expr_context, tree) if each.id in values]
    if len(uses) != 1 or source.code.co_freevars:
        return None
    for node in ast.walk(tree):
        match node:
            case ast.For(_, items) if items in uses and _weigh(node):
                return _compiled(source, tree, _add_repeatedly)
            case ast.Call(ast.Attribute(ast.Name(owner), name), given) if uses[0] in given:
                if [owner] != parameters[: len(source.bound)]:
                    return None
                helper = getattr(source.bound[0], name)
                found = has_python_code(helper) and weighted(helper, given.index(uses[0]))
                node.func = _load(_HELPER)
                return _compiled(source, tree, found) if found else None
    return None


def _weigh(loop: ast.For) -> bool:
    """Change the loop, if it only adds."""
    additions = list(map(addition, loop.body))
    if None in additions:
        return False
    rest = ast.BinOp(_load(_WEIGHT), ast.Sub(), ast.Constant(1))
    repeats: list[ast.stmt] = [
        ast.Assign([_store(total)], ast.Call(_load(_HELPER), [_load(total), term, rest], []))
        for total, term in filter(None, additions)
    ]
    loop.target = ast.Tuple([loop.target, _store(_WEIGHT)], ast.Store())
    loop.body.append(
        ast.If(ast.Compare(_load(_WEIGHT), [ast.Gt()], [ast.Constant(1)]), repeats, [])
    )
    return True


def _compiled(source: Source, tree: Any, helper: Any) -> Any:
    code = source.code
    tree.args.kwonlyargs.append(ast.arg(_HELPER))
    tree.args.kw_defaults.append(None)
    module = ast.fix_missing_locations(ast.Module([tree], []))
    compiled = compile(module, code.co_filename, "exec", dont_inherit=True).co_consts
    new = next(c for c in compiled if type(c) is CodeType and c.co_name == code.co_name)
    old = source.function
    function = FunctionType(new, old.__globals__, old.__name__, old.__defaults__)
    function.__kwdefaults__ = (old.__kwdefaults__ or {}) | {_HELPER: helper}
    return MethodType(function, *source.bound) if source.bound else function


def _load(name: str) -> ast.Name:
    return ast.Name(name, ast.Load())


def _store(name: str) -> ast.Name:
    return ast.Name(name, ast.Store())


def _add_repeatedly(total: Any, term: Any, times: int) -> Any:
    if type(total) is int and type(term) is int:
        return total + term * times
    # Adding zero a second time changes nothing.
    for _ in range(0 if type(term) in (int, float) and term == 0 else times):
        total += term
    return total
