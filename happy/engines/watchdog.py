"""Stops the tasks of a client that has been killed outright, and removes their files.

It waits as a shell, which costs nothing, on a pipe from the client. Only if the pipe closes with no
word does it become Python, and read what the client has left for it in a local folder.
"""

import os
import pickle
import subprocess
import sys
import weakref
from collections.abc import Callable
from contextlib import suppress
from pathlib import Path

from happy.storage import Location
from happy.storage.commit import staging
from happy.util import context

_ORDERS = "watchdog"
_waiting: "weakref.WeakSet[Watchdog]" = weakref.WeakSet()


class Watchdog:
    """The client's handle on the process that clears up after it.

    That process calls `stop`, discards the staging folders, and calls `delete`. Both functions are
    pickled into `folder`, which must be private.
    """

    def __init__(self, folder: Path, stop: Callable[[], None], delete: Callable[[], None]) -> None:
        self._folder, self._stop, self._delete = folder, stop, delete
        self._stagings: list[Location] = []
        self._write_orders()
        import_path = [os.path.dirname(context.PACKAGE_FOLDER), os.environ.get("PYTHONPATH")]
        awake = [sys.executable, "-P", "-m", __name__, str(folder)]
        self._process = subprocess.Popen(
            ["/bin/sh", "-c", 'read -r word || exec "$@"', "happy-watchdog", *awake],
            env=os.environ | {"PYTHONPATH": os.pathsep.join(filter(None, import_path))},
            stdin=subprocess.PIPE,
            stdout=subprocess.DEVNULL,
            stderr=subprocess.DEVNULL,
            start_new_session=True,
        )
        _waiting.add(self)

    def remove_too(self, location: Location) -> None:
        self._stagings.append(location)
        self._write_orders()

    def take_over(self) -> None:
        """Have it clear up now, in its own time."""
        assert self._process.stdin
        self._process.stdin.close()

    def dismiss(self) -> None:
        self._process.communicate(b"\n")

    def _write_orders(self) -> None:
        draft = self._folder / f"{_ORDERS}.new"
        draft.write_bytes(pickle.dumps((self._stop, self._stagings, self._delete)))
        draft.replace(draft.with_name(_ORDERS))


def _let_go() -> None:
    for watchdog in _waiting:
        watchdog.take_over()


# A child that kept the pipe, such as a worker of a pool, would make a dead client seem alive.
os.register_at_fork(after_in_child=_let_go)


def _clear_up(folder: Path) -> None:
    stop, stagings, delete = pickle.loads((folder / _ORDERS).read_bytes())
    try:
        stop()
    finally:
        for location in stagings:
            with suppress(OSError):
                staging.discard(location)
        delete()


if __name__ == "__main__":
    _clear_up(Path(sys.argv[1]))
