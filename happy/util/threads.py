"""Overlaps calls that mostly wait for a file system."""

from collections.abc import Callable, Sequence
from typing import TypeVar

_Item = TypeVar("_Item")
_Result = TypeVar("_Result")
_THREADS = 8


def each_in_threads(
    action: Callable[[_Item], _Result], items: Sequence[_Item], threads: int = _THREADS
) -> list[_Result]:
    """The results in order. After an error or an interrupt, no further call is started."""
    if len(items) <= 2:
        return list(map(action, items))
    from concurrent.futures import ThreadPoolExecutor

    pool = ThreadPoolExecutor(threads)
    try:
        return list(pool.map(action, items))
    finally:
        pool.shutdown(cancel_futures=True)
