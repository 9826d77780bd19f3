"""Gets an attempt's progress, and what it prints, from its node to the client."""

import io
import threading
import time
from contextlib import suppress

from happy.engines.mailbox import Mailbox, ProgressUpdate
from happy.runtime.client.history import FailedAttempt
from happy.runtime.plan.report import Report

_MOST_UNPOSTED_CHARACTERS = 1 << 20
_SECONDS_BETWEEN_NOTES = 1


class Courier(io.TextIOBase):
    """An attempt's observer and its stderr, which passes both on through the stage's mailbox."""

    def __init__(self, mailbox: Mailbox, attempt: str) -> None:
        self.mailbox, self._attempt = mailbox, attempt
        self._update: ProgressUpdate | None = None
        self._printed: list[str] = []
        self._characters = 0
        self._posted_at = time.monotonic()
        self._lock = threading.RLock()

    def write(self, text: str) -> int:
        with self._lock:
            self._printed.append(text)
            self._characters += len(text)
            if self._characters > _MOST_UNPOSTED_CHARACTERS:
                self.post_printed()
        return len(text)

    def update(
        self, phase: str, index: int, done: float, status: str = "", records: int = 0
    ) -> None:
        self._update = phase, index, min(done, 0.99), status, records

    def finished(self, report: Report) -> None:
        with self._lock:
            self._update = None
            update = report.phase, report.index, 1.0, "", report.records_in
            self.mailbox.post_progress(self._attempt, update)

    def failed(self, failed_attempt: FailedAttempt) -> None:
        """The client learns of that from the answer."""

    def tick(self, waiting_for: str = "") -> None:
        """The agent keeps its own time."""

    def clear_bar(self) -> None:
        """A node has no progress bar."""

    def post_news(self) -> None:
        with self._lock:
            if time.monotonic() - self._posted_at >= _SECONDS_BETWEEN_NOTES:
                self._posted_at = time.monotonic()
                self.post_printed()
                if self._update:
                    self.mailbox.post_progress(self._attempt, self._update)

    def post_printed(self) -> None:
        with self._lock, suppress(OSError):  # Printed text is not worth failing for.
            text, self._printed, self._characters = "".join(self._printed), [], 0
            if text:
                self.mailbox.post_printed(self._attempt, text)
