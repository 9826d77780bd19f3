"""A block of UTF-8, which remembers what has been found in it."""

from collections.abc import Sequence
from functools import cached_property
from typing import Any

import numpy as np

from happy.columns.arrays import Numbers as Vector

# Kernels read a few bytes past each end of a string, so the text has this margin round it.
MARGIN = 16
_PADDING = b"\n" * MARGIN
# The bytes that may start a character for which `str.isspace` is true, beyond ASCII.
_SPACE_STARTS = np.isin(np.arange(256), [0xC2, 0xE1, 0xE2, 0xE3])


class Buffer:
    def __init__(self, text: Any, is_padded: bool = False) -> None:
        self.data: bytes = text if is_padded else b"".join([_PADDING, text, _PADDING])
        self.codes = np.frombuffer(self.data, np.uint8)
        self._found: dict[bytes, Vector] = {}

    @staticmethod
    def joined(buffers: Sequence["Buffer"]) -> tuple["Buffer", list[int]]:
        """One buffer that has them all, and where each starts in it."""
        shifts, size = {}, 0
        for buffer in dict.fromkeys(buffers):
            shifts[buffer], size = size, size + len(buffer.data)
        if len(shifts) > 1:
            whole = Buffer(b"".join(each.data for each in shifts), is_padded=True)
        return whole if len(shifts) > 1 else buffers[0], list(map(shifts.__getitem__, buffers))

    @cached_property
    def is_ascii(self) -> bool:
        return self.data.isascii()

    @cached_property
    def has_zero(self) -> bool:
        return 0 in self.data

    @cached_property
    def words(self) -> Vector:
        """The eight bytes that start at each place, as a number whose lowest byte is the first."""
        return np.ndarray(len(self.data) - 7, "<u8", self.data, 0, 1)

    @cached_property
    def wide_starts(self) -> Vector:
        """Where each character beyond ASCII starts."""
        return np.flatnonzero(self.codes >= 0xC0)

    @cached_property
    def wide_spaces(self) -> Vector:
        """Where each space beyond ASCII starts."""
        places = self.wide_starts[_SPACE_STARTS[self.codes[self.wide_starts]]]
        heads = self.words[places] & np.uint64(0xFFFFFF)
        distinct = list(set(heads.tolist()))
        texts = (each.to_bytes(3, "little").decode(errors="ignore")[:1] for each in distinct)
        spaces = [each for each, text in zip(distinct, texts, strict=True) if text.isspace()]
        return places[np.isin(heads, np.array(spaces, np.uint64))] if spaces else places[:0]

    def find(self, text: bytes) -> Vector:
        """Every place where the text starts, even inside another such place."""
        if text not in self._found:
            places = np.flatnonzero(self.codes[: len(self.data) + 1 - len(text)] == text[0])
            for index in range(1, len(text)):
                places = places[self.codes[places + index] == text[index]]
            self._found[text] = places
        return self._found[text]

    def among(self, table: bytes) -> Vector:
        """Whether each byte is one for which the table has a 1."""
        return np.frombuffer(self.data.translate(table), np.bool_)
