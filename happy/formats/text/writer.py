"""Writes each pair as a line: the key, a tab and the value.

Nothing is escaped, so a pair that would not read back the same is refused.
"""

import codecs
from collections.abc import Callable
from functools import cache, partial
from typing import Any, BinaryIO

from happy import json
from happy.errors import DataError
from happy.formats.reading import ReadSettings
from happy.formats.signatures import why_not_text
from happy.formats.text.spelling import as_text as as_text
from happy.formats.text.spelling import unwritable
from happy.formats.writing import LineWriter, Store, WriteSettings

_BYTES_PER_COUNT = 16  # about what its line has besides the text


class FileWriter(LineWriter):
    def __init__(self, stream: BinaryIO, settings: WriteSettings) -> None:
        super().__init__(stream, settings)
        lines: list[str] = []
        # Tuples of text and their integers, in turn, which come after `lines`. Both are spelled as
        # in JSON, which refuses none of them, so they are spelled later and all at once.
        counts: list[Any] = []
        room = block_size = settings.sizes.block_bytes
        errors = settings.errors

        def collect(key: Any, value: Any) -> None:
            nonlocal room
            try:
                if type(key) is not str and key is not None:
                    if type(key) is tuple and type(value) is int:
                        size = _BYTES_PER_COUNT
                        for item in key:
                            if type(item) is str:
                                size += len(item)
                            elif type(item) is not int or item.bit_length() > 64:
                                break
                        else:
                            if value.bit_length() <= 64:
                                counts.append(key)
                                counts.append(value)
                                room -= size
                                return flush() if room < 0 else None
                    key = f"{key}" if type(key) is int else as_text(key)
                if type(value) is not str and value is not None:
                    value = f"{value}" if type(value) is int else as_text(value)
            except DataError:
                raise
            except ValueError:
                # An integer has too many digits. The JSON encoder raises a clear error for that.
                json.encode_utf8((key, value), json.spell_nan)
                raise
            if key is None:
                line = value or ""
            elif "\t" in key:
                raise unwritable(key, "a key has a tab in it")
            else:
                line = key if value is None else f"{key}\t{value}"
            if "\n" in line or "\r" in line:
                raise unwritable(line, "it has a line break in it")
            if not line.isascii():
                try:
                    line.encode("utf-8", errors)
                except UnicodeEncodeError:
                    raise unwritable(line, "it has a lone surrogate in it") from None
            if counts:
                lines.extend(_taken_counts(counts).decode().split("\n")[:-1])
            lines.append(line)
            room -= len(line) + 1
            if room < 0:
                flush()

        def flush() -> None:
            nonlocal room
            room = block_size
            with self.sticky_error:
                self.finish()

        self._lines, self._counts = lines, counts
        self.collect = collect

    def prepare_columns(self, keys: Any, values: Any) -> Store:
        from happy.formats.text.arrowspelling import text_lines

        return partial(self.add_lines, text_lines(keys, values), len(keys))

    def take_lines(self) -> tuple[bytes, int]:
        data = "\n".join([*self._lines, ""]).encode("utf-8", self.settings.errors)
        count = len(self._lines) + len(self._counts) // 2
        self._lines.clear()
        return data + _taken_counts(self._counts) if self._counts else data, count

    def write(self, data: bytes) -> None:
        # A file that starts with a BOM of its own, or with some magic number, would be misread.
        # Readers drop one BOM and take all that follows it for text, so adding one prevents that.
        if not self.records and (
            data.startswith(codecs.BOM_UTF8) or why_not_text(data, ReadSettings())
        ):
            self.stream.write(codecs.BOM_UTF8)
        self.stream.write(data)


def _taken_counts(counts: list[Any]) -> bytes:
    """Empty a list of tuples and integers, and give the lines of its pairs."""
    try:
        data = _line_encoder()(counts)
    except ValueError:  # Some text has a lone surrogate in it.
        data = "".join(f"{as_text(each)}\n" for each in counts).encode()
    counts.clear()
    return data.replace(b"]\n", b"]\t")


@cache
def _line_encoder() -> Callable[[list[Any]], bytes]:
    import msgspec

    return msgspec.json.Encoder().encode_lines
