"""The contract for formats: what each tells the rest of Happy, and how the client plans for it.

A format's folder has a subclass of `Format` in its `__init__.py`. Every process loads that, so it
imports anything slow only where it is used, and never loads Arrow or NumPy. The reader and the
writer are modules that only tasks load. Their contracts are in reading.py and writing.py.
"""

from typing import Any

from happy.formats import compression
from happy.formats.options import Option
from happy.formats.reading import InputFile, ReadSettings
from happy.formats.writing import Table, WriteSettings


class Format:
    """The facts about one format, and its planning. Every method runs in the client."""

    name: str
    reader: str  # the full name of the module
    writer: str | None = None  # `None` for a format that is only read
    written_as: str | None = None  # with no writer, the format of an output that has its suffix
    read_options: dict[str, Option] = {}
    write_options: dict[str, Option] = {}

    # How "auto" recognises a file. The names of an output's parts end in the first suffix.
    suffixes: tuple[str, ...] = ()
    magic: bytes | None = None  # a regular expression for the file's first 128 bytes

    is_text = False  # A file is text in some encoding, and a codec compresses all of it.
    is_binary = False  # A file has its own structure, and the writer applies the codec inside it.
    is_rows = False  # A record is a row, which is read as a value whose key is `None`.
    has_header = False  # A file may start with a line of column names.
    has_types = False  # A file stores the types of its columns, and of its partition's.
    can_concatenate = False  # Files that are laid end to end make one valid file.
    can_skip = False  # A task can pass over the records before its split without parsing them.
    ratio = 1  # about how many times smaller a file is than the same records as text

    def check_input(self, settings: ReadSettings) -> None:
        """Raise `ParameterError` for options that are valid one by one, but not together."""

    def check_output(self, settings: WriteSettings) -> None:
        """Raise `ParameterError` for options, or a codec, that don't go together."""

    def choose(self, file: InputFile) -> str:
        """The name of the format that really reads the file, which may depend on its content."""
        return self.name

    def workload(self, file: InputFile) -> int:
        """About how many bytes of plain text the file is worth."""
        codec = compression.by_suffix(file.path)
        return file.size * (codec.ratio if codec else self.ratio)

    def reads_from_start(self, file: InputFile) -> bool:
        """Whether a task can reach its split only by reading all that comes before it."""
        return self.is_text and hides_line_starts(file)

    def cut(self, file: InputFile, offsets: list[int]) -> list[int]:
        """Where to cut the file, given the offsets that the planner would like.

        By default any offset will do, because the reader finds the next record by itself.
        """
        return [] if self.reads_from_start(file) and not file.content_size else offsets

    def describe_table(self, path: str, file: InputFile, settings: WriteSettings) -> Table:
        """The table at `path`, going by one of its files."""
        return Table(path, {}, None, None)

    def common_schema(self, schemas: list[Any]) -> Any:
        """The schema that all the files of an output must have, given each `Writer.schema`."""
        return None


def hides_line_starts(file: InputFile) -> bool:
    """Whether a codec, or an encoding such as UTF-16, hides where the file's lines start."""
    return bool(compression.by_suffix(file.path)) or not file.settings.ascii_line_ends
