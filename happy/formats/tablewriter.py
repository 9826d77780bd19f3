"""The base of the writers whose files have one set of columns: CSV and Parquet.

`collect` only appends a row's cells to one flat list. About once a megabyte, slices of that list
make the columns. So whatever depends on a cell's type is done for a whole column at once, mostly
outside Python. When a row adds a column, the rows before it are set aside as a narrower section.
"""

from abc import abstractmethod
from collections.abc import Iterator
from functools import partial
from itertools import chain, repeat
from typing import Any, BinaryIO

from happy.columns.columntypes import check_width
from happy.columns.plain import CELL_BYTES
from happy.errors import DataError, brief
from happy.formats.rows import align, row_maker
from happy.formats.shortcut import ROWS_BETWEEN_CHECKS, Shortcut
from happy.formats.writing import Store, Writer, WriteSettings
from happy.util.codegen import CaseCode

# Past this many columns the buffer grows, so that a column is not handled a few cells at a time.
_MANY_COLUMNS = 200
# Fewer rows than this join the cells of `collect`, which is quicker than handling them as arrays.
_FEWEST_ROWS_AS_ARRAYS = 512


class TableWriter(Writer):
    """A writer that gathers rows, and gives them to its subclass as columns."""

    # The types of cell that are always small and can't change, and so are kept as they are.
    scalars: frozenset[type]
    errors = "strict"  # for encoding text

    def __init__(self, stream: BinaryIO, settings: WriteSettings) -> None:
        super().__init__(stream, settings)
        columns = settings.options.get("columns")
        self.names = names = list(columns or ())
        self._added_bytes = 0  # about the size of the cells from arrays and from the shortcut
        self._cells = cells = list[Any]()
        self._empty_rows = 0  # those that were collected while there were no columns
        # For each earlier section: its cells, its width and its number of rows.
        self._sections: list[tuple[list[Any], int, int]] = []
        as_row, scalars = row_maker(columns), self.scalars
        snapshot, check_text = self.snapshot, self.check_text
        # With no key and no option `columns`, a dict is already its own row.
        row_type = dict if columns is None else None
        row_bytes = CELL_BYTES * (len(names) + 1)
        room = table_bytes = settings.sizes.table_bytes

        def collect(key: Any, value: Any) -> None:
            nonlocal room, names, row_bytes
            row = value if key is None and type(value) is row_type else as_row(key, value)
            row_names = names
            if [*row] != names:
                own, (row, row_names) = len(row), align(row, names)
                if columns is None and 0 < min(own, len(names)) < len(row_names):
                    check_width(len(row_names))
            items: Any = row.values()
            size = row_bytes
            for item in items:
                cls = type(item)
                if cls is str:
                    size += len(item)
                    if not item.isascii():
                        check_text(item)
                elif item.bit_length() > 64 if cls is int else cls not in scalars:
                    # This cell may be large, or may change later. So go over the row again.
                    sizes = [row_bytes]
                    items = [
                        item if type(item) in scalars else snapshot(item, sizes, name)
                        for name, item in row.items()
                    ]
                    size = sizes[0]
                    break
            if row_names is not names:
                check_text(" ".join(row_names[len(names) :]))
                set_names(row_names)
            cells.extend(items)
            if not names:
                self._empty_rows += 1
            room -= size
            if room < 0:
                room = max(table_bytes, table_bytes * len(names) // _MANY_COLUMNS)
                with self.sticky_error:
                    self.flush()

        def set_names(wider: list[str]) -> None:
            nonlocal names, row_bytes
            self._end_section()
            self.names = names = wider
            row_bytes = CELL_BYTES * (len(names) + 1)
            for forget in self.on_new_columns:
                forget()

        shortcut = Shortcut(collect, as_row, self.row_code, self.check_rows)
        self.on_new_columns.append(shortcut.forget)
        self.collect, self._set_names = shortcut.collect, set_names

    def row_code(self, code: CaseCode, row: dict[str, str]) -> bool:
        if not row or not row.keys() <= set(self.names):
            return False
        for name in self.names:
            code.append(self._cells, row.get(name, "None"))
        return True

    def check_rows(self) -> None:
        # Sizing each row would be slow, so the latest stands for the rest. No cell is very large.
        texts = (cell for cell in self._cells[-len(self.names) :] if type(cell) is str)
        size = CELL_BYTES * (len(self.names) + 1) + sum(map(len, texts))
        with self.sticky_error:
            self._add_cells([], size * ROWS_BETWEEN_CHECKS)

    def prepare_columns(self, keys: Any, values: Any) -> Store:
        from happy.formats import arrowrows

        count, columns = len(keys), self.settings.options.get("columns")
        own = arrowrows.row_columns(keys, values, columns)
        row, names = align(own, self.names)
        if columns is None and 0 < min(len(own), len(self.names)) < len(names):
            check_width(len(names))
        self.check_text(" ".join(names[len(self.names) :]))
        row = arrowrows.with_nulls(row, count)
        store = self.prepare_arrays(row, count) if count >= _FEWEST_ROWS_AS_ARRAYS else None
        store = store or self._prepare_cells(row, count)

        def store_under_names() -> None:
            with self.sticky_error:
                if names is not self.names:
                    self._set_names(names)
                store()

        return store_under_names

    @abstractmethod
    def prepare_arrays(self, row: dict[str, Any], count: int) -> Store | None:
        """`prepare_columns` for an Arrow array for each name, or `None` if lists are needed."""

    def cells_of(self, column: Any, name: str, size: list[int]) -> list[Any]:
        """What `collect` would keep of an Arrow array's items. `size` is as for `snapshot`."""
        from happy.formats import arrowrows

        items, is_simple = arrowrows.items(column)
        if is_simple:
            size[0] += column.nbytes
            return items
        scalars, snapshot = self.scalars, self.snapshot
        return [item if type(item) in scalars else snapshot(item, size, name) for item in items]

    def _prepare_cells(self, row: dict[str, Any], count: int) -> Store:
        size, cells = [CELL_BYTES * (len(row) + 1) * count], [None] * (len(row) * count)
        for index, (name, column) in enumerate(row.items()):
            cells[index :: len(row)] = self.cells_of(column, name, size)
        return partial(self._add_cells, cells, size[0])

    def _add_cells(self, cells: list[Any], size: int) -> None:
        self._cells += cells
        self._added_bytes += size
        if self._added_bytes > self.settings.sizes.table_bytes:
            self.flush()

    @abstractmethod
    def snapshot(self, value: Any, size: list[int], column: str) -> Any:
        """What to keep of a cell that is not one of `scalars`. Its size is added to `size[0]`."""

    @abstractmethod
    def flush(self) -> None:
        """Write or convert the rows so far, which `take_columns` gives."""

    def check_text(self, text: str) -> None:
        try:
            text.encode("utf-8", self.errors)
        except UnicodeEncodeError:
            reason = 'it has a lone surrogate in it. Use outputformat "jsonl"'
            raise DataError(f"{brief(text)} can't be written: {reason}.") from None

    def take_columns(self) -> tuple[int, Iterator[list[Any]]]:
        """How many rows were collected since the last call, and their cells for each of `names`."""
        self._end_section()
        sections, self._sections, self._added_bytes = self._sections, [], 0

        def column(index: int) -> list[Any]:
            if len(sections) == 1 and index < sections[0][1]:
                return sections[0][0][index :: sections[0][1]]
            pieces = (
                cells[index::width] if index < width else repeat(None, count)
                for cells, width, count in sections
            )
            return list(chain.from_iterable(pieces))

        count = sum(count for _, _, count in sections)
        self.records += count
        return count, map(column, range(len(self.names)))

    def _end_section(self) -> None:
        width = len(self.names)
        if count := len(self._cells) // width if width else self._empty_rows:
            self._sections.append((self._cells.copy(), width, count))
            self._cells.clear()
            self._empty_rows = 0
