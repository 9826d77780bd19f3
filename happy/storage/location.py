"""A literal path on some file system, and what can be done with it."""

import errno
import io
import os
import posixpath
import shutil
from collections import defaultdict
from collections.abc import Callable, Iterable, Sequence
from contextlib import suppress
from dataclasses import dataclass, field
from typing import Any, BinaryIO, TypeVar

from happy.errors import about_file, file_error
from happy.storage import closing, local
from happy.storage.filesystem import INTERNAL_PREFIX, Entry, FileSystem, Kind, Permissions
from happy.storage.schemes import connect
from happy.storage.streams import RawStream, Window
from happy.util.threads import each_in_threads

_Result = TypeVar("_Result")
_BUFFER_BYTES = 1 << 16
_COPY_BYTES = 4 << 20


@dataclass(frozen=True)
class Location:
    """An absolute, literal path on some file system, with the operations on what is there.

    `root` is "" for the local disk, else a scheme and authority such as "hdfs://namenode:8020".
    `options` are fsspec's storage options, which may hold secrets and are never printed.
    An operation that fails raises a `FileError` that names the path.
    """

    path: str
    root: str = ""
    options: dict[str, Any] = field(default_factory=dict, compare=False, repr=False)

    def __str__(self) -> str:
        return self.root + self.path

    def __truediv__(self, name: str) -> "Location":
        if name == ".":
            return self
        if name.startswith("/") or self.path[-1:] in ("", "/"):
            return self._at(posixpath.join(self.path, name))
        # This is quicker than `join`, which matters since a listing does it for each file.
        return self._at(f"{self.path}/{name}")

    @property
    def name(self) -> str:
        return posixpath.basename(self.path)

    @property
    def parent(self) -> "Location":
        return self._at(posixpath.dirname(self.path))

    @property
    def parents(self) -> Sequence["Location"]:
        """The folders above, from the nearest to the root."""
        names = self.path.split("/") if self.name else []
        return [self._at("/".join(names[:end]) or "/") for end in range(len(names) - 1, 0, -1)]

    @property
    def url(self) -> str:
        """The path with a scheme, which means the same whatever the default file system is."""
        return (self.root or "file://") + self.path

    @property
    def is_local(self) -> bool:
        return not self.root

    @property
    def filesystem(self) -> FileSystem:
        return connect(self.root, self.options)

    def holds(self, other: "Location") -> bool:
        """Whether `other` is this path or lies under it. Links are not resolved."""
        return self.root == other.root and f"{other.path}/".startswith(f"{self.path.rstrip('/')}/")

    def path_from(self, folder: "Location") -> str:
        """The relative path from a folder that holds this location, or "." from itself."""
        return self.path[len(folder.path) :].lstrip("/") or "."

    def real(self) -> "Location":
        """The location with all links resolved."""
        return self._at(self.filesystem.real(self.path))

    def with_real_parent(self) -> "Location":
        """The location with the links above it resolved. If it is a link itself, it stays one."""
        return self.parent.real() / self.name

    def is_link(self) -> bool:
        return self.real() != self.with_real_parent()

    def stat(self) -> Entry | None:
        return self._call(self.filesystem.stat, self.path)

    def required_stat(self) -> Entry:
        """What is here. It is an error if nothing is."""
        if (entry := self.stat()) is None:
            raise file_error(errno.ENOENT, self)
        return entry

    def exists(self) -> bool:
        return self.stat() is not None

    def is_folder(self) -> bool:
        entry = self.stat()
        return entry is not None and entry.kind == "folder"

    def list(self) -> dict[str, Entry]:
        return self._call(self.filesystem.list, self.path)

    def open(self) -> BinaryIO:
        """A buffered, seekable reader."""
        file = self._call(self.filesystem.open, self.path)
        return io.BufferedReader(RawStream(file, self._call), _BUFFER_BYTES)

    def can_seek(self) -> bool:
        """Whether a reader can jump ahead without fetching all that it passes."""
        return self.is_local or self._call(self.filesystem.can_seek_in, self.path)

    def open_window(self, start: int, size: int) -> BinaryIO:
        """A buffered, seekable reader for `size` bytes from `start` on, as if they were a file."""
        window = Window(self.open(), start, size)
        return io.BufferedReader(RawStream(window, self._call), _BUFFER_BYTES)

    def create(self, make_folders: bool = True) -> BinaryIO:
        """A buffered writer for a new file."""
        if make_folders:
            self.parent.mkdir()
        file = self._call(self.filesystem.create, self.path)
        return io.BufferedWriter(RawStream(file, self._call, writing=True), _BUFFER_BYTES)

    def head(self, size: int) -> bytes:
        """The file's first `size` bytes, or all if it has fewer."""
        return self._call(self.filesystem.head, self.path, size)

    def read_range(self, start: int, end: int) -> bytes:
        """Exactly the bytes from `start` up to `end`. On S3 that takes one request."""
        data = self._call(self.filesystem.read_range, self.path, start, end) if end > start else b""
        if len(data) != end - start:
            message = f"{self} gave {len(data)} bytes for the {end - start} at byte {start}."
            raise file_error(errno.EIO, self, message)
        return data

    def read_bytes(self) -> bytes:
        with self.open() as stream:
            return stream.read()

    def write_bytes(self, data: bytes) -> None:
        with self.create() as stream:
            stream.write(data)

    def write_now(self, data: bytes = b"") -> None:
        """Write a new file in an existing folder, and never leave its close to the background."""
        with closing.in_foreground(), self.create(make_folders=False) as stream:
            stream.write(data)

    def mkdir(self, private: bool = False) -> None:
        self._call(self.filesystem.mkdir, self.path, private)

    def delete(self, kind: Kind | None = None) -> bool:
        """Remove whatever is here, and say whether anything was.

        Giving the `kind` saves an object store some requests, but its answer may then be `True`
        although nothing was here.
        """
        try:
            self._call(self.filesystem.delete, self.path, kind)
        except FileNotFoundError:
            if self.exists():  # What was missing was something inside the folder.
                raise
            return False
        return True

    def remove_if_empty(self) -> None:
        with suppress(OSError):
            self.filesystem.remove_if_empty(self.path)

    def modified(self) -> int:
        return self._call(self.filesystem.modified, self.path)

    def permissions(self) -> Permissions | None:
        return self._call(self.filesystem.permissions, self.path)

    def set_permissions(self, wanted: Permissions) -> None:
        self._call(self.filesystem.set_permissions, self.path, wanted)

    def is_mine(self) -> bool:
        """Whether the user owns it, as far as the file system can say."""
        with suppress(FileNotFoundError):
            found = self.permissions()
            return not found or found.owner == self.filesystem.user(self.path)
        return True

    def sync(self, deep: bool = False) -> None:
        """Wait until a local file or folder is on the disk, and with `deep` all it holds too."""
        if self.is_local:
            walk = os.walk(self.path) if deep else ()
            inside = [f"{top}/{name}" for top, folders, files in walk for name in folders + files]
            each_in_threads(lambda path: self._call(local.sync, path), inside)
            self._call(local.sync, self.path)

    def rename(self, target: "Location") -> None:
        """Move within one file system. An existing target is refused."""
        self._call_with_target(self.filesystem.rename, target)

    def replace(self, target: "Location") -> None:
        """Move a file within one file system, replacing any file that is at `target`."""
        self._call_with_target(self.filesystem.replace, target)

    def copy(self, target: "Location") -> None:
        """Copy a file, or a folder with all that it holds, to a new path on any file system."""
        if self.required_stat().kind == "folder":
            target.mkdir()
            for name in self.list():
                if not name.startswith(INTERNAL_PREFIX):
                    (self / name).copy(target / name)
        elif self.filesystem is target.filesystem and self.filesystem.copies_files:
            target.parent.mkdir()
            self._call_with_target(self.filesystem.copy, target)
        else:
            with self.open() as reader, target.create() as writer:
                shutil.copyfileobj(reader, writer, _COPY_BYTES)

    def move(self, target: "Location") -> None:
        """Move to a new path on any file system: by renaming, or else by copying and deleting."""
        if self.root == target.root:
            try:
                return self.rename(target)
            except OSError as error:
                if error.errno != errno.EXDEV:
                    raise
        if target.exists():
            raise file_error(errno.EEXIST, target)
        self.copy(target)
        self.delete()

    def _call_with_target(self, action: Callable[[str, str], None], target: "Location") -> None:
        try:
            action(self.path, target.path)
        except OSError as error:
            culprit = self if isinstance(error, FileNotFoundError) else target
            raise about_file(error, culprit) from None

    def _at(self, path: str) -> "Location":
        """Another path on the same file system."""
        return Location(path, self.root, self.options)

    def _call(self, action: Callable[..., _Result], *arguments: object) -> _Result:
        try:
            return action(*arguments)
        except OSError as error:
            raise about_file(error, self) from None


def existing(folders: Iterable[Location], absent: set[str] | None = None) -> list[Location]:
    """Those of the folders that exist, with one `FileSystem.existing` call for each file system.

    `absent` is a cache that several calls can share. The folders in it are not looked for, and
    those that turn out to be missing are added to it.
    """
    absent = set() if absent is None else absent
    by_root: dict[str, dict[str, Location]] = defaultdict(dict)
    for folder in folders:
        if str(folder) not in absent:
            by_root[folder.root][folder.path] = folder
    found = []
    for by_path in by_root.values():
        first = next(iter(by_path.values()))
        for path in first._call(first.filesystem.existing, list(by_path)):
            found.append(by_path.pop(path))
        absent.update(map(str, by_path.values()))
    return found
