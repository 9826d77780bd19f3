"""Columns whose rows are of several types.

Each is a struct with a field of lists for each type. A row is the one item of one of its lists.
Arrow's own unions would be smaller, but slicing and measuring them can crash the process.
"""

from collections.abc import Sequence
from typing import NamedTuple

import numpy as np
import pyarrow as pa

from happy import arrays
from happy.arrays import Array, Numbers


class Strand(NamedTuple):
    """Some of a column's rows, and where they are in it, in ascending order."""

    column: Array
    rows: Numbers


def is_union(column: Array) -> bool:
    return bool(pa.types.is_struct(column.type)) and column.type[0].name == "or0"


def weave(strands: Sequence[Strand]) -> Array:
    """The column that has each strand's rows in their places."""
    if len(strands) == 1:
        return strands[0].column
    length = sum(len(strand.rows) for strand in strands)
    lists = []
    for column, rows in strands:
        offsets = np.zeros(length + 1, np.int32)
        offsets[rows + 1] = 1
        lists.append(pa.ListArray.from_arrays(arrays.wrap(offsets.cumsum(out=offsets)), column))
    return pa.StructArray.from_arrays(lists, [f"or{index}" for index in range(len(lists))])


def unweave(column: Array) -> list[Strand]:
    """A column's strands, none of them empty. Only a union has more than one."""
    if not len(column):
        return []
    if not is_union(column):
        return [Strand(column, np.arange(len(column)))]
    strands = []
    for lists in column.flatten():
        offsets = arrays.view(lists.offsets, np.int32)
        if len(rows := np.flatnonzero(offsets[1:] != offsets[:-1])):
            strands.append(Strand(lists.values.slice(offsets[0], len(rows)), rows))
    return strands


def places(strands: Sequence[Strand]) -> Numbers:
    """Where each of the column's rows would be, were its strands laid end to end."""
    rows = np.concatenate([strand.rows for strand in strands])
    found = np.empty(len(rows), np.int64)
    found[rows] = np.arange(len(rows))
    return found
