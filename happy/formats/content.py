"""Opens an input as the bytes that it holds, decompressed if its name calls for that."""

from collections.abc import Callable, Iterator
from contextlib import contextmanager
from functools import partial
from typing import BinaryIO, NamedTuple

from happy.formats import compression, signatures
from happy.formats.reading import InputFile, Split, damaged


class Content(NamedTuple):
    stream: BinaryIO  # buffered, with `peek` and `tell`; it can seek unless it is compressed
    position: Callable[[], int]  # how far into the stored file the reader has come
    compressed: bool

    def end(self, split: Split) -> int:
        """Where the split ends in `stream`. A compressed file is never cut."""
        return 1 << 62 if self.compressed else split.end


@contextmanager
def open_content(file: InputFile, as_text: bool = False) -> Iterator[Content]:
    """With `as_text`, a file that plainly isn't text in its encoding is a `DataError`."""
    codec = compression.by_suffix(file.path)
    with file.open() as stored:
        stream = codec.reader(stored, file.path, file.settings.max_record_size) if codec else stored
        if as_text and not file.settings.any_bytes:
            head = stream.peek()[: signatures.SAMPLE_BYTES]  # type: ignore[attr-defined]
            if reason := signatures.why_not_text(head, file.settings):
                raise damaged(file, "byte 0", reason)
        yield Content(stream, stored.tell, compressed=bool(codec))


open_text = partial(open_content, as_text=True)
