"""A literal path on some file system, and what can be done with it."""

import errno
import io
import posixpath
import shutil
from collections.abc import Callable
from dataclasses import dataclass, field
from typing import Any, BinaryIO, TypeVar

from happy.errors import about_file, file_error
from happy.storage.filesystem import Entry, FileSystem
from happy.storage.schemes import connect

_Result = TypeVar("_Result")
_BUFFER_BYTES = 1 << 16
_COPY_BYTES = 4 << 20


@dataclass(frozen=True)
class Location:
    """Failures are `FileError`s that name the path.

    `root` is "" for the local disk, else a scheme and authority such as "hdfs://namenode:8020".
    `options` are fsspec's storage options, which may hold secrets and are never printed.
    """

    path: str
    root: str = ""
    options: dict[str, Any] = field(default_factory=dict, compare=False, repr=False)

    def __str__(self) -> str:
        return self.root + self.path

    def __truediv__(self, name: str) -> "Location":
        if name.startswith("/") or self.path[-1:] in ("", "/"):
            return self._at(posixpath.join(self.path, name))
        return self._at(f"{self.path}/{name}")  # the same, but a listing does this for each file

    @property
    def name(self) -> str:
        return posixpath.basename(self.path)

    @property
    def parent(self) -> "Location":
        return self._at(posixpath.dirname(self.path))

    @property
    def is_local(self) -> bool:
        return not self.root

    @property
    def filesystem(self) -> FileSystem:
        return connect(self.root, self.options)

    def holds(self, other: "Location") -> bool:
        """Whether `other` is this path or lies under it. Links are not resolved."""
        return self.root == other.root and f"{other.path}/".startswith(f"{self.path.rstrip('/')}/")

    def real(self) -> "Location":
        return self._at(self.filesystem.real(self.path))

    def stat(self) -> Entry | None:
        return self._call(self.filesystem.stat, self.path)

    def required_stat(self) -> Entry:
        if (entry := self.stat()) is None:
            raise file_error(errno.ENOENT, self)
        return entry

    def exists(self) -> bool:
        return self.stat() is not None

    def list(self) -> dict[str, Entry]:
        return self._call(self.filesystem.list, self.path)

    def open(self) -> BinaryIO:
        """A buffered, seekable reader."""
        stream = _Stream(self, self._call(self.filesystem.open, self.path), writing=False)
        return io.BufferedReader(stream, _BUFFER_BYTES)

    def create(self, make_folders: bool = True) -> BinaryIO:
        """A buffered writer for a new file."""
        if make_folders:
            self.parent.mkdir()
        stream = _Stream(self, self._call(self.filesystem.create, self.path), writing=True)
        return io.BufferedWriter(stream, _BUFFER_BYTES)

    def head(self, size: int) -> bytes:
        """The file's first `size` bytes, or all if it has fewer."""
        return self._call(self.filesystem.head, self.path, size)

    def read_bytes(self) -> bytes:
        with self.open() as stream:
            return stream.read()

    def write_bytes(self, data: bytes) -> None:
        with self.create() as stream:
            stream.write(data)

    def mkdir(self, private: bool = False) -> None:
        self._call(self.filesystem.mkdir, self.path, private)

    def delete(self) -> bool:
        """Remove whatever is here, and say whether anything was."""
        try:
            self._call(self.filesystem.delete, self.path)
        except FileNotFoundError:
            if self.exists():
                raise
            return False
        return True

    def rename(self, target: "Location") -> None:
        """Move within one file system. An existing target is refused."""
        try:
            self.filesystem.rename(self.path, target.path)
        except OSError as error:
            raise about_file(
                error, self if isinstance(error, FileNotFoundError) else target
            ) from None

    def copy(self, target: "Location") -> None:
        """Copy a file, or a folder with all that it holds, to a new path on any file system."""
        if self.required_stat().kind == "folder":
            target.mkdir()
            for name in self.list():
                (self / name).copy(target / name)
        else:
            with self.open() as reader, target.create() as writer:
                shutil.copyfileobj(reader, writer, _COPY_BYTES)

    def move(self, target: "Location") -> None:
        """Rename where that is possible; else copy, which is not one step, and delete."""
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

    def _at(self, path: str) -> "Location":
        return Location(path, self.root, self.options)

    def _call(self, action: Callable[..., _Result], *arguments: object) -> _Result:
        try:
            return action(*arguments)
        except OSError as error:
            raise about_file(error, self) from None


class _Stream(io.RawIOBase):
    """Gives any file system's open file the standard interface, and errors that name it."""

    def __init__(self, location: Location, file: Any, writing: bool) -> None:
        self._call = location._call
        self._file = file
        self._writing = writing
        self._written = 0

    def readable(self) -> bool:
        return not self._writing

    def seekable(self) -> bool:
        return not self._writing

    def writable(self) -> bool:
        return self._writing

    def readinto(self, buffer: Any) -> int:
        if type(self._file) is io.FileIO:  # which spares a copy
            return self._call(self._file.readinto, buffer) or 0
        data = self._call(self._file.read, len(buffer))
        buffer[: len(data)] = data
        return len(data)

    def readall(self) -> bytes:
        return b"".join(iter(lambda: self._call(self._file.read, _COPY_BYTES), b""))

    def write(self, data: Any) -> int:
        count: int = self._call(self._file.write, data)
        self._written += count
        return count

    def seek(self, offset: int, whence: int = io.SEEK_SET) -> int:
        self._call(self._file.seek, offset, whence)
        return self.tell()

    def tell(self) -> int:
        return self._written if self._writing else int(self._file.tell())

    def close(self) -> None:
        if not self.closed:
            super().close()
            self._call(self._file.close)
