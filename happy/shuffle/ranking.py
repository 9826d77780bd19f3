"""Finds the distinct keys of a column of tuples, and puts them in order, in one step.

Tuples may be millions, while each of their items comes from a few thousand. A hash table of the
tuples is then slow, and so is sorting their bytes. So only the items are hashed and sorted. Their
ranks make one integer for each tuple, and NumPy sorts integers very quickly.
"""

import math

import numpy as np
import pyarrow as pa

from happy.columns import arrays, lossless
from happy.columns.arrays import Array, Numbers
from happy.columns.lossless import datetimes
from happy.shuffle import radix, repeats
from happy.shuffle.key_encoding import encode_column

# Of keys that are equal, such as 0.0 and -0.0, `reduce` gets the first. These types have no such.
_STORED_ONE_WAY = (lossless.TEXT, lossless.INTEGER, lossless.DATE, lossless.BOOL, datetimes.NAIVE)


def distinct(pieces: list[Array]) -> tuple[Numbers, Array]:
    """Like `repeats.find`, but the distinct keys may be in their sorted order."""
    kind, count = pieces[0].type, sum(map(len, pieces))
    is_tuple = pa.types.is_struct(kind) and kind[0].name == "0"
    if not is_tuple or any(field.type not in _STORED_ONE_WAY for field in kind):
        return repeats.find(pieces)
    fields = repeats.in_fields(pieces)
    span, row_bits = math.prod(len(items) for _, items in fields), count.bit_length()
    if span <= count or span << row_bits >= 1 << 63:
        return repeats.of_fields(fields, kind)

    numbers = np.zeros(count, np.int64)
    for ids, items in fields:
        ranks = np.empty(len(items), np.int32)
        ranks[radix.argsort(encode_column(items))[0]] = np.arange(len(items), dtype=np.int32)
        numbers *= len(items)
        numbers += ranks.take(ids)
    # The row's number goes in the low bits, which is much quicker than `argsort`.
    numbers <<= row_bits
    numbers |= np.arange(count, dtype=np.int32)
    numbers.sort()
    rows = numbers & (1 << row_bits) - 1
    numbers >>= row_bits
    is_new = np.append(True, numbers[1:] != numbers[:-1])
    del numbers
    key_index = np.empty(count, np.int32)
    key_index[rows] = np.cumsum(is_new, dtype=np.int32) - 1
    firsts = rows[is_new]
    found = [arrays.take(items, ids.take(firsts)) for ids, items in fields]
    return key_index, pa.StructArray.from_arrays(found, type=kind)
