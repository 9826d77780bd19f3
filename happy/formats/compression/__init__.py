"""The table of codecs. A codec's library is imported when data first goes through it."""

import functools
import importlib
import io
from dataclasses import dataclass
from typing import BinaryIO

from happy.errors import unknown
from happy.formats.compression.method import CodecError, Method, TooLarge
from happy.formats.compression.streams import CompressingStream, DecompressingStream
from happy.storage.resolver import without_query

__all__ = ["CODECS", "Codec", "CodecError", "Method", "TooLarge", "by_suffix", "for_output"]


@dataclass(frozen=True)
class Codec:
    """A way to compress a whole file, under the name that `compressiontype` gives it."""

    name: str
    suffix: str
    implementation: str  # the subclass of `Method`, as "module.Class" within this package
    ratio: int  # about how many times smaller it makes text
    writable: bool = True
    is_slow: bool = False  # Decompressing takes as long as a simple `map`, or longer.

    @functools.cached_property
    def method(self) -> Method:
        module, name = self.implementation.split(".")
        made: Method = getattr(importlib.import_module(f"{__name__}.{module}"), name)()
        return made

    def reader(self, stored: BinaryIO, path: str, limit: int, threads: int = 1) -> BinaryIO:
        """A buffered stream of the decompressed bytes. Closing it closes `stored`.

        Damage is a `DataError` that names `path`, as is a block that needs over `limit` bytes.
        Only bzip2 uses `threads`, and `stored` must then be able to go back to its start.
        """
        method = self.method
        if threads > 1 and self.name == "bzip2":
            from happy.formats.compression.bzip2threads import ThreadedBzip2

            method = ThreadedBzip2(threads)
        stream = DecompressingStream(stored, method, limit, path, self.name)
        return io.BufferedReader(stream, 1 << 16)

    def writer(self, stored: BinaryIO) -> BinaryIO:
        """A buffered stream that compresses into `stored`. Closing it closes `stored`."""
        return CompressingStream(stored, self.method.compressor())  # type: ignore[return-value]


CODECS = {
    codec.name: codec
    for codec in (
        Codec("zlib", ".deflate", "standard.Zlib", 4),
        Codec("gzip", ".gz", "standard.Gzip", 4),
        Codec("lzo", ".lzo", "lzop.Lzop", 3),
        Codec("lzo_deflate", ".lzo_deflate", "blocks.Lzo", 3),
        Codec("bzip2", ".bz2", "standard.Bzip2", 8, is_slow=True),
        Codec("snappy", ".snappy", "blocks.Snappy", 3),
        Codec("lz4", ".lz4", "blocks.Lz4", 3),
        Codec("zstd", ".zst", "standard.Zstd", 4),
        Codec("xz", ".xz", "standard.Xz", 6, writable=False, is_slow=True),  # not in Hadoop
    )
}
# Suffixes that other programs use, and that Hadoop doesn't know.
_OTHER_SUFFIXES = {
    "zlib": (".zlib", ".zz"),
    "gzip": (".gzip", ".bgz"),
    "lzo": (".lzop",),
    "bzip2": (".bzip2",),
    "snappy": (".sz",),
    "zstd": (".zstd",),
}
_BY_SUFFIX = {
    suffix: codec
    for codec in CODECS.values()
    for suffix in (codec.suffix, *_OTHER_SUFFIXES.get(codec.name, ()))
}


def by_suffix(path: str) -> Codec | None:
    """The codec that a file's name calls for, in upper or lower case."""
    path = without_query(path)
    return _BY_SUFFIX.get(path[path.rfind(".") :].lower())


def for_output(name: str) -> Codec:
    """The codec that a `compressiontype` names, or `ParameterError`."""
    names = [codec.name for codec in CODECS.values() if codec.writable]
    if name not in names:
        raise unknown("compressiontype", name, names)
    return CODECS[name]
