"""Calls a job's methods, collects what they yield, and notes where any error arose."""

import inspect
from collections.abc import Callable, Iterable, Iterator
from types import GeneratorType, TracebackType
from typing import Any

from happy.errors import DataError, brief
from happy.runtime.plan.report import note_place
from happy.runtime.task.task import Task, no_place
from happy.state import annotations

_NO_KEY: Any = object()
_SEQUENCES = (tuple, list)


def call_hook(job: Any, name: str, task: Task | None) -> None:
    """Call a config or close hook, if the job has it, with `task` if it asks for one."""
    if (hook := getattr(job, name, None)) is None:
        return
    try:
        parameters = annotations.signature(hook).parameters
        returned = hook(task=task) if task and "task" in parameters else hook()
        if returned is not None:
            collect_returned(returned, name, task)
    except BaseException as error:
        note_place(error, name, str(task._places.current()) if task else "")
        raise


def call_for_groups(
    method: Callable[..., Any],
    phase: str,
    groups: Iterable[tuple[Any, Any]],
    task: Task,
    current: Callable[[Callable[[], Any]], None] | None = None,
) -> None:
    """Call `reduce` or `combine` for each group. `current` is told how to find the key in hand."""
    key = _NO_KEY

    def place() -> str:
        return "" if key is _NO_KEY else f"key {brief(key)}"

    task._place = place
    if current:
        current(lambda: key)
    name = getattr(method, "__name__", phase)
    try:
        for key, values in groups:
            if (returned := method(key, values, task)) is None:
                continue
            if type(returned) is not GeneratorType:
                collect_returned(returned, name, task)
                continue
            # Most keys yield one pair, for which a call of `collect_returned` would cost too much.
            try:
                for item in returned:
                    if type(item) is not tuple or len(item) != 2:
                        item = _checked(item, name, task)
                    new_key, value = item
                    task.collect(new_key, value)
            except DataError as error:
                _raise_at_yield(returned, error)
    except BaseException as error:
        note_place(error, phase, str(task._places.current()))
        raise
    task._place = no_place


def collect_returned(returned: Any, method: str, task: Task | None) -> None:
    """Collect what a method yields. Any other result is refused, since it may hold pairs."""
    if task is None:
        raise DataError(f"{method}() can't collect, but it returned {brief(returned)}.")
    if type(returned) is not GeneratorType and (
        not isinstance(returned, Iterable) or isinstance(returned, tuple | str | bytes | dict)
    ):
        raise DataError(
            f"{method}() returned {brief(returned)}. Call task.collect(key, value), or yield pairs."
        )
    items: Iterator[Any] = iter(returned)
    collect, gate, size = task.collect, task._gate, 2 + task._takes_order
    # A generated `collect` has a loop of its own, which takes all the items that it can.
    loop = getattr(collect, "collect_from", None) if collect is gate.function else None
    try:
        for item in items:
            while type(item) is tuple and len(item) == size:
                if size == 2:
                    collect(item[0], item[1])  # This is quicker than a call with a star.
                else:
                    collect(*item)
                if not (loop and gate.is_bare):
                    break
                if not (stopped_at := loop(items)):
                    return
                [item] = stopped_at
            else:
                collect(*_checked(item, method, task))
    except DataError as error:
        _raise_at_yield(items, error)


def _checked(item: Any, method: str, task: Task) -> Any:
    if not isinstance(item, _SEQUENCES) or len(item) != 2 + task._takes_order:
        wanted = "(key, order, value) triple" if task._takes_order else "(key, value) pair"
        raise DataError(f"{method}() yielded {brief(item)}, which is not a {wanted}.")
    return item


def _raise_at_yield(items: Iterator[Any], error: DataError) -> None:
    """Raise with the `yield` in the traceback, but not in the generator, which might catch it."""
    if inspect.isgenerator(items) and (frame := items.gi_frame):
        error = error.with_traceback(TracebackType(None, frame, frame.f_lasti, frame.f_lineno))
    raise error
