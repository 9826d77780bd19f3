"""Where a task's final pairs go: its part, and a later step."""

from typing import Any, BinaryIO, cast

from happy import formats
from happy.errors import DataError
from happy.formats.writing import Collect, Store, with_columns
from happy.runtime.plan.files import EmptyPart, StagedFile
from happy.runtime.plan.specs import PARTITIONS
from happy.runtime.task.attempt import Attempt
from happy.storage import Location


class Part:
    """One file of an output. `name` is its path in there, without the format's suffix.

    `output` is a name in `sideoutputs`, or is empty for the job's own output.
    """

    def __init__(self, attempt: Attempt, name: str, output: str = "") -> None:
        location, settings = attempt.step.outputs()[output]
        self._attempt, self._output = attempt, output
        self._name = name + formats.suffix(settings)
        self._staged = attempt.new_staged_path(location if output else None)
        self.writer = formats.writer(self._staged.create(), settings)
        self.collect = with_columns(self.writer.collect, self.writer.prepare_columns)

    def close(self) -> None:
        self.writer.close()
        size = self._staged.required_stat().size
        kind = StagedFile if self.writer.records else EmptyPart
        file = kind(self._staged, self._name, False, True, self.writer.schema, size, self._output)
        self._attempt.publish_if_winner(file)
        self._attempt.report.records_out += 0 if self._output else self.writer.records


class PartitionedParts:
    """Like `Part`, but for an output with `partitionby`. Each partition gets a file of the name."""

    def __init__(self, attempt: Attempt, name: str, output: str = "") -> None:
        from happy.formats.partitionedwriter import PartitionedWriter

        self._location, settings = attempt.step.outputs()[output]
        self._attempt, self._output = attempt, output
        self._name = name + formats.suffix(settings)
        self._staged: dict[str, Location] = {}
        self._writer = PartitionedWriter(settings, attempt.step.memory)
        self.collect = with_columns(self._writer.collect, self._writer.prepare_columns)

    def close(self) -> None:
        self._writer.close(self._create)
        rows, types = self._writer.writer, self._writer.router.types
        for folder, staged in self._staged.items():
            name, size = f"{folder}/{self._name}", staged.required_stat().size
            file = StagedFile(staged, name, False, True, rows.schema, size, self._output, types)
            self._attempt.publish_if_winner(file)
        self._attempt.report.records_out += 0 if self._output else rows.records

    def _create(self, folder: str) -> BinaryIO:
        self._attempt.progress()
        staged = self._attempt.new_staged_path(self._location if self._output else None)
        self._staged[folder] = staged
        return staged.create(make_folders=len(self._staged) == 1)


def open_part(attempt: Attempt, name: str, output: str = "") -> Part | PartitionedParts:
    is_partitioned = attempt.step.outputs()[output][1].partition_by
    return (PartitionedParts if is_partitioned else Part)(attempt, name, output)


def _refuse_outside_partitions() -> None:
    raise DataError(
        'With overwrite = "partitions", every pair must be in one. Give the output partitionby, '
        "or collect with task.output(folder)."
    )


def handover_writer(attempt: Attempt) -> Collect:
    """The one `collect` through which all of a task's pairs go to a later step."""
    if attempt.hand_over is None:
        from happy.runtime.task import handover

        attempt.hand_over = handover.open_writer(attempt)
        attempt.guard(attempt.hand_over)
    return attempt.hand_over


def open_main_output(attempt: Attempt) -> Collect:
    """The `collect` of the job's last phase. What it writes is closed with the attempt."""
    collects: list[Any] = []
    if (
        attempt.step.overwrite == PARTITIONS
        and attempt.step.output
        and not attempt.step.write.partition_by
    ):
        return lambda key, value: _refuse_outside_partitions()
    if attempt.step.output:
        part = open_part(attempt, f"part-{attempt.task.index:05}")
        attempt.closing.callback(part.close)
        collects.append(part.collect)
    if attempt.step.hands_over:
        collects.append(handover_writer(attempt))
    if len(collects) == 1:
        return cast(Collect, collects[0])

    def collect(key: Any, value: Any) -> None:
        for each in collects:
            each(key, value)

    def prepare_both(keys: Any, values: Any) -> Store:
        first, second = (each.prepare_columns(keys, values) for each in collects)

        def store() -> None:
            first()
            second()

        return store

    def discard(key: Any, value: Any) -> None:
        attempt.report.records_out += 1

    def prepare_to_discard(keys: Any, values: Any) -> Store:
        def store() -> None:
            attempt.report.records_out += len(keys)

        return store

    if collects:
        return with_columns(collect, prepare_both)
    return with_columns(discard, prepare_to_discard)
