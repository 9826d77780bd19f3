"""What Happy needs from a file system."""

from abc import ABC, abstractmethod
from collections.abc import Callable
from contextlib import closing
from typing import Any, Literal, NamedTuple


class Entry(NamedTuple):
    """What is at a path. `version` changes when a file does; "other" is a pipe or a dead link."""

    kind: Literal["file", "folder", "other"]
    size: int = 0
    version: int | str = 0


def read_up_to(size: int, read: Callable[[int], bytes]) -> bytes:
    data = b""
    while len(data) < size and (more := read(size - len(data))):
        data += more
    return data


class FileSystem(ABC):
    """Paths are absolute and literal, and failures are `OSError`s."""

    # Whether `rename` moves a whole folder in one step. Object stores can't.
    renames_folders = True

    @abstractmethod
    def stat(self, path: str) -> Entry | None:
        """What is at `path`, following links; `None` if nothing is."""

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
        """Make a folder unless it exists, and its parents, which get the usual permissions."""

    @abstractmethod
    def rename(self, path: str, target: str) -> None:
        """Move a file or folder, raising `FileExistsError` rather than replace any data."""

    @abstractmethod
    def delete(self, path: str) -> None:
        """Remove a file, a link, or a folder with all that it holds."""

    def head(self, path: str, size: int) -> bytes:
        with closing(self.open(path)) as file:
            return read_up_to(size, file.read)

    def is_private(self, path: str) -> bool:
        """Whether only the user can get at the folder, as far as the file system can say."""
        return True

    def real(self, path: str) -> str:
        """The path with its links resolved."""
        return path
