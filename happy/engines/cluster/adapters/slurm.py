"""Slurm, in the allocation that the client runs in.

A job step costs the controller too much to have one for each task. So each CPU of the allocation is
a slot, with a thread in the client and one agent under `srun`. A slot takes orders only while its
agent is ready, and is given up if a new one can't be started, as when its node has gone.
"""

import os
import re
import shutil
import subprocess
import threading
import time
from collections import Counter, deque
from concurrent.futures import Future, InvalidStateError
from contextlib import suppress
from typing import Any

from happy.engines.cluster.adapters import Adapter, Stub
from happy.engines.cluster.stub import DIED, Agent
from happy.errors import HappyError, ParameterError
from happy.log import log

# Steps share all that the job has on a node. Else they would wait for each other's memory, or for
# a step that the client itself runs in.
_SRUN = (
    *("srun", "--nodes=1", "--ntasks=1", "--overlap", "--whole", "--cpu-bind=none", "--mpi=none"),
    *("--job-name=happy", "--export=ALL", "--chdir=/", "--quiet"),
    *("--input=all", "--output=-", "--error=-"),
)
_EXIT_SECONDS = 5
_SECONDS_BETWEEN_NODE_CHECKS = 30

_Queue = deque[tuple[bytes, Future[bytes]]]


def connect(given: Any, workers: int | None) -> Adapter:
    listed, cpus = map(os.environ.get, ("SLURM_JOB_NODELIST", "SLURM_JOB_CPUS_PER_NODE"))
    if not (listed and cpus):
        raise ParameterError(
            "The engine slurm runs in an allocation, and there is none. Start the script with "
            "sbatch or salloc."
        )
    if not (shutil.which("srun") and shutil.which("scontrol")):
        raise ParameterError("The engine slurm needs srun and scontrol on the PATH.")
    shown = subprocess.run(
        ["scontrol", "show", "hostnames", listed], capture_output=True, text=True
    )
    nodes, counts = shown.stdout.split(), cpu_counts(cpus)
    if shown.returncode or len(nodes) != len(counts):
        raise HappyError(f"The nodes {listed} don't match the CPUs {cpus}. {shown.stderr}".strip())
    return _Slurm(Counter(dict(zip(nodes, counts, strict=True))), listed)


def cpu_counts(text: str) -> list[int]:
    """Each node's CPUs, from Slurm's short form.

    >>> cpu_counts("72(x2),36")
    [72, 72, 36]
    """
    groups = re.findall(r"(\d+)(?:\(x(\d+)\))?", text)
    return [int(cpus) for cpus, times in groups for _ in range(int(times or 1))]


class _Slurm(Adapter):
    name = "Slurm"

    def __init__(self, slots_by_node: Counter[str], node_list: str) -> None:
        self._node_list = node_list
        self.slots, self._live = slots_by_node.total(), slots_by_node
        self._changed = threading.Condition()
        self._for_any: _Queue = deque()
        self._for_node: dict[str, _Queue] = {node: deque() for node in slots_by_node}
        self._has_started = False
        self._agents: dict[Agent, str] = {}  # each with its node
        self._down: set[str] = set()
        self._last_death = b""
        self._closed = threading.Event()

    def submit(self, stub: Stub, orders: list[bytes]) -> list[Future[bytes]]:
        return self._queue(stub, [(self._for_any, order) for order in orders])

    def submit_everywhere(self, stub: Stub, order: bytes) -> list[Future[bytes]]:
        with self._changed:
            queues = [self._for_node[node] for node in +self._live] or [self._for_any]
            return self._queue(stub, [(queue, order) for queue in queues])

    def close(self) -> None:
        with self._changed:
            self._closed.set()
            self._changed.notify_all()
            agents = list(self._agents)
        for agent in agents:
            agent.hang_up()
        deadline = time.monotonic() + _EXIT_SECONDS
        for agent in agents:
            agent.end(max(0, deadline - time.monotonic()))

    def _queue(self, stub: Stub, entries: list[tuple[_Queue, bytes]]) -> list[Future[bytes]]:
        futures: list[Future[bytes]] = [Future() for _ in entries]
        with self._changed:
            for (queue, order), future in zip(entries, futures, strict=True):
                queue.append((order, future))
            if not self._has_started:
                self._has_started = True
                threading.Thread(target=self._watch_nodes, daemon=True).start()
                for node in list(self._live.elements()):
                    threading.Thread(target=self._serve, args=(stub, node), daemon=True).start()
            self._fail_stranded()
            self._changed.notify_all()
        return futures

    def _watch_nodes(self) -> None:
        """Kill the `srun`s of a node that is down, which hang if the controller can't call them."""
        command = ["sinfo", "--all", "--noheader", "--Node", "--states=down", "--format=%N"]
        command.append(f"--nodes={self._node_list}")
        while not self._closed.wait(_SECONDS_BETWEEN_NODE_CHECKS):
            with suppress(OSError):
                listed = subprocess.run(command, capture_output=True, text=True).stdout.split()
                with self._changed:
                    self._down.update(listed)
                    lost = [agent for agent, node in self._agents.items() if node in self._down]
                for agent in lost:
                    agent.end(0)

    def _serve(self, stub: Stub, node: str) -> None:
        death = b""
        try:
            while not death and not self._closed.is_set():
                death = self._run_agent(stub, node)
        finally:
            with self._changed:
                self._live[node] -= 1
                self._last_death = death or self._last_death
                if not (self._closed.is_set() or self._live[node]) and self._live.total():
                    log.warning("Going on without the node %s, where Happy can't start.", node)
                self._fail_stranded()

    def _run_agent(self, stub: Stub, node: str) -> bytes:
        """Give orders to a new agent until it ends. If it took none, return how it ended."""
        agent = Agent(stub.config | {"node": node}, prefix=(*_SRUN, f"--nodelist={node}"))
        try:
            with self._changed:
                if self._closed.is_set():
                    return b""
                self._agents[agent] = node
                if node in self._down:
                    return agent.obituary(had_started=True)
                agent.spawn()
            if not agent.greet():
                return agent.obituary()
            while taken := self._next(node):
                queue, order, future = taken
                if not agent.offer(order):
                    with self._changed:
                        queue.appendleft((order, future))
                        self._changed.notify_all()
                    break
                _answer(future, result := agent.result())
                if result.startswith(DIED):
                    break
            return b""
        finally:
            agent.end(_EXIT_SECONDS)
            with self._changed:
                self._agents.pop(agent, None)
            agent.in_use.release()

    def _next(self, node: str) -> tuple[_Queue, bytes, Future[bytes]] | None:
        with self._changed:
            while not self._closed.is_set():
                if not (queue := self._for_node[node] or self._for_any):
                    self._changed.wait()
                elif not (entry := queue.popleft())[1].cancelled():
                    return queue, *entry
        return None

    def _fail_stranded(self) -> None:
        stranded = [queue for node, queue in self._for_node.items() if not self._live[node]]
        for queue in stranded + ([] if self._live.total() else [self._for_any]):
            while queue:
                _answer(queue.popleft()[1], self._last_death)


def _answer(future: Future[bytes], result: bytes) -> None:
    with suppress(InvalidStateError):  # It has been cancelled.
        future.set_result(result)
