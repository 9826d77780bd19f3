"""The agent: Happy's process for one of a cluster's slots. It takes orders on its stdin.

It leaves when its stdin closes, when the run ends, when it has long been idle, or when the stage of
the task that it is running is closed. A thread watches for each of those, and raises a signal in
the main thread, so that the task is killed and its files are deleted whatever it was doing.
"""

import fcntl
import os
import pickle
import queue
import shutil
import signal
import sys
import tempfile
import threading
import time
import traceback
from collections.abc import Iterator
from contextlib import closing, contextmanager, suppress
from typing import IO, NoReturn

from happy.engines.cluster import stub
from happy.engines.cluster.attempts import Attempts
from happy.engines.cluster.orders import Greeting, Order
from happy.errors import HappyError
from happy.hadoop import hadoopsetup
from happy.state.settings import set_variables
from happy.storage import Location

_IDLE_SECONDS = 60


class _Stopped(BaseException):
    """Unwinds the main thread when the agent is to leave."""


def main(_: str) -> NoReturn:
    status = 0
    try:
        _live()
    except (_Stopped, BrokenPipeError):
        pass
    except Exception:
        traceback.print_exc()
        status = 1
    # A thread may be inside a library that would not survive an orderly exit.
    os._exit(status)


def _live() -> None:
    answers = os.fdopen(os.dup(1), "wb")
    os.dup2(2, 1)
    # The cluster's worker may have ignored or blocked signals, and its children inherit that.
    signal.pthread_sigmask(signal.SIG_SETMASK, [])
    signal.signal(signal.SIGCHLD, signal.SIG_DFL)
    signal.signal(signal.SIGTERM, _unwind)
    if (first := stub.receive(sys.stdin.buffer)) is None:
        return
    greeting: Greeting = pickle.loads(first)
    hadoopsetup.adopt(greeting.hadoop_settings)
    set_variables(greeting.variables)
    with (
        _machine_folder(greeting.scratch.name.strip("._")) as machine,
        closing(Attempts(greeting, machine)) as attempts,
    ):
        try:
            _serve(greeting, attempts, answers)
        finally:
            signal.signal(signal.SIGTERM, lambda *_: None)


def _unwind(*_: object) -> NoReturn:
    signal.signal(signal.SIGTERM, lambda *_: None)  # Clearing up must not be cut short.
    raise _Stopped


def _serve(greeting: Greeting, attempts: Attempts, answers: IO[bytes]) -> None:
    orders: queue.SimpleQueue[bytes] = queue.SimpleQueue()
    threading.Thread(target=_listen, args=(orders,), daemon=True).start()
    stub.send(answers, b"")
    threading.Thread(target=_watch, args=(attempts, greeting.poll_seconds), daemon=True).start()
    # Until its first order it may be unable to see the run, and has yet to say so.
    deadline, has_answered = time.monotonic() + _IDLE_SECONDS, False
    while time.monotonic() < deadline:
        try:
            order = pickle.loads(orders.get(timeout=greeting.poll_seconds))
        except queue.Empty:
            with suppress(OSError, HappyError):
                if has_answered and greeting.mailbox.is_closed():
                    return
            continue
        stub.send(answers, b"")
        answer = attempts.run(order) if isinstance(order, Order) else order.answer()
        stub.send(answers, pickle.dumps(answer))
        deadline, has_answered = time.monotonic() + _IDLE_SECONDS, True


def _listen(orders: "queue.SimpleQueue[bytes]") -> None:
    while (order := stub.receive(sys.stdin.buffer)) is not None:
        orders.put(order)
    _stop()


def _watch(attempts: Attempts, seconds: float) -> None:
    while True:
        time.sleep(seconds)
        if courier := attempts.courier:
            with suppress(OSError):
                if not courier.mailbox.is_closed():
                    courier.post_news()
                elif attempts.courier is courier:
                    return _stop()


def _stop() -> None:
    signal.pthread_kill(threading.main_thread().ident or 0, signal.SIGTERM)


@contextmanager
def _machine_folder(name: str) -> Iterator[Location]:
    """A private folder for the run's agents on this machine. The last to leave deletes it."""
    folder = Location(os.path.abspath(tempfile.gettempdir())) / f"{name}-node"
    while True:
        folder.mkdir(private=True)
        with suppress(FileNotFoundError):
            lock = os.open(folder.path, os.O_RDONLY)
            fcntl.flock(lock, fcntl.LOCK_SH)
            if os.fstat(lock).st_nlink:
                break
            os.close(lock)  # The last agent has just deleted it.
    if not folder.filesystem.is_private(folder.path):
        raise HappyError(f"{folder} is not private to this user. Set TMPDIR to another folder.")
    try:
        yield folder
    finally:
        with suppress(OSError):
            fcntl.flock(lock, fcntl.LOCK_UN)
            fcntl.flock(lock, fcntl.LOCK_EX | fcntl.LOCK_NB)
            shutil.rmtree(folder.path, ignore_errors=True)
        os.close(lock)
