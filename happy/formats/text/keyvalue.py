"""Reads each line as a key and a value, which its first tab separates."""

import weakref
from collections.abc import Iterator
from functools import partial
from itertools import repeat
from operator import itemgetter

import numpy as np

from happy.columns.spans import Spans, arrow_pairs
from happy.formats.reading import ArrowBatch, Batch, Deferred, Reject, Split
from happy.formats.text.lines import Lines, read_deferred_lines, read_line_spans, read_lines
from happy.log import log
from happy.util import context

_TAB = 9


def read(split: Split, reject: Reject) -> Iterator[Batch]:
    warning = _NoTabsWarning(split)
    yield from map(partial(_as_batch, warning), read_lines(split, reject))
    warning.finish()


def read_deferred(split: Split, reject: Reject) -> Iterator[Batch | Deferred]:
    warning = _NoTabsWarning(split)
    for batch in read_deferred_lines(split, reject, "keyvalue", partial(_as_batch, warning)):
        yield batch.records() if warning.is_possible else batch
    warning.finish()


def _as_batch(warning: "_NoTabsWarning", lines: Lines) -> Batch:
    fields = list(map(str.partition, lines.texts, repeat("\t")))
    warning.saw(len(fields), tab=any(map(itemgetter(1), fields)))
    values = list(map(itemgetter(2), fields))
    return Batch(map(itemgetter(0), fields), values, lines.place, lines.position)


def read_arrow(split: Split, reject: Reject) -> Iterator[ArrowBatch]:
    warning = _NoTabsWarning(split)
    for found in read_line_spans(split, reject):
        data, starts, ends = found.lines
        tabs = np.append(np.flatnonzero(found.lines.codes == _TAB), len(data))
        warning.saw(len(starts), tab=len(tabs) > 1)
        key_ends = np.minimum(tabs[np.searchsorted(tabs, starts)], ends)
        keys = Spans(data, starts, key_ends).to_arrow(text=True)
        values = Spans(data, np.minimum(key_ends + 1, ends), ends).to_arrow(text=True)
        yield ArrowBatch(arrow_pairs(keys, values), found.place, found.position)
    warning.finish()


class _NoTabsWarning:
    """The warning for a file with no tabs under "auto", where "text" was probably meant."""

    # There is one warning for each occasion: a task or, outside any task, an input folder.
    _last_occasion: object = None

    def __init__(self, split: Split) -> None:
        self._split = split
        self._lines = 0
        self.is_possible = split.file.settings.format == "auto" and split.start == 0

    def saw(self, lines: int, tab: bool) -> None:
        self._lines += lines
        self.is_possible = self.is_possible and not tab

    def finish(self) -> None:
        file = self._split.file
        occasion = weakref.ref(context.job) if context.job else file.location.parent
        if not (self.is_possible and self._lines) or occasion == _NoTabsWarning._last_occasion:
            return
        _NoTabsWarning._last_occasion = occasion
        whole = self._split.end >= file.extent
        log.warning(
            "%s has no tabs%s, so each line is a key and its value is empty. "
            'For the lines as values, set inputformat = "text".',
            file.path,
            "" if whole else f" up to line {self._lines:,}",
        )
