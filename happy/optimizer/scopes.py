"""The rows that have reached some point in the code, and their variables.

A *level* is a set of rows. The outermost has one for each record, and an inner loop has one with a
row for each turn. A *scope* is those rows of a level that have taken the same branches.
"""

from collections.abc import Callable, Sequence
from functools import cached_property
from typing import NamedTuple

import numpy as np

from happy.columns.arrays import Numbers as Vector
from happy.optimizer import building, columns
from happy.optimizer.columns import Column


class Emission(NamedTuple):
    """What one statement has produced: a value for each of some rows of a level."""

    rows: Vector
    values: Column


class Level:
    """`records` has the record of each row. `emitted` has what is bound for each destination."""

    def __init__(self, records: Vector) -> None:
        self.records = records
        self.rows = np.arange(len(records))
        self.emitted: dict[object, list[Emission]] = {}

    def emit(self, destination: object, rows: Vector, values: Column) -> None:
        if len(rows):
            self.emitted.setdefault(destination, []).append(Emission(rows, values))

    def take_emitted(self, destination: object) -> Emission | None:
        """All that was produced, in Python's order: by row, and then by the order of the code."""
        emissions = self.emitted.pop(destination, [])
        if len(emissions) < 2:
            return emissions[0] if emissions else None
        rows = np.concatenate([each.rows for each in emissions])
        order = rows.argsort(kind="stable")
        values = building.concatenated([each.values for each in emissions])
        return Emission(rows.take(order), values.take(order))


class Binding:
    """A variable's values in some rows of a level. They are worked out only if they are read."""

    def __init__(self, rows: Vector, make: Callable[[], Column]) -> None:
        self._rows, self._make = rows, make
        self._latest: tuple[Vector, Column] | None = None

    @cached_property
    def _column(self) -> Column:
        return self._make()

    def at(self, rows: Vector) -> Column:
        """The values in these rows, which must be among its own."""
        if len(rows) == len(self._rows):
            return self._column
        if self._latest is None or self._latest[0] is not rows:
            self._latest = rows, self._column.take(positions(self._rows, rows))
        return self._latest[1]


def positions(rows: Vector, some: Vector) -> Vector:
    """Where some of these ascending rows are among them."""
    if rows[-1] == len(rows) - 1:
        return some
    places = np.empty(rows[-1] + 1, np.int64)
    places[rows] = np.arange(len(rows))
    found: Vector = places.take(some)
    return found


class Scope:
    """It has at least one row. Where there would be none, the code has `None` for a scope."""

    def __init__(self, level: Level, rows: Vector, variables: dict[str, Binding]) -> None:
        self.level, self.rows, self.variables = level, rows, variables
        self.size = len(rows)

    @property
    def records(self) -> Vector:
        whole = self.level.records
        return whole if self.size == len(whole) else whole.take(self.rows)

    def assign(self, name: str, column: Column) -> None:
        self.variables[name] = Binding(self.rows, lambda: column)

    def where(self, mask: Vector) -> "Scope | None":
        if mask.all():
            return Scope(self.level, self.rows, dict(self.variables))
        rows = self.rows.compress(mask)
        return Scope(self.level, rows, dict(self.variables)) if len(rows) else None

    def inner(self, parents: Vector) -> "Scope":
        """A new level, whose rows start with the variables of these rows of the scope."""
        level = Level(self.records.take(parents))

        def inherited(binding: Binding) -> Column:
            column = binding.at(self.rows).take(parents)
            columns.check_size(column.weight())
            return column

        variables = {
            name: Binding(level.rows, lambda binding=binding: inherited(binding))  # type: ignore[misc]
            for name, binding in self.variables.items()
        }
        return Scope(level, level.rows, variables)

    def take_in(self, inner: Level, parents: Vector) -> None:
        """Make what an inner level has produced the product of this scope's rows."""
        for destination in list(inner.emitted):
            if emission := inner.take_emitted(destination):
                rows = parents if emission.rows is inner.rows else parents.take(emission.rows)
                is_whole = self.size == len(self.level.rows)
                self.level.emit(destination, rows if is_whole else self.rows[rows], emission.values)


def merged(scopes: Sequence[Scope | None]) -> Scope | None:
    """Scopes of one level, after their branches have met. It has the variables that all have."""
    present = [each for each in scopes if each]
    if len(present) < 2:
        return present[0] if present else None
    level = present[0].level
    is_there = np.zeros(len(level.rows), bool)
    for each in present:
        is_there[each.rows] = True
    rows = np.flatnonzero(is_there)

    def joined(bindings: list[Binding]) -> Binding:
        if all(binding is bindings[0] for binding in bindings):
            return bindings[0]
        pairs = list(zip(present, bindings, strict=True))
        return Binding(rows, lambda: gathered(rows, [(s, b.at(s.rows)) for s, b in pairs]))

    names = set.intersection(*(set(each.variables) for each in present))
    return Scope(level, rows, {n: joined([each.variables[n] for each in present]) for n in names})


def gathered(rows: Vector, values: Sequence[tuple[Scope, Column]]) -> Column:
    """One column for these rows, from the values that some scopes have in theirs."""
    pieces = [(positions(rows, scope.rows), column) for scope, column in values]
    return building.scattered(pieces, len(rows))
