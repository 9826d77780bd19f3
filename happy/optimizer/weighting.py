"""Lets a counting loop in `reduce` take a run of equal values in one step.

The shuffle stores such a run as one value and its length, which is its *weight*. The loop

    for value in values:
        total += value

is compiled again, at the same lines of the same file, as

    for value, weight in values:
        total += value
        if weight > 1: total = add_repeatedly(total, value, weight - 1)
"""

import ast
import copy
from types import CodeType, FunctionType, MethodType
from typing import Any

from happy.optimizer.analysis import flow
from happy.optimizer.analysis.folds import addition
from happy.optimizer.analysis.source import source_of

# No code of the user's can have these names.
_WEIGHT, _ADD = "a weight", "add repeatedly"


def weighted(method: Any) -> Any:
    """A method that takes (value, weight) pairs, or `None`. The method must be a fold."""
    source = source_of(method)
    tree, code = copy.deepcopy(source.tree), source.code
    values = [*tree.args.posonlyargs, *tree.args.args][len(source.bound) + 1].arg
    uses = [each for each in flow.names(ast.expr_context, tree) if each.id == values]
    loops = [each for each in ast.walk(tree) if isinstance(each, ast.For) and [each.iter] == uses]
    additions = [addition(each) for loop in loops for each in loop.body]
    if not loops or None in additions or code.co_freevars:
        return None
    [loop] = loops
    rest = ast.BinOp(_load(_WEIGHT), ast.Sub(), ast.Constant(1))
    repeats: list[ast.stmt] = [
        ast.Assign([_store(total)], ast.Call(_load(_ADD), [_load(total), term, rest], []))
        for total, term in filter(None, additions)
    ]
    loop.target = ast.Tuple([loop.target, _store(_WEIGHT)], ast.Store())
    loop.body.append(
        ast.If(ast.Compare(_load(_WEIGHT), [ast.Gt()], [ast.Constant(1)]), repeats, [])
    )
    tree.args.kwonlyargs.append(ast.arg(_ADD))
    tree.args.kw_defaults.append(None)
    module = ast.fix_missing_locations(ast.Module([tree], []))
    compiled = compile(module, code.co_filename, "exec", dont_inherit=True).co_consts
    new = next(c for c in compiled if type(c) is CodeType and c.co_name == code.co_name)
    old = source.function
    function = FunctionType(new, old.__globals__, old.__name__, old.__defaults__)
    function.__kwdefaults__ = (old.__kwdefaults__ or {}) | {_ADD: _add_repeatedly}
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
