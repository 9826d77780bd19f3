"""Slots: the places in which the user's code keeps state, and digests of what is in them.

A slot is a module's global, a class's attribute or a part of a function, such as its defaults. A
value that can't be pickled is taken apart into further slots, so that a setting can be carried even
if its object also holds a lock.
"""

import abc
import datetime
import enum
import hashlib
import re
import sys
import types
from collections import deque
from collections.abc import Iterator
from contextlib import suppress
from inspect import GEN_CREATED, getgeneratorstate
from typing import Any, NamedTuple

import cloudpickle

from happy.state import definitions
from happy.state.ownership import Ownership

# An attribute's name, or else ("item", key) or ("cell", position).
Key = str | tuple[str, Any]
# A module's name, and the keys that lead from it to a slot.
Path = tuple[Any, ...]

SCALARS = (type(None), bool, int, float, complex, str, bytes, datetime.date, datetime.timedelta)
_FUNCTION_PARTS = ("__code__", "__defaults__", "__kwdefaults__")
# These leave out where the code is in its file.
_CODE_PARTS = (
    *("co_code", "co_names", "co_consts", "co_varnames", "co_exceptiontable"),
    *("co_argcount", "co_kwonlyargcount", "co_flags"),
)
_METHODS = (types.FunctionType, staticmethod, classmethod, property, definitions.CACHED_FUNCTION)
_MACHINERY = re.compile(r"_\w+_|_abc_impl")  # the attributes that Python itself gives a class
_MOST_PLAIN_ITEMS = 1000
_DEEPEST = 8


class Missing(enum.Enum):
    MISSING = enum.auto()


MISSING = Missing.MISSING


class Slot(NamedTuple):
    """`digest` starts with "?" if the value can't be pickled, and then tells only its type."""

    path: Path
    holder: Any
    value: Any
    digest: str

    @property
    def is_picklable(self) -> bool:
        return not self.digest.startswith("?")

    @property
    def name(self) -> str:
        """The slot as the user would write it."""
        steps = (f".{key}" if type(key) is str else f"[{key[1]!r}]" for key in self.path[1:])
        return str(self.path[0]) + "".join(steps)


def walk(
    path: Path,
    holder: Any,
    owners: Ownership,
    kind: "type[LocalDigester] | None" = None,
    above: tuple[int, ...] = (),
) -> Iterator[Slot]:
    """The slot at `path`, which is in `holder`, and then the slots inside it."""
    value = read(holder, path[-1])
    slot = Slot(path, holder, value, digest(value, owners, kind))
    yield slot
    # A class or an enum's member is pickled by its name, which says nothing of its attributes.
    is_named = isinstance(value, type | enum.Enum) and owners.owns(value)
    if (is_named or not slot.is_picklable) and id(value) not in above and len(above) < _DEEPEST:
        for key in members(value, owners):
            yield from walk((*path, key), value, owners, kind, (*above, id(value)))


def members(holder: Any, owners: Ownership) -> dict[Key, Any]:
    """The slots in an object, with their values."""
    if isinstance(holder, type):
        return {name: v for name, v in vars(holder).items() if _is_state(holder, name, v, owners)}
    if isinstance(holder, types.FunctionType):
        cells = [("cell", position) for position in range(len(holder.__closure__ or ()))]
        keys: list[Key] = [*_FUNCTION_PARTS, *vars(holder), *cells]
        return {key: read(holder, key) for key in keys}
    if isinstance(holder, dict | list | tuple):
        items = holder.items() if isinstance(holder, dict) else enumerate(holder)
        return {("item", key): value for key, value in items if isinstance(key, SCALARS)}
    attributes = dict(getattr(holder, "__dict__", {}))
    if owners.owns(type(holder)) or type(holder) is types.SimpleNamespace:
        attributes |= {
            name: read(holder, name) for name in dir(type(holder)) if _field(holder, name)
        }
        return {name: value for name, value in attributes.items() if not _MACHINERY.fullmatch(name)}
    # The rest of a library's object is its own business, such as its sockets and counters.
    return {name: v for name, v in attributes.items() if name[0] != "_" and is_plain(v)}


def _is_state(kind: type, name: str, value: Any, owners: Ownership) -> bool:
    if isinstance(value, _METHODS):
        return not (isinstance(kind, enum.EnumType) and _MACHINERY.fullmatch(name))
    if _MACHINERY.fullmatch(name):
        return False
    if owners.owns(type(value)) or is_plain(value):
        return True
    # A library's descriptors, and what its metaclass has put here, belong to that library.
    is_ordinary = type(kind) in (type, abc.ABCMeta, enum.EnumType) or owners.owns(type(kind))
    return is_ordinary and not hasattr(type(value), "__get__")


def is_constant(value: Any) -> bool:
    """Whether a copy is as good as the value itself."""
    return type(value) in SCALARS and is_plain(value)


def is_plain(value: Any) -> bool:
    """Whether it is a small piece of data that means the same on any machine, unlike a path."""
    waiting = [value]
    for each in waiting:
        if type(each) in (list, tuple, set, frozenset, dict, deque):
            if len(waiting) + len(each) > _MOST_PLAIN_ITEMS:
                return False
            waiting += [*each, *each.values()] if type(each) is dict else each
        elif type(each) not in SCALARS or (type(each) is str and each.startswith("/")):
            return False
    return True


def read(holder: Any, key: Key) -> Any:
    try:
        if type(key) is not str:
            return holder[key[1]] if key[0] == "item" else holder.__closure__[key[1]].cell_contents
        return field.__get__(holder) if (field := _field(holder, key)) else vars(holder)[key]
    except (LookupError, ValueError, AttributeError, TypeError):
        return MISSING


def write(holder: Any, key: Key, value: Any) -> None:
    """Put the value in the slot, or with `MISSING` empty it. No hook of the holder's is called."""
    if read(holder, key) is value:
        return
    if type(key) is not str and key[0] == "cell":
        holder, key = holder.__closure__[key[1]], "cell_contents"
    if type(key) is not str:
        holder.__delitem__(key[1]) if value is MISSING else holder.__setitem__(key[1], value)
    elif isinstance(holder, type):
        type.__delattr__(holder, key) if value is MISSING else type.__setattr__(holder, key, value)
    elif field := _field(holder, key):
        field.__delete__(holder) if value is MISSING else field.__set__(holder, value)
    else:
        write(vars(holder), ("item", key), value)


def _field(holder: Any, name: str) -> Any:
    """The descriptor of an attribute that is not kept in a `__dict__`, as with `__slots__`."""
    found = None if isinstance(holder, type) else getattr(type(holder), name, None)
    return (
        found
        if isinstance(found, types.MemberDescriptorType | types.GetSetDescriptorType)
        else None
    )


def resolve(path: Path) -> Any:
    """The value at a path whose module has been imported."""
    value = sys.modules[path[0]]
    for key in path[1:]:
        if (value := read(value, key)) is MISSING:
            name = Slot(path, None, None, "").name
            raise AttributeError(f"{name} was there in the client, but is not in this task.")
    return value


def digest(value: Any, owners: Ownership, kind: "type[LocalDigester] | None" = None) -> str:
    """A digest that starts with "?" if the value can't be pickled."""
    hasher = hashlib.blake2b(digest_size=16)
    with suppress(Exception):
        (kind or Digester)(types.SimpleNamespace(write=hasher.update), owners).dump(value)
        return hasher.hexdigest()
    size = len(value) if isinstance(value, dict | list | tuple | set) else ""
    is_started = isinstance(value, types.GeneratorType) and getgeneratorstate(value) != GEN_CREATED
    return f"?{type(value).__qualname__} {size} {is_started}"


class LocalDigester(cloudpickle.Pickler):  # type: ignore[misc]
    """Writes bytes that stay the same for as long as a value does. They are never loaded."""

    def __init__(self, sink: Any, owners: Ownership) -> None:
        super().__init__(sink)
        self._owners = owners

    def reducer_override(self, value: Any) -> Any:
        if value is tuple:
            return NotImplemented
        if isinstance(value, type):
            return tuple, (value.__module__, value.__qualname__)
        if isinstance(value, types.ModuleType):
            return tuple, (value.__name__,)
        if isinstance(value, types.CodeType):
            return tuple, tuple(getattr(value, name) for name in _CODE_PARTS)
        if (reduced := definitions.reduce_wrapper(value, self._owners)) is not NotImplemented:
            return reduced
        if isinstance(value, types.FunctionType):
            name = value.__module__, value.__qualname__
            if definitions.is_importable(value, self._owners):
                return tuple, name
            return tuple, name, members(value, self._owners)
        return NotImplemented


class Digester(LocalDigester):
    """A slower one, whose bytes are the same in any process for an equal value."""

    def persistent_id(self, value: Any) -> Any:
        if type(value) in (set, frozenset):  # whose order differs from process to process
            if set(map(type, value)) in ({str}, {int}):
                return sorted(value)
            digests = sorted(digest(item, self._owners, type(self)) for item in value)
            if digests and digests[0].startswith("?"):
                raise TypeError("An item can't be pickled.")
            return digests
        # As text, since a pickle also shows which equal strings are one object.
        return ascii(value).encode() if type(value) is str else None
