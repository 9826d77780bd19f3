"""Writes each pair as a JSON object on a line."""

from functools import partial
from typing import Any, BinaryIO

from happy import json
from happy.formats.rows import row_maker
from happy.formats.writing import LineWriter, Store, WriteSettings
from happy.formats.writing import Splitter as Splitter


class FileWriter(LineWriter):
    def __init__(self, stream: BinaryIO, settings: WriteSettings) -> None:
        super().__init__(stream, settings)
        columns = settings.options.get("columns")
        as_row, encode, spell = row_maker(columns), json.encode_utf8, json.spell_nan_and_bytes
        self._lines = lines = list[bytes]()
        room = block_bytes = settings.sizes.block_bytes
        # With no key and no option `columns`, a dict is already its own row.
        row_type = dict if columns is None else None

        def collect(key: Any, value: Any) -> None:
            nonlocal room
            row = value if key is None and type(value) is row_type else as_row(key, value)
            lines.append(line := encode(row, spell))
            room -= len(line)
            if room < 0:
                room = block_bytes
                with self.sticky_error:
                    self.finish()

        self.collect = collect

    def prepare_columns(self, keys: Any, values: Any) -> Store:
        from happy.formats.arrowrows import row_columns
        from happy.formats.text.arrowspelling import as_objects, lines

        row = row_columns(keys, values, self.settings.options.get("columns"))
        data = lines(as_objects(row, json.spell_nan_and_bytes), len(keys))
        return partial(self.add_lines, data, len(keys))

    def take_lines(self) -> tuple[bytes, int]:
        taken = b"\n".join([*self._lines, b""]), len(self._lines)
        self._lines.clear()
        return taken
