"""Dask, through a `distributed.Client`."""

from concurrent.futures import Future
from typing import Any

from happy.engines.cluster.adapters import Adapter, Stub, library
from happy.engines.cluster.adapters.executor import ExecutorAdapter
from happy.errors import HappyError, ParameterError


def connect(given: Any, workers: int | None) -> Adapter:
    distributed, dask = library("distributed", "dask"), library("dask", "dask")
    try:
        return _Dask(distributed.get_client() if given is None else given, is_ours=False)
    except ValueError:
        # With no address, `Client()` would start a cluster on this machine.
        if not dask.config.get("scheduler-address", None):
            raise ParameterError(
                "There is no Dask client. Make a distributed.Client first, or set "
                "DASK_SCHEDULER_ADDRESS."
            ) from None
    try:
        return _Dask(distributed.Client(set_as_default=False), is_ours=True)
    except OSError as error:
        raise HappyError(f"Dask's scheduler can't be reached. {error}") from None


class _Dask(ExecutorAdapter):
    def __init__(self, client: Any, is_ours: bool) -> None:
        if client.asynchronous or client.status != "running":
            raise ParameterError("The Dask client must be open, and not an asynchronous one.")
        self._client, self._is_ours = client, is_ours
        super().__init__(client.get_executor(pure=False), "Dask", sum(client.nthreads().values()))

    def submit_everywhere(self, stub: Stub, order: bytes) -> list[Future[bytes]]:
        executors = (
            self._client.get_executor(pure=False, workers=[worker], allow_other_workers=True)
            for worker in self._client.nthreads()
        )
        return [each.submit(stub, order) for each in executors] or self.submit(stub, [order])

    def close(self) -> None:
        if self._is_ours:
            self._client.close()
