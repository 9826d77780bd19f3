"""One step of an mrjob job as a Happy job, and what its tasks find around them."""

import inspect
import io
import os
import sys
from collections.abc import Callable
from contextlib import nullcontext, redirect_stderr, redirect_stdout
from dataclasses import dataclass
from typing import TYPE_CHECKING, Any

from mrjob.compat import translate_jobconf_for_all_versions
from mrjob.job import MRJob
from mrjob.parse import parse_mr_job_stderr

from happy.hadoop.properties import hadoop_path
from happy.jobs.job import HappyJob
from happy.jobs.kind import JobKind
from happy.jobs.parameters import Settings
from happy.mrjobrunner import TASK_MODULES, sharing
from happy.mrjobrunner.protocols import TextForm
from happy.shuffle.layout import Ordering

if TYPE_CHECKING:
    from happy.mrjobrunner.taskio import WriteLine
    from happy.runtime.task.attempt import Attempt

# It joins a counter's group to its name. mrjob allows a comma in neither.
COUNTER_SEPARATOR = ", "
_STDERR = 2


@dataclass(frozen=True)
class Plan:
    """What a step's tasks need to know. `description` is mrjob's own, of the step."""

    job_class: Any
    protocols: dict[str, type]  # the class's built-in ones, as the client has them
    arguments: list[str]  # those that are passed through
    number: int
    description: dict[str, Any]
    variables: dict[str, str]
    sorts_values: bool
    is_inline: bool  # whether the script expects mrjob's inline runner
    seeded_generators: list[str]  # which that runner would share between tasks
    text_form: TextForm | None  # without one, lines are read as bytes
    takes_pairs: bool
    gives_pairs: bool


class _StepKind(JobKind):
    modules = TASK_MODULES

    def check(self, job: Any, settings: Settings, choice: Any) -> Settings:
        # As in mrjob, the output's name chooses neither format nor codec.
        unset = settings["unset"] - {"outputformat", "compressoutput"}
        return super().check(job, settings, choice) | {
            "unset": unset,
            "details": job.plan.sorts_values,
        }

    def check_methods(self, job: Any, settings: Settings) -> None:
        """mrjob has checked the steps."""

    def ordering(self, settings: Settings) -> Ordering:
        return Ordering(secondary=settings["details"] and settings["reducetasks"] != 0)

    def run_task(self, job: Any, attempt: "Attempt") -> None:
        job.run_task(attempt)


class Step(HappyJob):
    """The base of the two ways to run a step."""

    __happy_kind__ = _StepKind()

    def __init__(self, plan: Plan, **parameters: Any) -> None:
        super().__init__(**parameters)
        self.plan = plan

    def run_task(self, attempt: "Attempt") -> None:
        from happy.mrjobrunner.taskio import LineIO

        self.attempt, self._splits = attempt, iter(attempt.task.splits)
        self._log = sys.stderr
        self.stdout, self.stderr = LineStream(self._report), LineStream(self._report)
        self._set_variables()
        sys.path.insert(0, os.getcwd())  # for modules among the job's files
        self.task_io = LineIO(attempt, self.plan.text_form, self.plan.gives_pairs)
        plan = self.plan
        # mrjob chooses its JSON by what is installed, and nodes must not encode keys differently.
        for name, kind in plan.protocols.items():
            setattr(plan.job_class, name, kind)
        unchanged = sharing.unchanged(plan.job_class, plan.seeded_generators)
        watching = unchanged if plan.is_inline else nullcontext()
        try:
            with watching, redirect_stdout(self.stdout), redirect_stderr(self.stderr):
                if attempt.task.phase == "map":
                    self.run_mapper()
                else:
                    self.run_reducer()
        finally:
            self.stderr.finish()

    def run_mapper(self) -> None:
        from happy.runtime.task import maptask

        maptask.run(self, self.attempt, self.task_io)

    def run_reducer(self) -> None:
        raise NotImplementedError

    def new_job(self, role: str, *paths: str) -> Any:
        """An instance of the script's class, as mrjob makes for a mapper, combiner or reducer."""
        plan = self.plan
        arguments = [f"--step-num={plan.number}", f"--{role}", *plan.arguments, *paths]
        if inspect.signature(plan.job_class).parameters:
            job = plan.job_class(arguments)
        else:
            sys.argv[1:] = arguments
            job = plan.job_class()
        if plan.job_class.increment_counter is MRJob.increment_counter:
            job.increment_counter = _counter(self.attempt.count)
        return job

    def enter_split(self) -> list[str]:
        """Set the next split's variables. Returns the arguments of any `mapper_raw`."""
        from happy.mrjobrunner.taskio import local_path

        split = next(self._splits)
        file = split.file
        spelling = (file.input_name or "").partition(":")[2]
        _export(
            {
                "map.input.file": spelling or hadoop_path(file.path),
                "map.input.start": split.start,
                "map.input.length": split.end - split.start,
            }
        )
        if not self.plan.description.get("input_manifest"):
            return []
        return [local_path(file, self.attempt.work / "raw", not self.plan.is_inline), file.path]

    def _set_variables(self) -> None:
        task, step = self.attempt.task, self.attempt.step
        name = (
            f"{self.plan.variables['mapreduce_job_id']}_{task.phase}_{step.number:04}{task.index}"
        )
        os.environ.update(self.plan.variables)
        _export(
            {
                "task.id": f"task_{name}",
                "task.attempt.id": f"attempt_{name}_0",
                "task.ismap": str(task.phase == "map").lower(),
                "task.partition": task.index,
                "job.local.dir": os.getcwd(),
            }
        )

    def _report(self, line: bytes) -> None:
        """Take a line of stderr, which may be a counter or a status."""
        found = parse_mr_job_stderr([line])
        for group, counters in found["counters"].items():
            for name, amount in counters.items():
                self.attempt.count(f"{group}{COUNTER_SEPARATOR}{name}", amount)
        for self.attempt.status in found["statuses"]:
            self.attempt.progress()
        for text in found["other"]:
            self._log.write(f"{text}\n")


class LineStream(io.TextIOBase):
    """A task's stdout or stderr. It takes bytes too, as under mrjob's inline runner."""

    encoding = "utf-8"

    def __init__(self, write_line: "WriteLine") -> None:
        self.write_line, self.buffer = write_line, self
        self._unfinished: list[bytes] = []

    def write(self, data: str | bytes) -> int:
        encoded = data.encode(errors="backslashreplace") if isinstance(data, str) else data
        *lines, rest = encoded.split(b"\n")
        for line in lines:
            whole, self._unfinished = b"".join([*self._unfinished, line]), []
            self.write_line(whole)
        if rest:
            self._unfinished.append(rest)
        return len(data)

    def fileno(self) -> int:
        """What a child process writes to either stream goes to the task's log."""
        return _STDERR

    def finish(self) -> None:
        if self._unfinished:
            self.write(b"\n")


def as_variables(properties: dict[str, Any]) -> dict[str, str]:
    """Hadoop's properties as environment variables, under their old names too."""
    return {
        alias.replace(".", "_"): str(value)
        for name, value in properties.items()
        for alias in translate_jobconf_for_all_versions(name)
    }


def _export(properties: dict[str, Any]) -> None:
    os.environ.update(as_variables({f"mapreduce.{name}": v for name, v in properties.items()}))


def _counter(count: Callable[[str, int], None]) -> Callable[..., None]:
    """An `increment_counter` that needs no line of stderr for each call."""

    def increment_counter(group: Any, counter: Any, amount: int = 1) -> None:
        if not isinstance(amount, int):
            raise TypeError(f"amount must be an integer, not {amount!r}")
        prefix = str(group).replace(",", ";") + COUNTER_SEPARATOR
        count(prefix + str(counter).replace(",", ";"), amount)

    return increment_counter
