"""Writes each pair as a line: the key, a tab and the value.

Nothing is escaped, so a pair that would not read back the same is refused.
"""

import codecs
from functools import partial
from typing import Any, BinaryIO

from happy import json
from happy.errors import DataError
from happy.formats.reading import ReadSettings
from happy.formats.signatures import why_not_text
from happy.formats.text.spelling import as_text as as_text
from happy.formats.text.spelling import unwritable
from happy.formats.writing import LineWriter, Store, WriteSettings


class FileWriter(LineWriter):
    def __init__(self, stream: BinaryIO, settings: WriteSettings) -> None:
        super().__init__(stream, settings)
        lines: list[str] = []
        room = block_size = settings.sizes.block_bytes
        errors = settings.errors

        def collect(key: Any, value: Any) -> None:
            nonlocal room
            try:
                if type(key) is not str and key is not None:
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
            lines.append(line)
            room -= len(line) + 1
            if room < 0:
                room = block_size
                with self.sticky_error:
                    self.finish()

        self._lines = lines
        self.collect = collect

    def prepare_columns(self, keys: Any, values: Any) -> Store:
        from happy.formats.text.arrowspelling import text_lines

        return partial(self.add_lines, text_lines(keys, values), len(keys))

    def take_lines(self) -> tuple[bytes, int]:
        lines = self._lines
        taken = "\n".join([*lines, ""]).encode("utf-8", self.settings.errors), len(lines)
        lines.clear()
        return taken

    def write(self, data: bytes) -> None:
        # A file that starts with a BOM of its own, or with some magic number, would be misread.
        # Readers drop one BOM and take all that follows it for text, so adding one prevents that.
        if not self.records and (
            data.startswith(codecs.BOM_UTF8) or why_not_text(data, ReadSettings())
        ):
            self.stream.write(codecs.BOM_UTF8)
        self.stream.write(data)
