"""Any `concurrent.futures.Executor`."""

from concurrent.futures import Executor, Future

from happy.engines.cluster.adapters import Adapter, Stub
from happy.engines.cores import usable_cores


def connect(given: Executor, workers: int | None) -> Adapter:
    # The interface has no way to ask, but most executors keep their size under this name.
    size = getattr(given, "_max_workers", None)
    slots = workers or (size if isinstance(size, int) else usable_cores())
    return ExecutorAdapter(given, f"a {type(given).__name__}", slots)


class ExecutorAdapter(Adapter):
    def __init__(self, executor: Executor, name: str, slots: int) -> None:
        self._executor, self.name, self.slots = executor, name, slots

    def submit(self, stub: Stub, orders: list[bytes]) -> list[Future[bytes]]:
        return [self._executor.submit(stub, order) for order in orders]
