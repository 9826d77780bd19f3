"""What runs in a cluster's own worker: it passes an order to an agent, and returns the answer.

This is sent as source and needs only the standard library, so Happy never meets the worker's own
libraries. It keeps no state in any module. An agent that is kept for the run's next order is found
by its thread, which ends when the agent does, and so the worker is left as it was found.

Messages are lines of base64 after a mark, which survive `srun` and a start-up script that prints.
"""

from __future__ import annotations

import base64
import contextlib
import importlib.util
import json
import os
import platform
import subprocess
import sys
import tempfile
import threading
from typing import IO, Any

ANSWERED, DIED = b"+", b"-"
NO_INTERPRETER = 101  # as in bootstrap.py

_MARK = b"happy-message:"
_LAST_BYTES = 2000
_EXIT_SECONDS = 5


def send(stream: IO[bytes], message: bytes) -> None:
    stream.write(_MARK + base64.b64encode(message) + b"\n")
    stream.flush()


def receive(stream: IO[bytes]) -> bytes | None:
    """The next message, or `None` if the other end has hung up."""
    for line in stream:
        _, mark, text = line.partition(_MARK)
        if mark and text.endswith(b"\n"):
            return base64.b64decode(text)
    return None


class Agent(threading.Thread):
    """An agent's process, and the thread that waits for it to end. Hold `in_use` to talk to it.

    `prefix` is a command that starts it on another machine. `root` has any shipped archives.
    """

    def __init__(self, config: dict[str, Any], root: str = "", prefix: tuple[str, ...] = ()):
        super().__init__(name=config["run"], daemon=True)
        self.in_use = threading.Lock()
        self.in_use.acquire()
        self._config, self._prefix = config, prefix
        self._python = config["python"] or sys.executable
        self._client = client = dict(config["client"])
        for key in ("happy", "libraries"):
            client[key] = [os.path.join(root, name) for name in client[key]]
        # The worker may have Happy from a folder that a new interpreter would not look in.
        found = None if client["happy"] or config["python"] else importlib.util.find_spec("happy")
        if found and found.origin:
            client["happy"] = [os.path.dirname(os.path.dirname(found.origin))]
        self._stderr = tempfile.TemporaryFile()  # noqa: SIM115
        self._process: Any = None

    def spawn(self) -> None:
        command = [self._python, "-c", self._config["bootstrap"], json.dumps(self._client)]
        try:
            self._process = subprocess.Popen(
                [*self._prefix, *command],
                stdin=subprocess.PIPE,
                stdout=subprocess.PIPE,
                stderr=self._stderr,
                start_new_session=True,
            )
        except OSError as error:
            self._stderr.write(str(error).encode(errors="replace"))
        else:
            self.start()

    def greet(self) -> bool:
        """Wait, and say whether the agent has become ready for orders."""
        return bool(self._process) and self.offer(self._config["greeting"])

    def offer(self, order: bytes) -> bool:
        """Send an order, and say whether it was taken. An idle agent may have just left."""
        try:
            send(self._process.stdin, order)
        except (OSError, ValueError):
            return False
        return self.answer() is not None

    def answer(self) -> bytes | None:
        try:
            return receive(self._process.stdout)
        except ValueError:  # The pipe has been closed.
            return None

    def result(self) -> bytes:
        """Wait for the outcome of an order that has been taken."""
        answer = self.answer()
        return self.obituary(had_started=True) if answer is None else ANSWERED + answer

    def obituary(self, had_started: bool = False) -> bytes:
        """How the process has ended."""
        status = self.end(_EXIT_SECONDS)
        with self._stderr as file:
            file.seek(max(0, file.seek(0, os.SEEK_END) - _LAST_BYTES))
            printed = file.read().decode(errors="replace").strip()
        node = self._config.get("node") or platform.node()
        return DIED + json.dumps([node, self._python, status, printed, had_started]).encode()

    def end(self, seconds: float) -> int:
        """Hang up, and return the exit status. A process that takes too long is killed."""
        if not self._process:
            return NO_INTERPRETER
        self.hang_up()
        with contextlib.suppress(subprocess.TimeoutExpired):
            self._process.wait(seconds)
        self._process.kill()
        return int(self._process.wait())

    def hang_up(self) -> None:
        """Make the agent stop its task, clear up and leave."""
        if self._process:
            with contextlib.suppress(OSError):
                self._process.stdin.close()

    def run(self) -> None:
        self._process.wait()
        with self.in_use:
            self.hang_up()
            self._process.stdout.close()
            self._stderr.close()


def call(config: dict[str, Any], order: bytes, root: str = "") -> bytes:
    """Have the order carried out by an idle agent of this run, or else by a new one."""
    for thread in threading.enumerate():
        agent: Any = thread
        if thread.name == config["run"] and agent.in_use.acquire(blocking=False):
            with _using(agent):
                if agent.offer(order):
                    return bytes(agent.result())
    with _using(agent := Agent(config, root)):
        agent.spawn()
        is_taken = agent.greet() and agent.offer(order)
        return bytes(agent.result() if is_taken else agent.obituary())


@contextlib.contextmanager
def _using(agent: Agent) -> Any:
    try:
        yield
    except BaseException:  # The cluster has interrupted its task.
        agent.hang_up()
        raise
    finally:
        agent.in_use.release()
