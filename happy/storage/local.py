"""The local disk."""

import errno
import io
import os
import shutil
import stat
from functools import partial

from happy.storage.filesystem import Entry, FileSystem, read_up_to


class LocalDisk(FileSystem):
    def stat(self, path: str) -> Entry | None:
        try:
            status = os.stat(path)
        except (FileNotFoundError, NotADirectoryError):
            return Entry("other") if os.path.lexists(path) else None
        except OSError as error:
            if error.errno == errno.ELOOP:
                return Entry("other")
            raise
        if stat.S_ISREG(status.st_mode):
            return Entry("file", status.st_size, status.st_mtime_ns)
        return Entry("folder" if stat.S_ISDIR(status.st_mode) else "other")

    def list(self, path: str) -> dict[str, Entry]:
        entries = {name: self.stat(f"{path}/{name}") for name in os.listdir(path)}
        return {name: entry for name, entry in entries.items() if entry}

    def open(self, path: str) -> io.FileIO:
        return io.FileIO(path)

    def head(self, path: str, size: int) -> bytes:
        descriptor = os.open(path, os.O_RDONLY)  # a file object takes longer than a small read
        try:
            return read_up_to(size, partial(os.read, descriptor))
        finally:
            os.close(descriptor)

    def create(self, path: str) -> io.FileIO:
        return io.FileIO(path, "x")

    def mkdir(self, path: str, private: bool) -> None:
        os.makedirs(path, 0o700 if private else 0o777, exist_ok=True)

    def rename(self, path: str, target: str) -> None:
        try:
            # Unlike a rename, this never replaces a file that a rival has just put there.
            os.link(path, target, follow_symlinks=False)
        except OSError:  # a folder, an existing target, or a file system with no links
            return self._rename_if_free(path, target)
        try:
            os.unlink(path)
        except OSError:
            os.unlink(target)
            raise

    def _rename_if_free(self, path: str, target: str) -> None:
        if os.path.lexists(target):
            raise OSError(errno.EEXIST, os.strerror(errno.EEXIST))
        try:
            # If a rival's folder has appeared since the check, the system refuses.
            os.rename(path, target)
        except OSError as error:
            if error.errno == errno.ENOTEMPTY:
                raise OSError(errno.EEXIST, os.strerror(errno.EEXIST)) from None
            raise

    def delete(self, path: str) -> None:
        if os.path.isdir(path) and not os.path.islink(path):
            shutil.rmtree(path)
        else:
            os.unlink(path)

    def is_private(self, path: str) -> bool:
        status = os.lstat(path)
        return status.st_uid == os.getuid() and not status.st_mode & 0o077

    def real(self, path: str) -> str:
        return os.path.realpath(path)
