"""Makes functions such as `collect` safe for threads, at no cost while there is only one.

A lock would add half again to the time of a `collect`. So in a task's own process the functions run
bare until the job starts a thread. Each is then given new code, which takes a lock and calls the
old code. The function keeps its identity, since the job may have stored it. In the same way it is
made to raise once its file is closed, and in a child process, whose pairs would be lost.
"""

import functools
import mmap
import os
import threading
import types
import weakref
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from typing import Any, NoReturn

from happy.errors import HappyError

CHILD_PROCESS = (
    "A task's child process can't collect, count, reject or write with happy.dfs, since that would "
    "be lost when it ends. Return the results to the task, as Pool.imap does, or use threads."
)

_gates: "weakref.WeakSet[Gate]" = weakref.WeakSet()
_is_single_threaded = False
# Shared with child processes, so that a task hears of a refusal that it would otherwise not see.
_refusals = mmap.mmap(-1, 1)


class Gate:
    """Lets one thread at a time into `function`, which must be a plain function or closure."""

    def __init__(self, function: Any) -> None:
        self.function = function
        # The function that has the original code, and the one that is called under the lock.
        self.bare = self.target = function
        self.lock = threading.RLock()
        self.listener: Callable[[], None] | None = None
        # It is called whenever the function gets its lock, for code that runs in its stead.
        self.on_lock: Callable[[], None] = lambda: None
        self.is_armed = False
        self.is_open = True
        self.function.gate = self  # which lives as long as anything can call the function
        _gates.add(self)
        if not _is_single_threaded:
            self._use_lock()

    @property
    def is_bare(self) -> bool:
        """Whether a call would now go straight to the function's own code."""
        return self.function.__code__ is self.bare.__code__

    def announce_calls(self, listener: Callable[[], None]) -> None:
        """Have `listener` called before the next call, and before the first after each `arm`."""
        self.listener = listener
        self.arm()

    def arm(self) -> None:
        if self.listener:
            self.is_armed = True
            self._use_lock()

    def trip(self) -> None:
        self.is_armed = False
        self._drop_lock()
        if self.listener:
            self.listener()

    @contextmanager
    def screened(self, lets_through: Callable[..., bool]) -> Iterator[None]:
        """For the block, show each call's arguments to a function, which may have it dropped."""
        is_inside = False  # A function may call itself.

        def screen(*arguments: object, **keywords: object) -> None:
            nonlocal is_inside
            was_inside, is_inside = is_inside, True
            try:
                if was_inside or lets_through(*arguments, **keywords):
                    self.bare(*arguments, **keywords)
            finally:
                is_inside = was_inside

        self._use_lock()
        self.target = screen
        try:
            yield
        finally:
            if self.target is screen:
                self.target = self.bare
                self._drop_lock()

    def _drop_lock(self) -> None:
        if _is_single_threaded and self.target is self.bare and not self.is_armed:
            self.function.__code__ = self.bare.__code__

    def close(self, message: str) -> None:
        """Wait for any call that is under way, and make later ones raise."""

        def refuse(*arguments: object, **keywords: object) -> NoReturn:
            raise HappyError(message)

        with self.lock:
            self._shut(refuse)

    def _shut(self, refuse: Callable[..., NoReturn]) -> None:
        self._use_lock()
        self.is_open, self.target = False, refuse
        _gates.discard(self)

    def _use_lock(self) -> None:
        if (function := self.function) is self.bare:
            self.bare = self.target = types.FunctionType(
                function.__code__,
                function.__globals__,
                function.__name__,
                function.__defaults__,
                function.__closure__,
            )
            function.__kwdefaults__ = {"_gate": self}
        function.__code__ = _locking_code(len(function.__closure__ or ()))
        self.on_lock()


def set_code(function: Any, code: types.CodeType) -> None:
    """Give a function new code, behind its gate's lock if it has been given one."""
    if gate := getattr(function, "gate", None):
        was_bare, gate.bare.__code__ = gate.is_bare, code
        if was_bare:
            function.__code__ = code
    else:
        function.__code__ = code


def start_single_threaded() -> None:
    """Let functions run with no lock. This is for a task's own process, which has one thread."""
    global _is_single_threaded
    _is_single_threaded = True


def expect_threads() -> None:
    global _is_single_threaded
    if _is_single_threaded:
        _is_single_threaded = False
        for gate in list(_gates):
            gate._use_lock()


def watch_children() -> Callable[[], bool]:
    """A function that tells whether any child that is started from now on has been refused."""
    global _refusals
    refusals = _refusals = mmap.mmap(-1, 1)
    return lambda: bool(refusals[0])


def require_process(pid: int) -> None:
    if os.getpid() != pid:
        refuse_child()


def refuse_child(*arguments: object, **keywords: object) -> NoReturn:
    _refusals[0] = 1
    raise HappyError(CHILD_PROCESS)


@functools.cache
def _locking_code(cells: int) -> types.CodeType:
    """A function's code can be replaced only by code with as many free variables."""
    names = ", ".join(f"cell{number}" for number in range(cells))
    source = (
        f"def outer({names}):\n"
        " def locked(*arguments, _gate, **keywords):\n"
        "  if _gate.is_armed: _gate.trip()\n"
        "  with _gate.lock: return _gate.target(*arguments, **keywords)\n"
        f"  [{names}]\n"
    )
    outer = compile(source, os.path.join(os.path.dirname(__file__), "<gate>"), "exec").co_consts[0]
    return next(each for each in outer.co_consts if isinstance(each, types.CodeType))


def _after_fork() -> None:
    for gate in list(_gates):
        gate.lock = threading.RLock()  # a thread that was not copied may have held the old one
        gate._shut(refuse_child)


os.register_at_fork(after_in_child=_after_fork)
