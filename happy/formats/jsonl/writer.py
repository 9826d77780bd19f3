"""Writes each pair as a JSON object on a line."""

from functools import partial
from typing import Any, BinaryIO

from msgspec import defstruct
from msgspec.json import Encoder

from happy import json
from happy.formats.rows import row_maker
from happy.formats.shortcut import Shortcut
from happy.formats.writing import LineWriter, Store, WriteSettings
from happy.formats.writing import Splitter as Splitter
from happy.util.codegen import CaseCode

_encode_lines = Encoder().encode_lines


class FileWriter(LineWriter):
    def __init__(self, stream: BinaryIO, settings: WriteSettings) -> None:
        super().__init__(stream, settings)
        columns = settings.options.get("columns")
        as_row, encode, spell = row_maker(columns), json.encode_utf8, json.spell_nan_and_bytes
        self._lines = lines = list[bytes]()
        self._rows = rows = list[Any]()  # from the shortcut, which come after `_lines`
        room = block_bytes = settings.sizes.block_bytes
        # With no key and no option `columns`, a dict is already its own row.
        row_type = dict if columns is None else None

        def collect(key: Any, value: Any) -> None:
            nonlocal room
            row = value if key is None and type(value) is row_type else as_row(key, value)
            line = encode(row, spell)
            if rows:
                lines.extend(_encode_lines(rows).splitlines())
                rows.clear()
            lines.append(line)
            room -= len(line)
            if room < 0:
                room = block_bytes
                with self.sticky_error:
                    self.finish()

        self.collect = Shortcut(collect, as_row, self.row_code, self.check_rows).collect

    def row_code(self, code: CaseCode, row: dict[str, str]) -> bool:
        names = {f"field{number}": name for number, name in enumerate(row)}
        try:
            kind = defstruct("Row", list(names), rename=names, gc=False)
        except ValueError:  # A name would have to be escaped.
            return False
        code.append(self._rows, f"{code.name(kind)}({', '.join(row.values())})")
        return True

    def check_rows(self) -> None:
        self.add_lines(b"", 0)

    def prepare_columns(self, keys: Any, values: Any) -> Store:
        from happy.formats.arrowrows import row_columns
        from happy.formats.text.arrowspelling import as_objects, lines

        row = row_columns(keys, values, self.settings.options.get("columns"))
        data = lines(as_objects(row, json.spell_nan_and_bytes), len(keys))
        return partial(self.add_lines, data, len(keys))

    def take_lines(self) -> tuple[bytes, int]:
        data = b"\n".join([*self._lines, _encode_lines(self._rows)])
        count = len(self._lines) + len(self._rows)
        self._lines.clear()
        self._rows.clear()
        return data, count
