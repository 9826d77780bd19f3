"""`JoinJob`: pairs up the records of two inputs that have equal keys, as an SQL join does.

Both sides are shuffled under the join key, with the side as their order within it.
"""

from collections.abc import Iterable, Iterator
from copy import copy
from typing import Annotated, Any

from happy.errors import ParameterError, brief
from happy.jobs import methods, parameters
from happy.jobs.endpoints import Input
from happy.jobs.job import HappyJob
from happy.jobs.kind import JobKind
from happy.jobs.parameters import Parameter, Settings
from happy.log import log
from happy.shuffle.layout import LEFT, RIGHT, Ordering
from happy.util import context

_SIDES = {"left": LEFT, "right": RIGHT}
_HOW = parameters.one_of("how", "inner", "left", "right", "full")
_MISSING = (None,)
_IMMUTABLE = frozenset({str, int, float, tuple, bytes, type(None)})


class _JoinKind(JobKind):
    def inputs(self, job: Any, settings: Settings) -> Any:
        if settings["inputpaths"] is not None:
            raise ParameterError(f"{type(job).__name__} takes left and right, not inputpaths.")
        for side in _SIDES:
            if settings[side] is None or settings[side] in ([], ()):
                raise parameters.missing(job, side, "a path, a glob, a job or a list of them")
        return [Input(settings[side], name=side) for side in _SIDES]

    def ordering(self, settings: Settings) -> Ordering:
        return Ordering(settings["reversekeys"], secondary=True, sided=True)

    def check_methods(self, job: Any, settings: Settings) -> None:
        methods.check_shuffling_kind(job, settings, "JoinJob", "leftkey, rightkey and joined")
        for side in _SIDES:
            methods.check_signature(job, f"{side}key", "key", "value")
        methods.check_signature(job, "joined", "key", "left", "right", "task")


class JoinJob(HappyJob):
    """A job that joins two inputs by key.

    Set `left`, `right` and `how`, and override any of `leftkey`, `rightkey` and `joined`.
    A key's values need not fit in memory, on either side.
    """

    __happy_kind__ = _JoinKind()

    left: Annotated[Any, Parameter(None, parameters.anything)]
    right: Annotated[Any, Parameter(None, parameters.anything)]
    how: Annotated[str, Parameter("inner", _HOW)]

    def leftkey(self, key: Any, value: Any) -> Any:
        """The join key of a left record. `None`, or a tuple that holds it, matches nothing."""
        return key

    def rightkey(self, key: Any, value: Any) -> Any:
        """The join key of a right record."""
        return key

    def joined(self, key: Any, left: Any, right: Any, task: Any) -> Any:
        """Emit what one pair of matching values should give. A missing side is `None`."""
        task.collect(key, (left, right))

    def map(self, records: Iterator[tuple[Any, Any]], task: Any) -> None:
        name = task.getInputName()
        side, key_of, shuffle = _SIDES[name], getattr(self, f"{name}key"), task.collect
        kept = _keeps(self, name)
        if getattr(key_of, "__func__", None) is getattr(JoinJob, f"{name}key"):
            key_of = None
            if first := next(records, None):
                _warn_if_keyless(first[0], name, task.getInputPath())
                if first[0] is not None or kept:
                    shuffle(first[0], side, first[1])
        for key, value in records:
            if key_of:
                key = key_of(key, value)
            if key is not None or kept:
                shuffle(key, side, value)

    @property
    def reduce(self) -> Any:
        from happy.runtime.task.calling import collect_returned

        joined, keeps_left, keeps_right = self.joined, _keeps(self, "left"), _keeps(self, "right")

        examples: dict[str, Any] = {}
        if (attempt := context.job) is not None:
            attempt.closing.callback(_report_examples, examples, attempt.report.join_keys)

        def reduce(key: Any, sides: tuple[Iterable[Any], Iterable[Any]], task: Any) -> None:
            lefts, rights = sides
            if not lefts:
                lefts, examples["right"] = _MISSING if keeps_right else (), key
            elif not rights:
                rights, examples["left"] = _MISSING if keeps_left else (), key
            elif key is None or (type(key) is tuple and _holds_none(key)):
                reduce(key, (lefts, ()), task)
                return reduce(key, ((), rights), task)
            else:
                examples["both"] = key
            for left in lefts:
                for right in rights:
                    # Each match gets its own copy of a row, which `joined` may well add to.
                    returned = joined(
                        key,
                        left if type(left) in _IMMUTABLE else copy(left),
                        right if type(right) in _IMMUTABLE else copy(right),
                        task,
                    )
                    if returned is not None:
                        collect_returned(returned, "joined", task)

        return reduce


def _keeps(job: JoinJob, side: str) -> bool:
    """Whether the side's records are wanted also where they have no match."""
    return _HOW(job.how) in (side, "full")


def _report_examples(examples: dict[str, Any], reported: dict[str, str]) -> None:
    reported.update(
        {side: f"{brief(key)} ({type(key).__name__})" for side, key in examples.items()}
    )


def _holds_none(key: tuple[Any, ...]) -> bool:
    return None in key or (
        tuple in map(type, key) and any(type(item) is tuple and _holds_none(item) for item in key)
    )


def _warn_if_keyless(key: Any, side: str, path: str) -> None:
    if key is None:
        log.warning(
            "Records of %s have the key None, which matches nothing. Define %skey().", path, side
        )
