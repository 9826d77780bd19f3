"""Ray, on the cluster that is connected or that `RAY_ADDRESS` names."""

import os
from collections.abc import Callable
from concurrent.futures import Future
from typing import Any

from happy.engines.cluster.adapters import Adapter, Stub, library
from happy.errors import HappyError, ParameterError


def connect(given: Any, workers: int | None) -> Adapter:
    ray = library("ray", "ray")
    if not ray.is_initialized():
        # With no address, Ray would start a cluster on this machine.
        if not os.environ.get("RAY_ADDRESS"):
            raise ParameterError("Ray is not connected. Call ray.init() first, or set RAY_ADDRESS.")
        try:
            ray.init()
        except OSError as error:
            raise HappyError(f"The Ray cluster can't be reached. {error}") from None
    return _Ray(ray)


class _Ray(Adapter):
    name = "Ray"

    def __init__(self, ray: Any) -> None:
        # Being nested, it is sent by value. To name `Stub` would make the worker import Happy.
        def happy(stub: Callable[[bytes], bytes], order: bytes) -> bytes:
            return stub(order)

        self._ray, self._function = ray, ray.remote(happy)
        self._references: dict[Future[bytes], Any] = {}
        self.slots = int(ray.cluster_resources().get("CPU", 0))

    def submit(self, stub: Stub, orders: list[bytes]) -> list[Future[bytes]]:
        return [self._follow(self._function.remote(stub, order)) for order in orders]

    def submit_everywhere(self, stub: Stub, order: bytes) -> list[Future[bytes]]:
        on_node = library("ray.util.scheduling_strategies", "ray").NodeAffinitySchedulingStrategy
        functions = (
            self._function.options(scheduling_strategy=on_node(node["NodeID"], soft=True))
            for node in self._ray.nodes()
            if node["Alive"] and node["Resources"].get("CPU", 0) >= 1
        )
        asked = [self._follow(each.remote(stub, order)) for each in functions]
        return asked or self.submit(stub, [order])

    def cancel(self, futures: list[Future[bytes]]) -> None:
        for reference in filter(None, map(self._references.get, futures)):
            self._ray.cancel(reference)

    def _follow(self, reference: Any) -> Future[bytes]:
        future: Future[bytes] = reference.future()
        self._references[future] = reference
        future.add_done_callback(self._references.pop)
        return future
