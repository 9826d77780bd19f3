"""Runs a usual step quickly: keys are shuffled in their encoded form, and values as they are.

So keys group and sort as in mrjob. A value is first made what the protocol would read back, such as
a list for a tuple. The loops are kept plain, so that the optimizer can follow them into the script.
"""

from collections.abc import Callable, Iterator
from typing import TYPE_CHECKING, Any, NamedTuple

from mrjob.job import MRJob

from happy.errors import DataError, brief
from happy.jobs.job import Records
from happy.mrjobrunner import protocols
from happy.mrjobrunner.protocols import Emit
from happy.mrjobrunner.step import Plan, Step

if TYPE_CHECKING:
    from happy.runtime.task.task import Task


_ROLES = ("mapper", "combiner", "reducer")
# `PairsStep` does the work of these methods itself, so it can't serve a job that overrides one.
_REPLACED = (
    *("execute", "run_mapper", "run_combiner", "run_reducer", "pick_protocols"),
    *("map_pairs", "combine_pairs", "reduce_pairs", "_wrap_protocols", "_read_input"),
)


class _Role(NamedTuple):
    """The mapper, combiner or reducer, on an instance of its own, with its two protocols."""

    name: str
    methods: Any
    source: Any
    target: Any


def can_run(job: Any, number: int) -> bool:
    """Whether a `PairsStep` gives the same result as mrjob for this step of the job."""
    described = job.steps()[number].description(number)
    combines_simply = "reducer" in described and not job.sort_values()
    return (
        all(getattr(type(job), name) is getattr(MRJob, name) for name in _REPLACED)
        and protocols.codec_of(job.internal_protocol()) is not None
        and all(described[role] == {"type": "script"} for role in _ROLES if role in described)
        and ("combiner" not in described or combines_simply)
    )


class PairsStep(Step):
    """A step of Python methods alone, with a built-in protocol between them."""

    def __init__(self, plan: Plan, **parameters: Any) -> None:
        super().__init__(plan, **parameters)
        if "combiner" not in plan.description:
            vars(self)["combine"] = None

    def run_mapper(self) -> None:
        # The optimizer looks in the combiner, or else the reducer, for a fold to do on this side.
        if "combiner" in self.plan.description:
            self._combining = self._load("combiner")
            self.combiner = self._combining.methods["combiner"]
        elif "reducer" in self.plan.description:
            self.reducer = self._load("reducer").methods["reducer"]
        super().run_mapper()

    def map(self, records: Records, task: "Task") -> None:
        mapper, emit = self._start_mapper(task)
        has_keys = not self.plan.text_form
        for key, value in records:
            for k, v in mapper(key if has_keys else None, value) or ():
                emit(k, v)
        self._finish()

    def mapclose(self) -> None:
        if "combiner" in self.plan.description:
            self._start(self._combining, self.task_io.from_combiner)

    def combine(self, key: Any, values: Iterator[Any], task: "Task") -> None:
        for k, v in self.combiner(self.loads(key), values) or ():
            self.emit(k, v)

    def combineclose(self) -> None:
        self._finish()

    def run_reducer(self) -> None:
        from happy.runtime.task import reducetask

        reducetask.run(self, self.attempt, self.task_io)

    def reduceconfig(self, task: "Task") -> None:
        role = self._load("reducer")
        self.reducer = role.methods["reducer"]
        self._start(role, task.collect)

    def reduce(self, key: Any, values: Iterator[Any], task: "Task") -> None:
        for k, v in self.reducer(self.loads(key), values) or ():
            self.emit(k, v)

    def reduceclose(self) -> None:
        self._finish()

    def _load(self, name: str, *paths: str) -> _Role:
        job = self.new_job(name, *paths)
        if (codec := protocols.codec_of(job.internal_protocol())) is None:
            raise DataError("internal_protocol() gave a task another protocol than the script.")
        self._codec, self.loads = codec, codec.loads
        number = self.plan.number
        return _Role(name, job.steps()[number], *job._pick_protocol_instances(number, name))

    def _start(self, role: _Role, collect: Callable[..., None]) -> None:
        """Send the role's pairs, and what it prints, to `collect`. Then call its init method."""
        is_shuffled = role.name != "reducer" and "reducer" in self.plan.description
        if is_shuffled or self.plan.gives_pairs:
            self.emit = self._codec.emitter(collect, is_shuffled and self.plan.sorts_values)
            self.stdout.write_line = lambda line: self.emit(*_printed_pair(role.target, line))
        else:
            self.emit = protocols.line_emitter(role.target, collect)
            self.stdout.write_line = lambda line: collect(None, line)
        self._final = role.methods[f"{role.name}_final"]
        self._call(role.methods[f"{role.name}_init"])

    def _start_mapper(self, task: "Task") -> tuple[Callable[[Any, Any], Any], Emit]:
        """The mapper as a function of one of Happy's records, and what takes its pairs."""
        paths = self.enter_split()
        if "mapper" not in self.plan.description:
            return self._pass_on(task)
        role = self._load("mapper", *paths)
        self._start(role, task.collect)
        mapper, raw = role.methods["mapper"], role.methods["mapper_raw"]
        loads, read, is_first = self.loads, role.source.read, self.plan.number == 0
        parse = protocols.json_reader(role.source)

        def from_file(path: str, size: int) -> Any:
            return raw(*paths)

        def from_pair(key: Any, value: Any) -> Any:
            return mapper(loads(key), value)

        def from_line(key: Any, value: Any) -> Any:
            key, value = read((value if is_first else key).rstrip(b"\r"))
            return mapper(key, value)

        def from_json(key: None, value: Any) -> Any:
            return mapper(key, parse(value if type(value) is str else value.decode()))

        if raw or self.plan.takes_pairs:
            return from_file if raw else from_pair, self.emit
        return {"text": mapper, "json": from_json, None: from_line}[self.plan.text_form], self.emit

    def _pass_on(self, task: "Task") -> tuple[Callable[[Any, Any], Any], Emit]:
        """The same for a step with no mapper, whose pairs are already fit for the shuffle."""
        self._final = None
        collect, dumps = task.collect, self._codec.dumps

        def identity(key: Any, value: Any) -> Any:
            yield key, value

        def sort_too(key: Any, value: Any) -> None:
            collect(key, dumps(value), value)

        return identity, sort_too if self.plan.sorts_values else collect

    def _call(self, method: Callable[[], Any] | None) -> None:
        for key, value in (method() if method else None) or ():
            self.emit(key, value)

    def _finish(self) -> None:
        self._call(self._final)
        self.stdout.finish()


def _printed_pair(protocol: Any, line: bytes) -> Any:
    try:
        return protocol.read(line.rstrip(b"\r"))
    except Exception:
        raise DataError(
            f"The job printed {brief(line)}, which {type(protocol).__name__} can't read. As in "
            "mrjob, what a task prints is part of its output, so print messages to sys.stderr."
        ) from None
