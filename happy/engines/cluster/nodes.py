"""The client's way to the agents: what starts them, and what it means if one dies."""

import json
import os
import pickle
import signal
import sys
from collections.abc import Callable
from concurrent import futures
from contextlib import suppress
from pathlib import Path
from typing import Any, NamedTuple

from happy.engines.cluster import stub
from happy.engines.cluster.adapters import Adapter, Stub
from happy.engines.cluster.orders import Greeting, Inventory
from happy.engines.cluster.reach import Probe
from happy.engines.shipping import bootstrap
from happy.engines.shipping.archives import Files
from happy.errors import HappyError, JobError
from happy.log import log
from happy.runtime.plan.report import Failure
from happy.storage import Location, schemes

_AGENT = "happy.engines.cluster.agent"
_PROBE_TRIES = 3
_PATIENCE_SECONDS = 10
_NAME_PYTHON = "name its interpreter in the job's parameter python, or in HAPPY_PYTHON"


class _Death(NamedTuple):
    """How an agent ended without an answer. See `stub.Agent.obituary`."""

    node: str
    python: str
    status: int
    printed: str
    had_started: bool

    @property
    def lacks_happy(self) -> bool:
        return self.status in (bootstrap.CANNOT_IMPORT, bootstrap.OTHER_HAPPY)

    def __str__(self) -> str:
        node, python, status = self.node, self.python, self.status
        install = (
            "Install the same Happy as here in an environment on the nodes. If that is not the "
            f"workers' own, {_NAME_PYTHON}."
        )
        if self.had_started:
            how = f"was killed by {signal.strsignal(-status)!r}" if status < 0 else "has ended"
            problem = f"Happy's process on {node} {how}, with its task unfinished."
        elif status == bootstrap.NO_INTERPRETER:
            problem = f"The node {node} can't run {python}. {install}"
        elif bootstrap.WRONG_VERSION <= status < 255:
            problem = (
                f"On {node}, {python} is not CPython 3.{sys.version_info[1]}, by which the job was "
                f"pickled. Install that on the nodes, and {_NAME_PYTHON}."
            )
        elif status == bootstrap.OTHER_HAPPY:
            problem = f"On {node}, {python} has another version of Happy. {install}"
        elif status in (bootstrap.CANNOT_IMPORT, bootstrap.WRONG_PLATFORM) or (
            bootstrap.OLD_GLIBC <= status < bootstrap.WRONG_VERSION
        ):
            problem = f"On {node}, {python} can't import Happy or its libraries. {install}"
        else:
            problem = f"Happy could not be started on {node} with {python} (status {status})."
        return "\n".join([*self.printed.splitlines()[-8:], problem])


class Nodes:
    """Sends orders through an adapter, and reads the answers."""

    def __init__(
        self, adapter: Adapter, greeting: Greeting, python: str | None, packages: list[str]
    ) -> None:
        self._adapter, self._greeting, self._packages = adapter, greeting, packages
        client = bootstrap.describe_client(_AGENT, is_portable=True)
        self._config: dict[str, Any] = {
            "run": greeting.scratch.name,
            "python": python,
            "bootstrap": Path(bootstrap.__file__).read_text(),
            "greeting": pickle.dumps(greeting),
            "client": client
            | {"happy": [], "libraries": [], "glibc": 0, "is_shipped": False}
            | {"digest": bootstrap.happy_digest()},
        }
        self._stub = Stub(self._config)
        if adapter.add_archive and (packages or adapter.has_archives()):
            self._ship(adapter.add_archive)

    def submit(self, orders: list[Any]) -> "list[futures.Future[bytes]]":
        """A cluster that refuses the orders is no longer of any use."""
        return self._handed(self._adapter.submit, list(map(pickle.dumps, orders)))

    def cancel(self, submitted: "list[futures.Future[bytes]]") -> None:
        with suppress(Exception):  # A cluster that has gone must not mask why the job ended.
            self._adapter.cancel(submitted)

    def outcome(self, future: "futures.Future[bytes]", phase: str) -> Any:
        """The answer to an order, or the failure of the worker or agent that had it."""
        answer = self._answer(future)
        if isinstance(answer, _Death | str):
            return Failure(phase, "", str(answer), retry=True)
        return answer

    def ask_all(self, probe: Probe | Inventory) -> list[Any]:
        """The answer of each node, as far as the cluster lets an order be sent to each."""
        problems: list[str] = []
        while True:
            asked = self._handed(self._adapter.submit_everywhere, pickle.dumps(probe))
            try:
                if futures.wait(asked, _PATIENCE_SECONDS).not_done:
                    log.info("Waiting for %s to start a task.", self._adapter.name)
                answers = list(map(self._answer, asked))
            except BaseException:
                self.cancel(asked)
                raise
            if not (failed := [each for each in answers if isinstance(each, _Death | str)]):
                if problems:
                    log.warning("The first try at starting on the nodes failed. %s", problems[0])
                return answers
            lacks_happy = any(isinstance(each, _Death) and each.lacks_happy for each in failed)
            if lacks_happy and self._adapter.add_archive and not self._is_shipped:
                self._ship(self._adapter.add_archive)
                continue
            problems.append(str(failed[0]))
            if len(problems) == _PROBE_TRIES:
                raise JobError(f"The job could not start on {self._adapter.name}.\n{problems[0]}")

    def missing_packages(self, folder: str) -> Files:
        """The files of those of the job's `packages` that a node lacks, and that it won't get."""
        if self._adapter.add_archive or not self._packages:
            return {}
        from happy.engines.shipping import libraries

        wanted = libraries.requested(self._packages, libraries.own())
        lacking = set().union(*self.ask_all(Inventory(list(wanted))))
        files = libraries.files({name: wanted[name] for name in lacking})
        return {f"{folder}/{name}": file for name, file in files.items()}

    @property
    def _is_shipped(self) -> bool:
        return bool(self._config["client"]["is_shipped"])

    def _handed(
        self, submit: Callable[[Stub, Any], "list[futures.Future[bytes]]"], orders: Any
    ) -> "list[futures.Future[bytes]]":
        try:
            return submit(self._stub, orders)
        except Exception as error:
            name = self._adapter.name
            raise JobError(f"No more tasks can be given to {name}. {_brief(error)}") from error

    def _answer(self, future: "futures.Future[bytes]") -> Any:
        try:
            if error := future.exception():
                return f"It was lost by {self._adapter.name}. {_brief(error)}"
        except futures.CancelledError:
            return f"It was cancelled by {self._adapter.name}."
        result = memoryview(future.result())
        if result[:1] == stub.ANSWERED:
            return pickle.loads(result[1:])
        return _Death(*json.loads(bytes(result[1:])))

    def _ship(self, add_archive: Callable[[Location], str]) -> None:
        """Have the cluster give its nodes Happy and the libraries, from a cache on this disk."""
        from happy.engines.shipping import shipment

        home = os.environ.get("XDG_CACHE_HOME") or os.path.expanduser("~/.cache")
        (cache := Location(os.path.abspath(home)) / "happy/archives").mkdir(private=True)
        if not cache.filesystem.is_private(cache.path):
            raise HappyError(f"{cache} holds code that tasks run, but is not private. Delete it.")
        store = schemes.fsspec_package(self._greeting.scratch.root)
        libraries = shipment.Libraries([*self._packages, *filter(None, [store])])
        happy, *others = map(add_archive, libraries.upload(cache, cache).values())
        self._config["client"] = bootstrap.describe_client(_AGENT, not libraries.unportable()) | {
            "happy": [happy],
            "libraries": others,
            "is_shipped": True,
        }
        self._config["run"] += "-shipped"  # Agents that are already running lack the archives.
        self._stub = Stub(self._config)


def _brief(error: BaseException) -> str:
    """A cluster's error without the stack of its Java."""
    lines = [line for line in str(error).splitlines() if line.strip() and line[0] != "\t"]
    return f"{type(error).__name__}: {' '.join(lines[:6])[:1000]}"
