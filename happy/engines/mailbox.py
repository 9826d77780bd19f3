"""How tasks tell the client of their progress and failures, and of what they print.

Notes are files in one folder of the run's scratch. Progress is all in a file's name, because an
empty file costs HDFS next to nothing.
"""

import errno
import pickle
import time
from base64 import urlsafe_b64decode, urlsafe_b64encode
from collections.abc import Callable
from contextlib import suppress
from dataclasses import dataclass

from happy.runtime.client.history import FailedAttempt
from happy.runtime.plan.report import Failure
from happy.storage import Location

# A task's phase and index, how much of it is done, its status, and its records so far.
ProgressUpdate = tuple[str, int, float, str, int]

_STATUS_BYTES = 111  # a name has 255 at most


@dataclass(frozen=True)
class FailureNote:
    """A failed attempt. With `is_final` the job is to fail, though Hadoop would try again."""

    failure: Failure
    attempts: int
    is_final: bool
    failed_attempts: list[FailedAttempt]


class Mailbox:
    """The folder of notes for one stage."""

    def __init__(self, folder: Location) -> None:
        self._folder = folder
        self.counter_names = folder / "counters"
        self._my_progress: Location | None = None
        self._seen: set[str] = set()

    def open(self) -> None:
        self._folder.mkdir()
        self._write(self._folder / "open", b"")

    def close(self) -> None:
        """Keep further attempts from running the user's code while the job is being stopped."""
        with suppress(OSError):
            (self._folder / "open").delete("file")

    def is_closed(self) -> bool:
        """Whether the stage is over, or about to be."""
        mark = self._folder / "open"
        if not mark.is_local:
            return not mark.exists()
        try:
            mark.head(0)  # NFS may answer a `stat` from its cache for a minute, but not an `open`.
        except OSError as error:
            if error.errno not in (errno.ENOENT, errno.ESTALE):
                raise
            return True
        return False

    def post_progress(self, attempt: str, update: ProgressUpdate) -> None:
        phase, index, done, status, records = update
        text = urlsafe_b64encode(status.encode(errors="replace")[:_STATUS_BYTES]).decode()
        percent = int(done * 100)
        note = self._folder / f"progress {phase} {index} {percent} {records} {text} {attempt}"
        # Progress is not worth failing for.
        with suppress(OSError):
            if self._my_progress is None:
                self._write(note, b"")
            elif note != self._my_progress:
                self._my_progress.rename(note)
            self._my_progress = note

    def post_printed(self, attempt: str, text: str) -> None:
        name = f"printed {time.time_ns():020} {attempt}"
        self._post(name, text.encode(errors="backslashreplace"))

    def post_failure(self, attempt: str, failed: FailureNote) -> None:
        self._post(f"failure {attempt}", pickle.dumps(failed))
        if failed.is_final:
            self.close()

    def read(
        self, show: Callable[[str], None] = lambda _: None
    ) -> tuple[list[ProgressUpdate], dict[str, FailureNote]]:
        """The progress, and the failures by attempt, since the last call that succeeded.

        What tasks have printed is given to `show`, and then deleted.
        """
        progress, failures = [], {}
        names = set(self._folder.list())
        for name in sorted(names - self._seen):
            match name.split(" "):
                case "progress", phase, index, percent, records, text, _:
                    status = urlsafe_b64decode(text).decode(errors="ignore")
                    progress.append((phase, int(index), int(percent) / 100, status, int(records)))
                case "failure", attempt:
                    failures[attempt] = pickle.loads((self._folder / name).read_bytes())
                case "printed", *_:
                    show((self._folder / name).read_bytes().decode(errors="replace"))
                    self._seen.add(name)
                    (self._folder / name).delete("file")
        self._seen = names
        return progress, failures

    def _post(self, name: str, content: bytes) -> None:
        """Write a note so that the client never reads half of it."""
        if self._folder.filesystem.is_object_store:  # where a file appears only when it is whole
            return self._write(self._folder / name, content)
        self._write(draft := self._folder / f"draft {name}", content)
        draft.rename(self._folder / name)

    @staticmethod
    def _write(note: Location, content: bytes) -> None:
        # The folder is not made again if the client has cleared it away.
        with note.create(make_folders=False) as stream:
            stream.write(content)
