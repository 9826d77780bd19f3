"""The "csv" format.

`syntax` has the patterns for records and cells, `records` takes whole records from a stream, and
`header` reads the top of a file. The client uses those three in `cutting`, so only `reader` and
`parser` may load Arrow.
"""

from dataclasses import replace
from typing import Any, NamedTuple

from happy.errors import DataError, ParameterError, brief
from happy.formats.base import Format
from happy.formats.options import COLUMNS, FLAG, option, whole_number
from happy.formats.reading import InputFile, ReadSettings
from happy.formats.writing import Table, WriteSettings


class Schema(NamedTuple):
    """The columns of a file that was written."""

    names: list[str]
    has_header: bool


def _is_mark(value: object) -> bool:
    return type(value) is str and len(value) == 1 and value.isascii() and value not in "\r\n\0"


_DELIMITER = option("one ASCII character other than a line break", _is_mark)
_MARK_OR_NONE = option("one ASCII character, or None", lambda mark: mark is None or _is_mark(mark))


class Csv(Format):
    name = "csv"
    reader = "happy.formats.csv.reader"
    writer = "happy.formats.csv.writer"
    read_options = {
        "delimiter": _DELIMITER,
        "header": FLAG,
        "skiprows": whole_number(least=0),
        "columns": COLUMNS,
        "quotechar": _MARK_OR_NONE,
        "escapechar": _MARK_OR_NONE,
        "skipinitialspace": FLAG,
        "keepemptyrows": FLAG,
    }
    write_options = {
        "delimiter": _DELIMITER,
        "header": FLAG,
        "null": option("a string", lambda value: type(value) is str),
        "columns": COLUMNS,
    }
    suffixes = (".csv",)
    is_text = is_rows = has_header = can_concatenate = can_skip = True

    def check_input(self, settings: ReadSettings) -> None:
        _check_marks(settings.options)

    def check_output(self, settings: WriteSettings) -> None:
        _check_marks(settings.options)
        null = settings.options.get("null", "")
        if set(null) & set('"\r\n' + settings.options.get("delimiter", ",")):
            raise ParameterError(
                f"null can't hold the delimiter, a quote or a line break: {null!r}."
            )

    def cut(self, file: InputFile, offsets: list[int]) -> list[int]:
        from happy.formats.csv import cutting

        return cutting.cut(file, offsets)

    def describe_table(self, path: str, file: InputFile, settings: WriteSettings) -> Table:
        from happy.formats.content import open_text
        from happy.formats.csv.header import choose_syntax, read_header
        from happy.formats.csv.records import RecordReader

        header = None
        if settings.options.get("header", True):
            own = ReadSettings(options={"delimiter": settings.options.get("delimiter", ",")})
            with open_text(file := replace(file, settings=own)) as content:
                records = RecordReader(content.stream.read, 0, choose_syntax(own), file)
                header = read_header(records, file, "utf-8", settings.errors)
        names = header.names if header else None
        return Table(path, {}, names, names)

    def common_schema(self, schemas: list[Schema]) -> Schema:
        from happy.columns.columntypes import check_width

        names = list(dict.fromkeys(name for schema in schemas for name in schema.names))
        for own, has_header in schemas:
            if 0 < len(own) < len(names):
                check_width(len(names))
            if not has_header and own != names[: len(own)]:
                raise DataError(
                    f"The rows have no one order of columns: {brief(own)} and {brief(names)}. "
                    "With header=False, set the option columns."
                )
        return Schema(names, schemas[0].has_header)


def _check_marks(options: dict[str, Any]) -> None:
    quote, escape = options.get("quotechar", '"'), options.get("escapechar")
    if options.get("delimiter", ",") in (quote, escape):
        raise ParameterError("The delimiter can't also be the quote or the escapechar.")
    if escape and not quote:
        raise ParameterError("escapechar acts inside quoted cells, so it needs a quotechar.")
