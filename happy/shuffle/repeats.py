"""Finds the rows of a column that repeat earlier ones, by hashing.

Each distinct row gets an id, from 0 up in order of first appearance. Rows that are stored
differently, such as 1 and 1.0, count as different here. A column is given as pieces of one type,
because joining them would take as much memory again.
"""

import math
import random
from typing import Any

import numpy as np
import pyarrow as pa

from happy.columns import arrays, lossless
from happy.columns.arrays import Array, Numbers
from happy.columns.lossless import unions

_FEWEST_ROWS_TO_SAMPLE = 1024


def are_common(pieces: list[Array]) -> bool:
    """Whether enough rows repeat to be worth hashing. A wrong guess only costs time."""
    starts = arrays.offsets_for(np.array(list(map(len, pieces))))
    if starts[-1] < _FEWEST_ROWS_TO_SAMPLE:
        return True
    # If each value is in two rows, a sample of this size has about 8 repeats.
    rows = np.sort(random.Random(0).sample(range(starts[-1]), 4 * math.isqrt(starts[-1])))
    rows_by_piece = np.split(rows, np.searchsorted(rows, starts[1:-1]))
    sample = list(map(arrays.take, pieces, map(np.subtract, rows_by_piece, starts)))
    return len(rows) - len(find([pa.concat_arrays(sample)])[1]) > 4


def find(pieces: list[Array]) -> tuple[Numbers, Array]:
    """Each row's id, and the distinct rows in the order of their ids."""
    if pieces[0].type == lossless.NONE:
        return np.zeros(sum(map(len, pieces)), np.int32), pa.nulls(1)
    if unions.is_union(pieces[0]):
        return _in_union(lossless.concatenate(pieces))
    if pa.types.is_struct(pieces[0].type):
        return of_fields(in_fields(pieces), pieces[0].type)
    hashed = pa.chunked_array(pieces).dictionary_encode().chunks
    ids = np.concatenate([arrays.view(each.indices, np.int32) for each in hashed])
    return ids, hashed[-1].dictionary


def counted(pieces: list[Array]) -> tuple[Numbers, Array]:
    """How often each distinct row occurs, and those rows. The column must have no fields."""
    found = pa.chunked_array(pieces).value_counts()
    return arrays.view(found.field("counts"), np.int64), found.field("values")


def first_rows(ids: Numbers) -> Numbers:
    """The row in which each id first appears."""
    highest = np.maximum.accumulate(ids)
    return np.flatnonzero(np.append(True, highest[1:] != highest[:-1]))


def in_fields(pieces: list[Array]) -> list[tuple[Numbers, Array]]:
    """What `find` gives for each field of a column of structs."""
    return [find(list(field)) for field in zip(*(p.flatten() for p in pieces), strict=True)]


def of_fields(fields: list[tuple[Numbers, Array]], kind: Any) -> tuple[Numbers, Array]:
    """What `find` gives for structs of the type `kind`, from what it gives for their fields."""
    # Two rows are equal if the ids of all their fields are, so those are combined one at a time.
    ids = fields[0][0]
    for own_ids, distinct in fields[1:]:
        combined = ids * np.int64(len(distinct))
        combined += own_ids
        ids = _renumbered(combined)
    firsts = first_rows(ids)
    found = [arrays.take(distinct, own_ids[firsts]) for own_ids, distinct in fields]
    return ids, pa.StructArray.from_arrays(found, type=kind)


def _in_union(column: Array) -> tuple[Numbers, Array]:
    ids, used = np.empty(len(column), np.int32), 0
    for branch, rows in unions.split_union(column):
        own_ids, distinct = find([branch])
        ids[rows] = own_ids + used
        used += len(distinct)
    ids = _renumbered(ids)
    return ids, arrays.take(column, first_rows(ids))


def _renumbered(ids: Numbers) -> Numbers:
    """Proper ids in place of these numbers, which may have gaps and be in any order."""
    if (span := int(ids.max()) + 1) > len(ids):
        return find([arrays.wrap(ids)])[0]
    # A table with a place for every number is quicker than a hash table.
    rows = np.arange(len(ids), dtype=np.int32)
    table = np.full(span, len(ids), np.int32)
    np.minimum.at(table, ids, rows)
    firsts = np.sort(table[table < len(ids)])
    table[ids[firsts]] = rows[: len(firsts)]
    renumbered: Numbers = table[ids]
    return renumbered
