"""Lines of text: the formats "text", "keyvalue" and "auto"."""

from itertools import islice

from happy.formats.base import Format
from happy.formats.options import whole_number
from happy.formats.reading import InputFile


class LineFormat(Format):
    """The base of the formats that have a record on each line."""

    read_options = {"linespersplit": whole_number(least=1)}
    is_text = can_concatenate = can_skip = True

    def cut(self, file: InputFile, offsets: list[int]) -> list[int]:
        if count := file.settings.options.get("linespersplit"):
            from happy.formats.text.decoded import line_starts

            return list(islice(line_starts(file), count, None, count))
        return super().cut(file, offsets)


class Text(LineFormat):
    name = "text"
    reader = "happy.formats.text.reader"
    writer = "happy.formats.text.writer"


class KeyValue(LineFormat):
    name = "keyvalue"
    reader = "happy.formats.text.keyvalue"


class Auto(KeyValue):
    """The format of a file for which auto.py has found no other."""

    name = "auto"
