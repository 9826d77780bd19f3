"""`happy.read`, which takes a path or a job."""

import shutil
import tempfile
import weakref
from collections.abc import Generator, Iterator
from contextlib import ExitStack
from functools import partial
from typing import TYPE_CHECKING, Any, BinaryIO, cast, overload

from happy.dfs.access import Path
from happy.dfs.pairs import Pairs, read_pairs
from happy.errors import ParameterError
from happy.formats.reading import InputFile
from happy.formats.writing import WriteSettings
from happy.storage import Location
from happy.util.pickling import Pickles

if TYPE_CHECKING:
    from happy.jobs.job import HappyJob


@overload
def read(path: Path, format: str = "auto", **options: Any) -> Pairs: ...
@overload
def read(path: "HappyJob", *, engine: object = None, scratch: Path | None = None) -> Pairs: ...
def read(path: Any, format: str = "auto", **options: Any) -> Pairs:
    """The pairs of a file, folder or glob, or of a job, which is run at once.

    A batch is in memory at a time. A path takes the options of `happy.dfs.read_pairs`.
    """
    if not hasattr(path, "__happy_kind__"):
        return read_pairs(path, format, **options)
    if isinstance(path, type):
        raise ParameterError(f"happy.read got the class {path.__name__}. Give an instance of it.")
    if format != "auto" or options.keys() - {"engine", "scratch"}:
        raise ParameterError("With a job, the only options of happy.read are engine and scratch.")
    from happy.jobs.job import run_job

    with ExitStack() as on_failure:
        # The file has no name, so nothing is left behind however the client ends.
        kept = _KeptPairs(cast(BinaryIO, on_failure.enter_context(tempfile.TemporaryFile())))
        run_job(path, options.get("engine"), kept.receive, scratch=options.get("scratch"))
        weakref.finalize(kept, on_failure.pop_all().close)
    return kept.pairs()


class _KeptPairs:
    """A copy of the pairs that a job has handed over, which outlasts the run's scratch."""

    def __init__(self, stream: BinaryIO) -> None:
        self._stream = stream

    def receive(self, files: list[InputFile], pickles: Pickles, rows: WriteSettings) -> None:
        self._pickles, self._rows = pickles, rows
        for file in files:
            with file.open() as source:
                shutil.copyfileobj(source, self._stream, 1 << 20)

    def pairs(self) -> Pairs:
        from happy.dfs import tables

        batches = self._batches()
        return Pairs.of(batches, partial(tables.of_pairs, batches, self._rows))

    def _batches(self) -> Generator[Iterator[tuple[Any, Any]], None, None]:
        from happy.runtime.task import handover

        with self._stream as stream:
            size = stream.tell()
            stream.seek(0)
            while stream.tell() < size:
                batch = handover.next_batch(stream, Location(tempfile.gettempdir()), self._pickles)
                yield zip(batch.keys, batch.values, strict=True)
