"""Where a task's pairs come from and go to. `happy.testing` puts lists in the place of files."""

from collections.abc import Iterator

from happy import formats
from happy.formats.reading import ArrowBatch, Batch, Deferred, Reject, Split
from happy.formats.writing import Collect
from happy.runtime.plan.specs import HANDOVER
from happy.runtime.task.attempt import Attempt
from happy.runtime.task.folders import Folders
from happy.runtime.task.outputs import open_main_output
from happy.runtime.task.rejects import Rejects


class TaskIO:
    """A task's readers, outputs and rejected records."""

    def __init__(
        self, attempt: Attempt, folders: Folders | None = None, rejects: Rejects | None = None
    ) -> None:
        self.attempt = attempt
        self.folders = folders or Folders(attempt)
        self.rejects = rejects or Rejects(attempt)
        self.reject = attempt.guard(lambda *entry: self.rejects.add(*entry)).function

    def read(self, split: Split, reject: Reject) -> Iterator[Batch]:
        if split.file.settings == HANDOVER:
            from happy.runtime.task import handover

            return handover.read(split, self.attempt)
        return formats.read(split, reject)

    def read_deferred(self, split: Split, reject: Reject) -> Iterator[Batch | Deferred]:
        if split.file.settings == HANDOVER:
            from happy.runtime.task import handover

            return handover.read_deferred(split, self.attempt)
        return formats.read_deferred(split, reject)

    def read_arrow(self, split: Split, reject: Reject) -> Iterator[ArrowBatch]:
        if split.file.settings == HANDOVER:
            from happy.runtime.task import handover

            return map(handover.as_arrow, self.read(split, reject))
        return formats.read_arrow(split, reject)

    def open_output(self) -> Collect:
        """The `collect` of the job's last phase."""
        if self.attempt.task.index == 0:  # Even an unused side output has a part, for its columns.
            for name in self.attempt.step.side_outputs:
                self.folders.get(name)
        return open_main_output(self.attempt)
