"""Inputs on disk, made once for each seed and size. A size counts the bytes as plain text."""

import bz2
import gzip
import lzma
import shutil
import zlib
from functools import partial
from pathlib import Path

import msgspec
import numpy as np
import pyarrow as pa
import pyarrow.csv
import pyarrow.parquet

import happy
from benchmarks import tables

CHUNK_ROWS = 250_000
PARTS = 8  # of an input that is stored as anything but plain text
SMALL_FILES = 10_000
# One stream in one file, as the commands gzip and bzip2 write by default.
_ONE_FILE = {"gz": partial(gzip.open, compresslevel=6), "bz2": bz2.open}


def prepare(cache: Path, name: str, size: int, seed: int) -> Path:
    """The folder of input `name`: a table, then after a dot how it is stored."""
    folder = cache / f"{name}-{size}-{seed}"
    if folder.exists():
        return folder
    unfinished = folder.with_name(f"unfinished-{folder.name}")
    shutil.rmtree(unfinished, ignore_errors=True)
    unfinished.mkdir(parents=True)
    table, _, storage = name.partition(".")
    if table == "shop":
        _write_shop(unfinished, size, seed)
    elif not storage:
        _write_text(unfinished, _chunks(table, _rows_in(table, size), seed))
    elif storage in _WRITERS:
        rows = _rows_in(table, size)
        for number, chunk in enumerate(_chunks(table, rows, seed, -(-rows // PARTS))):
            _WRITERS[storage](chunk, unfinished / f"part-{number:05}.{storage}")
    elif storage == "files":
        for number, share in enumerate(_shares(prepare(cache, table, size, seed), SMALL_FILES)):
            (unfinished / f"part-{number:05}").write_bytes(share)
    elif storage in _ONE_FILE:
        with (
            open(prepare(cache, table, size, seed) / "part-00000", "rb") as text,
            _ONE_FILE[storage](unfinished / f"part-00000.{storage}", "wb") as file,
        ):
            shutil.copyfileobj(text, file)
    elif storage == "xz":  # which Happy does not write
        for number, share in enumerate(_shares(prepare(cache, table, size, seed), PARTS)):
            (unfinished / f"part-{number:05}.xz").write_bytes(lzma.compress(share, preset=1))
    else:
        _convert(prepare(cache, table, size, seed), unfinished, storage)
    return unfinished.rename(folder)


def _chunks(table, rows, seed, step=CHUNK_ROWS):
    rng = np.random.default_rng([seed, zlib.crc32(table.encode())])
    for start in range(0, rows, step):
        yield pa.table(getattr(tables, table)(rng, np.arange(start, min(start + step, rows)), rows))


def _text(chunk):
    columns = [column.combine_chunks() for column in chunk.columns]
    lines = tables.joined(tables.joined(*columns, separator="\t"), "\n")
    _, offsets, characters = lines.buffers()
    return characters[: np.frombuffer(offsets, np.int32)[len(lines)]].to_pybytes()


def _width(table):
    return len(_text(next(_chunks(table, 10**6, 0, 10_000)))) / 10_000


def _rows_in(table, size):
    return max(1, round(size / _width(table)))


def _write_text(folder, chunks):
    folder.mkdir(exist_ok=True)
    with open(folder / "part-00000", "wb") as file:
        file.writelines(map(_text, chunks))


def _write_shop(folder, size, seed):
    users = max(1, round(size / (_width("users") + tables.ORDERS_PER_USER * _width("orders"))))
    _write_text(folder / "users", _chunks("users", users, seed))
    _write_text(folder / "orders", _chunks("orders", round(users * tables.ORDERS_PER_USER), seed))


def _write_jsonl(chunk, path):
    path.write_bytes(msgspec.json.Encoder().encode_lines(chunk.to_pylist()))


_WRITERS = {
    "jsonl": _write_jsonl,
    "csv": pyarrow.csv.write_csv,
    "parquet": pyarrow.parquet.write_table,
}


def _shares(source, count):
    """The text in `count` about equal runs of whole lines."""
    size = (source / "part-00000").stat().st_size
    with open(source / "part-00000", "rb") as file:
        for number in range(1, count + 1):
            yield b"".join(file.readlines(max(1, size * number // count - file.tell())))


def _convert(source, folder, storage):
    if storage.startswith("sequence"):
        job = happy.HappyJob(inputformat="keyvalue", outputformat="sequence")
        job.compressoutput = storage == "sequence_zlib"
    else:
        job = _Lines(inputformat="text", compressoutput=True, compressiontype=storage)
    job.inputpaths, job.outputpath, job.overwrite = source, folder, True
    job.localjob, job.localfs, job.maptasks, job.reducetasks = True, True, PARTS, 0
    job.run()


class _Lines(happy.HappyJob):
    def map(self, records, task):
        for _, line in records:
            task.collect(None, line)
