"""The contract for writers: pairs go in, one at a time or as columns, and a file comes out.

A writer's module has a subclass of `Writer` that is named `FileWriter`.

In some formats the files of one output must agree with each other, such as in their columns. The
writer then sets `schema` to something that the client can unpickle without Arrow or NumPy. The
client merges those with `Format.common_schema`, and each file whose schema differs from the result
is passed to the module's `rewrite(source, target, schema, settings)`.

The module of a row format also has a subclass of `Splitter` by that name, for `partitionby`.
"""

from abc import ABC, abstractmethod
from collections.abc import Callable, Iterable, Iterator
from dataclasses import dataclass, field
from itertools import pairwise
from typing import TYPE_CHECKING, Any, BinaryIO, NamedTuple

from happy.errors import StickyError
from happy.formats import partitions
from happy.formats.sizes import DEFAULT_SIZES, Sizes

if TYPE_CHECKING:
    from happy.columns.fields import Fields
    from happy.util.codegen import CaseCode

Collect = Callable[[Any, Any], None]
Store = Callable[[], None]
PrepareColumns = Callable[[Any, Any], Store]

TABLE_ADVICE = ' To change the table\'s columns, write all of it again with overwrite = "all".'


class Model(NamedTuple):
    """A Parquet file of the input, whose columns' types an output keeps."""

    footer: bytes
    columns: tuple[str, ...]  # those that are read, or none for all
    partition: tuple[tuple[str, str], ...]  # the names and types of its partition's columns


@dataclass(frozen=True)
class Table:
    """A table that an output's partitions are to join. Two that are equal have the same columns."""

    path: str
    types: partitions.Types  # those that it has stored for its partition columns
    columns: bytes | list[str] | None = field(compare=False, repr=False)  # a footer, or a header
    signature: object = field(repr=False)

    def check_partition(self, column: str, text: str | None) -> None:
        kind = self.types.get(column, "string")
        partitions.check_fits(column, text, kind, f"the table {self.path}", TABLE_ADVICE)


@dataclass(frozen=True)
class WriteSettings:
    """How one output is written. `options` are those of its format, from `happy.Output`."""

    format: str = "text"
    codec: str | None = None
    sequence_type: str = "BLOCK"
    errors: str = "strict"  # "surrogateescape" writes back the bytes that were read that way
    options: dict[str, Any] = field(default_factory=dict)
    sizes: Sizes = field(default=DEFAULT_SIZES, repr=False)
    schema: "Fields | None" = None
    partition_by: tuple[str, ...] = ()
    # The rest is found out during the run.
    partition_types: partitions.Types = field(default_factory=dict)
    table: Table | None = None
    models: tuple[Model, ...] = field(default=(), repr=False)


def with_columns(collect: Collect, prepare: PrepareColumns) -> Collect:
    """`collect`, with the attribute `prepare_columns`, which is like a writer's."""
    vars(collect)["prepare_columns"] = prepare
    return collect


class Writer(ABC):
    """The writer of one file. Closing it closes `stream`.

    User code calls `collect` for each pair, so for speed it is a closure and not a method. It
    stores the pair as it is at that moment, or raises `DataError` and stores none of it. It uses
    the stream only under `sticky_error`, so that user code can't swallow a failure to write.
    """

    collect: Collect

    def __init__(self, stream: BinaryIO, settings: WriteSettings) -> None:
        self.stream = stream
        self.settings = settings
        self.sticky_error = StickyError()
        self.records = 0
        self.schema: Any = None
        # These are called when the code that `row_code` has given may no longer be run.
        self.on_new_columns: list[Callable[[], None]] = []

    def prepare_columns(self, keys: Any, values: Any) -> Store:
        """Check the pairs of two Arrow arrays, and give the function that then stores them all.

        The result is that of a `collect` for each. The arrays are not empty, and are not kept.
        If the pairs must go through `collect`, this raises one of `arrowrows.REFUSALS`.
        """
        raise ValueError("the format takes only one pair at a time")

    def row_code(self, code: "CaseCode", row: dict[str, str]) -> bool:
        """A row format's `RowCode`, for shortcut.py."""
        return False

    def check_rows(self) -> None:
        """Write what is held if it is much, now that the code of `row_code` has stored more."""
        raise NotImplementedError

    @abstractmethod
    def finish(self) -> None:
        """Write whatever is still held, and bring `records` up to date."""

    def close(self) -> None:
        with self.stream, self.sticky_error:
            self.finish()


class LineWriter(Writer):
    """A writer whose records are lines. Its `collect` calls `finish` when it holds a block."""

    def __init__(self, stream: BinaryIO, settings: WriteSettings) -> None:
        super().__init__(stream, settings)
        self._held = bytearray()
        self._held_lines = 0

    @abstractmethod
    def take_lines(self) -> tuple[bytes, int]:
        """Remove the lines that `collect` holds, and give them with their number."""

    def write(self, data: bytes) -> None:
        """Write a block, which is the first if `records` is still 0."""
        self.stream.write(data)

    def add_lines(self, data: bytes, count: int) -> None:
        """Store lines that are ready, after those that have been collected."""
        with self.sticky_error:
            self._hold(*self.take_lines())
            self._hold(data, count)
            if len(self._held) > self.settings.sizes.block_bytes:
                self.finish()

    def finish(self) -> None:
        data, count = self.take_lines()
        self.write(b"".join((self._held, data)) if self._held else data)
        self.records += self._held_lines + count
        self._held, self._held_lines = bytearray(), 0

    def _hold(self, data: bytes, count: int) -> None:
        self._held += data
        self._held_lines += count


class Splitter:
    """Cuts a file that a writer has made into pieces, and joins some of those as another file.

    This base class is for a format whose records are lines, after a `header`.
    """

    header = b""

    def __init__(self, source: BinaryIO, schema: Any, settings: WriteSettings) -> None:
        self.source, self.schema, self.settings = source, schema, settings

    def blocks(self, size: int) -> Iterator[Any]:
        """All the records, in sequences of about `size` bytes."""
        while lines := self.source.readlines(size):
            yield lines

    def pieces(self, block: Any, order: Any, bounds: list[int]) -> Iterator[Any]:
        """The block's records in the `order` of a NumPy array, cut at `bounds`."""
        records = list(map(block.__getitem__, order.tolist()))
        return (b"".join(records[start:end]) for start, end in pairwise(bounds))

    def dumps(self, piece: Any) -> Any:
        """The piece as bytes, for a scratch file."""
        return piece

    def loads(self, data: bytes) -> Any:
        return data

    def join(self, pieces: Iterable[Any], target: BinaryIO) -> None:
        target.write(self.header)
        target.writelines(pieces)
