"""Submits a stage's orders, passes their news on to the observer, and retries those that fail."""

import heapq
import queue
import time
from concurrent import futures
from contextlib import suppress
from functools import partial

from happy.engines.cluster.adapters import Adapter
from happy.engines.cluster.nodes import Nodes
from happy.engines.cluster.orders import Order
from happy.engines.mailbox import Mailbox
from happy.engines.retries import Retries
from happy.runtime.client.history import FailedAttempt
from happy.runtime.client.progress import Observer, echo
from happy.runtime.plan.report import Failure, Report
from happy.runtime.plan.specs import Stage

_MOST_SECONDS_BETWEEN_LOOKS = 30


class Follower:
    """Sees one stage's orders through."""

    def __init__(
        self,
        stage: Stage,
        orders: list[Order],
        nodes: Nodes,
        adapter: Adapter,
        mailbox: Mailbox,
        observer: Observer,
    ) -> None:
        self._tasks, self._orders, self._nodes, self._adapter = stage.tasks, orders, nodes, adapter
        self._mailbox, self._observer = mailbox, observer
        self._retries = Retries(stage.settings.step, observer)
        # Tasks go by their places in the stage. These are a heap, by the time to submit each.
        self._waiting = [(0.0, place) for place in range(len(orders))]
        self._submitted: dict[futures.Future[bytes], tuple[int, float]] = {}
        self._ended: queue.SimpleQueue[futures.Future[bytes]] = queue.SimpleQueue()

    def follow(self, poll_seconds: float) -> None:
        next_look = time.monotonic() + poll_seconds
        while self._waiting or self._submitted:
            if self._ended.empty():  # Tasks that failed together are then submitted together.
                self._submit_due()
            wake = min([next_look, *(when for when, _ in self._waiting[:1])])
            with suppress(queue.Empty):
                self._take(self._ended.get(timeout=max(0, wake - time.monotonic())))
            if (now := time.monotonic()) >= next_look:
                self._look()
                self._observer.tick(f"{self._adapter.name} to start a task")
                # The slower a look is, the rarer, so that a large job doesn't load the server.
                pause = min(10 * (time.monotonic() - now), _MOST_SECONDS_BETWEEN_LOOKS)
                next_look = time.monotonic() + max(poll_seconds, pause)

    def stop(self, seconds: float) -> None:
        """End the stage's attempts, and wait a while for them to have deleted their files."""
        self._mailbox.close()
        # A cluster may say that it has cancelled an order that goes on running. So the oldest are
        # left to their agents, which will find the mailbox closed.
        left, spared = list(self._submitted), 2 * self._adapter.slots + 8
        try:
            if not self._adapter.holds_answers_back:
                self._nodes.cancel(left[spared:])
            futures.wait(left[:spared], seconds)
        finally:
            self._nodes.cancel([each for each in left if not each.done()])
        with suppress(OSError):
            self._mailbox.read(partial(echo, observer=self._observer))

    def _submit_due(self) -> None:
        due = []
        while self._waiting and self._waiting[0][0] <= time.monotonic():
            due.append(heapq.heappop(self._waiting)[1])
        submitted = self._nodes.submit([self._orders[place] for place in due]) if due else []
        for place, future in zip(due, submitted, strict=True):
            self._submitted[future] = place, time.time()
            future.add_done_callback(self._ended.put)

    def _take(self, future: "futures.Future[bytes]") -> None:
        place, since = self._submitted.pop(future)
        outcome = self._nodes.outcome(future, self._tasks[place].phase)
        if isinstance(outcome, Report):
            return self._observer.finished(outcome)
        heapq.heappush(
            self._waiting, (time.monotonic() + self._count(place, outcome, since), place)
        )

    def _count(self, place: int, failure: Failure, since: float) -> float:
        task = self._tasks[place]
        self._observer.failed(FailedAttempt(str(task), failure.summary, since, time.time()))
        return self._retries.count(task, failure)

    def _look(self) -> None:
        # The notes only bring news sooner, so a job need not fail for want of them.
        with suppress(OSError):
            updates, notes = self._mailbox.read(partial(echo, observer=self._observer))
            for update in updates:
                self._observer.update(*update)
            for name, note in notes.items():  # No such failure is tried again.
                index = int(name.partition(":")[0])
                place = next(n for n, task in enumerate(self._tasks) if task.index == index)
                self._count(place, note.failure, time.time())
