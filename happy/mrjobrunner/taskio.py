"""Reads and writes lines as mrjob does.

Unlike in Happy's text format, only LF ends a line, a BOM is kept, and any bytes may be written.
"""

import os
import shutil
from collections.abc import Callable, Iterator
from functools import partial
from itertools import repeat
from typing import Any

from mrjob.cat import is_compressed
from mrjob.py2 import to_unicode

from happy.formats.content import open_content
from happy.formats.reading import Batch, Deferred, InputFile, Reject, Split
from happy.formats.text.lines import LineBlock, LineSpans, find_lines
from happy.formats.writing import Collect
from happy.mrjobrunner.protocols import TextForm
from happy.runtime.client.uploads import PackedFile
from happy.runtime.task.attempt import Attempt
from happy.runtime.task.outputs import Part, handover_writer
from happy.runtime.task.task_io import TaskIO
from happy.storage import Location

WriteLine = Callable[[bytes], None]

_LF, _CR = 10, 13
_LINES_PER_WRITE, _LONG_LINE_BYTES = 1024, 4096


class LineIO(TaskIO):
    """A record of a file is `None` and a line: as text with a `form`, and else as bytes.

    A line that is not UTF-8 is read as Latin-1, but JSON near one stays as bytes.

    The output takes `None` and a line too, unless it is for a next step that takes pairs.
    """

    def __init__(self, attempt: Attempt, form: TextForm | None, gives_pairs: bool) -> None:
        super().__init__(attempt)
        self._form, self._gives_pairs = form, gives_pairs

    def read(self, split: Split, reject: Reject) -> Iterator[Batch]:
        if split.file.settings.format != "text":
            return super().read(split, reject)
        return map(self._records, _blocks(split))

    def read_deferred(self, split: Split, reject: Reject) -> Iterator[Batch | Deferred]:
        if split.file.settings.format != "text":
            return super().read_deferred(split, reject)
        return map(self._deferred if self._form else self._records, _blocks(split))

    def _records(self, block: LineBlock) -> Batch:
        data = block.data.removesuffix(b"\n")
        lines = _texts(data, self._form) if self._form else data.split(b"\n")
        return Batch([None] * len(lines), lines, partial(_place, block), block.position)

    def _deferred(self, block: LineBlock) -> Deferred:
        records, size = partial(self._records, block), block.rough_count()
        return Deferred("text", partial(_spans, block), size, block.position, records)

    def open_combiner(self, shuffle: Collect, current_key: Callable[[], Any]) -> Collect:
        self.from_combiner = shuffle  # mrjob lets a combiner change its key.
        return shuffle

    def open_output(self) -> Collect:
        if self._gives_pairs:
            return super().open_output()
        step = self.attempt.step
        write = self._open_part() if step.output else None
        if write and not step.hands_over:
            return write
        collect = handover_writer(self.attempt)
        # The line is the key, since that is what an error in the next step will show.
        hand_over = by_line(lambda line: collect(line, None))

        def write_both(_: None, line: bytes) -> None:
            hand_over(line)
            if write:
                write(None, line)

        return write_both

    def _open_part(self) -> Collect:
        part = Part(self.attempt, f"part-{self.attempt.task.index:05}")
        lines: list[bytes] = []

        def flush() -> None:
            with self.attempt.sticky_error:
                part.writer.stream.write(b"\n".join([*lines, b""]))
            part.writer.records += len(lines)
            lines.clear()

        def write(_: None, line: bytes) -> None:
            if type(line) is not bytes:
                line = bytes(memoryview(line))  # This refuses text while its pair is in hand.
            lines.append(line)
            if len(lines) == _LINES_PER_WRITE or len(line) > _LONG_LINE_BYTES:
                flush()

        self.attempt.closing.callback(part.close)
        self.attempt.closing.callback(flush)
        return write


def by_line(write_line: WriteLine) -> WriteLine:
    """`write_line` for what a protocol has written, which may be several lines."""

    def write(text: bytes) -> None:
        if _LF in text:
            for line in text.split(b"\n"):
                write_line(line)
        else:
            write_line(text)

    return write


def local_path(file: InputFile, folder: Location, decompress: bool) -> str:
    """Where `mapper_raw` can open the file. With `decompress` that is always a copy."""
    if file.location.is_local and not decompress and not isinstance(file, PackedFile):
        return file.location.path
    name = os.path.basename(file.path)
    unpacks = decompress and is_compressed(name)
    folder.delete()
    copy = folder / (os.path.splitext(name)[0] if unpacks else name)
    with copy.create() as target, open_content(file) if unpacks else file.open() as source:
        stream: Any = getattr(source, "stream", source)
        shutil.copyfileobj(stream, target)
    return copy.path


def _blocks(split: Split) -> Iterator[LineBlock]:
    size = split.file.settings.sizes.batch_bytes
    with open_content(split.file) as content:
        stream, end, offset = content.stream, content.end(split), 0
        if split.start:
            content.skip_to(split.start - 1)
            offset = split.start - 1 + len(stream.readline())
        while offset < end and (block := stream.read(min(size, end - offset))):
            if block[-1] != _LF:
                block += stream.readline()
            yield LineBlock(offset, block, content.position())
            offset += len(block)


def _texts(block: bytes, form: TextForm) -> list[Any]:
    try:
        texts = block.decode().split("\n")
    except UnicodeDecodeError:
        lines = map(bytes.rstrip, block.split(b"\n"), repeat(b"\r"))
        return list(map(to_unicode, lines) if form == "text" else lines)
    return list(map(str.rstrip, texts, repeat("\r"))) if _CR in block else texts


def _spans(block: LineBlock) -> LineSpans | None:
    """The lines for the optimizer, unless Happy's own rules would give other text for them."""
    offset, data, position = block
    if (_CR in data and data.count(b"\r") != data.count(b"\r\n")) or not block.is_utf8():
        return None
    lines = find_lines(data)
    return LineSpans(lines.starts + offset, lines, position)


def _place(block: LineBlock, index: int) -> str:
    rest = block.data.split(b"\n", index)[-1]
    return f"byte {block.offset + len(block.data) - len(rest)}"
