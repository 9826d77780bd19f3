"""The input of a Hadoop job: a file for each map task, from which Java takes no records.

Hadoop makes a map task of each file, and a driver runs the task that has its number in the list.
The files are empty, unless YARN is to be told where the tasks' data lies.

They are then entries of a Hadoop archive. Its index gives each entry as a range of bytes in another
file, and the entry has that range's blocks. That file must be inside the archive's folder, so the
folder is made of viewfs links: to the index, and to the whole file system.

viewfs can't describe its own folders to a user who has no group, as on a node where they have no
account. So Hadoop is kept from asking about the folder, as far as its version allows.

Hadoop numbers its tasks from the longest entry down, so the list is in that order. Were it to
number them otherwise, each task would still run once, but farther from its data.
"""

import re
from collections.abc import Iterable
from typing import NamedTuple

from happy.engines.hadoop.bundle import uri
from happy.hadoop import hadoopsetup
from happy.hadoop import properties as names
from happy.runtime.plan.specs import TaskSpec
from happy.storage import Location
from happy.util.threads import each_in_threads

_HAS_BLOCKS = ("hdfs://", "viewfs://")
# This reader looks for a pattern that can't match, and gives up after its first read.
_NO_RECORDS = r"StreamXmlRecordReader,begin=\z.,end=\z.,slowmatch=true,maxrec=1,lookahead=1"
# An archive's index has no way to escape these in a path.
_NOT_IN_INDEX = re.compile(r"[\s\ud800-\udfff]")
_ARCHIVE_VERSION = 2
_INDEX = "_index"
_ROOT = "root"
_ARCHIVE = "har://viewfs-happy/tasks.har"
_LINK_IN_ARCHIVE = "fs.viewfs.mounttable.happy.link./tasks.har"


class TaskList(NamedTuple):
    """The tasks in the order of Hadoop's numbers, and what a job needs to take them as input."""

    tasks: list[TaskSpec]
    options: list[str]
    properties: dict[str, str]


class _Range(NamedTuple):
    path: str
    start: int
    length: int


_NOWHERE = _Range(_INDEX, 0, 0)


def write(tasks: list[TaskSpec], folder: Location, with_locality: bool) -> TaskList:
    """Write the list under `folder`, which is on Hadoop's default file system."""
    if with_locality and folder.root.startswith(_HAS_BLOCKS):
        ranges = [_longest_range(task, folder.root) for task in tasks]
        if any(each.length for each in ranges):
            return _write_archive(tasks, ranges, folder / "tasks")
    # HDFS closes an empty file with no wait.
    (files := folder / "tasks").mkdir()
    numbers = range(len(tasks))
    each_in_threads(lambda n: (files / str(n)).create(make_folders=False).close(), numbers)
    return TaskList(tasks, ["-input", files.url], {})


def was_refused(printed: Iterable[str]) -> bool:
    """Whether Hadoop's client says, in these lines, that it could not read the archive."""
    return any(_ARCHIVE in line or "HarFileSystem" in line for line in printed)


def _longest_range(task: TaskSpec, root: str) -> _Range:
    ranges = [_NOWHERE]
    for split in task.splits:
        file = split.file
        if file.location.root == root and not _NOT_IN_INDEX.search(file.location.path):
            # In a compressed file that is cut, a split's offsets are those of the content.
            start, end = (0, file.size) if file.content_size else (split.start, split.end)
            ranges.append(_Range(_ROOT + file.location.path, start, min(end, file.size) - start))
    return max(ranges, key=lambda each: each.length)


def _write_archive(tasks: list[TaskSpec], ranges: list[_Range], folder: Location) -> TaskList:
    order = sorted(range(len(tasks)), key=lambda n: -ranges[n].length)
    lines = [f"%2F dir none 0 0 {' '.join(map(str, range(len(tasks))))} spare"]
    # A glob asks about its folder if that has only one entry.
    lines.append(f"%2Fspare file {_INDEX} 0 0")
    longest = ranges[order[0]].length
    for number, (path, start, length) in enumerate(ranges[n] for n in order):
        # Each entry is shorter than the last, since Hadoop would leave equals in any order.
        length = max(min(length, longest), 0)
        longest = length - 1
        lines.append(f"%2F{number} file {path} {start} {length}")
    index = "".join(f"{line}\n" for line in lines).encode()
    # The master index gives the hashes of the names in each part of the index, and its bytes.
    master = f"{_ARCHIVE_VERSION}\n0 {2**31 - 1} 0 {len(index)}\n".encode()
    files = {folder / _INDEX: index, folder / "_masterindex": master}
    each_in_threads(lambda file: file.write_bytes(files[file]), list(files))
    links = {file.name: uri(file) for file in files} | {_ROOT: f"{folder.root}/"}
    properties = {f"{_LINK_IN_ARCHIVE}/{name}": target for name, target in links.items()}
    properties["fs.viewfs.mount.links.as.symlinks"] = "false"
    # This reaches only the tasks. Any entry of the site's for the user comes later, and so wins.
    groups = "hadoop.user.group.static.mapping.overrides"
    user = hadoopsetup.user()
    properties[groups] = f"{user}={user};{hadoopsetup.settings().get(groups, 'dr.who=;')}"
    return TaskList(
        [tasks[n] for n in order],
        ["-input", f"{_ARCHIVE}/[0-9]*", "-inputreader", _NO_RECORDS],
        properties | {names.LEAST_SPLIT: str(2**62)},
    )
