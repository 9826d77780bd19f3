"""Lets clean-up run before SIGTERM or SIGHUP ends the process, as it does for Ctrl-C."""

import os
import signal
import threading
from collections.abc import Iterator
from contextlib import contextmanager

_FATAL = (signal.SIGTERM, signal.SIGHUP)
_forking = threading.local()


class Signalled(BaseException):
    """Unwinds the stack after a fatal signal, as `KeyboardInterrupt` does after Ctrl-C."""


class _Handler:
    """Raises for the first signal alone, so that another can't cut the clean-up short."""

    def __init__(self) -> None:
        self.received: int | None = None

    def __call__(self, number: int, frame: object) -> None:
        if self.received is None:
            self.received = number
            raise Signalled(signal.Signals(number).name)


@contextmanager
def unwinding() -> Iterator[None]:
    """Raise `Signalled` in the block, and die of the signal when the outermost such block ends."""
    handler = _Handler()
    try:
        if threading.current_thread() is threading.main_thread():
            for number in _FATAL:
                if signal.getsignal(number) == signal.SIG_DFL:
                    signal.signal(number, handler)
        yield
    finally:
        for number in _FATAL:
            if signal.getsignal(number) is handler:
                signal.signal(number, signal.SIG_DFL)
        if handler.received is not None:
            signal.raise_signal(handler.received)


def _handled() -> set[signal.Signals]:
    return {number for number in _FATAL if isinstance(signal.getsignal(number), _Handler)}


def _hold_for_fork() -> None:
    """Python drops a handled signal that reaches a child as it starts, but not a blocked one.

    Without this, `multiprocessing.Pool.terminate` could wait for ever for a worker that is new.
    """
    _forking.held = _handled() - signal.pthread_sigmask(signal.SIG_BLOCK, [])
    signal.pthread_sigmask(signal.SIG_BLOCK, _forking.held)


def _release() -> None:
    signal.pthread_sigmask(signal.SIG_UNBLOCK, vars(_forking).pop("held", ()))


def _reset_in_child() -> None:
    """A forked child has nothing of its own to clean up, so it dies at once."""
    for number in _handled():
        signal.signal(number, signal.SIG_DFL)
    _release()


os.register_at_fork(before=_hold_for_fork, after_in_parent=_release, after_in_child=_reset_in_child)
