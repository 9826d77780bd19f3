"""Writes the rows of an output that has `partitionby`, as one file for each partition.

All the rows first go to one scratch file, through the format's own writer, while the number of each
row's partition is noted. At the end that file is read in blocks. Each block is sorted by those
numbers and appended to a second scratch file, from which the partitions' files are put together one
at a time. So memory and open files don't grow with the number of partitions, every check is made at
`collect`, and all of a task's files have the same columns.

A format's part in this is the class `Splitter` in its writer's module.
"""

import shutil
import tempfile
from array import array
from collections import defaultdict
from collections.abc import Callable, Iterable, Iterator, Sequence
from contextlib import suppress
from dataclasses import replace
from itertools import chain
from typing import Any, BinaryIO, cast

import numpy as np

from happy import formats
from happy.columns.fields import python_type
from happy.columns.fitting import plain_value
from happy.columns.plain import simpler
from happy.errors import DataError, brief
from happy.formats import partitions
from happy.formats.declared import shaping
from happy.formats.partitions import Types
from happy.formats.rows import Row
from happy.formats.shortcut import Shortcut
from happy.formats.writing import Collect, PrepareColumns, Splitter, Store, WriteSettings
from happy.storage.names import LONGEST_NAME
from happy.util.codegen import CaseCode

_HELD_NUMBERS = 1 << 16


class Router:
    """Finds each row's partition, and passes the rest of the row on.

    `folders` has each partition's number, and `types` the types of the partitions' columns.
    """

    def __init__(self, settings: WriteSettings) -> None:
        self.folders: dict[str, int] = {}
        self.types: Types = {}
        self.shaping = shaping(settings)
        self._settings = settings
        self._numbers: dict[Any, int] = {}  # by a partition's cells, as `_cache_key` has them
        self._declared = {field.name: field.type for field in settings.schema or ()}
        self._kept = formats.kept_types(settings)
        # The files of some tables, such as those of Polars, have the partition's columns too.
        stored = self.shaping.stored.options["columns"] or ()
        self._repeated = [name for name in settings.partition_by if name in stored]

    def collector(self, write: Collect, note: Callable[[int], None]) -> Collect:
        """The `collect` that calls `write` with the row, and then `note` with its partition."""
        settings, (as_row, for_table, _) = self._settings, self.shaping
        names, first = settings.partition_by, settings.partition_by[0]
        is_single, numbers = len(names) == 1, self._numbers
        # With no key, no schema and no option `columns`, a dict is already its own row.
        row_type = None if settings.schema or settings.options.get("columns") else dict
        repeated = self._repeated

        def collect(key: Any, value: Any) -> None:
            row = value.copy() if key is None and type(value) is row_type else as_row(key, value)
            try:
                if is_single:
                    cell = row.pop(first)
                    number = numbers[cell if type(cell) is str else (cell, type(cell))]
                else:
                    cells = [*map(row.pop, names)]
                    number = numbers[(*cells, *map(type, cells))]
            except (KeyError, TypeError):
                row = as_row(key, value)
                folder, self.types = self._folder(row, self.types)
                number = self._add(folder, [*map(row.pop, names)])
            if for_table:
                if repeated:
                    whole = as_row(key, value)
                    row.update((name, whole[name]) for name in repeated)
                row = for_table(row)
            write(None, row)
            note(number)

        return collect

    def number_code(self, code: CaseCode, row: dict[str, str]) -> str:
        """Take the partition's cells out of the row, and add the test that it has been met before.

        The result is the variable that has its number. The code spells out `_cache_key`.
        """
        cells = [*map(row.pop, self._settings.partition_by)]
        key = f"({', '.join(cells)}, {', '.join(f'type({cell})' for cell in cells)})"
        if len(cells) == 1:
            key = f"{cells[0]} if type({cells[0]}) is str else {key}"
        number = code.assign(f"{code.name(self._numbers)}.get({key})")
        code.require(f"{number} is not None")
        return number

    def prepare_columns(
        self, keys: Any, values: Any, prepare: PrepareColumns, note: Callable[[Any], None]
    ) -> Store:
        """As `collector`, for `Writer.prepare_columns`. `note` gets an array of the partitions."""
        from happy.formats import arrowrows

        names, (_, for_table, stored) = self._settings.partition_by, self.shaping
        row = arrowrows.declared_columns(keys, values, self._settings)
        if not row.keys() >= set(names):
            raise ValueError("a partition's column is missing")
        ids, distinct = arrowrows.distinct_rows([row[name] for name in names])
        numbers = list(map(self._numbers.get, map(_cache_key, distinct)))
        types, added = self.types, {}
        for index in (index for index, number in enumerate(numbers) if number is None):
            added[index], types = self._folder(
                dict(zip(names, distinct[index], strict=True)), types
            )
        row = {name: row[name] for name in row if name not in names or name in self._repeated}
        if for_table and stored.schema:
            row = arrowrows.fitted(row, stored.schema, len(keys))
        store_rows = prepare(*arrowrows.as_pairs(row, len(keys)))

        def store() -> None:
            store_rows()
            self.types = types
            for index, folder in added.items():
                numbers[index] = self._add(folder, distinct[index])
            note(np.array(numbers, "I")[ids])

        return store

    def _add(self, folder: str, cells: Sequence[Any]) -> int:
        """The number of the partition that has this folder and these cells."""
        number = self.folders.setdefault(folder, len(self.folders))
        with suppress(TypeError):
            if all(each == each for each in cells):
                self._numbers[_cache_key(cells)] = number
        return number

    def _folder(self, row: Row, earlier: Types) -> tuple[str, Types]:
        """The row's folder, and the types that hold its partition as well as the earlier ones."""
        names, types = [], {}
        for column in self._settings.partition_by:
            if column not in row:
                raise DataError(f"partitionby has {column!r}, but the row only {brief([*row])}.")
            text = None
            if (value := plain_value(row[column], simpler)) is not None:
                usual, text = partitions.type_of(column, value), partitions.spell(value)
                types[column] = self._declared.get(column) or self._type(column, text, usual)
                partitions.check_fits(column, text, types[column], "a partition")
            if table := self._settings.table:
                table.check_partition(column, text)
            names.append(_checked(partitions.folder_name(column, text), column))
        return "/".join(names), partitions.common_types([earlier, types])

    def _type(self, column: str, text: str | None, usual: str) -> str:
        """The type of the input's column of this name if that holds the value, or else `usual`."""
        kept = self._kept.get(column, usual)
        if python_type(kept) is python_type(usual):
            with suppress(DataError):
                partitions.check_fits(column, text, kept, "the input")
                return kept
        return usual


def _cache_key(cells: Sequence[Any]) -> Any:
    """The classes are in the key, because 1 equals both True and 1.0."""
    return cells[0] if len(cells) == 1 and type(cells[0]) is str else (*cells, *map(type, cells))


def _checked(name: str, column: str) -> str:
    try:
        if len(name.encode()) <= LONGEST_NAME:
            return name
        reason = f"a folder's name has {LONGEST_NAME} bytes at most"
    except UnicodeEncodeError:
        reason = "it has a lone surrogate in it"
    raise DataError(f"The partition column {column!r} can't make {brief(name)}: {reason}.")


class PartitionedWriter:
    """Give pairs to `collect`, and then call `close`."""

    def __init__(self, settings: WriteSettings, memory: int) -> None:
        self.router = Router(settings)
        self._block_bytes = min(memory // 8, 32 << 20)
        self._rows = tempfile.TemporaryFile()  # noqa: SIM115
        self._numbers = tempfile.TemporaryFile()  # noqa: SIM115
        self._held = held = array("I")
        # The writer closes its stream, so it gets one that leaves the file open.
        stream = open(self._rows.fileno(), "wb", closefd=False)  # noqa: SIM115
        self.writer = formats.uncompressed_writer(stream, self.router.shaping.stored)

        def note(number: int) -> None:
            held.append(number)
            if len(held) >= _HELD_NUMBERS:
                self._write_numbers()

        self.collect = self.router.collector(self.writer.collect, note)
        if not formats.checks_rows(settings):
            as_row = self.router.shaping.as_row
            shortcut = Shortcut(self.collect, as_row, self._row_code, self._check_rows)
            self.writer.on_new_columns.append(shortcut.forget)
            self.collect = shortcut.collect

    def _row_code(self, code: CaseCode, row: dict[str, str]) -> bool:
        code.append(self._held, self.router.number_code(code, row))
        return self.writer.row_code(code, row)

    def _check_rows(self) -> None:
        self.writer.check_rows()
        if len(self._held) >= _HELD_NUMBERS:
            self._write_numbers()

    def prepare_columns(self, keys: Any, values: Any) -> Store:
        return self.router.prepare_columns(
            keys, values, self.writer.prepare_columns, self._note_all
        )

    def _note_all(self, numbers: Any) -> None:
        self._held.frombytes(numbers.tobytes())
        if len(self._held) >= _HELD_NUMBERS:
            self._write_numbers()

    def _write_numbers(self) -> None:
        with self.writer.sticky_error:
            self._held.tofile(self._numbers)
        del self._held[:]

    def close(self, create: Callable[[str], BinaryIO]) -> None:
        """Write each partition to the stream that `create` gives for its folder, and close that."""
        writer, folders = self.writer, list(self.router.folders)
        writer.settings = settings = replace(writer.settings, partition_types=self.router.types)
        with self._rows, self._numbers, tempfile.TemporaryFile() as spool:
            writer.close()
            self._rows.seek(0)
            if not writer.records:
                return
            if len(folders) == 1:
                with formats.compressed(create(folders[0]), settings) as stream:
                    return shutil.copyfileobj(self._rows, stream)
            splitter = formats.splitter(cast(BinaryIO, self._rows), writer.schema, settings)
            for number, pieces in self._sorted(cast(BinaryIO, spool), splitter):
                with formats.compressed(create(folders[number]), settings) as stream:
                    splitter.join(pieces, stream)

    def _sorted(self, spool: BinaryIO, splitter: Splitter) -> Iterator[tuple[int, Iterable[Any]]]:
        """Each partition's number and pieces. Those of the last block need not be spooled."""
        self._held.tofile(self._numbers)
        self._numbers.seek(0)
        # For each partition, the offset and the size of each of its pieces in the spool.
        spans: dict[int, array[int]] = defaultdict(lambda: array("q"))

        def spooled(number: int) -> Iterator[Any]:
            its_spans = spans.pop(number, ())
            for offset, size in zip(its_spans[::2], its_spans[1::2], strict=True):
                spool.seek(offset)
                yield splitter.loads(spool.read(size))

        rows_left = self.writer.records
        for block in splitter.blocks(self._block_bytes):
            rows_left -= len(block)
            numbers = np.frombuffer(self._numbers.read(self._held.itemsize * len(block)), "I")
            order = np.argsort(numbers, kind="stable")
            present, starts = np.unique(numbers[order], return_index=True)
            pieces: Iterator[Any] = splitter.pieces(block, order, [*starts.tolist(), len(block)])
            for number, piece in zip(present.tolist(), pieces, strict=True):
                if rows_left:
                    spans[number].extend((spool.tell(), spool.write(splitter.dumps(piece))))
                else:
                    yield number, chain(spooled(number), [piece])
        for number in list(spans):
            yield number, spooled(number)
