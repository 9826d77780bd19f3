"""`happy.dfs` in a task, where nothing changes that others can see.

What a task writes stays in its attempt's staging folder, and is listed in its report for the client
to publish. What it reads comes through an overlay, which shows those files in their places. A task
may delete or rename its own files but no others, because a second attempt would find them gone.
"""

import errno
import os
import re
import threading
from collections import defaultdict
from collections.abc import Callable
from dataclasses import replace
from typing import NamedTuple

from happy.dfs.access import FileAccess, Options, Path
from happy.dfs.client import ClientAccess
from happy.dfs.overlay import Overlay
from happy.dfs.writing import Collector
from happy.errors import file_error
from happy.runtime.plan.files import NewFolder, StagedFile
from happy.runtime.plan.specs import HANDOVER
from happy.runtime.task.attempt import Attempt
from happy.storage import Entry, Location, Resolver
from happy.storage.commit.changes import check_free, not_a_folder
from happy.storage.listing import copy_whole
from happy.storage.names import SUCCESS, UNFINISHED
from happy.util import gates

lock = threading.RLock()  # The user's code may have threads.


class _OpenFile(NamedTuple):
    staged: Location
    close: Callable[[], None]


class TaskAccess(FileAccess):
    """One attempt's access to files."""

    def __init__(self, attempt: Attempt) -> None:
        super().__init__(attempt.run_context.resolver)
        self.attempt = attempt
        # The collectors that `createPartitionedCollector` has made for each folder, in order.
        self.collectors: defaultdict[Location, list[Collector]] = defaultdict(list)
        # Those of its folders that were given `overwrite`, and so lose an earlier run's files.
        self.cleared: set[Location] = set()
        files = (split.file for split in attempt.task.splits if split.file.settings != HANDOVER)
        self._inputs = {file.path: file for file in files}
        self._overlay = Overlay(self._inputs, attempt.run_context)
        self._paths_read: dict[Location, None] = {}
        self._open_files: dict[Location, _OpenFile] = {}  # by target
        # A path with no storage options borrows those of an input or output in the same bucket.
        known = [*(file.location for file in self._inputs.values()), attempt.step.output]
        self._options = {each.root: each.options for each in known if each and each.options}
        attempt.closing.callback(self._finish)

    @staticmethod
    def of(attempt: Attempt) -> "TaskAccess":
        """The attempt's access, which is made at its first use and is then kept on the attempt."""
        with lock:
            if "_dfs" not in vars(attempt):
                vars(attempt)["_dfs"] = TaskAccess(attempt)
        access: TaskAccess = vars(attempt)["_dfs"]
        return access

    def locate(self, path: Path, fs: str = "dfs", options: Options = None) -> Location:
        location = super().locate(path, fs, options)
        if os.fspath(path) in self._inputs:
            # A local input's path has no scheme, even where such paths are otherwise on HDFS.
            location = super().locate(path, "local", options)
        if options is None and location.root in self._options:
            return replace(location, options=self._options[location.root])
        return location

    def for_listing(self, path: Path, fs: str, options: Options) -> Location:
        location = self.locate(path, fs, options)
        if not self._overlay.written(location) and (shipped := self._shipped(os.fspath(path))):
            return shipped
        if self.attempt.has_checkpoint and str(location) not in self._inputs:
            self._paths_read[location] = None
        return self._through_overlay(location)

    def recovered(self, location: Location) -> Location:
        # The client has already done this for the task's inputs.
        return location if str(location) in self._inputs else super().recovered(location)

    def stage(self, target: Location, overwrite: bool, kind: str = "file") -> Location:
        gates.require_process(self.attempt.pid)
        self._check_free(target, overwrite, kind)
        with lock:
            return self.attempt.new_staged_path(target)

    def track_open_file(
        self, staged: Location, target: Location, close: Callable[[], None]
    ) -> None:
        self._open_files[target] = _OpenFile(staged, close)

    def publish(self, staged: Location, target: Location, overwrite: bool) -> None:
        self._open_files.pop(target, None)
        if staged.required_stat().kind == "folder":
            self.mkdir(target)
            for name in staged.list():
                self.publish(staged / name, target / name, overwrite)
        else:
            self.publish_if_winner(StagedFile(staged, target, overwrite))

    def publish_if_winner(self, file: StagedFile) -> None:
        """Show the file to the task from now on, and to everyone if this attempt wins."""
        gates.require_process(self.attempt.pid)
        target = file.target
        assert isinstance(target, Location)
        with lock:
            if earlier := self._overlay.files.get(target):
                # overwrite=True on a file that this task wrote must not allow overwriting one that
                # was there before the job.
                file = replace(file, overwrite=earlier.overwrite)
            self._overlay.add(target, file)

    def abandon(self, staged: Location) -> None:
        with lock:
            still_open = self._open_files.items()
            self._open_files = {
                target: file for target, file in still_open if file.staged != staged
            }

    def is_folder(self, location: Location) -> bool:
        entry = self._stat(location)
        return entry is not None and entry.kind == "folder"

    def mkdir(self, folder: Location, private: bool = False) -> None:
        if (entry := self._stat(folder)) is None:
            self.publish_if_winner(NewFolder(self.attempt.scratch, folder, private=private))
        elif entry.kind != "folder":
            raise not_a_folder(folder)

    def delete(self, location: Location) -> bool:
        with lock:
            own = self._own_files(location, "delete")
            for target in own:
                self._overlay.remove(target)
        return bool(own)

    def rename(self, source: Location, target: Location, overwrite: bool) -> None:
        with lock:
            if not (own := self._own_files(source, "rename")):
                raise file_error(errno.ENOENT, source)
            if source.holds(target):
                raise file_error(errno.EINVAL, target, f"{source} can't go inside itself.")
            self._check_free(target, overwrite, "folder" if self.is_folder(source) else "file")
            for path in own:
                file, moved = self._overlay.remove(path), target / path.path_from(source)
                self.publish_if_winner(replace(file, target=moved, overwrite=overwrite))

    def copy_to_local(self, source: Location, target: Location, overwrite: bool) -> None:
        if not self._is_in_work_folder(target):
            message = (
                f"{target} is outside the task's current directory, which is where copyToLocal "
                "copies to in a task. To keep a file on the client's disk, write it with "
                "happy.dfs.open and a file:// path."
            )
            raise file_error(errno.EPERM, target, message)
        ClientAccess(self.resolver, durable=False).copy_to_local(source, target, overwrite)
        self.attempt.closing.callback(target.delete)

    def copy_from_local(self, source: Location, target: Location, overwrite: bool) -> None:
        readable = self._through_overlay(source) if str(source) in self._inputs else source
        staged = self.stage(target, overwrite, readable.required_stat().kind)
        copy_whole(readable, staged)
        self.publish(staged, target, overwrite)
        if self._is_in_work_folder(source):
            # A task is warned of the files that it leaves there, but this one has been saved.
            self.attempt.closing.callback(source.delete)

    def _local_temporary_root(self) -> str:
        return "/tmp"  # The task's own TMPDIR is deleted when the task ends.

    def _through_overlay(self, location: Location) -> Location:
        """The location as the task reads it, with its own unpublished files in view."""
        self._refuse_if_open(location)
        if self.attempt.work.holds(location) and not self._overlay.written(location):
            return location  # It is on the task's own disk, even on a cluster.
        return self._overlay.view(location)

    def _shipped(self, path: str) -> Location | None:
        """The task's copy of the include that a relative path names or leads into, if any.

        An include can be named by its base name, or by the path that the script could open it by.
        """
        if re.match(r"[/~]|file:|[\w+.-]+://", path):
            return None
        from_root, on_client = Resolver("/").locate(path), self.resolver.locate(path, local=True)
        for include in self.attempt.step.includes:
            by_name = Location("/") / include.name
            if by_name.holds(from_root) and not path.startswith(".."):
                inside = from_root.path_from(by_name)
            elif include.holds(on_client):
                inside = on_client.path_from(include)
            else:
                continue
            copy = self.attempt.work / "current" / include.name
            # Under `happy.testing` nothing is shipped, so there is only the original.
            return Location((copy if copy.is_local and copy.exists() else include).path) / inside
        return None

    def _is_in_work_folder(self, location: Location) -> bool:
        return self.attempt.work.real().holds(location.real())

    def _refuse_if_open(self, location: Location) -> None:
        if location in self._open_files:
            message = f"{location} is still being written. Close it first."
            raise file_error(errno.EBUSY, location, message)

    def _own_files(self, location: Location, action: str) -> list[Location]:
        """What the task has written at or under the location. Raises if anything else is there."""
        self._refuse_if_open(location)
        if self._overlay.can_reach(location):
            is_new = self._stat_before_job(location) is None
        else:
            # The task can't look, but the client would refuse a file without `overwrite` anyway.
            is_new = location in self._overlay.files and not self._overlay.files[location].overwrite
        if not is_new:
            message = (
                f"A task can {action} only what it has written itself, and not {location}: the "
                "task may be run again, or its job may fail. Do this on the client, after run()."
            )
            raise file_error(errno.EPERM, location, message)
        return self._overlay.written_under(location)

    def _stat_before_job(self, location: Location) -> Entry | None:
        """What was there before the job, as far as a task can tell. The client checks again."""
        output = self.attempt.step.output
        if (output and output.holds(location)) or not self._overlay.can_reach(location):
            return None
        return self.recovered(location).stat()

    def _stat(self, location: Location) -> Entry | None:
        """What would be there if the job ended now."""
        if location == self.attempt.step.output:
            return Entry("folder")
        return self._overlay.written(location) or self._stat_before_job(location)

    def _check_free(self, target: Location, overwrite: bool, kind: str) -> None:
        self._refuse_if_open(target)
        if target.parent == self.attempt.step.output and target.name in (SUCCESS, UNFINISHED):
            raise file_error(errno.EEXIST, target, f"{target} is for Happy itself to write.")
        there = self._stat(target)
        if there and kind == "folder":
            message = f"{target} already exists, and a task can't replace it with a folder."
            raise file_error(errno.EEXIST, target, message)
        check_free(target, there, overwrite)

    def _finish(self) -> None:
        """Close the files that are still open, and list everything in the attempt's report."""
        self.attempt.report.paths_read = list(self._paths_read)
        for open_file in list(self._open_files.values()):
            open_file.close()
        for file in self._overlay.files.values():
            self.attempt.publish_if_winner(file)
        for folder in self.cleared:
            self.attempt.publish_if_winner(NewFolder(self.attempt.scratch, folder, overwrite=True))
