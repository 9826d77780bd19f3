"""Overlaps calls that mostly wait for a file system, or that release the GIL.

A task does not count these threads as the job's, so they must never run the user's code.
"""

import threading
from collections import deque
from collections.abc import Callable, Iterable, Iterator, Sequence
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
        # A future costs more than a call to a local disk, so many items share one.
        size, is_ended = 1 + len(items) // 256, False

        def each_from(start: int) -> list[_Result]:
            return [action(item) for item in items[start : start + size] if not is_ended]

        return [each for some in pool.map(each_from, range(0, len(items), size)) for each in some]
    finally:
        is_ended = True
        pool.shutdown(cancel_futures=True)


def map_ahead(
    action: Callable[[_Item], _Result], items: Iterable[_Item], threads: int
) -> Iterator[_Result]:
    """The results in order, with up to `threads` of them made before they are asked for.

    Each call has a thread of its own, so an iterator that is abandoned leaves nothing to stop.
    """
    from concurrent.futures import Future

    def call(item: _Item, result: Future[_Result]) -> None:
        try:
            result.set_result(action(item))
        except BaseException as error:
            result.set_exception(error)

    results = deque[Future[_Result]]()
    for item in items:
        results.append(result := Future[_Result]())
        threading.Thread(target=call, args=(item, result), name="happy-ahead", daemon=True).start()
        if len(results) >= threads:
            yield results.popleft().result()
    while results:
        yield results.popleft().result()
