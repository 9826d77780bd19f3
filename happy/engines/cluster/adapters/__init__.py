"""Adapters, each of which hands orders to one kind of cluster, and imports its library late.

Each is a module whose `connect(given, workers)` returns an `Adapter`. `given` is the object that
was passed as the engine, if one was, and `workers` is the job's parameter.
"""

import importlib
import pickle
import zlib
from abc import ABC, abstractmethod
from collections.abc import Callable
from concurrent.futures import Future
from pathlib import Path
from types import ModuleType
from typing import Any

from happy.engines.cluster import stub
from happy.errors import ParameterError
from happy.storage import Location

_SOURCE = Path(stub.__file__).read_text()
_LOAD = (
    "(sent := __import__('pickle').loads(__import__('zlib').decompress(packed)))"
    " and (exec(sent[0], globals()) or __import__('functools').partial(call, sent[1]))"
)


class Stub:
    """The function that a cluster calls with each order.

    Any pickler sends it by value, so a worker needs neither Happy nor cloudpickle to load it.
    """

    __name__ = "happy"  # which a dashboard shows

    def __init__(self, config: dict[str, Any]) -> None:
        self.config = config
        self._packed = zlib.compress(pickle.dumps((_SOURCE, config), 4))  # It goes with each order.

    def __call__(self, order: bytes, root: str = "") -> bytes:
        return stub.call(self.config, order, root)

    def __reduce__(self) -> tuple[Any, ...]:
        return eval, (_LOAD, {"__name__": "happy_stub", "packed": self._packed})


class Adapter(ABC):
    """One run's use of a cluster. The cluster may run an order twice, or lose it."""

    name: str  # as in "Running the job on ..."
    slots: int
    holds_answers_back = False  # until all that were submitted together have ended
    # If the cluster ships archives, this gives it one. It returns the name of the folder that
    # nodes will unpack it to, inside the `root` that the stub is then called with.
    add_archive: Callable[[Location], str] | None = None

    @abstractmethod
    def submit(self, stub: Stub, orders: list[bytes]) -> list[Future[bytes]]:
        """Have `stub` called with each order, on any node."""

    def submit_everywhere(self, stub: Stub, order: bytes) -> list[Future[bytes]]:
        """Have the order run on every node, or on as many as can be arranged."""
        return self.submit(stub, [order] * max(1, self.slots))

    def cancel(self, futures: list[Future[bytes]]) -> None:
        for future in futures:
            future.cancel()

    def has_archives(self) -> bool:
        """Whether an earlier run had to ship Happy to this cluster."""
        return False

    def close(self) -> None:  # noqa: B027
        """Give up whatever the adapter itself has started."""


def connect(engine: str, given: Any, workers: int | None) -> Adapter:
    adapter: Adapter = importlib.import_module(f"{__name__}.{engine}").connect(given, workers)
    return adapter


def library(module: str, extra: str) -> ModuleType:
    try:
        return importlib.import_module(module)
    except ImportError as error:
        raise ParameterError(
            f"The engine {extra} needs a package that can't be imported ({error}). "
            f'Run: pip install "happy-mapreduce[{extra}]"'
        ) from None
