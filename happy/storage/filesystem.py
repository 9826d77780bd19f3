"""The contract that each kind of file system fulfils."""

from abc import ABC, abstractmethod
from collections.abc import Callable, Sequence
from contextlib import closing, suppress
from typing import Any, Literal, NamedTuple

# This starts the names of Happy's own working folders, which listings and copies leave out.
INTERNAL_PREFIX = ".happy-"

# "other" is something that is neither, such as a pipe or a broken link.
Kind = Literal["file", "folder", "other"]


class Entry(NamedTuple):
    """What is at a path. A file's `version` changes whenever the file does."""

    kind: Kind
    size: int = 0
    version: int | str = 0


class Permissions(NamedTuple):
    """Who may use a file or folder. The form of `acl` depends on the file system."""

    owner: str
    group: str
    mode: int
    acl: tuple[Any, ...] = ()


def is_internal(path: str) -> bool:
    """Whether the path is one of Happy's own working folders, or lies in one."""
    return f"/{INTERNAL_PREFIX}" in path


def read_up_to(size: int, read: Callable[[int], bytes]) -> bytes:
    """Call `read` until it has given `size` bytes or the file has ended."""
    pieces = []
    while size > 0 and (more := read(size)):
        pieces.append(more)
        size -= len(more)
    return b"".join(pieces)


class FileSystem(ABC):
    """The operations that Happy needs from a file system.

    Paths are absolute and literal, and failures are `OSError`s.
    """

    # Whether `rename` moves a whole folder in one step. Object stores can't.
    renames_folders = True
    # Whether `replace` is atomic, so that readers see either the old file or the new one.
    replaces_files = False
    # Whether `copy` is implemented.
    copies_files = False
    # Whether a folder is only a prefix of its files' names, so that none is ever empty.
    is_object_store = False
    # Whether a reader can jump ahead without fetching all that it passes.
    can_seek = True

    @abstractmethod
    def stat(self, path: str) -> Entry | None:
        """What is at `path`, following links, or `None` if nothing is."""

    @abstractmethod
    def list(self, path: str) -> dict[str, Entry]:
        """A folder's children, by name."""

    @abstractmethod
    def open(self, path: str) -> Any:
        """A binary reader with `read(size)`, `seek(offset, whence)`, `tell()` and `close()`."""

    @abstractmethod
    def create(self, path: str) -> Any:
        """A binary writer with `write` and `close`, for a new file in an existing folder."""

    @abstractmethod
    def mkdir(self, path: str, private: bool) -> None:
        """Make a folder unless it exists. Missing parents are made too, and are never private."""

    @abstractmethod
    def rename(self, path: str, target: str) -> None:
        """Move a file or folder, raising `FileExistsError` rather than replace any data."""

    @abstractmethod
    def delete(self, path: str, kind: Kind | None = None) -> None:
        """Remove a file, a link, or a folder with all that it holds.

        Giving the `kind` saves an object store the requests to find it out. The store may then
        not notice, and so not raise, if nothing is there.
        """

    @abstractmethod
    def remove_if_empty(self, path: str) -> None:
        """Remove a folder if it is empty. If it is not, this may raise or do nothing."""

    @abstractmethod
    def modified(self, path: str) -> int:
        """When a file or folder was last changed, in milliseconds since 1970."""

    def replace(self, path: str, target: str) -> None:
        """Move a file, replacing any file that is at `target`."""
        with suppress(FileNotFoundError):
            self.delete(target)
        self.rename(path, target)

    def copy(self, path: str, target: str) -> None:
        """Copy a file on the server, so that its bytes need not pass through this process."""
        raise NotImplementedError

    def existing(self, folders: Sequence[str]) -> Sequence[str]:
        """Those of the folders that exist. One that the user may not look at counts as missing.

        Every read asks this about folders that are rarely there, so that case has to be quick.
        """
        found = []
        for path in folders:
            with suppress(PermissionError):
                if self.stat(path):
                    found.append(path)
        return found

    def can_seek_in(self, path: str) -> bool:
        """`can_seek`, for a file system on which that differs from file to file."""
        return self.can_seek

    def head(self, path: str, size: int) -> bytes:
        """A file's first `size` bytes, or all of them if it has fewer."""
        with closing(self.open(path)) as file:
            return read_up_to(size, file.read)

    def read_range(self, path: str, start: int, end: int) -> bytes:
        """A file's bytes from `start` up to `end`, or fewer if it ends before that."""
        with closing(self.open(path)) as file:
            file.seek(start, 0)
            return read_up_to(end - start, file.read)

    def user(self, path: str) -> str | None:
        """Who would own a file that this process made at the path, or `None` if none has owners."""
        return None

    def permissions(self, path: str) -> Permissions | None:
        """The permissions of the path, not following a link, or `None` if files have none."""
        return None

    def set_permissions(self, path: str, wanted: Permissions) -> None:
        raise NotImplementedError

    def is_private(self, path: str) -> bool:
        """Whether only the user can get at the folder, as far as the file system can say."""
        found = self.permissions(path)
        return not found or (found.owner == self.user(path) and not found.mode & 0o077)

    def real(self, path: str) -> str:
        """The path with its links resolved."""
        return path
