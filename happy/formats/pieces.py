"""Makes a readable stream of the pieces that a generator yields."""

import io
from collections.abc import Generator, Iterator
from typing import Any

from happy.errors import StickyError
from happy.util import context


def note_progress() -> None:
    """Keep `tasktimeout` from ending a task that is passing over data, and so has no records."""
    if context.job:
        context.job.progress()


class PieceStream(io.RawIOBase):
    """A stream of the bytes in `pieces`. A read is short only at the end."""

    def __init__(self, pieces: Iterator[bytes]) -> None:
        self._pieces = pieces
        self._piece = memoryview(b"")
        self._position = 0
        # A generator that has failed would look like the end of the data to the next read.
        self._sticky_error = StickyError()

    def readable(self) -> bool:
        return True

    def tell(self) -> int:
        return self._position

    def readinto(self, buffer: Any) -> int:
        # The buffer is filled, so that what `peek` sees does not depend on the pieces' sizes.
        filled = 0
        while filled < len(buffer):
            if not self._piece:
                with self._sticky_error:
                    piece = next(self._pieces, None)
                if piece is None:
                    break
                self._piece = memoryview(piece)
            count = min(len(buffer) - filled, len(self._piece))
            buffer[filled : filled + count] = self._piece[:count]
            self._piece = self._piece[count:]
            filled += count
        self._position += filled
        return filled

    def close(self) -> None:
        super().close()
        if isinstance(self._pieces, Generator):
            self._pieces.close()  # It may be holding a file open.

    def readall(self) -> bytes:
        # The inherited method would read only 8 KiB at a time.
        return b"".join(iter(lambda: self.read(1 << 18), b""))
