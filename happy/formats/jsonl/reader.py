"""Reads each line as one JSON value. Blank lines are skipped."""

import functools
from collections.abc import Iterator
from itertools import repeat
from typing import Any

import msgspec

from happy import json
from happy.errors import DataError
from happy.formats.jsonl.layout import is_pretty_printed
from happy.formats.reading import ArrowBatch, Batch, Deferred, InputFile, Reject, Split, fault_at
from happy.formats.text.lines import Lines, read_deferred_lines, read_line_spans, read_lines

_decode = msgspec.json.Decoder().decode


def read(split: Split, reject: Reject) -> Iterator[Batch]:
    return as_batches(read_lines(split, reject), _unless_pretty_printed(split.file, reject))


def read_deferred(split: Split, reject: Reject) -> Iterator[Batch | Deferred]:
    as_batch = functools.partial(_as_batch, _unless_pretty_printed(split.file, reject))
    return read_deferred_lines(split, reject, "jsonl", as_batch)


def read_arrow(split: Split, reject: Reject) -> Iterator[ArrowBatch]:
    from happy.formats.jsonl.columns import read_columns  # It loads Arrow, which is slow.

    blocks = read_line_spans(split, reject)
    return read_columns(blocks, split, _unless_pretty_printed(split.file, reject), decode_lines)


def as_batches(blocks: Iterator[Lines], reject: Reject) -> Iterator[Batch]:
    """The values of blocks of lines, as records whose keys are `None`."""
    return (batch for lines in blocks if (batch := _as_batch(reject, lines)).values)


def _as_batch(reject: Reject, lines: Lines) -> Batch:
    lines, values = decode_lines(lines, reject)
    return Batch(repeat(None, len(values)), values, lines.place, lines.position)


def _unless_pretty_printed(file: InputFile, reject: Reject) -> Reject:
    """A `reject` that fails the whole file if it is pretty-printed.

    A few lines of such a file may be valid JSON by chance, but they are not its records.
    """
    is_pretty = functools.cache(lambda: is_pretty_printed(file))

    def checked(record: object, reason: str, place: str) -> None:
        if is_pretty():
            reason = 'this is JSON over several lines, not JSON lines. Set inputformat = "json".'
            raise fault_at(file, place, reason) from None
        reject(record, reason, place)

    return checked


def decode_lines(lines: Lines, reject: Reject) -> tuple[Lines, list[Any]]:
    """The lines that hold a value, and those values."""
    try:
        return lines, list(map(_decode, lines.texts))
    except (ValueError, RecursionError):
        pass  # Some line is blank or bad, or needs the slower decoder.
    offsets, texts, values = [], [], []
    for index, text in enumerate(lines.texts):
        if not text.strip(" \t\ufeff"):
            continue
        try:
            values.append(json.decode(text))
        except DataError as error:
            reject(text, str(error), lines.place(index))
        else:
            offsets.append(lines.offsets[index])
            texts.append(text)
    return Lines(offsets, texts, lines.position), values
