"""Reads each line as its offset and its text."""

from collections.abc import Iterator

from happy.columns.spans import arrow_numbers, arrow_pairs
from happy.formats.reading import ArrowBatch, Batch, Deferred, Reject, Split
from happy.formats.text.lines import Lines, read_deferred_lines, read_line_spans, read_lines


def read(split: Split, reject: Reject) -> Iterator[Batch]:
    return map(_as_batch, read_lines(split, reject))


def read_deferred(split: Split, reject: Reject) -> Iterator[Batch | Deferred]:
    return read_deferred_lines(split, reject, "text", _as_batch)


def _as_batch(lines: Lines) -> Batch:
    return Batch(lines.offsets, lines.texts, lines.place, lines.position)


def read_arrow(split: Split, reject: Reject) -> Iterator[ArrowBatch]:
    for found in read_line_spans(split, reject):
        batch = arrow_pairs(arrow_numbers(found.offsets), found.lines.to_arrow(text=True))
        yield ArrowBatch(batch, found.place, found.position)
