"""Notices a script that works only because mrjob's inline runner has a single process.

There, what one task puts in a global or a class attribute is seen by later tasks and by the driver.
In Happy it would be lost, and the job would quietly give another answer.
"""

import os
import random
import sys
from collections.abc import Iterator
from contextlib import contextmanager
from types import SimpleNamespace
from typing import Any

from happy.errors import HappyError, JobError, ParameterError
from happy.state import randomness, slots
from happy.state.ownership import Ownership, package_of
from happy.state.reach import globals_of

_FIRST_RANDOM_STATE = random.getstate()  # This module is loaded before the script is.


class SharedStateError(HappyError):
    """A task has changed something that later tasks may expect to see."""


def seeded_generators() -> list[str]:
    """The modules, of `random` and NumPy's, whose numbers the script expects in a known order."""
    # It is slow to prove that a generator has no seed, and most scripts never touch one.
    is_untouched = random.getstate() == _FIRST_RANDOM_STATE and "numpy.random" not in sys.modules
    return [] if is_untouched else randomness.seeded_shared()


@contextmanager
def unchanged(job_class: type, generators: list[str]) -> Iterator[None]:
    """Raise if the block changes the user's globals or classes, or draws from those generators."""
    owners = Ownership([], [])
    names = {"__main__", job_class.__module__, *owners.modules()}
    holders: dict[str, Any] = {name: sys.modules[name] for name in sorted(names)}
    # These count as the script's globals, even if it has no names for them.
    others: dict[str, Any] = {k.__name__: k for k in job_class.__mro__ if owners.owns(k)}
    others |= {f"the state of {n}": [sys.modules[n].random.__self__] for n in generators}
    holders[""] = SimpleNamespace(**others)
    before = _state(holders, owners)
    yield
    # A script's other globals may be loaded late, and then a new name shows nothing.
    may_grow = "__getattr__" in vars(sys.modules["__main__"])
    for name, now in _state(holders, owners).items():
        if before.get(name, now if may_grow else None) != now:
            shown = name.removeprefix("__main__.").lstrip(".")
            raise SharedStateError(
                f"A task changed {shown}, which only mrjob's inline runner shares between tasks. "
                "If they need not share it, use -r local."
            )


def needs_one_process(error: HappyError) -> bool:
    """Whether a job failed because its tasks were not in the script's own process."""
    if isinstance(error, JobError):
        return error.phase == "loading the job" or SharedStateError.__name__ in error.traceback
    return isinstance(error, ParameterError) and "can't be sent to its tasks" in str(error)


def _state(holders: dict[str, Any], owners: Ownership) -> dict[str, str]:
    return {
        slot.name: slot.digest
        for label, holder in holders.items()
        for name in globals_of(vars(holder))
        if not _is_imported(vars(holder)[name], owners)
        for slot in slots.walk((label, name), holder, owners, slots.LocalDigester)
    }


def _is_imported(value: Any, owners: Ownership) -> bool:
    """Whether it is a library's own object, which may load itself or fill a cache when used."""
    package = package_of(type(value))
    is_library = package not in sys.stdlib_module_names and not owners.owns(type(value))
    return value is os.environ or (is_library and id(value) in owners.globals_in(package))
