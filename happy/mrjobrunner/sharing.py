"""Notices a script that works only because mrjob's inline runner has a single process.

There, what one task puts in a global or a class attribute is seen by later tasks and by the driver.
In Happy it would be lost, and the job would quietly give another answer.
"""

import sys
import types
from collections import deque
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from typing import Any

from happy.errors import HappyError, JobError, ParameterError
from happy.state.ownership import Ownership
from happy.state.reach import globals_of

_SHOWN_WHOLE = (list, dict, set, deque, tuple, bytearray, str, int, float)


class SharedStateError(HappyError):
    """A task has changed something that later tasks may expect to see."""


@contextmanager
def unchanged(job_class: type) -> Iterator[None]:
    """Raise if the block changes the user's globals, or the attributes of the job's class."""
    owners = Ownership([], [])
    modules = [sys.modules[name] for name in {"__main__", job_class.__module__, *owners.modules()}]
    holders = [*filter(owners.owns, job_class.__mro__), *modules]
    before = _state(holders, owners)
    yield
    # A script's other globals may be loaded late, and then a new name shows nothing.
    may_grow = "__getattr__" in vars(sys.modules["__main__"])
    for name, now in _state(holders, owners).items():
        if before.get(name, now if may_grow else None) != now:
            raise SharedStateError(
                f"A task changed {name.removeprefix('__main__.')}, which only mrjob's inline "
                "runner shares between tasks. If they need not share it, use -r local."
            )


def needs_one_process(error: HappyError) -> bool:
    """Whether a job failed because its tasks were not in the script's own process."""
    if isinstance(error, JobError):
        return error.phase == "loading the job" or SharedStateError.__name__ in error.traceback
    return isinstance(error, ParameterError) and "can't be sent to its tasks" in str(error)


def _state(holders: list[Any], owners: Ownership) -> dict[str, object]:
    return {
        f"{holder.__name__}.{name}": _fingerprint(value, owners)
        for holder in holders
        for name in globals_of(vars(holder))
        if not isinstance(value := vars(holder)[name], types.ModuleType | types.FunctionType)
    }


def _fingerprint(value: Any, owners: Ownership) -> object:
    """It changes with the value. Libraries' objects often have caches, so are not opened."""
    with suppress(Exception):
        if isinstance(value, _SHOWN_WHOLE):
            return hash(repr(value))
        if type(value).__name__ == "ndarray":
            return hash(value.tobytes())
        if owners.owns(value if isinstance(value, type) else type(value)):
            return hash(repr([vars(value)[name] for name in globals_of(vars(value))]))
    return id(value)
