"""`collect`: the one place where Python code of ours runs for each pair that is shuffled.

It must check the key, take a snapshot of the value, and store both so that they can become columns.
A general function would work out how to do that anew for each pair, which makes typical jobs 15% to
50% slower. But a job's pairs nearly always have one shape, or a few (see shapes.py). So the code of
`collect` is generated, much as `dataclasses` generates an `__init__`, with a *case* for each shape
that it has met. After `collect("a", (1, 2.5))` it is in effect:

    def collect(key, value):
        if type(key) is str and type(value) is tuple and len(value) == 2:
            first, second = value
            if type(first) is int and type(second) is float:
                keys.append(key); firsts.append(first); seconds.append(second)
                if len(key) > 200: charge(len(key))
                for _ in countdown: return
                return check_batch()
        learn(key, value)

- Each *leaf* of a pair, such as a string or a number, goes into a list of its own. Leaves are
  immutable, so this is the snapshot too, and a list of one type is quick to turn into a column.
- `countdown` is an iterator, because that is quicker than counting with an integer. When it runs
  out, `check_batch` emits the lists as columns if they are full. `charge` counts long strings
  against the batch's size, and may end the countdown early.
- `learn` gets any pair that no case fits. It refuses a bad key, at the user's own line, or else
  adds a case. The function keeps its identity and gets new code, since a job may hold on to it.

With several cases, each also appends its number to `tags`, so that the pairs keep their order. With
too many, similar cases are merged, and as a last resort the values are pickled.

`collect` takes no lock. util/gates.py puts one round it when the job starts a thread. The checks
that raise `concurrent_call` are only a last guard, against threads that Python did not start.
"""

import threading
from collections.abc import Callable, Iterator
from itertools import count, repeat
from operator import is_
from typing import Any

import numpy as np

from happy.columns import lossless
from happy.columns.arrays import Array
from happy.columns.lossless.snapshots import Snapshots
from happy.columns.lossless.unions import UnionBranch
from happy.shuffle.collect import shapes
from happy.shuffle.collect.shapes import Constant, Opaque, Scalar, Shape
from happy.shuffle.keys import KeySnapshots
from happy.util.codegen import CaseCode, GeneratedCollect, concurrent_call
from happy.util.pickling import Pickles

# A shape for each of `collect`'s parameters.
Signature = list[Shape]

_MOST_BATCH_BYTES = 1 << 20  # This much fits in the processor's cache.
_BYTES_PER_OBJECT = 40
# A pair with more bytes of text than this is charged by its size. Others are only counted.
_LONG_BYTES = 200
# The first batch is tiny, since nothing is known about the size of a pair yet.
_FIRST_BATCH_ROWS, _BATCH_GROWTH = 4, 16
# This is a prime, so that a pattern in the pairs can't hide from the checks.
_ROWS_BETWEEN_CHECKS = 251
_FEWEST_REPEATS_FOR_CONSTANT = 64
# A constant takes no room here, but each distinct key will get a copy of it.
_LARGEST_CONSTANT_BYTES = 100
_MOST_CASES = 6
_BATCHES_BEFORE_RELEARNING = 64


class _Case:
    """One branch of `collect`, with the pairs of the current batch that took it."""

    def __init__(self, signature: Signature, parameters: list[str], number: int) -> None:
        self.signature = signature
        self.code = CaseCode(f"case{number}")
        for shape, parameter in zip(signature, parameters, strict=True):
            shape.generate(self.code, parameter)
        self.kinds = [shape.kind for shape in signature]
        self.is_opaque = any(isinstance(shape, Opaque) for shape in signature)

    def __len__(self) -> int:
        return len(self.code.leaf_lists[0])

    def ending(self, tag: int | None) -> list[str]:
        ending = [] if tag is None else [f"tags.append({tag})"]
        if size := " + ".join(self.code.sizes):
            ending.append(f"if {size} > {_LONG_BYTES}: charge({size})")
        return ending

    def with_constant_value(self) -> Signature | None:
        """A quicker signature, if there are many pairs and all have one object as their value."""
        values = self.code.leaf_lists[-1]
        if type(self.signature[-1]) is not Scalar or len(values) < _FEWEST_REPEATS_FOR_CONSTANT:
            return None
        if is_repeatable(values[0]) and all(map(is_, values, repeat(values[0]))):
            return [*self.signature[:-1], Constant(values[0])]
        return None

    def take(self, rows: int, signature: Signature) -> list[Array]:
        """Remove the first `rows` pairs, and return a column for each shape in `signature`."""
        taken = [leaves[:rows] for leaves in self.code.leaf_lists]
        for leaves in self.code.leaf_lists:
            del leaves[:rows]
        if len(taken[-1]) < rows:
            raise concurrent_call()
        leaf_lists = iter(taken)
        return [shape.column(leaf_lists) for shape in signature]


class PairBuffer:
    """A buffer that takes pairs in `collect`, and hands them to `emit` as two columns.

    Call `flush` at the end. If the column of values has only one row, that is the value of every
    key. With `any_keys`, keys are not checked, and are stored as values are. If `ordered`,
    `collect` takes a key, an order and a value, and the keys are emitted as (key, order).
    """

    def __init__(
        self,
        emit: Callable[[Array, Array], None],
        memory: int,
        pickles: Pickles,
        any_keys: bool = False,
        ordered: bool = False,
    ) -> None:
        self._emit_columns = emit
        self._lock = threading.RLock()
        for_values, for_keys = Snapshots(pickles), KeySnapshots(pickles)
        self._parameters = ["key", "value"]
        self._picklers = [for_values if any_keys else for_keys, for_values]
        if ordered:
            self._parameters.insert(1, "order")
            self._picklers.insert(1, for_keys)
        self._batch_bytes = self._bytes_left = min(memory // 16, _MOST_BATCH_BYTES)
        self._batch_rows = self._rows_left = _FIRST_BATCH_ROWS
        self._batches_emitted = 0
        self._case_numbers = count()
        self._cases: list[_Case] = []
        self._tags: list[int] = []  # The index in `_cases` of each pair, if there are several.
        self._globals: dict[str, Any] = {
            "tags": self._tags,
            "countdown": self._next_countdown(),
            "charge": self._charge,
            "check_batch": self._check_batch,
            "learn": self._learn,
        }
        missed = [f"learn({', '.join(self._parameters)})"]
        self._generated = GeneratedCollect(self._parameters, self._globals, missed)
        self.collect, self._sticky_error = self._generated.collect, self._generated.sticky_error

    @property
    def compilations(self) -> int:
        return self._generated.compilations

    def collect_columns(self, keys: Array, values: Array) -> None:
        """Emit pairs that are columns already, after those that were collected before them."""
        self._end_batch()
        with self._lock, self._sticky_error:
            self._emit_columns(keys, values)

    def flush(self) -> None:
        self._end_batch()

    def waiting(self) -> int:
        """How many pairs have been collected but not yet emitted."""
        return sum(map(len, self._cases))

    def _new_case(self, signature: Signature) -> _Case:
        return _Case(signature, self._parameters, next(self._case_numbers))

    def _set_cases(self, cases: list[_Case]) -> None:
        """Give `collect` the code for these cases. Any case that is dropped must be empty."""
        old, self._cases = self._cases, cases
        # The newest case is tried first, since it may cover older ones. Opaque cases are tried
        # last, since they would catch pairs that have a quicker case.
        tried = sorted(enumerate(cases), key=lambda each: (each[1].is_opaque, -each[0]))
        needs_tags = len(cases) > 1
        self._generated.set_cases(
            [(case.code, case.ending(tag if needs_tags else None)) for tag, case in tried]
        )
        if any(map(len, set(old) - set(cases))):
            raise concurrent_call()

    def _learn(self, *arguments: Any) -> None:
        signature = list(map(shapes.of, arguments, self._picklers))
        with self._lock, self._sticky_error:
            if len(self._cases) < _MOST_CASES:
                if len(self._cases) == 1:  # Its pairs needed no tags until now.
                    self._tags += [0] * len(self._cases[0])
                self._set_cases([*self._cases, self._new_case(signature)])
            else:
                signatures = [*(case.signature for case in self._cases), signature]
                self._end_batch()
                self._set_cases(list(map(self._new_case, self._merged(signatures))))
        self.collect(*arguments)

    def _merged(self, signatures: list[Signature]) -> list[Signature]:
        """Fewer signatures for the same pairs: similar ones are merged or, if none are, all."""
        kept: list[Signature] = []
        for signature in signatures:
            for index, other in enumerate(kept):
                if both := shapes.widened_each(other, signature):
                    kept[index] = both
                    break
            else:
                kept.append(signature)
        if len(kept) < len(signatures):
            return kept
        shapes_by_parameter = zip(*signatures, strict=True)
        return [list(map(shapes.covering, shapes_by_parameter, self._picklers))]

    def _charge(self, size: int) -> None:
        self._bytes_left -= size
        if self._bytes_left < 0:
            self._globals["countdown"] = ()

    def _next_countdown(self) -> Iterator[None]:
        rows = min(self._rows_left, _ROWS_BETWEEN_CHECKS)
        self._rows_left -= rows
        return repeat(None, rows - 1)

    def _check_batch(self) -> None:
        """End the batch if it is full, or else start the next countdown."""
        # Integers may be huge too. Sizing each would be slow, so the latest stands for the rest.
        for case in self._cases:
            for leaves in case.code.leaf_lists:
                if leaves and type(leaves[-1]) is int and leaves[-1].bit_length() > 8 * _LONG_BYTES:
                    self._bytes_left -= leaves[-1].__sizeof__() * _ROWS_BETWEEN_CHECKS
        if self._rows_left and self._bytes_left >= 0:
            self._globals["countdown"] = self._next_countdown()
        else:
            self._end_batch()

    def _end_batch(self) -> None:
        with self._lock, self._sticky_error:
            used = [case for case in self._cases if len(case)]
            if not used:
                return
            rows = sum(map(len, used))
            objects = sum(len(case) * len(case.code.leaf_lists) for case in used)
            columns = self._take_mixed() if len(used) > 1 else self._take_alike(used[0], rows)
            size = sum(column.nbytes for column in columns) + objects * _BYTES_PER_OBJECT
            *keys, values = columns
            self._emit_columns(lossless.struct(keys) if len(keys) > 1 else keys[0], values)

            # A few odd pairs may be all that made a case opaque, so start afresh now and then.
            self._batches_emitted += 1
            may_relearn = self._batches_emitted % _BATCHES_BEFORE_RELEARNING == 0
            if may_relearn and any(case.is_opaque for case in used):
                self._set_cases([])

            rows_that_fit = self._batch_bytes * rows // size
            self._batch_rows = max(1, min(_BATCH_GROWTH * self._batch_rows, rows_that_fit))
            self._rows_left, self._bytes_left = self._batch_rows, self._batch_bytes
            self._globals["countdown"] = self._next_countdown()

    def _take_alike(self, case: _Case, rows: int) -> list[Array]:
        """The columns of a batch that used one case. Later pairs will probably need no other."""
        constant = case.with_constant_value()
        columns = case.take(rows, constant or case.signature)
        self._tags.clear()
        if constant:
            self._set_cases([self._new_case(constant)])
        elif len(self._cases) > 1:
            self._set_cases([case])
        return columns

    def _take_mixed(self) -> list[Array]:
        """The columns of a batch that used several cases."""
        tags = np.frombuffer(bytes(self._tags), np.uint8)
        self._tags.clear()
        commonest = max(self._cases, key=len)
        branches = []
        for tag, case in enumerate(self._cases):
            rows = np.flatnonzero(tags == tag)
            if len(rows) != len(case):
                raise concurrent_call()
            if len(rows):
                *keys, values = case.take(len(rows), case.signature)
                values = lossless.spread(values, len(rows))
                branches.append([UnionBranch(column, rows) for column in (*keys, values)])
        if commonest.is_opaque:
            # Most values are being pickled, so pickle the few regular ones of the same type too,
            # and avoid a union column.
            kept = [c for c in self._cases if c is commonest or c.kinds != commonest.kinds]
            if kept != self._cases:
                self._set_cases(kept)
        return list(map(lossless.interleave, zip(*branches, strict=True)))


def is_repeatable(value: object) -> bool:
    """Whether a column of this one value may stand for it under any number of keys."""
    is_small_scalar = (
        type(value) in shapes.SCALARS and value.__sizeof__() <= _LARGEST_CONSTANT_BYTES
    )
    return is_small_scalar and type(value) is not bytes
