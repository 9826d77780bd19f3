"""Takes whole CSV records, still unparsed, from a stream of bytes."""

import io
import re
from collections.abc import Callable
from typing import BinaryIO

from happy.errors import DataError, ParameterError
from happy.formats.content import decoded
from happy.formats.csv.syntax import Syntax, match_end
from happy.formats.pieces import PieceStream, note_progress
from happy.formats.reading import NO_END, InputFile, damaged, record_too_large

_LINE = re.compile(rb"[^\r\n]*+(?:\r?\n|\r(?=[^\n]))")

# Takes a block and an index into it, and gives that place in the file, such as "byte 120".
Placer = Callable[[bytes, int], str]


class RecordReader:
    """A reader of whole records. `read` must start where a record does, at byte `offset`."""

    def __init__(
        self,
        read: Callable[[int], bytes],
        offset: int,
        syntax: Syntax,
        file: InputFile,
        ends_at_cut: bool = False,
    ) -> None:
        self._ends_at_cut = ends_at_cut
        self.offset = offset
        self.syntax = syntax
        self._read = read
        self._file = file
        self._window = file.settings.sizes.window_bytes
        self._held = b""
        self._end = NO_END

    def confine(self, start: int, end: int) -> None:
        """Pass over the records that start before `start`, and give none from `end` on."""
        self._end = start
        while self.take_block(self._file.settings.sizes.block_bytes):
            note_progress()
        self._end = end

    def peek(self, size: int) -> bytes:
        if len(self._held) < size:
            self._held += self._read(size - len(self._held))
        return self._held[:size]

    def take(self, size: int) -> bytes:
        """Take `size` bytes, and one more if they end inside a CRLF.

        An LF that was left behind would look like a blank line.
        """
        if self._held[size - 1 : size] == b"\r" and self.peek(size + 1).endswith(b"\n"):
            size += 1
        taken, self._held = self._held[:size], self._held[size:]
        self.offset += len(taken)
        return taken

    def take_line(self) -> bytes:
        """Take the next line, ignoring quotes."""
        return self.take(self._find(lambda data: match_end(_LINE.match(data)), 1 << 10))

    def peek_record(self) -> bytes:
        """The next record, without taking it."""
        return self._check_closed(self.peek(self._find(self.syntax.first_end, 1 << 10)))

    def take_block(self, size: int) -> bytes:
        """Take about `size` bytes of records, or one large record. At the end this is empty."""
        syntax, room = self.syntax, self._end - self.offset
        if room <= 0:
            return b""
        end = self._find(
            lambda data: (
                syntax.last_end(data[:room], self._window)
                or (syntax.first_end(data) if len(data) > room else 0)
            ),
            size,
        )
        if end == len(self._held):
            self._check_closed(self._held)
        return self.take(end)

    def place(self) -> str:
        return self.placer()(b"", 0)

    def placer(self) -> Placer:
        """The function that names places in the block that will be taken next."""
        offset = self.offset
        return lambda data, at: f"byte {offset + at}"

    def _find(self, find_end: Callable[[bytes], int], size: int) -> int:
        """Read ahead, `size` bytes and then ever more, until `find_end` finds an end."""
        most = self._file.settings.max_record_size + 1  # with the line break
        while True:
            size = min(size, most)
            data = self.peek(size)
            if end := find_end(data):
                return end
            if len(data) < size:
                return len(data)
            if size == most:
                error = record_too_large(self._file, self.place())
                hint = " Its quote may have been left open." if self.syntax.has_quote(data) else ""
                raise DataError(f"{error}{hint}{self.syntax.escape_hint(data)}")
            size *= 2

    def _check_closed(self, data: bytes) -> bytes:
        if not self.syntax.last_end(data + b"\n", self._window):
            if self._ends_at_cut:  # `cutting` has guessed wrong.
                raise ParameterError(
                    f"{self._file.path} was cut inside a very large quoted cell, in the record at "
                    f"{self.place()}. Set maptasks = 1, or copy the file out of the object store."
                )
            reason = (
                "the file ends inside a quoted cell of the record that starts here. It may have "
                "been cut short. If its cells are never quoted, set the option quotechar=None."
            )
            raise damaged(self._file, self.place(), reason + self.syntax.escape_hint(data))
        return data


class TranscodingReader(RecordReader):
    """A reader that converts a file in an encoding such as UTF-16 to UTF-8.

    Its offsets are then not those of the file, so it names places by their lines.
    """

    def __init__(self, stream: BinaryIO, syntax: Syntax, file: InputFile) -> None:
        pieces = (text.encode("utf-8", "surrogatepass") for text in decoded(stream, file))
        super().__init__(io.BufferedReader(PieceStream(pieces)).read, 0, syntax, file)
        self._line = 1

    def take(self, size: int) -> bytes:
        taken = super().take(size)
        self._line += _line_ends(taken)
        return taken

    def placer(self) -> Placer:
        line = self._line
        return lambda data, at: f"line {line + _line_ends(data[:at])}"


def _line_ends(data: bytes) -> int:
    return data.count(b"\n") + data.count(b"\r") - data.count(b"\r\n")
