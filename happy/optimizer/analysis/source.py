"""Finds a function's syntax tree, and proves that it is that of the running code."""

import ast
import functools
import inspect
import linecache
import warnings
from collections.abc import Iterator
from contextlib import contextmanager
from types import CodeType, FunctionType, MethodType
from typing import Any, NamedTuple

from happy.optimizer.analysis import flow

_LONGEST_QUOTE = 60


class Refusal(Exception):
    """Why a method is left to Python. `file` is filled in by whoever knows it."""

    def __init__(self, reason: str, node: ast.AST | None = None) -> None:
        super().__init__(reason)
        self.reason, self.line, self.file = reason, getattr(node, "lineno", 0), ""

    def within(self, code: CodeType) -> "Refusal":
        """The refusal, placed in this function unless it has a place already."""
        if not self.file:
            self.file, self.line = code.co_filename, self.line or code.co_firstlineno
        return self

    def __str__(self) -> str:
        return f"{self.file}, line {self.line}: {self.reason}" if self.file else self.reason


@contextmanager
def refusing_on_error() -> Iterator[None]:
    """For work that has no effects. A fault in the optimizer must cost a job nothing but time."""
    try:
        yield
    except Refusal:
        raise
    except Exception as error:
        raise Refusal(f"the optimizer failed, with {error!r}") from error


class Source(NamedTuple):
    """A Python function. `bound` has the `self` of a method."""

    function: Any
    bound: tuple[Any, ...]
    tree: ast.FunctionDef

    @property
    def code(self) -> CodeType:
        code: CodeType = self.function.__code__
        return code

    @property
    def is_generator(self) -> bool:
        return bool(self.code.co_flags & inspect.CO_GENERATOR)

    def is_local(self, name: str) -> bool:
        return name in _locals_of(self.code, self.tree)

    def outer_value(self, name: str, node: ast.AST | None = None) -> Any:
        """What a name that is not local stands for."""
        function = self.function
        try:
            if name in self.code.co_freevars:
                return (function.__closure__ or ())[self.code.co_freevars.index(name)].cell_contents
            if name in function.__globals__:
                return function.__globals__[name]
            return function.__builtins__[name]
        except (KeyError, ValueError):
            raise Refusal(f"{name} is not defined", node) from None

    def parameters(self, arguments: list[Any], keywords: dict[str, Any], wrap: Any) -> Any:
        """A dict of each parameter's argument. `self` and defaults are passed through `wrap`."""
        function, declared = self.function, self.tree.args
        if declared.vararg or declared.kwarg:
            raise Refusal(f"{function.__name__} takes * or ** arguments")
        names = [each.arg for each in (*declared.posonlyargs, *declared.args)]
        given = [*map(wrap, self.bound), *arguments]
        by_keyword = {each.arg for each in (*declared.args, *declared.kwonlyargs)}
        defaults = dict(zip(names[::-1], (function.__defaults__ or ())[::-1], strict=False))
        defaults |= function.__kwdefaults__ or {}
        found = {name: wrap(value) for name, value in defaults.items()}
        found |= dict(zip(names, given, strict=False)) | keywords
        if (
            len(given) > len(names)
            or not keywords.keys() <= by_keyword.difference(names[: len(given)])
            or found.keys() != by_keyword.union(names)
        ):
            raise Refusal(f"the arguments don't fit {function.__name__}")
        return found


def has_python_code(value: object) -> bool:
    return type(value.__func__ if type(value) is MethodType else value) is FunctionType


def source_of(method: Any) -> Source:
    """Raises `Refusal` unless the source is at hand, and compiles to the code that runs."""
    if not has_python_code(method):
        raise Refusal("it is not a plain Python function")
    is_bound = type(method) is MethodType
    function = method.__func__ if is_bound else method
    tree = _tree_of(function.__code__, function.__code__.co_filename)
    if tree is None:
        reason = f"the source of {function.__name__} is missing, or is not the code that runs"
        raise Refusal(reason)
    return Source(function, (method.__self__,) if is_bound else (), tree)


def quoted(node: ast.AST) -> str:
    text = ast.unparse(node).partition("\n")[0]
    return f"`{text[:_LONGEST_QUOTE]}{'...' * (len(text) > _LONGEST_QUOTE)}`"


@functools.cache
def _locals_of(code: CodeType, tree: ast.FunctionDef) -> set[str]:
    # From Python 3.12, a comprehension's variables are listed too, though they hide no global.
    private = {each.id for each in flow.names(ast.Store, tree)}.difference(flow.assignments(tree))
    private -= {each.arg for each in flow.walk(tree.args) if isinstance(each, ast.arg)}
    return {*code.co_varnames, *code.co_cellvars} - private


@functools.cache
def _tree_of(code: CodeType, file: str) -> ast.FunctionDef | None:
    if code.co_flags & (inspect.CO_COROUTINE | inspect.CO_ASYNC_GENERATOR):
        return None
    statements, line = _statements_in(file), code.co_firstlineno
    own = [each for each in statements if _first_line(each) <= line <= (each.end_lineno or 0)]
    # An import changes how calls into that module are compiled. A notebook compiles each statement
    # by itself, and so without them.
    imports = [each for each in statements if _has_import(each) and each not in own]
    if not any(code in _compiled(some, file) for some in ([*imports, *own], own)):
        return None
    found = [
        node
        for statement in own
        for node in flow.walk(statement)
        if isinstance(node, ast.Lambda | ast.FunctionDef)
        and _first_line(node) == line
        and getattr(node, "name", "<lambda>") == code.co_name
    ]
    if len(found) != 1 or any(map(_is_mangled, flow.walk(found[0]))):
        return None
    if isinstance(node := found[0], ast.FunctionDef):
        return node
    body = ast.copy_location(ast.Return(node.body), node)
    made: Any = ast.FunctionDef
    return ast.copy_location(made("<lambda>", node.args, [body], []), node)  # type: ignore[no-any-return]


@functools.cache
def _statements_in(file: str) -> list[ast.stmt]:
    try:
        with warnings.catch_warnings(action="ignore"):
            return ast.parse("".join(linecache.getlines(file))).body
    except (SyntaxError, ValueError, RecursionError):
        return []


def _has_import(node: ast.AST) -> bool:
    if isinstance(node, ast.FunctionDef | ast.ClassDef | ast.expr):
        return False
    is_import = isinstance(node, ast.Import | ast.ImportFrom)
    return is_import or any(map(_has_import, ast.iter_child_nodes(node)))


def _compiled(statements: list[ast.stmt], file: str) -> Iterator[CodeType]:
    try:
        with warnings.catch_warnings(action="ignore"):
            waiting = [compile(ast.Module(statements, []), file, "exec", dont_inherit=True)]
    except (SyntaxError, RecursionError):
        return
    while waiting:
        yield (code := waiting.pop())
        waiting += [each for each in code.co_consts if type(each) is CodeType]


def _first_line(node: Any) -> int:
    line: int = min(each.lineno for each in (node, *getattr(node, "decorator_list", ())))
    return line


def _is_mangled(node: ast.AST) -> bool:
    """Whether it is a name like `__secret`, which means something else inside a class."""
    name = getattr(node, "attr", "") or getattr(node, "id", "")
    return name.startswith("__") and not name.endswith("__")
