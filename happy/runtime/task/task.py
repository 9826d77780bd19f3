"""`happy.Task`, the `task` that a job's methods are given."""

from collections.abc import Callable, Iterable, Iterator
from random import Random
from typing import TYPE_CHECKING, Any, Protocol, TypeVar, overload

from happy.errors import DataError, ParameterError, brief
from happy.formats.reading import InputFile
from happy.runtime.task import ending
from happy.runtime.task.folders import FolderOutput
from happy.runtime.task.task_io import TaskIO
from happy.runtime.task.threaded import Place, Places, results_in_order

if TYPE_CHECKING:
    from happy.shuffle.collect.shuffle_buffer import ShuffleBuffer

_Item = TypeVar("_Item")
_Result = TypeVar("_Result")


class _Collect(Protocol):
    @overload
    def __call__(self, key: Any, value: Any) -> None: ...
    @overload
    def __call__(self, key: Any, order: Any, value: Any) -> None: ...


class _Count(Protocol):
    def __call__(self, name: str, amount: float = 1) -> None: ...


def no_place() -> str:
    """The place of a task that is at no record or key."""
    return ""


class Task:
    """What a job's methods use to emit pairs, count, and learn about their input."""

    # These are attributes and not methods, so that a call goes straight to the function.
    collect: _Collect
    count: _Count
    random: Random

    def __init__(
        self,
        task_io: TaskIO,
        collect: Callable[..., None],
        shuffle: "ShuffleBuffer | None" = None,
        takes_order: bool = False,
    ) -> None:
        self.collect = collect
        self.count = task_io.attempt.count
        self.random = task_io.attempt.random
        self._attempt = task_io.attempt
        self._gate = task_io.attempt.guard(collect)
        self._task_io = task_io
        self._shuffle = shuffle
        self._takes_order = takes_order
        self._file: InputFile | None = None
        self._place: Callable[[], str] = no_place
        self._places = Places(lambda: Place(self.getInputPath(), self._place()))

    def collectbatch(self, keys: Any, values: Any) -> None:
        """Collect arrays or lists of equal length. `values` may be one scalar."""
        from happy.runtime.task import batches

        if self._takes_order:
            raise DataError("collectbatch() takes no order. Call collect(key, order, value).")
        self._attempt.progress()
        with self._gate.lock:
            # Once the gate has closed, only `collect` knows to refuse.
            shuffle = self._shuffle if self._gate.is_open else None
            write = self._write_columns if hasattr(self.collect, "prepare_columns") else None
            batches.collect_all(keys, values, self.collect, shuffle, write)

    def _write_columns(self, keys: Any, values: Any) -> bool:
        """Write Arrow arrays to the output as `collect` would their items: all, or else none."""
        from happy.formats.arrowrows import REFUSALS

        prepare = getattr(self.collect, "prepare_columns", None)
        with self._gate.lock:
            if not (prepare and self._gate.is_open) or self._takes_order:
                return False
            if len(keys):
                try:
                    store = prepare(keys, values)
                except REFUSALS:
                    return False
                self._attempt.progress()
                store()
        return True

    def threaded(
        self, function: Callable[[_Item], _Result], items: Iterable[_Item], threads: int = 16
    ) -> Iterator[_Result]:
        """Yield `function(item)` for each item, in order, reading at most `threads` items ahead."""
        if type(threads) is not int or threads < 1:
            raise ParameterError(f"threads must be an int from 1 up, not {brief(threads)}.")
        if not callable(function):
            raise ParameterError(f"threaded() takes a function first, not {brief(function)}.")
        return results_in_order(function, items, threads, self._places, self._attempt.progress)

    def _finish(self) -> None:
        """Wait for the job's threads, after which nothing more may be collected."""
        ending.finish()
        self._gate.close("The task has ended, so it can't collect any more.")

    def getInputPath(self) -> str | None:
        """The file that `map` is reading."""
        return self._file.path if self._file else None

    def getInputName(self) -> str | None:
        """The name of the `happy.Input` that `map` is reading."""
        return self._file.input_name if self._file else None

    def getInputPartition(self) -> dict[str, Any]:
        """The values of the `name=value` folders of the file that `map` is reading."""
        return {cell.name: cell.value for cell in self._file.partition} if self._file else {}

    def progress(self) -> None:
        """Say, during a long wait, that the task has not hung."""
        self._attempt.progress()

    def setStatus(self, text: str) -> None:
        """Show a few words beside the job's progress."""
        self._attempt.status = str(text)
        self._attempt.progress()

    def output(self, folder: str) -> FolderOutput:
        """A collector for the side output of this name, or else for `outputpath/folder/`."""
        return self._task_io.folders.get(folder)

    def reject(self, record: object, reason: object = "rejected by the job") -> None:
        """Set a bad record aside. More than `maxbadrecords` of them fail the job."""
        self._task_io.reject(record, str(reason), *self._places.current())
