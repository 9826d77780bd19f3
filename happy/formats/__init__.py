"""Reads and writes files in every format, and plans how tasks share them.

The functions here look up a format in table.py, and pass the work on to its folder. Three modules
hold the contracts: base.py for planning in the client, and reading.py and writing.py for tasks.
Readers and writers are imported on first use, so that planning a job loads neither Arrow nor NumPy.
"""

import functools
import importlib
from collections.abc import Iterator
from dataclasses import replace
from typing import TYPE_CHECKING, Any, BinaryIO

from happy.errors import DataError, ParameterError, unknown
from happy.formats import auto, compression, content, partitions
from happy.formats.base import Format, hides_line_starts
from happy.formats.options import Option
from happy.formats.parquet import footer
from happy.formats.reading import (
    DEFAULT_MAX_RECORD_SIZE,
    ArrowBatch,
    Batch,
    Deferred,
    InputFile,
    ReadSettings,
    Reject,
    Split,
)
from happy.formats.table import FORMATS as FORMATS
from happy.formats.text import LineFormat
from happy.formats.writing import TABLE_ADVICE, Model, Splitter, Table, Writer, WriteSettings
from happy.storage import Location
from happy.storage.names import is_hidden

if TYPE_CHECKING:
    from happy.columns.fields import Fields

# The largest content that is cut when each task must read all that comes before its own split.
_MOST_REREAD_BYTES = 32 << 20
# The files that one step hands to the next are planned here too, but have no row in the table.
_UNLISTED = Format()
_import = functools.cache(importlib.import_module)  # cached, since it is called for each file


def schema_fields(schema: Any) -> "Fields | None":
    """The option `schema` as plain data, or `ParameterError` if it is not a schema."""
    if schema is None:
        return None
    from happy.columns import fields

    return fields.from_schema(schema)


def check_input(settings: ReadSettings) -> None:
    """Raise `ParameterError` for an unknown input format or a bad option."""
    if settings.format not in FORMATS:
        raise unknown("input format", settings.format, FORMATS)
    names = auto.CHOICES if settings.format == "auto" else [settings.format]
    formats = [FORMATS[name] for name in names]
    _check_options(settings, [format.read_options for format in formats])
    for format in formats:
        format.check_input(_as_format(settings, format.name))


def check_output(settings: WriteSettings) -> None:
    """Raise `ParameterError` for an unknown output format or codec, or a bad option."""
    writable = [name for name, format in FORMATS.items() if format.writer]
    if settings.format not in writable:
        raise unknown("output format", settings.format, writable)
    format = FORMATS[settings.format]
    _check_options(settings, [format.write_options])
    if settings.codec is not None:
        compression.for_output(settings.codec)
    if settings.sequence_type not in ("BLOCK", "RECORD"):
        raise unknown("sequencetype", settings.sequence_type, ("BLOCK", "RECORD"))
    format.check_output(settings)
    _check_table_options(settings)


def cut(file: InputFile, offsets: list[int]) -> list[int]:
    """Where to cut `file`, given the ascending offsets that the planner would like.

    The list is empty for a file that can't be cut.
    """
    if not (offsets or "linespersplit" in file.settings.options) or file.extent == 0:
        return []
    if hides_line_starts(file) and file.content_size is None:
        if forces_tasks(file):
            raise ParameterError(
                f"linespersplit can't cut {file.path}. Save it as UTF-8, with no codec. Other "
                f"files are cut only up to {_MOST_REREAD_BYTES >> 20} MiB, and never for a "
                "streaming script or if the lz4 program compressed them."
            )
        if compression.by_suffix(file.path):
            return []
    file = _resolve(file)
    return FORMATS[file.settings.format].cut(file, offsets)


def made_cuttable(file: InputFile, limit: int = _MOST_REREAD_BYTES) -> InputFile:
    """The file, marked for cutting even if each task must read it from its start.

    The tasks then repeat each other's work. So this is only for users who ask for a number of
    tasks, and only for content of up to `limit` bytes.
    """
    if file.settings.any_bytes or not _likely_format(file).reads_from_start(file):
        return file
    return replace(file, content_size=content.size_up_to(file, limit))


def forces_tasks(file: InputFile) -> bool:
    """Whether each split that `cut` makes of the file must be a task of its own."""
    option = "linespersplit"
    return option in file.settings.options and option in _resolve(file).settings.options


def workload(file: InputFile) -> int:
    """About how many bytes of plain text the file is worth, for choosing the number of tasks."""
    return _likely_format(file).workload(file)


def common_schema(schemas: list[Any], settings: WriteSettings) -> Any:
    """The schema that all the files of one output must have."""
    if all(schema is None for schema in schemas):
        return None
    return FORMATS[settings.format].common_schema(schemas)


def keeps_types(settings: WriteSettings) -> bool:
    """Whether the output's columns take their types from the input's."""
    return FORMATS[settings.format].has_types and not checks_rows(settings)


def model_of(file: InputFile) -> Model | None:
    """The file as a model for an output's types, if it is Parquet."""
    # A file whose name says nothing may be Parquet all the same, as Hive's are.
    if _likely_format(file).name not in ("auto", "parquet") or auto.choose(file) != "parquet":
        return None
    columns = tuple(file.settings.options.get("columns") or ())
    partition = tuple((cell.name, cell.type) for cell in file.partition)
    return Model(found, columns, partition) if (found := footer.read(file.location)) else None


def describe_table(table: Location, sample: Location, name: str, settings: WriteSettings) -> Table:
    """A table that the output is to join, going by one file, whose path in it is `name`."""
    entry = sample.required_stat()
    file = InputFile(str(table / name), sample, entry.size, entry.version, ReadSettings())
    found = auto.choose(file)
    if found not in (settings.format, "auto" if settings.format == "text" else None):
        problem = f"The table {table} has files such as {sample}, which is not {settings.format}."
        raise DataError(problem + TABLE_ADVICE)
    return FORMATS[settings.format].describe_table(str(table), file, settings)


def suffix(settings: WriteSettings) -> str:
    """What the names of an output's parts end with."""
    suffixes, codec = FORMATS[settings.format].suffixes, _outer_codec(settings)
    return (suffixes[0] if suffixes else "") + (codec.suffix if codec else "")


def likely_module(file: InputFile) -> str:
    """The module that will read the file, as far as can be told without opening it."""
    return _likely_format(file).reader


def writing_module(settings: WriteSettings) -> str:
    """The module that will write an output whose settings `check_output` has passed."""
    module = FORMATS[settings.format].writer
    assert module is not None
    return module


def read(split: Split, reject: Reject) -> Iterator[Batch]:
    """The split's records, as batches of Python values."""
    batches: Iterator[Batch] = _read("read", split, reject)
    return batches


def read_deferred(split: Split, reject: Reject) -> Iterator[Batch | Deferred]:
    """The batches of `read`, with their objects not yet made where the reader can put that off."""
    batches: Iterator[Batch | Deferred] = _read("read_deferred", split, reject)
    return batches


def read_arrow(split: Split, reject: Reject) -> Iterator[ArrowBatch]:
    """The split's records as columns: a row format's own, or else `key` and `value`."""
    batches: Iterator[ArrowBatch] = _read("read_arrow", split, reject)
    return batches


def scan(split: Split, reject: Reject) -> Iterator[object]:
    """Read the split only as closely as it takes to meet any damage, a batch at a time."""
    file = _resolve(split.file)
    name = file.settings.format
    # Whatever is wrong inside a line makes only a bad record, so lines are not parsed.
    name = "text" if isinstance(FORMATS[name], LineFormat) else name
    settings = replace(file.settings, format=name, schema=None)
    split = Split(replace(file, settings=settings), split.start, split.end)
    return (read_arrow if name == "parquet" else read)(split, reject)


def writer(stream: BinaryIO, settings: WriteSettings) -> Writer:
    """A writer of one file, which closes `stream` when it is closed."""
    stream = compressed(stream, settings)
    if not checks_rows(settings):
        return uncompressed_writer(stream, settings)
    declared = _import("happy.formats.declared")
    made = uncompressed_writer(stream, declared.shaping(settings).stored)
    declared.hold_to_columns(made, settings)
    return made


def checks_rows(settings: WriteSettings) -> bool:
    """Whether the output's rows must fit a schema, or the columns of a table."""
    return bool(settings.schema or (settings.table and settings.table.columns))


def uncompressed_writer(stream: BinaryIO, settings: WriteSettings) -> Writer:
    """The format's own writer, with no outer codec, and no check of rows against the schema."""
    made: Writer = _import(writing_module(settings)).FileWriter(stream, settings)
    return made


def compressed(stream: BinaryIO, settings: WriteSettings) -> BinaryIO:
    """The stream through the codec of a whole file of the output, if there is one."""
    return codec.writer(stream) if (codec := _outer_codec(settings)) else stream


def splitter(source: BinaryIO, schema: Any, settings: WriteSettings) -> Splitter:
    made: Splitter = _import(writing_module(settings)).Splitter(source, schema, settings)
    return made


def kept_types(settings: WriteSettings) -> dict[str, str]:
    """The types of the input's columns, by name, that partition columns may keep."""
    return _import("happy.formats.parquet.kept").scalar_types(settings) if settings.models else {}


def rewrite(source: BinaryIO, target: BinaryIO, schema: Any, settings: WriteSettings) -> None:
    """Copy a file that `writer` made, giving it the common schema, and close both streams."""
    if codec := _outer_codec(settings):
        source = codec.reader(source, "a part of the output", DEFAULT_MAX_RECORD_SIZE)
        target = codec.writer(target)
    with source, target:
        _import(writing_module(settings)).rewrite(source, target, schema, settings)


def _read(function: str, split: Split, reject: Reject) -> Any:
    file = _resolve(split.file)
    format, split = FORMATS[file.settings.format], Split(file, split.start, split.end)
    reader = _import(format.reader)
    if format.is_rows and (file.partition or file.settings.schema):
        return getattr(_import("happy.formats.tablereader"), function)(reader, split, reject)
    return getattr(reader, function, reader.read)(split, reject)


def _check_options(settings: ReadSettings | WriteSettings, tables: list[dict[str, Option]]) -> None:
    known = {name: check for table in tables for name, check in table.items()}
    for name, value in settings.options.items():
        if name not in known:
            raise unknown(f"option of the {settings.format} format", name, known)
        known[name](name, value)


def _check_table_options(settings: WriteSettings) -> None:
    names, columns = settings.partition_by, settings.options.get("columns")
    if (names or settings.schema) and not FORMATS[settings.format].is_rows:
        raise ParameterError(
            f"partitionby and schema need the format parquet, csv or jsonl, not {settings.format}."
        )
    if settings.schema and columns:
        raise ParameterError("An output can have the option schema or columns, but not both.")
    if settings.schema:
        columns = [field.name for field in settings.schema]
    for name in names:
        if name != partitions.escape(name) or is_hidden(name) or names.count(name) > 1:
            raise ParameterError(
                f"partitionby can't have {name!r}. Its names must differ, start with no dot or "
                "underscore, and have no mark such as / = % or :."
            )
        if columns and name not in columns:
            raise unknown("column of partitionby", name, columns)
    if names and columns and len(names) == len(columns):
        raise ParameterError("partitionby must leave some column for the files to hold.")


def _likely_format(file: InputFile) -> Format:
    name = auto.by_name(file.path) if file.settings.format == "auto" else file.settings.format
    return FORMATS.get(name, _UNLISTED)


def _resolve(file: InputFile) -> InputFile:
    """The file, with the settings of the format that really reads it."""
    name = auto.choose(file)
    if name == file.settings.format:
        return file
    return replace(file, settings=_as_format(file.settings, name))


def _as_format(settings: ReadSettings, name: str) -> ReadSettings:
    known = FORMATS[name].read_options
    options = {option: value for option, value in settings.options.items() if option in known}
    return replace(settings, format=name, options=options)


def _outer_codec(settings: WriteSettings) -> compression.Codec | None:
    """The codec that compresses a whole file of the output, if any does."""
    if settings.codec is None or FORMATS[settings.format].is_binary:
        return None
    return compression.for_output(settings.codec)
