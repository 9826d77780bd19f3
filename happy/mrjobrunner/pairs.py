"""Runs a usual step quickly: keys are shuffled in their encoded form, and values as they are.

So keys group and sort as in mrjob. A value is first made what the protocol would read back, such as
a list for a tuple. The loops are kept plain, so that the optimizer can follow them into the script.
"""

from collections.abc import Callable, Iterator
from typing import TYPE_CHECKING, Any

from mrjob.job import MRJob

from happy.errors import DataError, brief
from happy.jobs.job import Records
from happy.mrjobrunner import protocols
from happy.mrjobrunner.protocols import SCALARS
from happy.mrjobrunner.step import Step

if TYPE_CHECKING:
    from happy.runtime.task.attempt import Attempt
    from happy.runtime.task.task import Task

Emit = Callable[[Any, Any], None]

_ROLES = ("mapper", "combiner", "reducer")
# `PairsStep` does the work of these methods itself, so it can't serve a job that overrides one.
_REPLACED = (
    *("execute", "run_mapper", "run_combiner", "run_reducer", "pick_protocols"),
    *("map_pairs", "combine_pairs", "reduce_pairs", "_wrap_protocols", "_read_input"),
)


def can_run(job: Any, number: int) -> bool:
    """Whether a `PairsStep` gives the same result as mrjob for this step of the job."""
    step = job.steps()[number]
    described = step.description(number)
    combines_simply = "reducer" in described and not (
        job.sort_values() or step["combiner_init"] or step["combiner_final"]
    )
    return (
        all(getattr(type(job), name) is getattr(MRJob, name) for name in _REPLACED)
        and protocols.codec_of(job.internal_protocol()) is not None
        and all(described[role] == {"type": "script"} for role in _ROLES if role in described)
        and ("combiner" not in described or combines_simply)
    )


class PairsStep(Step):
    """A step of Python methods alone, with a built-in protocol between them."""

    def run_task(self, attempt: "Attempt") -> None:
        if "combiner" not in self.plan.description:
            vars(self)["combine"] = vars(self)["combineconfig"] = None
        super().run_task(attempt)

    def mapconfig(self) -> None:
        # The optimizer looks in the reducer for a fold that it can do before the shuffle.
        if "reducer" in self.plan.description:
            self.reducer = self._load("reducer")[1]["reducer"]

    def map(self, records: Records, task: "Task") -> None:
        mapper, emit = self._start_mapper(task)
        for key, value in records:
            for k, v in mapper(key, value) or ():
                emit(k, v)
        self._finish("mapper_final")

    def combineconfig(self) -> None:
        self.combiner = self._load("combiner")[1]["combiner"]

    def combine(self, key: Any, values: Iterator[Any], task: "Task") -> None:
        for k, v in self.combiner(self.loads(key), values) or ():
            task.collect(self.dumps(k), v if type(v) in SCALARS else self.round_trip(v))

    def run_reducer(self, task_io: Any) -> None:
        from happy.runtime.task import reducetask

        reducetask.run(self, self.attempt, task_io)

    def reduceconfig(self, task: "Task") -> None:
        self._start("reducer", task)
        self.reducer = self._methods["reducer"]

    def reduce(self, key: Any, values: Iterator[Any], task: "Task") -> None:
        for k, v in self.reducer(self.loads(key), values) or ():
            self.emit(k, v)

    def reduceclose(self) -> None:
        self._finish("reducer_final")

    def _load(self, role: str, *paths: str) -> tuple[Any, Any]:
        """A new instance of the script's class, and its methods for this step."""
        job = self.new_job(role, *paths)
        codec = protocols.codec_of(job.internal_protocol())
        if codec is None:
            raise DataError("internal_protocol() gave a task another protocol than the script.")
        self.dumps, self.loads, self.round_trip = codec
        return job, job.steps()[self.plan.number]

    def _start(self, role: str, task: "Task", *paths: str) -> Any:
        """Set up `emit` and stdout for the role, and call its init. Returns its input protocol."""
        job, self._methods = self._load(role, *paths)
        source, target = job._pick_protocol_instances(self.plan.number, role)
        collect = task.collect
        is_shuffled = role == "mapper" and "reducer" in self.plan.description
        if is_shuffled or self.plan.gives_pairs:
            self.emit = self._pair_emitter(collect, is_shuffled and self.plan.sorts_values)
            self.stdout.write_line = lambda line: self.emit(*_printed_pair(target, line))
        else:
            write = protocols.writer_of(target)

            def emit(key: Any, value: Any) -> None:
                collect(None, write(key, value))

            self.emit = emit
            self.stdout.write_line = lambda line: collect(None, line)
        self._call(f"{role}_init")
        return source

    def _start_mapper(self, task: "Task") -> tuple[Callable[[Any, Any], Any], Emit]:
        """The mapper as a function of one of Happy's records, and what takes its pairs."""
        paths = self.enter_split()
        if "mapper" not in self.plan.description:
            return self._pass_on(task)
        source = self._start("mapper", task, *paths)
        mapper, raw = self._methods["mapper"], self._methods["mapper_raw"]
        loads, read, is_first = self.loads, source.read, self.plan.number == 0

        def from_file(path: str, size: int) -> Any:
            return raw(*paths)

        def from_pair(key: Any, value: Any) -> Any:
            return mapper(loads(key), value)

        def from_line(key: Any, value: Any) -> Any:
            key, value = read((value if is_first else key).rstrip(b"\r"))
            return mapper(key, value)

        if raw or self.plan.takes_pairs:
            return from_file if raw else from_pair, self.emit
        return mapper if self.plan.takes_text else from_line, self.emit

    def _pass_on(self, task: "Task") -> tuple[Callable[[Any, Any], Any], Emit]:
        """The same for a step with no mapper, whose pairs are already fit for the shuffle."""
        self._methods = {"mapper_final": None}
        collect, dumps = task.collect, self.dumps

        def identity(key: Any, value: Any) -> Any:
            yield key, value

        def sort_too(key: Any, value: Any) -> None:
            collect(key, dumps(value), value)

        return identity, sort_too if self.plan.sorts_values else collect

    def _pair_emitter(self, collect: Callable[..., None], sorts_values: bool) -> Emit:
        dumps, round_trip = self.dumps, self.round_trip

        def emit(key: Any, value: Any) -> None:
            collect(dumps(key), value if type(value) in SCALARS else round_trip(value))

        def emit_sorted(key: Any, value: Any) -> None:
            collect(
                dumps(key), dumps(value), value if type(value) in SCALARS else round_trip(value)
            )

        return emit_sorted if sorts_values else emit

    def _call(self, name: str) -> None:
        if method := self._methods[name]:
            for key, value in method() or ():
                self.emit(key, value)

    def _finish(self, name: str) -> None:
        self._call(name)
        self.stdout.finish()


def _printed_pair(protocol: Any, line: bytes) -> Any:
    try:
        return protocol.read(line.rstrip(b"\r"))
    except Exception:
        raise DataError(
            f"The job printed {brief(line)}, which {type(protocol).__name__} can't read. As in "
            "mrjob, what a task prints is part of its output, so print messages to sys.stderr."
        ) from None
