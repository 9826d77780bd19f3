"""Dask, through a `distributed.Client`."""

from concurrent.futures import Future
from contextlib import suppress
from typing import Any

from happy.engines.cluster.adapters import Adapter, Stub, library
from happy.engines.cluster.adapters.executor import ExecutorAdapter
from happy.errors import HappyError, ParameterError

# The clients that Happy has made, by address. They stay for later runs, as Spark's session does.
_clients: dict[str, Any] = {}


def connect(given: Any, workers: int | None) -> Adapter:
    distributed = library("distributed", "dask")
    if given is not None:
        return _Dask(given)
    with suppress(ValueError):
        given = distributed.default_client()
    return _Dask(given or _configured_client(distributed))


def _configured_client(distributed: Any) -> Any:
    # With no address, `Client()` would start a cluster on this machine.
    if not (address := library("dask", "dask").config.get("scheduler-address", None)):
        raise ParameterError(
            "There is no Dask client. Make a distributed.Client first, or set "
            "DASK_SCHEDULER_ADDRESS."
        )
    if address not in _clients or _clients[address].status != "running":
        try:
            _clients[address] = distributed.Client(address, set_as_default=False)
        except OSError as error:
            raise HappyError(f"Dask's scheduler can't be reached. {error}") from None
    return _clients[address]


class _Dask(ExecutorAdapter):
    def __init__(self, client: Any) -> None:
        if client.asynchronous or client.status != "running":
            raise ParameterError("The Dask client must be open, and not an asynchronous one.")
        self._client = client
        super().__init__(client.get_executor(pure=False), "Dask", sum(client.nthreads().values()))

    def submit_everywhere(self, stub: Stub, order: bytes) -> list[Future[bytes]]:
        executors = (
            self._client.get_executor(pure=False, workers=[worker], allow_other_workers=True)
            for worker in self._client.nthreads()
        )
        return [each.submit(stub, order) for each in executors] or self.submit(stub, [order])
