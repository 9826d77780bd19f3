"""Publishes what winning attempts wrote through `happy.dfs`.

Files bound for the job's output are published as a part of it. The others are first moved next to
their places, which is the step that may fail, and are renamed once the output has appeared.
"""

import errno
import posixpath
import re
from collections import Counter, defaultdict
from collections.abc import Iterator
from contextlib import ExitStack, contextmanager, suppress
from dataclasses import dataclass, field, replace

from happy.errors import file_error
from happy.formats.writing import WriteSettings
from happy.runtime.plan import StagedFile
from happy.storage import Location, placing
from happy.threads import each_in_threads

_PARTITION = re.compile(r"(part-[mr]-)\d{5}")


@dataclass(frozen=True)
class EmptyPart(StagedFile):
    """A part of the job's output that has no records."""


@dataclass(frozen=True)
class NewFolder(StagedFile):
    """A folder that a task asked for. Nothing is at `staged`, and many tasks may ask for one."""

    private: bool = False


@dataclass(frozen=True)
class Partition(StagedFile):
    """One task's file in the folder of a partitioned collector."""

    settings: WriteSettings = field(default_factory=WriteSettings)


def without_idle_parts(files: list[StagedFile]) -> list[StagedFile]:
    """Leave out the output's own parts if every record went to a folder of `task.output`.

    Other programs refuse a partitioned table that has files beside its folders.
    """
    parts = [file for file in files if file.is_part]
    own = [file for file in parts if "/" not in str(file.target)]
    if len(own) == len(parts) or not all(isinstance(file, EmptyPart) for file in own):
        return files
    return [file for file in files if not file.is_part or "/" in str(file.target)]


def divide(
    files: list[StagedFile], output: Location | None
) -> tuple[list[StagedFile], list[StagedFile]]:
    """The files that belong in the job's output, and those that go elsewhere."""
    inside, outside = [], []
    for file in files:
        if isinstance(file.target, str):
            inside.append(file)
        elif output and output.holds(file.target):
            inside.append(replace(file, target=file.target.path[len(output.path) + 1 :]))
        else:
            outside.append(file)
    _refuse_clashes(inside + outside, output)
    return inside, outside


@contextmanager
def published_after(files: list[StagedFile]) -> Iterator[None]:
    """Publish the files if the block succeeds. All that is likely to fail happens before it."""
    folders = {
        file.target: file.private
        for file in files
        if isinstance(file, NewFolder) and isinstance(file.target, Location)
    }
    bound = [
        (file, placing.destination(file.target, file.overwrite))
        for file in files
        if isinstance(file.target, Location) and not isinstance(file, NewFolder)
    ]
    with ExitStack() as cleanup:
        stagings: dict[Location, Location] = {}
        for target in (*(target for _, target in bound), *folders):
            if target.parent not in stagings and not (target in folders and _is_folder(target)):
                staging = stagings[target.parent] = placing.staging_for(target)
                cleanup.callback(_remove, staging)
                placing.make_staging(staging, target)
        moves = [
            (file, stagings[target.parent] / str(number), target)
            for number, (file, target) in enumerate(bound)
        ]
        each_in_threads(lambda move: _bring_near(*move), moves)
        yield
        for folder, private in folders.items():
            folder.mkdir(private)
        each_in_threads(lambda move: placing.publish(move[1], move[2], move[0].overwrite), moves)
        _remove_stale_partitions(files)


def _is_folder(target: Location) -> bool:
    """Whether the folder is there already. Raises if something else is."""
    there = target.stat()
    if there and there.kind != "folder":
        raise file_error(errno.EEXIST, target, f"A task made the folder {target}, which is a file.")
    return there is not None


def _bring_near(file: StagedFile, nearby: Location, target: Location) -> None:
    placing.check_free(target, target.stat(), file.overwrite)
    file.staged.move(nearby)


def _remove(staging: Location) -> None:
    with suppress(OSError):  # it is hidden, and must not mask the outcome
        staging.delete()


def _refuse_clashes(files: list[StagedFile], output: Location | None) -> None:
    def path_of(file: StagedFile) -> str:
        return f"{output}/{file.target}" if isinstance(file.target, str) else str(file.target)

    writers = Counter(path_of(file) for file in files if not isinstance(file, NewFolder))
    for target, count in writers.items():
        if count > 1:
            message = (
                f"{target} was written {count} times by the job's tasks. Give each task its own "
                "file, as happy.dfs.createPartitionedCollector does."
            )
            raise file_error(errno.EEXIST, target, message)
    folders = {path_of(file) for file in files if isinstance(file, NewFolder)}
    folders |= {posixpath.dirname(path) for path in writers} | {str(output or "")}
    for folder in folders:
        while "/" in folder:
            if folder in writers:
                message = f"The job's tasks wrote {folder} both as a file and as a folder."
                raise file_error(errno.EEXIST, folder, message)
            folder = folder.rpartition("/")[0]


def _partitions(files: list[StagedFile]) -> dict[Location, list[Partition]]:
    by_folder = defaultdict(list)
    for file in files:
        if isinstance(file, Partition) and isinstance(file.target, Location):
            by_folder[file.target.parent].append(file)
    return by_folder


def _remove_stale_partitions(files: list[StagedFile]) -> None:
    """An earlier run with more tasks has left files that would be read along with the new ones."""
    for folder, partitions in _partitions(files).items():
        if all(file.overwrite for file in partitions):
            written = {file.target for file in files}
            phases = {_phase(posixpath.basename(str(file.target))) for file in partitions}
            for name, entry in folder.list().items():
                if entry.kind == "file" and _phase(name) in phases and folder / name not in written:
                    (folder / name).delete()


def _phase(name: str) -> str | None:
    match = _PARTITION.match(name)
    return match[1] if match else None
