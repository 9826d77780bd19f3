"""Replaces each key's values with fewer that `reduce` or `combine` can't tell from them.

For a sum that is one value. Where the count matters too, a run of zeros follows it, which the
shuffle stores as one. For extremes it is the best values, with all that tie with them. The method
then runs unchanged, whichever of its values have been folded.

That is exact only if all the job's values are of one type. Integers that follow a float, say, must
be added one by one. A task can't know what the others meet, so each reports its types, and the
client runs the step again without folding if they differ.
"""

import numpy as np
import pyarrow as pa

from happy.columns import arrays, lossless
from happy.columns.arrays import Array, Numbers
from happy.columns.lossless import containers, unions
from happy.optimizer.analysis.folds import EVERY_FIELD, Extreme, Fold, Path
from happy.shuffle.unsorted import UnsortedBatch

UNFOLDABLE = "unfoldable"
_SCALARS = (lossless.INTEGER, lossless.FLOAT, lossless.TEXT, lossless.BOOL, lossless.DATE)
_MOST_ROUNDS = 8
# The indexes that lead to a field, through the structs of a column.
_Route = tuple[int, ...]


class _Unfoldable(Exception):
    pass


class Folder:
    """Folds the batches of one of a step's `tasks` maps, until their values' types differ."""

    def __init__(self, fold: Fold, tasks: int) -> None:
        self._fold = fold
        self.types: set[str] = set()
        self.has_folded = False
        self.pairs_removed = 0
        # A float holds every sum up to this, over all tasks, exactly.
        self._room = 2.0**52 / tasks

    def __call__(self, batch: UnsortedBatch) -> UnsortedBatch:
        values, fold = batch.values, self._fold
        try:
            sums, extremes = self._routes(batch)
        except _Unfoldable:
            self.types.add(UNFOLDABLE)
            return batch
        self.types.add(str(values.type))
        if len(self.types) > 1 or any(_magnitude(batch, each) >= 2.0**62 for each in sums):
            return batch
        if batch.counts is not None:  # Each key has a single value already, which is repeated.
            if not sums or extremes or fold.needs_count:
                return batch
            product = arrays.view(values, np.int64) * batch.counts
            folded = batch._replace(values=arrays.wrap(product), counts=None)
        elif (
            batch.key_index is None
            or 2 * len(batch.keys) > len(values)
            or (extremes and len(batch.sort_bytes.unique()) < len(batch.keys))
        ):
            return batch
        else:
            folded = _folded(batch, sums, extremes, fold.needs_count)
        self.has_folded = True
        self.pairs_removed += batch.pairs - folded.pairs
        return folded

    def _routes(self, batch: UnsortedBatch) -> tuple[list[_Route], dict[Extreme, _Route]]:
        values, fold = batch.values, self._fold
        _check_plain(values, is_compared=bool(fold.extremes))
        for path in fold.parts:
            _routes_to(values, path)
        for path in fold.converted:
            [route] = _routes_to(values, path)
            _check_plain(_at(values, route), is_compared=True)
            if _at(values, route).type not in (lossless.INTEGER, lossless.FLOAT):
                raise _Unfoldable
        sums = [route for path in fold.sums for route in _routes_to(values, path)]
        extremes = {each: _first_leaf(values, each.path) for each in fold.extremes}
        if fold.adds_to_float:
            self._room -= sum(_magnitude(batch, each) for each in sums if _is_whole(values, each))
        is_both = len(set(sums)) > 1 and not set(extremes.values()).isdisjoint(sums)
        if self._room < 0 or is_both or not all(_is_whole(values, each) for each in sums):
            raise _Unfoldable
        return list(set(sums)), extremes


def _check_plain(column: Array, is_compared: bool) -> None:
    """Every value must be of the same form, and comparing two must never raise."""
    if column.type == lossless.FLOAT and is_compared:
        floats = arrays.view(column, np.float64)
        if not np.isfinite(floats).all() or np.signbit(floats[floats == 0]).any():
            raise _Unfoldable
    if column.type in _SCALARS or (column.type == lossless.NONE and not is_compared):
        return
    if not pa.types.is_struct(column.type) or unions.is_union(column):
        raise _Unfoldable
    form = containers.unwrap(column)[1] if containers.is_wrapped(column) else None
    if form not in (containers.LIST, containers.DICT) and column.type[0].name != "0":
        raise _Unfoldable
    for field in column.flatten():
        _check_plain(field, is_compared)


def _routes_to(column: Array, path: Path) -> list[_Route]:
    if not path:
        return [()]
    if not pa.types.is_struct(column.type):
        raise _Unfoldable
    step, start, names = path[0], tuple[int, ...](), None
    if containers.is_wrapped(column):
        column, form, detail = containers.unwrap(column)
        start, names = (0,), detail if form == containers.DICT else None
    width = column.type.num_fields
    if names is not None:
        indexes = [names.index(step)] if step in names else []
    elif step == EVERY_FIELD:
        indexes = list(range(width))
    else:
        indexes = [step % width] if isinstance(step, int) and -width <= step < width else []
    if not indexes:
        raise _Unfoldable
    return [(*start, n, *rest) for n in indexes for rest in _routes_to(column.field(n), path[1:])]


def _first_leaf(column: Array, path: Path) -> _Route:
    """The number that decides the order of these parts, unless there is a tie."""
    [route] = _routes_to(column, path)
    if pa.types.is_struct(_at(column, route).type):
        if "dict " in str(_at(column, route).type):  # Dicts have no order.
            raise _Unfoldable
        return _first_leaf(column, (*path, 0))
    if _at(column, route).type not in (lossless.INTEGER, lossless.FLOAT):
        raise _Unfoldable
    return route


def _at(column: Array, route: _Route) -> Array:
    return _at(column.field(route[0]), route[1:]) if route else column


def _is_whole(column: Array, route: _Route) -> bool:
    return bool(_at(column, route).type == lossless.INTEGER)


def _numbers(column: Array, route: _Route) -> Numbers:
    return arrays.view(_at(column, route), np.int64 if _is_whole(column, route) else np.float64)


def _magnitude(batch: UnsortedBatch, route: _Route) -> float:
    """The most that any sum of these numbers can be."""
    numbers = _numbers(batch.values, route)
    return max(float(numbers.max()), -float(numbers.min())) * batch.pairs


def _with(column: Array, route: _Route, numbers: Numbers) -> Array:
    if not route:
        return arrays.wrap(numbers)
    fields = column.flatten()
    fields[route[0]] = _with(fields[route[0]], route[1:], numbers)
    return pa.StructArray.from_arrays(fields, type=column.type)


def _folded(
    batch: UnsortedBatch, sums: list[_Route], extremes: dict[Extreme, _Route], needs_count: bool
) -> UnsortedBatch:
    values, keys = batch.values, len(batch.keys)
    owners = np.asarray(batch.key_index, np.intp)
    is_kept = np.zeros(len(values), bool)
    for extreme, route in extremes.items():
        is_kept |= _are_best(_numbers(values, route), owners, keys, extreme)
    rows = np.flatnonzero(is_kept)
    pieces = [(arrays.take(values, rows), owners[rows], np.ones(len(rows), np.int64))]
    if sums or needs_count or not extremes:
        if extremes:
            values, owners = arrays.take(values, np.flatnonzero(~is_kept)), owners[~is_kept]
        is_spread = not set(extremes.values()).isdisjoint(sums)
        pieces += _stand_ins(values, owners, keys, sums, needs_count, is_spread)
    owners, counts = (np.concatenate([piece[n] for piece in pieces]) for n in (1, 2))
    order = owners.argsort(kind="stable")
    order = order[counts[order] > 0]
    return batch._replace(
        values=arrays.take(pa.concat_arrays([piece[0] for piece in pieces]), order),
        key_index=owners[order].astype(np.int32) if len(order) > keys else None,
        counts=counts[order] if counts.max() > 1 else None,
    )


def _stand_ins(
    values: Array,
    owners: Numbers,
    keys: int,
    sums: list[_Route],
    needs_count: bool,
    is_spread: bool,
) -> list[tuple[Array, Numbers, Numbers]]:
    """Up to two values for each key, with their keys and counts, that have the same sums."""
    sizes, examples = np.bincount(owners, minlength=keys), np.zeros(keys, np.int64)
    if not len(values):
        return []
    if sums != [()]:
        examples[owners] = np.arange(len(owners))
    first = second = arrays.take(values, examples)
    firsts = np.minimum(sizes, 1)
    for route in sums:
        totals = np.zeros(keys, np.int64)
        np.add.at(totals, owners, _numbers(values, route))
        rest = np.zeros(keys, np.int64)
        if is_spread:  # The stand-ins lie among the values, so that neither becomes an extreme.
            rest, firsts = np.divmod(totals, np.maximum(sizes, 1))
            totals = rest + 1
        first, second = _with(first, route, totals), _with(second, route, rest)
    every_key = np.arange(keys)
    seconds = [(second, every_key, sizes - firsts)] if needs_count or is_spread else []
    return [(first, every_key, firsts), *seconds]


def _are_best(numbers: Numbers, owners: Numbers, keys: int, extreme: Extreme) -> Numbers:
    """Which numbers are among their key's best, or tie with one that is."""
    if not extreme.is_largest:
        numbers = ~numbers if numbers.dtype.kind == "i" else -numbers
    lowest = numbers.min()
    if extreme.count > _MOST_ROUNDS:
        ends = np.cumsum(sizes := np.bincount(owners, minlength=keys))
        order = np.lexsort((numbers, owners))
        bars = numbers[order[ends - np.minimum(sizes, min(extreme.count, len(numbers)))]]
    else:
        left = numbers
        for _ in range(extreme.count):
            bars = np.full(keys, lowest)
            np.maximum.at(bars, owners, left)
            left = np.where(left < (each := bars.take(owners)), left, lowest)
        return np.asarray(numbers >= each)
    return np.asarray(numbers >= bars.take(owners))
