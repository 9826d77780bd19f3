"""Starts the launcher. This imports little, so that it can be the first thing that a run does."""

import os
import resource
import socket
import subprocess
import sys
from collections.abc import Iterator
from contextlib import ExitStack, contextmanager

from happy.engines.worker.channel import Channel
from happy.engines.worker.environment import ALLOCATOR_VARIABLES, TASK_VARIABLES, THREAD_VARIABLES
from happy.util import context

# Our own libraries are imported before the user's folders can shadow them.
_START = (
    "import gc, sys; gc.disable(); sys.path[:0] = sys.argv[2:3]; sys.path += sys.argv[3:];"
    "import happy.jobs.job; from happy.engines.worker.launcher import main; main(int(sys.argv[1]))"
)


class LauncherProcess:
    """The launcher's process, its control socket, and the pipe that it and its tasks print to."""

    def __init__(self) -> None:
        self.import_path = _import_path()
        home = os.path.dirname(context.PACKAGE_FOLDER)
        options = ["-P", *["-O"] * sys.flags.optimize, "-c", _START]
        with ExitStack() as opened:
            self.socket, theirs = map(opened.enter_context, socket.socketpair())
            self.printed, sink = os.pipe()
            opened.callback(os.close, self.printed)
            opened.callback(os.close, sink)
            os.set_blocking(self.printed, False)
            self.process = subprocess.Popen(
                [sys.executable, *options, str(theirs.fileno()), home, *self.import_path],
                env=THREAD_VARIABLES | ALLOCATOR_VARIABLES | dict(os.environ) | TASK_VARIABLES,
                stdin=subprocess.DEVNULL,
                stdout=sink,
                stderr=sink,
                pass_fds=[theirs.fileno()],
                # Ctrl-C then reaches only the client, which stops the tasks in good order.
                start_new_session=True,
            )
            theirs.close()
            self._opened = opened.pop_all()

    def kill(self) -> int:
        self.process.kill()
        return self.process.wait()

    def close(self) -> None:
        self.kill()
        self._opened.close()


# Launchers that were started ahead of any run, each with what it inherited from the client.
_spares: list[tuple[LauncherProcess, object]] = []


@contextmanager
def head_start(workers: object, engine: str | None) -> Iterator[LauncherProcess | None]:
    """A launcher, if the run looks like needing one. Its imports then overlap with the client's."""
    if workers == 0 or engine not in (None, "local") or os.environ.get("HADOOP_HOME"):
        yield None
        return
    if _spares and _spares[-1][1] == _heritage():
        spawned = _spares.pop()[0]
        spawned.import_path = _import_path()
    else:
        spawned = LauncherProcess()
    try:
        yield spawned
    finally:
        spawned.close()


@contextmanager
def spare(engine: str | None, modules: list[str]) -> Iterator[None]:
    """Start a launcher now for the block's first run, which needs these modules and a shuffle."""
    with head_start(None, engine) as spawned, ExitStack() as cleanup:
        if spawned:
            from happy.engines.worker import preloading

            Channel(spawned.socket).send(("import", modules + preloading.for_shuffle(True)))
            _spares.append((spawned, _heritage()))
            cleanup.callback(_spares.clear)
        yield


def _import_path() -> list[str]:
    return [os.path.abspath(entry) for entry in sys.path]


def _heritage() -> object:
    """What a new process would get from this one. A script may change any of it before a run."""
    os.umask(mask := os.umask(0o077))
    limits = [resource.getrlimit(v) for n, v in vars(resource).items() if n.startswith("RLIMIT_")]
    return os.getpid(), os.geteuid(), os.getcwd(), dict(os.environ), mask, limits
