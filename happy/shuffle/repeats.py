"""Finds the rows of a column that repeat earlier ones, by hashing.

Rows that are stored differently, such as 1 and 1.0, count as different here.
"""

import math
import random

import numpy as np
import pyarrow as pa

from happy import arrays
from happy.arrays import Array, Numbers
from happy.shuffle import columns, unions

_FEWEST_ROWS_TO_SAMPLE = 1024


def are_common(column: Array) -> bool:
    """A guess, which affects only the speed."""
    if len(column) < _FEWEST_ROWS_TO_SAMPLE:
        return True
    # A sample of this size has about 8 repeats for each further row that a value has on average.
    rows = random.Random(0).sample(range(len(column)), 4 * math.isqrt(len(column)))
    return len(rows) - len(find(arrays.take(column, np.array(rows)))[1]) > 4


def find(column: Array) -> tuple[Numbers, Array]:
    """The distinct rows in order of appearance, after each row's number among them."""
    if column.type == columns.NONE:
        return np.zeros(len(column), np.int32), column[:1]
    if not pa.types.is_nested(column.type):
        hashed = column.dictionary_encode()
        return arrays.view(hashed.indices, np.int32), hashed.dictionary
    codes = _of_union(column) if unions.is_union(column) else _of_struct(column)
    return codes, arrays.take(column, first_rows(codes))


def first_rows(codes: Numbers) -> Numbers:
    """Where each of the numbers that `find` gives first appears."""
    highest = np.maximum.accumulate(codes)
    return np.flatnonzero(np.append(True, highest[1:] != highest[:-1]))


def _of_struct(column: Array) -> Numbers:
    first, *others = column.flatten()
    codes = find(first)[0]
    for field in others:
        own, distinct = find(field)
        codes = _renumbered(codes * np.int64(len(distinct)) + own)
    return codes


def _of_union(column: Array) -> Numbers:
    codes, used = np.empty(len(column), np.int32), 0
    for strand, rows in unions.unweave(column):
        own, distinct = find(strand)
        codes[rows] = own + used
        used += len(distinct)
    return _renumbered(codes)


def _renumbered(codes: Numbers) -> Numbers:
    """Numbers from 0 up, in order of appearance, in place of these, which are not negative."""
    if (span := int(codes.max()) + 1) > len(codes):
        return find(arrays.wrap(codes))[0]
    # A table with a place for every number is quicker than a hash table.
    rows = np.arange(len(codes), dtype=np.int32)
    table = np.full(span, len(codes), np.int32)
    np.minimum.at(table, codes, rows)
    firsts = np.sort(table[table < len(codes)])
    table[codes[firsts]] = rows[: len(firsts)]
    renumbered: Numbers = table[codes]
    return renumbered
