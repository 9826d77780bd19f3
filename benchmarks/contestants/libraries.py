"""Each format and codec through its library alone, at the compression level that Happy uses.

A format is a function from a file's bytes to the bytes of its filtered copy. A codec is a pair of
functions, to compress and to decompress. Each imports its own library, so none pays for another.
"""

import logic

GZIP_WINDOW = 31


def _lines(content):
    return content.decode().split("\n")[:-1]


def _content(lines):
    return "\n".join([*lines, ""]).encode()


def text(content):
    return _content(filter(logic.is_praise, _lines(content)))


def jsonl():
    from msgspec import json

    def convert(content):
        rows = map(json.Decoder().decode, content.splitlines())
        return json.Encoder().encode_lines(filter(logic.is_praise_row, rows))

    return convert


def _through_arrow(read, write):
    import pyarrow as pa

    def convert(content):
        table, sink, kept = read(pa.BufferReader(content)), pa.BufferOutputStream(), []
        for batch in table.to_batches(2000):
            rows = list(filter(logic.is_praise_row, _rows(batch)))
            kept.append(batch.from_pylist(rows, schema=table.schema))
        write(pa.Table.from_batches(kept), sink)
        return sink.getvalue()

    return convert


def _rows(batch):
    """Quicker than `to_pylist`."""
    names, columns = batch.schema.names, batch.columns
    cells = zip(*(c.to_numpy(zero_copy_only=False).tolist() for c in columns), strict=True)
    return (dict(zip(names, row)) for row in cells)  # noqa: B905  (strict costs time)


def csv():
    import pyarrow.csv as library

    serial = library.ReadOptions(use_threads=False)
    as_text = library.ConvertOptions(column_types={"stars": "string"})
    return _through_arrow(lambda f: library.read_csv(f, serial, None, as_text), library.write_csv)


def parquet():
    import pyarrow.parquet as library

    return _through_arrow(
        lambda file: library.ParquetFile(file).read(use_threads=False), library.write_table
    )


def _gzip():
    from isal import isal_zlib

    return (
        lambda plain: isal_zlib.compress(plain, 1, GZIP_WINDOW),
        lambda packed: isal_zlib.decompress(packed, GZIP_WINDOW),
    )


def _bzip2():
    import bz2

    return lambda plain: bz2.compress(plain, 1), bz2.decompress


def _xz():
    import lzma

    return lambda plain: lzma.compress(plain, preset=1), lzma.decompress


def _zstd():
    from backports import zstd

    return lambda plain: zstd.compress(plain, 1), zstd.decompress


ROW_FORMATS = {"jsonl": jsonl, "csv": csv, "parquet": parquet}
CODECS = {"gzip": _gzip, "bzip2": _bzip2, "xz": _xz, "zstd": _zstd}
