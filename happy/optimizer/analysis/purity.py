"""Lists the functions and values that can do nothing but give a result.

A *plain* value is data of a built-in type, all the way down, so that nothing done with it can run
code of the user's. A *pure* function, given plain values, changes nothing and gives the same result
each time.
"""

import dataclasses
import functools
import inspect
import logging
import re
import sys
from collections import Counter, OrderedDict
from collections.abc import Callable, Iterable
from datetime import date, datetime, time, timedelta, timezone
from itertools import chain
from types import (
    BuiltinFunctionType,
    FunctionType,
    MemberDescriptorType,
    MethodDescriptorType,
    MethodType,
    ModuleType,
    NoneType,
)
from typing import Any, TypeVar

from happy.log import Log

_FUNCTIONS = {
    "builtins": "abs all any ascii bin bool bytes chr dict divmod enumerate filter float format "
    "frozenset hex int isinstance len list map max min next oct ord pow range repr reversed "
    "round set slice sorted str sum tuple type zip",
    "math": "acos asin atan atan2 ceil copysign cos degrees dist exp fabs floor fmod fsum gcd "
    "hypot isclose isfinite isinf isnan isqrt log log10 log1p log2 pow radians sin sqrt tan trunc",
    "re": "compile escape findall finditer fullmatch match search split sub subn",
    "json": "dumps loads",
    "ujson": "dumps loads",
    "orjson": "dumps loads",
    "happy.json": "decode encode",
    "ast": "literal_eval",
    "csv": "reader",
    "datetime": "date datetime time timedelta timezone",
    "time": "mktime strptime",
    "calendar": "isleap monthrange timegm weekday",
    "decimal": "Decimal",
    "collections": "Counter",
    "itertools": "chain combinations islice pairwise permutations product",
    "urllib.parse": "parse_qs parse_qsl quote unquote unquote_plus urlparse urlsplit",
    "posixpath": "basename dirname splitext",
    "unicodedata": "category normalize",
    "html": "escape unescape",
    "hashlib": "md5 sha1 sha256",
    "zlib": "adler32 crc32",
}
# What these return can be read only once.
GIVE_ITERATORS = frozenset(
    {"enumerate", "filter", "map", "reversed", "zip", "finditer", "reader"}
    | {"chain", "combinations", "islice", "pairwise", "permutations", "product"}
)
_SCALARS = frozenset(
    {str, bytes, int, float, bool, NoneType, date, time, datetime, timedelta, timezone, range}
    | {slice, re.Pattern, re.RegexFlag}
)
_SEQUENCES = frozenset({tuple, list, set, frozenset})
_MAPPINGS = frozenset({dict, OrderedDict, Counter})
_LIBRARY_SCALARS = frozenset({"decimal.Decimal", "uuid.UUID", "zoneinfo.ZoneInfo"})
_DEEPEST = 20
_Function = TypeVar("_Function", bound=Callable[..., Any])
_declared: set[object] = set()

# The methods of plain values that change them, or that tell the time.
_IMPURE_METHODS = frozenset(
    {"add", "append", "clear", "discard", "extend", "insert", "move_to_end", "pop", "popitem"}
    | {"remove", "reverse", "setdefault", "sort", "subtract", "update", "difference_update"}
    | {
        "intersection_update",
        "symmetric_difference_update",
        "clear_cache",
        "now",
        "today",
        "utcnow",
    }
)
_LOG_LEVELS = {"trace": 5, "debug": 10, "info": 20, "warn": 30, "warning": 30, "error": 40}
_LOG_LEVELS |= {"exception": 40, "critical": 50, "fatal": 50}


def is_pure_attribute(name: str) -> bool:
    """Whether it is safe to read or call, on any plain value."""
    return name == "__name__" or not (name.startswith("_") or name in _IMPURE_METHODS)


def is_plain(*values: Any) -> bool:
    level: Iterable[Any] = values
    for _ in range(_DEEPEST):
        level = list(level)
        kinds = {kind for kind in set(map(type, level)) if not is_scalar(kind)}
        if type in kinds and all(_is_data_type(each) for each in level if type(each) is type):
            kinds.remove(type)
        if not kinds:
            return True
        if not all(kind in _SEQUENCES or kind in _MAPPINGS or is_record(kind) for kind in kinds):
            return False
        # Each is looked into once, however often it occurs.
        containers = {id(each): each for each in level if type(each) in kinds}.values()
        level = chain.from_iterable(map(_contents, containers))
    return False


def _is_data_type(kind: type) -> bool:
    return is_scalar(kind) or kind in _SEQUENCES or kind in _MAPPINGS


def _contents(container: Any) -> Iterable[Any]:
    if isinstance(container, dict):
        return chain(container, container.values())
    return container if isinstance(container, Iterable) else vars(container).values()


def is_scalar(kind: type) -> bool:
    """Whether values of the type are plain, can't be changed, and hold no others."""
    return kind in _SCALARS or f"{kind.__module__}.{kind.__qualname__}" in _LIBRARY_SCALARS


@functools.cache
def is_record(kind: Any) -> bool:
    """Whether it is a named tuple or a dataclass with nothing but fields."""
    if type(kind) is not type:
        return False
    if dataclasses.is_dataclass(kind):
        fields = dataclasses.fields(kind)
        is_simple = kind.__bases__ == (object,) and "__slots__" not in vars(kind)
        is_simple &= all(f.init and f.default_factory is dataclasses.MISSING for f in fields)
        is_simple &= len(fields) == len(kind.__dataclass_fields__) and "__init__" in vars(kind)
    else:
        is_simple = kind.__bases__ == (tuple,) and hasattr(kind, "_make")
    return is_simple and not any(map(_is_written_by_hand, vars(kind).values()))


def _is_written_by_hand(member: Any) -> bool:
    if isinstance(member, property | functools.cached_property):
        return True
    function = getattr(member, "__func__", member)
    if type(function) is not FunctionType or function.__name__.startswith("__annotate"):
        return False
    file = function.__code__.co_filename
    generators = ("dataclasses", "collections", "reprlib")
    return file != "<string>" and all(file != _file_of(each) for each in generators)


def _file_of(module: str) -> str | None:
    return getattr(sys.modules.get(module), "__file__", None)


def unbound(function: Any) -> tuple[Any, tuple[Any, ...]]:
    """A built-in method as that of its type, and its `self`. Anything else stays as it is."""
    if isinstance(function, BuiltinFunctionType):
        owner = function.__self__
        method = getattr(type(owner), function.__name__, None)
        if type(method) is MethodDescriptorType and not isinstance(owner, ModuleType | type):
            return method, (owner,)
    return function, ()


def pure(function: _Function) -> _Function:
    """Declare that a function of Happy's own is pure, so that it is called and not followed."""
    _declared.add(function.__code__)
    return function


def is_pure(function: Any) -> bool:
    """A method's `self` counts as an argument. A listed function that was patched is not pure."""
    if type(function) is FunctionType and function.__code__ in _declared:
        return True
    name = getattr(function, "__name__", "") if callable(function) else ""
    owner = getattr(function, "__objclass__", None) or getattr(function, "__self__", None)
    if type(function) in (MethodDescriptorType, BuiltinFunctionType):
        # A static method, such as `str.maketrans`, doesn't say whose it is.
        owner = str if function is str.maketrans else owner
        if type(owner) is type and _is_data_type(owner):
            return is_pure_attribute(name)
    name = str(name).removeprefix("openssl_")
    return any(_is_original(function, module, name) for module in _modules_with(name))


@functools.cache
def _modules_with(name: str) -> list[str]:
    return [module for module, names in _FUNCTIONS.items() if name in names.split()]


def _is_original(function: Any, module: str, name: str) -> bool:
    if getattr(sys.modules.get(module), name, None) is not function:
        return False
    if isinstance(function, functools._lru_cache_wrapper):
        function = function.__wrapped__
    if type(function) is FunctionType:
        return function.__code__.co_filename in (_file_of(module), f"<frozen {module}>")
    is_built_in = type(function) is BuiltinFunctionType or type(function) is type
    return is_built_in and function.__module__.lstrip("_") == module


def log_state(function: Any) -> bool | None:
    """Whether a method of a log would write anything, or `None` if it is not one."""
    name = getattr(function, "__name__", "")
    if type(function) is FunctionType and function.__code__.co_filename == logging.__file__:
        logger: Any = logging.root if function is getattr(logging, name, None) else None
    elif type(function) is MethodType and type(function.__self__) in _LOGS:
        logger = function.__self__ if function.__module__ in ("logging", "happy.log") else None
    else:
        return None
    return logger.isEnabledFor(_LOG_LEVELS[name]) if logger and name in _LOG_LEVELS else None


_LOGS = (Log, logging.Logger, logging.RootLogger)


def attribute(owner: Any, name: str) -> Any:
    """The attribute, or `AttributeError` if it is missing or code would have to work it out."""
    found = inspect.getattr_static(owner, name)
    is_direct = type(owner).__getattribute__ in _DIRECT or is_scalar(type(owner))
    is_computed = hasattr(type(found), "__get__") and not (
        type(found) in (FunctionType, MethodType, staticmethod, classmethod, MemberDescriptorType)
        or type(found).__name__ in ("method_descriptor", "classmethod_descriptor", "_tuplegetter")
    )
    if not is_direct or (is_computed and not is_scalar(type(owner))):
        raise AttributeError(name)
    return getattr(owner, name)


_DIRECT = [
    kind.__getattribute__
    for kind in (object, type, ModuleType, *_SEQUENCES, *_MAPPINGS, type(sys.implementation))
]
