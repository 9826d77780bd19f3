"""Ends the user's part of a task as Python ends a program.

Its threads are joined, its `atexit` functions are called and its files are flushed, all before
Happy closes the task's outputs. Python's own shutdown comes too late for that, and would also stop
the threads that Happy uses.
"""

import _thread
import atexit
import fcntl
import functools
import gc
import io
import multiprocessing
import os
import stat
import sys
import threading
import traceback
import weakref
from collections.abc import Callable, Iterator
from concurrent.futures import Executor, ThreadPoolExecutor
from contextlib import ExitStack, contextmanager, suppress
from typing import Any

from happy.errors import HappyError
from happy.state import children
from happy.state.ownership import frames, is_library_file
from happy.util import gates

# Threads that are started for these never run the user's code.
_OUR_THREAD_USERS = ("happy.storage", "happy.util.threads", "happy.runtime.task.tripwire")

_current: "_Leftovers | None" = None


class _Leftovers:
    """What a task's code has left running or registered."""

    def __init__(self) -> None:
        self.pid = os.getpid()
        self.family = weakref.WeakSet([threading.current_thread()])
        # These are weak, since a job may start a thread for each record. A running one stays in.
        self.threads = weakref.WeakSet[threading.Thread]()
        self.pools = weakref.WeakKeyDictionary[threading.Thread, weakref.ref[Executor]]()
        self.at_exit: list[Callable[[], object]] = []
        self.has_started_threads = False
        self.errors: list[BaseException] = []
        self._has_refused_child = gates.watch_children()
        self._older_children = _children()

    def note_thread(self, thread: threading.Thread, starter: object) -> None:
        modules = (str(frame.f_globals.get("__name__")) for frame in frames())
        is_ours = any(module.startswith(_OUR_THREAD_USERS) for module in modules)
        if is_ours or threading.current_thread() not in self.family:
            return
        gates.expect_threads()
        self.has_started_threads = True
        self.family.add(thread)
        if isinstance(starter, Executor):
            self.pools[thread] = weakref.ref(starter)
        elif not thread.daemon:
            self.threads.add(thread)

    def finish(self) -> None:
        while self.threads or self.pools or self.at_exit:
            if self.threads:
                _join(self.threads.pop())
            elif self.pools:
                thread, pool = self.pools.popitem()
                _drain(pool())
                _join(thread)
            else:
                self.at_exit.pop()()
        for child in _children() - self._older_children:
            child.join()
        if self._has_refused_child():
            raise HappyError(gates.CHILD_PROCESS)
        if self.errors:
            raise self.errors[0]


@contextmanager
def watched() -> Iterator[None]:
    """Keep track, for `finish`, of what the user's code starts in this block."""
    global _current
    leftovers = _Leftovers()
    start, register, report = threading.Thread.start, atexit.register, threading.excepthook
    start_raw, open_before = _thread.start_new_thread, _files_being_written()

    def start_thread(thread: threading.Thread) -> None:
        leftovers.note_thread(thread, sys._getframe(1).f_locals.get("self"))
        start(thread)

    def start_raw_thread(*arguments: Any) -> int:
        gates.expect_threads()
        leftovers.has_started_threads = True
        return start_raw(*arguments)

    def register_at_exit(function: Any, /, *arguments: Any, **keywords: Any) -> Any:
        # A library's function may take down what Happy still needs, such as a connection.
        caller = sys._getframe(1).f_code.co_filename
        if is_library_file(caller) or threading.current_thread() not in leftovers.family:
            return register(function, *arguments, **keywords)
        leftovers.at_exit.append(functools.partial(function, *arguments, **keywords))
        return function

    def report_error(ending: Any) -> None:
        # Python would only print it, and the job would succeed without that thread's pairs.
        files = (frame.f_code.co_filename for frame, _ in traceback.walk_tb(ending.exc_traceback))
        is_users = ending.thread in leftovers.family and not all(map(is_library_file, files))
        if is_users and ending.exc_type is not SystemExit:
            leftovers.errors.append(ending.exc_value)
        else:
            report(ending)

    with ExitStack() as undo:
        for holder, name, replacement in (
            (threading.Thread, "start", start_thread),
            (_thread, "start_new_thread", start_raw_thread),
            (atexit, "register", register_at_exit),
            (threading, "excepthook", report_error),
        ):
            undo.callback(setattr, holder, name, getattr(holder, name))
            setattr(holder, name, replacement)
        _current = leftovers
        try:
            yield
        except BaseException as error:
            _end_if_forked(error)
            raise
        finally:
            _current = None
            children.release()
    if _files_being_written() - open_before:
        _flush_files()


def finish() -> None:
    """Wait for all that the user's code has left running. Raises if any of it failed."""
    if _current:
        _end_if_forked(None)
        _current.finish()


def has_started_threads() -> bool:
    """Whether the user's code has ever started a thread in this task."""
    return bool(_current and _current.has_started_threads)


def has_open_files() -> bool:
    """Whether the process needs Python's own shutdown, for objects that close their files then."""
    return bool(_files_being_written())


def _end_if_forked(error: BaseException | None) -> None:
    """A child of `os.fork` must not return into Happy, which would write its pairs twice."""
    if _current and os.getpid() != _current.pid:
        status = error.code if isinstance(error, SystemExit) else int(error is not None)
        if error and not isinstance(error, SystemExit):
            traceback.print_exception(error)
        sys.stdout.flush()
        os._exit(status if isinstance(status, int) else int(status is not None))


def _join(thread: threading.Thread) -> None:
    if thread.ident:  # or else it could not be started
        thread.join()


def _drain(pool: Any) -> None:
    """Let a pool finish its work. One that has been collected, and is `None`, stops by itself."""
    was_open = isinstance(pool, ThreadPoolExecutor) and not pool._shutdown
    if pool:
        pool.shutdown()
    if was_open:  # a module's pool outlives a task that runs in the client
        vars(pool).update(_shutdown=False, _threads=set(), _idle_semaphore=threading.Semaphore(0))


def _children() -> set[Any]:
    return {child for child in multiprocessing.active_children() if not child.daemon}


def _files_being_written() -> set[tuple[int, int]]:
    found = set()
    for descriptor in map(int, os.listdir("/dev/fd")):
        with suppress(OSError):
            status, flags = os.fstat(descriptor), fcntl.fcntl(descriptor, fcntl.F_GETFL)
            if descriptor > 2 and stat.S_ISREG(status.st_mode) and flags & os.O_ACCMODE:
                found.add((descriptor, status.st_ino))
    return found


def _flush_files() -> None:
    """Python loses the buffer of a file that is in a cycle, as one on a class or a job may be."""
    for each in gc.get_objects():
        if type(each) in (io.TextIOWrapper, io.BufferedWriter, io.BufferedRandom):
            with suppress(ValueError):  # it is closed
                each.flush()
