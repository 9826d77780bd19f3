"""`HappyJob`, the class that users subclass."""

import importlib
import os
import sys
from collections.abc import Callable, Iterator, Sequence
from contextlib import ExitStack
from typing import TYPE_CHECKING, Any, ClassVar, TypeAlias

from happy.engines import asked_for
from happy.engines.worker.spawn import head_start
from happy.errors import HappyError, JobError, unknown
from happy.hadoop.jobconf import JobConf
from happy.jobs import parameters
from happy.jobs.kind import JobKind
from happy.util import context

# The rest is imported by `run`, while the embedded engine's launcher is starting.
if TYPE_CHECKING:
    from happy.jobs.running import Receive
    from happy.runtime.client.results import Results
    from happy.runtime.task.task import Task

Records: TypeAlias = Iterator[tuple[Any, Any]]


class HappyJob(parameters.JobParameters):
    """A MapReduce job. Set `inputpaths` and `outputpath`, define `map` and `reduce`, and `run()`.

    Parameters may be instance attributes, class attributes, or keywords of this constructor.
    So may the job's own options, which are the attributes that its class annotates.
    """

    __happy_kind__: ClassVar[JobKind] = JobKind()

    def __init__(self, **given: Any) -> None:
        known = list(parameters.declared_by(type(self)))
        if given.keys() - known:
            from happy.jobs import options

            known[:0] = options.declared_by(type(self))
        for name, value in given.items():
            if name not in known:
                raise unknown("parameter", name, known)
            setattr(self, name, value)

    def map(self, records: Records, task: "Task") -> Any:
        """Turn one split's records into pairs. The default passes the records on as they are."""
        collect = task.collect
        for key, value in records:
            collect(key, value)

    def run(
        self,
        engine: object = None,
        *,
        scratch: parameters.StrPath | None = None,
        optimize: bool | None = None,
    ) -> "Results":
        """Run the job, and return what its tasks put in `happy.results`.

        `engine` chooses the engine as `HAPPY_ENGINE` does, and comes before it. It may also be a
        `SparkSession`, a `distributed.Client` or a `concurrent.futures.Executor`. On those, Ray and
        Slurm, `scratch` is a folder that every node can reach, and comes before `HAPPY_SCRATCH`.
        `optimize=False` turns the optimizer off, as `HAPPY_OPTIMIZE=0` does.
        """
        return run_job(self, engine, optimize=optimize, scratch=scratch)

    @classmethod
    def main(
        cls, arguments: Sequence[str | os.PathLike[str]] | None = None, /, **defaults: Any
    ) -> "Results":
        """Run the job as the command line says, or as `arguments` do. It exits if that fails.

        `defaults` are keywords for the constructor, and the command line comes before them.
        """
        words = sys.argv[1:] if arguments is None else [os.fspath(each) for each in arguments]
        # The command line is built on jobs, so it is looked up and not imported from here.
        command = importlib.import_module("happy.cli.jobcommand")
        results: Results = command.main(cls, words, defaults)
        return results

    if TYPE_CHECKING:
        # A job has these only if it defines them. They are declared for editors.
        def mapbatch(self, batch: Any, task: Task, /) -> Any: ...
        def combine(self, key: Any, values: Iterator[Any], task: Task, /) -> Any: ...
        def reduce(self, key: Any, values: Iterator[Any], task: Task, /) -> Any: ...
        def validateoutput(self, results: Results, /) -> Any: ...

        mapconfig: Callable[..., Any]
        mapclose: Callable[..., Any]
        combineconfig: Callable[..., Any]
        combineclose: Callable[..., Any]
        reduceconfig: Callable[..., Any]
        reduceclose: Callable[..., Any]

        # A job may be given attributes of its own.
        def __setattr__(self, name: str, value: Any) -> None: ...

    else:
        # Defaults are not class attributes, which would hide those of a mixin after this class.
        def __getattr__(self, name):
            return parameters.default(self, name)


def run_job(
    job: HappyJob,
    engine: object,
    receive: "Receive | None" = None,
    optimize: bool | None = None,
    scratch: parameters.StrPath | None = None,
) -> "Results":
    """Run the job, and give its pairs to `receive` if there is one."""
    with ExitStack() as cleanup:
        with context.inline_task_lock:
            if context.job is not None or not context.is_client:
                raise HappyError("A task can't run a job. Is run() missing a main guard?")
            launcher = cleanup.enter_context(head_start(job.workers, asked_for(engine)))
            from happy.engines.choice import EngineOptions, choose
            from happy.jobs import chain, running

            settings = chain.settings_of(job)
            choice = choose(engine, settings["localjob"], scratch)
        steps = chain.Chain(choice, is_read=receive is not None)
        steps.add(job, settings)
        packages = [name for each in steps.settings for name in each["packages"]]
        options = EngineOptions(choice, settings["workers"], settings["python"], packages, launcher)
        try:
            return running.run(steps, options, receive, optimize)
        except JobError as error:
            # The task's traceback is in the message, and the client's frames would bury it.
            raise error.with_traceback(None) from None


def getJobConf() -> JobConf:
    """The job's properties in a task, and Hadoop's settings, if there are any, on the client."""
    if context.job is not None:
        conf: JobConf = context.job.getJobConf()
        return conf
    from happy.engines.choice import choose

    return JobConf(choose().hadoop_settings)
