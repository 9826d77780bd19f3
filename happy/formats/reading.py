"""The contract for readers: a split goes in, and batches of records come out.

A reader's module has `read(split, reject) -> Iterator[Batch]`, and `read_arrow`, which gives the
same records as `ArrowBatch`es. However a file is cut, its splits together give the records of one
whole read, in order. A record that can't be parsed goes to `reject`, which raises unless the job
allows bad records. A damaged file raises `DamagedFileError`, and any other fault `DataError`.

For the optimizer, a reader may also have `read_deferred`. It gives the very batches of `read`, and
any of them may be `Deferred`.
"""

import codecs
import errno
import functools
import io
from collections.abc import Callable, Iterable, Iterator
from contextlib import AbstractContextManager, contextmanager
from dataclasses import dataclass, field
from typing import TYPE_CHECKING, Any, BinaryIO, NamedTuple

from happy.errors import DamagedFileError, DataError, brief, file_error, nearest
from happy.formats.sizes import DEFAULT_SIZES, Sizes
from happy.storage import Location

if TYPE_CHECKING:
    from happy.columns.fields import Fields
    from happy.formats.partitions import Cell

DEFAULT_MAX_RECORD_SIZE = 256 << 20
NO_END = 1 << 62  # an offset past the end of any file
_SMALL_FILE_BYTES = 1 << 16  # A file up to this size is fetched in one request.

# A spreadsheet's padding and a row of nulls look the same, so those that are skipped are counted.
EMPTY_ROWS = "empty CSV rows"
EMPTY_ROWS_NOTE = (
    "skipped {:,} CSV row(s) whose cells are all empty. If those are rows of nulls, set the option "
    "keepemptyrows=True"
)


@dataclass(frozen=True)
class ReadSettings:
    """How one input is read. `options` are those of its format, from `happy.Input`."""

    format: str = "auto"
    encoding: str = "utf-8"
    errors: str = "strict"
    max_record_size: int = DEFAULT_MAX_RECORD_SIZE
    options: dict[str, Any] = field(default_factory=dict)
    any_bytes: bool = False  # lines are passed on undecoded, so they need not look like text
    sizes: Sizes = field(default=DEFAULT_SIZES, repr=False)
    schema: "Fields | None" = None
    fields_read: frozenset[str] | None = None  # If this is known, a reader may leave out the rest.

    @property
    def ascii_line_ends(self) -> bool:
        """Whether the bytes 10 and 13 always end a line, whatever came before them."""
        return _has_ascii_line_ends(self.encoding)


def standard_name(encoding: str) -> str:
    """Python's own name for an encoding.

    "utf-8-sig" becomes "utf-8", since it would drop a U+FEFF wherever a block happened to start.
    """
    return codecs.lookup(encoding).name.removesuffix("-sig")


@functools.cache
def _has_ascii_line_ends(encoding: str) -> bool:
    stateful = codecs.lookup(encoding).name.startswith(("iso2022", "utf-7", "hz"))
    return not stateful and b"\r\n".decode(encoding, "replace") == "\r\n"


@dataclass(frozen=True)
class InputFile:
    """A file as it was when the job was planned.

    `path` is what the user knows it as; `location` differs when a copy was made for a cluster.
    `content_size` is set for a file that can only be read from its start, such as a compressed
    one, and that is to be cut all the same. Its splits then count decompressed bytes. For a
    large file it is an estimate, and the last split runs to the real end.
    `threads` is how many may decompress the file.
    `partition` has the values of the `name=value` folders between the input's path and the file.
    """

    path: str
    location: Location
    size: int
    version: int | str
    settings: ReadSettings
    input_name: str | None = None
    content_size: int | None = None
    partition: "tuple[Cell, ...]" = field(default=(), compare=False)
    threads: int = field(default=1, compare=False)

    @property
    def extent(self) -> int:
        """Where the file's last split ends."""
        return self.size if self.content_size is None else self.content_size

    def reader(self) -> BinaryIO:
        """A stream of the stored bytes, for a quick look. Unlike `open`, it checks nothing."""
        return self.location.open()

    def open(self) -> AbstractContextManager[BinaryIO]:
        """A stream of the stored bytes. It is an error if the file has changed since planning."""
        if self.size > _SMALL_FILE_BYTES:
            return self._checked_stream()
        data = self.location.head(self.size + 1)
        self._check_unchanged(len(data))
        return io.BufferedReader(io.BytesIO(data), len(data) + 1)

    @contextmanager
    def _checked_stream(self) -> Iterator[BinaryIO]:
        with self.reader() as stream:
            self._check_unchanged(stream.seek(0, io.SEEK_END))
            stream.seek(0)
            yield stream
            self._check_unchanged(stream.seek(0, io.SEEK_END))

    def _check_unchanged(self, readable: int) -> None:
        # The status is not enough, because an HDFS file that is being written reads short.
        if readable != self.size or self.location.stat() != ("file", self.size, self.version):
            message = f"The input {self.path} changed while the job was running."
            raise file_error(errno.ESTALE, self.path, message)


@dataclass(frozen=True)
class Split:
    """The records of `file` that belong to the bytes from `start` up to `end`."""

    file: InputFile
    start: int
    end: int

    @property
    def open_end(self) -> int:
        """The split's end, or `NO_END` for a file's last split.

        Offsets that are counted from decoded text are not exact, and may pass the file's size.
        """
        return self.end if self.end < self.file.extent else NO_END

    @property
    def stored_bytes(self) -> int:
        """The split's share of the file's stored size."""
        size, extent = self.file.size, self.file.extent or 1
        return self.end * size // extent - self.start * size // extent


class Batch(NamedTuple):
    """Some records in order: up to about a megabyte of them, or one large record."""

    keys: Iterable[Any]
    values: list[Any]
    place: Callable[[int], str]  # where the record at an index is, such as "byte 120" or "row 7"
    position: int  # how far into the stored file the reader has come

    @property
    def size(self) -> int:
        return len(self.values)

    def records(self) -> "Batch":
        return self

    def cut(self, index: int) -> tuple["Batch", "Batch"]:
        """The records before this one, and the rest. Both have their keys in a list."""
        keys, values, place = list(self.keys), self.values, self.place
        rest = Batch(keys[index:], values[index:], lambda n: place(index + n), self.position)
        return Batch(keys[:index], values[:index], place, self.position), rest


class Deferred(NamedTuple):
    """The records of a `Batch`, before any object has been made for them. `records` makes those.

    `form` says what `data` is. For "text", "keyvalue" and "jsonl" it is a function that gives
    `LineSpans`, or `None` if the lines aren't valid UTF-8. For "table" it is a record batch, and
    for "pairs" a frame of a chain's private file, with the function that loads its pickles.
    """

    form: str
    data: Any
    size: int  # roughly how many there are
    position: int
    records: Callable[[], Batch]
    place: Callable[[int], str] = str  # unless the lines have it


class ArrowBatch(NamedTuple):
    """Some records in order, as columns: up to some tens of megabytes."""

    batch: Any  # a `pyarrow.RecordBatch`
    place: str  # where its first record is
    position: int


# A reader calls this with a bad record (as far as it could be read), the reason, and its place.
Reject = Callable[[object, str, str], None]


def refuse(file: InputFile) -> Reject:
    """The `reject` for a reader that allows no bad records."""

    def reject(record: object, reason: str, place: str) -> None:
        raise fault_at(file, place, reason) from None  # readers call this while handling an error

    return reject


def fault_at(file: InputFile, place: str, reason: str) -> DataError:
    """The error for a fault at some place in a file that may itself be sound."""
    return DataError(f"{file.path}, {place}: {reason}")


def damaged(file: InputFile, place: str, reason: str) -> DataError:
    """The error for a file that is cut short or corrupt, or is not what it was taken for."""
    return DamagedFileError(file.path, place, reason)


@contextmanager
def advising_maxbadfiles() -> Iterator[None]:
    """For a block that reads a job's input, to which that parameter applies."""
    try:
        yield
    except DamagedFileError as error:
        raise DataError(f"{error} To set damaged files aside, set maxbadfiles.") from None


def record_too_large(file: InputFile, place: str) -> DataError:
    limit = f"the limit of {file.settings.max_record_size:,} bytes"
    reason = f"a record is larger than {limit}. If the file is sound, raise maxrecordsize."
    return fault_at(file, place, reason)


def stored_columns(file: InputFile, names: list[str]) -> list[str]:
    """The columns to read from a file that has `names`, leaving out those of its partition.

    If that leaves none, one is still needed to count the rows.
    """
    if not (chosen := file.settings.options.get("columns")):
        return names
    added = {cell.name for cell in file.partition}.difference(names)
    return [name for name in chosen if name not in added] or names[:1]


def missing_column(name: str, names: list[str]) -> str:
    """The reason to give when the option columns asks for a column that is not in `names`."""
    closest = nearest(name, names)
    hint = f"Did you mean {closest!r}?" if closest else f"It has {brief(names)}."
    return f"the option columns names {name!r}, which the file lacks. {hint}"
