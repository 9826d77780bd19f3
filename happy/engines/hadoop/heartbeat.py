"""Tells Hadoop that a task is alive, for as long as it is really working.

This runs in the driver, whose GIL the user's code can't hold. Working means reporting progress, or
using the processor: a task that does neither is left to `mapreduce.task.timeout`. A job with a
`tasktimeout` always counts as working, since its executor ends a task that is not.
"""

import os
import threading
import time
from contextlib import suppress
from pathlib import Path

from happy.engines.mailbox import Mailbox, ProgressUpdate
from happy.runtime.client.history import FailedAttempt
from happy.runtime.plan.report import Report

# This replaces Hadoop's "reporter:", so that nothing that a job prints is taken for a command.
REPORTER_PREFIX = "happy-reporter:"

_BEAT_SECONDS = 0.5
_BEATS_BETWEEN_NOTES = 2
# A task counts as working above this share, which is more than idle libraries' timers use.
_BUSY_SHARE_OF_A_CORE = 0.03


class Heartbeat:
    """An `Observer` for the driver's one task."""

    def __init__(self, mailbox: Mailbox, attempt: str, has_timeout: bool) -> None:
        self.failed_attempts: list[FailedAttempt] = []
        self.reports: list[Report] = []
        self._mailbox = mailbox
        self._attempt = attempt
        self._has_timeout = has_timeout
        self._update: ProgressUpdate | None = None
        self._has_progressed = True
        self._used: float | None = None
        self._posting = threading.Lock()
        threading.Thread(target=self._beat, daemon=True).start()

    def update(
        self, phase: str, index: int, done: float, status: str = "", records: int = 0
    ) -> None:
        self._update = phase, index, min(done, 0.99), " ".join(status.split())[:400], records
        self._has_progressed = True

    def finished(self, report: Report) -> None:
        self.reports.append(report)
        status = self._update[3] if self._update else ""
        self._update = report.phase, report.index, 1.0, status, report.records_in

    def failed(self, failed_attempt: FailedAttempt) -> None:
        self.failed_attempts.append(failed_attempt)

    def tick(self, waiting_for: str = "") -> None:
        """The heartbeat keeps its own time."""

    def clear_bar(self) -> None:
        """A container's log has no progress bar."""

    def post_last_update(self) -> None:
        with self._posting:
            if self._update:
                self._mailbox.post_progress(self._attempt, self._update)

    def _beat(self) -> None:
        while True:
            for _ in range(_BEATS_BETWEEN_NOTES):
                time.sleep(_BEAT_SECONDS)
                if self._is_working():
                    update = self._update
                    status = update[3] or f"{update[2]:.0%}" if update else "starting"
                    os.write(2, f"{REPORTER_PREFIX}status:{status}\n".encode(errors="replace"))
            self.post_last_update()

    def _is_working(self) -> bool:
        # Reading every process's figures is costly on a large node, so it is the last resort.
        if self._has_progressed or self._has_timeout:
            self._has_progressed, self._used = False, None
            return True
        before, self._used = self._used, _processor_seconds()
        return before is None or self._used - before > _BUSY_SHARE_OF_A_CORE * _BEAT_SECONDS


def _processor_seconds() -> float:
    """What this process's descendants have used, those that have ended included."""
    if not os.path.exists("/proc/self/stat"):
        return time.monotonic()  # with no way to tell, the task counts as working
    children: dict[int, list[tuple[int, int]]] = {}
    for name in filter(str.isdigit, os.listdir("/proc")):
        with suppress(OSError, IndexError):
            fields = Path(f"/proc/{name}/stat").read_bytes().rpartition(b")")[2].split()
            children.setdefault(int(fields[1]), []).append(
                (int(name), sum(map(int, fields[11:15])))
            )
    family = children.pop(os.getpid(), [])
    for pid, _ in family:
        family += children.pop(pid, [])
    return sum(ticks for _, ticks in family) / os.sysconf("SC_CLK_TCK")
