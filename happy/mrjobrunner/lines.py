"""Runs any step as mrjob does: each part of it reads encoded lines, and writes others.

This serves commands, filters and custom protocols. Lines are shuffled by the text before their
first tab, and mrjob's own code groups them by their decoded keys.
"""

import subprocess
import tempfile
from collections.abc import Iterable, Iterator
from functools import partial
from itertools import chain, repeat
from operator import itemgetter
from typing import TYPE_CHECKING, Any

from mrjob.util import shlex_split

from happy.errors import HappyError, brief
from happy.jobs.job import Records
from happy.mrjobrunner.step import Step
from happy.runtime.plan.report import note_place

if TYPE_CHECKING:
    from happy.mrjobrunner.taskio import WriteLine
    from happy.runtime.task.task import Task

_LF = 10  # Looking for a number in bytes is several times as quick as looking for bytes.
# A shell's statuses for a command that it could not start.
_NOT_STARTED = (126, 127)
_STDERR_TAIL_BYTES = 4 << 10


class LinesStep(Step):
    """A step whose mapper, combiner and reducer are each a method, a command or absent."""

    reduce: Any = None  # The reducer gets one stream of all its lines, so there is nothing to fold.

    def mapconfig(self, task: "Task") -> None:
        from happy.shuffle.local_shuffle import LocalShuffle

        attempt, sorts_values = self.attempt, self.plan.sorts_values
        if "reducer" in self.plan.description:
            self._to_next = _keyed(task.collect, sorts_values)
        else:
            self._to_next = partial(task.collect, None)
        self._from_mapper = self._to_next
        if "combiner" in self.plan.description:
            self._sorter = LocalShuffle(
                attempt.work / "combine", attempt.step.memory, attempt.pickles
            )
            collect = self._sorter.collect
            self._from_mapper = _keyed(
                (lambda key, order, line: collect((key, order), line)) if sorts_values else collect,
                sorts_values,
            )

    def map(self, records: Records, task: "Task") -> None:
        paths = self.enter_split()
        # An earlier step hands its lines over as keys.
        lines = map(itemgetter(0 if self.plan.number else 1), records)
        if paths:
            next(lines)
        self._run("mapper", lines, self._from_mapper, *paths)

    def mapclose(self) -> None:
        if "combiner" in self.plan.description:
            self._run_sorted("combiner", "combine", self._sorter.groups(), self._to_next)

    def run_reducer(self) -> None:
        from happy.runtime.task.reducetask import merged
        from happy.shuffle.groups import KeyGroups

        groups = KeyGroups(merged(self.attempt), self.attempt.pickles.loads)
        self._run_sorted("reducer", "reduce", groups, partial(self.task_io.open_output(), None))

    def _run_sorted(self, role: str, phase: str, groups: Iterable[Any], write: "WriteLine") -> None:
        key = None

        def values_by_key() -> Iterator[Any]:
            nonlocal key
            for key, values in groups:  # noqa: B007
                yield values

        try:
            self._run(role, chain.from_iterable(values_by_key()), write)
        except BaseException as error:
            # To find the end of a key's values, mrjob reads the first line of the next key.
            note_place(error, phase, "" if key is None else f"or just before key {brief(key)}")
            raise

    def _run(self, role: str, lines: Iterator[bytes], write_line: "WriteLine", *paths: str) -> None:
        part = self.plan.description.get(role)
        if not part or part["type"] == "command":
            for line in self._piped(role, part["command"], lines) if part else lines:
                write_line(line)
            return
        if "pre_filter" in part:
            lines = self._piped(role, part["pre_filter"], lines, is_filter=True)
        job = self.new_job(role, *paths)
        job._stdin = (line + b"\n" for line in lines)
        self.stdout.write_line = write_line

        def wrap_protocols(number: int, role: str) -> tuple[Any, Any]:
            read, write = job.pick_protocols(number, role)
            return (
                lambda: map(read, map(bytes.rstrip, lines, repeat(b"\r"))),
                lambda key, value: write_line(write(key, value)),
            )

        if not _overrides_reading(job):
            job._wrap_protocols = wrap_protocols
        job.execute()
        self.stdout.finish()

    def _piped(
        self, role: str, command: str, lines: Iterator[bytes], is_filter: bool = False
    ) -> Iterator[bytes]:
        """The lines that a command writes. Its input is a file, so that no pipe can block."""
        words = ["/bin/sh", "-c", command] if is_filter else shlex_split(command)
        name = f"The {role}'s {'pre-filter' if is_filter else 'command'}, {command},"
        with tempfile.TemporaryFile() as stdin, tempfile.TemporaryFile() as stderr:
            stdin.writelines(line + b"\n" for line in lines)
            stdin.seek(0)
            try:
                child = subprocess.Popen(words, stdin=stdin, stdout=subprocess.PIPE, stderr=stderr)
            except OSError as error:
                raise HappyError(f"{name} could not be started: {error.strerror}.") from None
            with child:
                yield from map(bytes.removesuffix, child.stdout or (), repeat(b"\n"))
            stderr.seek(0)
            for line in stderr:
                self.stderr.write(line)
            # As in mrjob, a filter may exit with an error, which grep does if nothing matches.
            status = child.returncode
            if status < 0 or status in _NOT_STARTED or (status and not is_filter):
                stderr.seek(max(stderr.tell() - _STDERR_TAIL_BYTES, 0))
                tail = stderr.read().decode(errors="replace")
                raise HappyError(f"{name} exited with status {status}.\n{tail}".rstrip())


def _overrides_reading(job: Any) -> bool:
    methods = job._wrap_protocols, job._read_input
    return any(method.__module__ != "mrjob.job" for method in methods)


def _keyed(collect: Any, sorts_values: bool) -> "WriteLine":
    """A function that shuffles lines, each under the text before its first tab."""

    def write(line: bytes) -> None:
        if _LF in line:
            for each in line.split(b"\n"):
                write(each)
        elif sorts_values:
            collect(line.partition(b"\t")[0], line, line)
        else:
            collect(line.partition(b"\t")[0], line)

    return write
