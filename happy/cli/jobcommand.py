"""`Job.main()`: makes a job from its command line, runs it, and may print its output."""

import copy
import errno
import os
import shutil
import sys
import tempfile
from collections.abc import Iterator
from contextlib import ExitStack, contextmanager, redirect_stdout
from pathlib import Path
from typing import Any

from happy.cli import arguments, ending, status
from happy.cli.redirection import Redirection, assign
from happy.errors import HappyError, ParameterError, file_error
from happy.formats import auto
from happy.jobs import parameters
from happy.jobs.endpoints import Output
from happy.jobs.job import HappyJob
from happy.runtime.client.results import Results
from happy.state import annotations
from happy.util import context, signals

_STANDARD_STREAM = "-"


def main(job_class: type[HappyJob], words: list[str], preset: dict[str, Any]) -> Results:
    if context.job is not None or not context.is_client:
        raise HappyError("A task can't run a job. Is main() missing a main guard?")
    try:
        with signals.unwinding(), ExitStack() as cleanup:
            name = arguments.status_file(job_class, words)
            if name is not None and {"-h", "--help"}.isdisjoint(words):
                cleanup.enter_context(status.written(name))
            given = arguments.parse(job_class, words, preset)
            return _run(_made(job_class, preset | given.options), given, _Spool(cleanup))
    except (Exception, KeyboardInterrupt) as error:
        print(ending.message(error), file=sys.stderr)
        raise SystemExit(ending.exit_status(error)) from error


class _Spool:
    """A private folder for stdin and stdout, since tasks need files. It is made at first use."""

    def __init__(self, cleanup: ExitStack) -> None:
        self._cleanup = cleanup
        self._stdin = ""

    def new_path(self, name: str) -> Path:
        return Path(self._cleanup.enter_context(tempfile.TemporaryDirectory(prefix="happy-")), name)

    def file_for(self, path: str, suffix: str) -> str:
        """The path itself, or for stdin a copy, whose `suffix` may choose its format."""
        if path != _STANDARD_STREAM:
            return path
        if not self._stdin:
            if sys.stdin is None:
                raise file_error(errno.EBADF, path, "An input is -, but stdin is closed.")
            with open(file := self.new_path(f"stdin{suffix}"), "wb") as stream:
                shutil.copyfileobj(sys.stdin.buffer, stream)
            self._stdin = f"file://{file}"
        return self._stdin


def _made(job_class: type[HappyJob], values: dict[str, Any]) -> HappyJob:
    """A job with these attributes. Its constructor sees them, whether or not it takes them."""
    signature = annotations.signature(job_class)
    takes_any = any(each.kind is each.VAR_KEYWORD for each in signature.parameters.values())
    keywords = {name: v for name, v in values.items() if takes_any or name in signature.parameters}
    try:
        signature.bind(**keywords)
    except TypeError as error:
        raise ParameterError(
            f"main() can't make a {job_class.__name__}: {error}. Annotate it as an option of the "
            "class, or pass it to main()."
        ) from None
    job = job_class.__new__(job_class)
    others = {name: value for name, value in values.items() if name not in keywords}
    vars(job).update(others)
    job_class.__init__(job, **keywords)
    vars(job).update(others)
    return job


def _run(job: HappyJob, given: arguments.Arguments, spool: _Spool) -> Results:
    for name, value in given.parameters.items():
        if isinstance(value, dict):
            value = getattr(job, name) | value
        elif isinstance(value, list):
            value = [*parameters.list_of(parameters.anything)(getattr(job, name)), *value]
        assign(job, name, value)
    redirection = Redirection(given.parameters, spool.file_for)
    for name, paths in given.paths.items():
        if (inputs := redirection.apply(getattr(job, name), paths)) is not None:
            assign(job, name, inputs)
        elif name in arguments.SIDES or len(given.paths) == 1:
            wanted = f"--{name}" if name in arguments.SIDES else "an INPUT"
            raise ParameterError(f"{type(job).__name__} needs {wanted}: a path, or - for stdin.")

    is_printed = given.output == _STANDARD_STREAM or (given.output, job.outputpath) == (None, None)
    path = f"file://{spool.new_path('stdout')}" if is_printed else given.output
    assign(job, "outputpath", _output(job, path, "outputformat" in given.parameters))
    with _stdout_to_stderr() if is_printed else ExitStack():
        # A job's own `run` need not take an engine.
        results = job.run(**given.for_run)
    if is_printed:
        from happy.cli import cat

        if cat.main([str(path)]):
            raise HappyError("The job succeeded, but its output could not be printed.")
    return results


def _output(job: HappyJob, path: str | None, has_format_flag: bool) -> Any:
    """The job's `outputpath`, with any `path` in the place of its own."""
    current = job.outputpath
    if not isinstance(current, Output):
        return current if path is None else path
    if path is None and not has_format_flag:
        return current
    entry = copy.copy(current)
    entry.path = current.path if path is None else path
    if has_format_flag:
        entry.format = None
    elif not entry.format and "outputformat" not in parameters.own_attributes(job):
        named = (auto.for_output(os.fspath(each).rstrip("/")) for each in (entry, current))
        entry.format = next(filter(None, named), None)
    return entry


@contextmanager
def _stdout_to_stderr() -> Iterator[None]:
    """Keep stdout for the output, even from a task that runs in the client and its children."""
    sys.stdout.flush()
    kept = os.dup(1)
    try:
        os.dup2(2, 1)
        with redirect_stdout(sys.stderr):
            yield
    finally:
        sys.stdout.flush()
        os.dup2(kept, 1)
        os.close(kept)
