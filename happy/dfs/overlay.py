"""What a task sees: the file systems as they are, with its own unpublished files laid over them."""

import errno
from collections import defaultdict
from collections.abc import Sequence
from dataclasses import dataclass, field, replace
from typing import Any, NoReturn

from happy.errors import ParameterError, file_error
from happy.formats.reading import InputFile
from happy.runtime.plan.files import NewFolder, StagedFile
from happy.runtime.plan.specs import RunContext
from happy.storage import Entry, Location
from happy.storage.filesystem import FileSystem


class Overlay:
    """The files and folders that a task has written, by the places where they are to appear."""

    def __init__(self, inputs: dict[str, InputFile], run_context: RunContext) -> None:
        self.files: dict[Location, StagedFile] = {}
        # The inputs that the client has uploaded for the task, by their original paths.
        self.copies = {path: file for path, file in inputs.items() if str(file.location) != path}
        self._reaches_client_disk = run_context.reaches_client_disk
        # What a task on a cluster has of the client's disk, at the same paths.
        self.shared = {*run_context.shared_folders, *(file.location for file in inputs.values())}
        self._children: defaultdict[Location, set[str]] = defaultdict(set)

    def view(self, location: Location) -> Location:
        """The same path, but read-only and with the overlay's files in view."""
        return _ViewedLocation(location.path, location.root, location.options, overlay=self)

    def add(self, target: Location, file: StagedFile) -> None:
        self.files[target] = file
        while target.name and target.name not in self._children[target.parent]:
            self._children[target.parent].add(target.name)
            target = target.parent

    def remove(self, target: Location) -> StagedFile:
        file = self.files.pop(target)
        while target.name and not (self.names_in(target) or target in self.files):
            self._children[target.parent].remove(target.name)
            target = target.parent
        return file

    def names_in(self, folder: Location) -> set[str]:
        return self._children.get(folder, set())

    def written(self, location: Location) -> Entry | None:
        """What the task has written at the location. A folder above one of its files counts."""
        file = self.files.get(location)
        if file and not isinstance(file, NewFolder):
            # The version is left out, since it changes when a close in the background ends.
            return Entry("file", file.staged.required_stat().size)
        return Entry("folder") if file or self.names_in(location) else None

    def written_under(self, location: Location) -> list[Location]:
        """The targets of all that the task has written at or under the location."""
        found = [location] if location in self.files else []
        for name in sorted(self.names_in(location)):
            found += self.written_under(location / name)
        return found

    def can_reach(self, location: Location) -> bool:
        """Whether the task can use the location's real file system."""
        if location.is_local:
            path = Location(location.path)
            return self._reaches_client_disk or not self.shared.isdisjoint([path, *path.parents])
        try:
            return location.filesystem is not None
        except ParameterError:
            if self._reaches_client_disk:
                raise
            return False  # This node lacks the store's package, but the client may have it.


@dataclass(frozen=True)
class _ViewedLocation(Location):
    """A location whose file system, and that of every path made from it, is a `_View`."""

    overlay: Overlay = field(compare=False, repr=False, kw_only=True)

    @property
    def filesystem(self) -> FileSystem:
        return _View(self.overlay, Location("/", self.root, self.options))

    def _at(self, path: str) -> Location:
        return replace(self, path=path)


class _View(FileSystem):
    """A read-only file system that looks in the overlay first, and then in the real one."""

    def __init__(self, overlay: Overlay, root: Location) -> None:
        self._overlay = overlay
        self._root = root
        is_partly_shared = root.is_local and any(each.is_local for each in overlay.shared)
        self._real = root.filesystem if is_partly_shared or overlay.can_reach(root) else None
        self.is_object_store = bool(self._real and self._real.is_object_store)
        self.renames_folders = bool(self._real and self._real.renames_folders)

    def stat(self, path: str) -> Entry | None:
        location = self._root / path
        if entry := self._overlay.written(location):
            return entry
        if copy := self._overlay.copies.get(str(location)):
            return Entry("file", copy.size, copy.version)
        return self._reachable(location).stat()

    def list(self, path: str) -> dict[str, Entry]:
        folder = self._reachable(self._root / path)
        names = self._overlay.names_in(folder)
        is_new = self._overlay.written(folder) and not folder.exists()
        own = {name: entry for name in names if (entry := self._overlay.written(folder / name))}
        return own if is_new else folder.list() | own

    def open(self, path: str) -> Any:
        location = self._root / path
        if file := self._overlay.files.get(location):
            return file.staged.open()
        if copy := self._overlay.copies.get(str(location)):
            return copy.reader()
        return self._reachable(location).filesystem.open(path)

    def real(self, path: str) -> str:
        return self._real.real(path) if self._real else path

    def existing(self, folders: Sequence[str]) -> Sequence[str]:
        return self._real.existing(folders) if self._real else []

    def user(self, path: str) -> str | None:
        return self._real.user(path) if self._real else None

    def modified(self, path: str) -> int:
        if own := self._overlay.written_under(self._root / path):
            return max(self._overlay.files[each].staged.modified() for each in own)
        return self._reachable(self._root / path).modified()

    def _reachable(self, location: Location) -> Location:
        if location.is_local and not self._overlay.can_reach(location):
            raise ParameterError(
                f"{location} is on the client's disk, which a task on a cluster can't read. Name "
                "it in includepaths and open it by its base name, with Python's own open(), or "
                "copy it to the cluster's file system."
            )
        return location

    def _read_only(self, *arguments: Any, **keywords: Any) -> NoReturn:
        raise file_error(errno.EROFS, self._root)

    create = mkdir = rename = delete = remove_if_empty = _read_only
