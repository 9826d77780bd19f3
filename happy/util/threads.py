"""Overlaps calls that mostly wait for a file system."""

from collections.abc import Callable, Sequence
from typing import TypeVar

_Item = TypeVar("_Item")
_Result = TypeVar("_Result")
_THREADS = 8


def each_in_threads(action: Callable[[_Item], _Result], items: Sequence[_Item]) -> list[_Result]:
    """The results in order. After an error or an interrupt, no further call is started."""
    if len(items) <= 2:
        return list(map(action, items))
    from concurrent.futures import ThreadPoolExecutor

    pool = ThreadPoolExecutor(_THREADS)
    try:
        # A future costs more than a call to a local disk, so many items share one.
        size, is_ended = 1 + len(items) // 256, False

        def each_from(start: int) -> list[_Result]:
            return [action(item) for item in items[start : start + size] if not is_ended]

        return [each for some in pool.map(each_from, range(0, len(items), size)) for each in some]
    finally:
        is_ended = True
        pool.shutdown(cancel_futures=True)
