"""`HappyJob`, the class that users subclass."""

from collections.abc import Iterator, Mapping
from contextlib import ExitStack
from typing import TYPE_CHECKING, Any, ClassVar

from happy import context, jobargs, parameters
from happy.engines.local.spawn import head_start
from happy.errors import HappyError, JobError, unknown
from happy.jobconf import JobConf
from happy.parameters import Settings

# The rest is imported by `run`, while the embedded engine's launcher is starting.
if TYPE_CHECKING:
    from happy.runtime.results import Results
    from happy.shuffle.layout import Ordering


class HappyJob:
    """A MapReduce job. Set `inputpaths` and `outputpath`, define `map` and `reduce`, and `run()`.

    Parameters may be instance attributes, class attributes, or keywords of this constructor.
    Methods whose names start with an underscore are for the kinds of job that Happy builds on this.
    """

    _parameters: ClassVar[Mapping[str, parameters.Parameter]] = parameters.JOB_PARAMETERS

    def __init__(self, **given: Any) -> None:
        for name, value in given.items():
            if name not in self._parameters:
                raise unknown("parameter", name, self._parameters)
            setattr(self, name, value)

    def __getattr__(self, name: str) -> Any:
        return parameters.default(self, name, self._parameters)

    if TYPE_CHECKING:

        def __setattr__(self, name: str, value: Any) -> None: ...

    def map(self, records: Iterator[tuple[Any, Any]], task: Any) -> Any:
        """Called for each piece of a file. By default it passes the pairs on."""
        collect = task.collect
        for key, value in records:
            collect(key, value)

    def run(self) -> "Results":
        """Run the job, and return what its tasks put in `happy.results`."""
        with ExitStack() as cleanup:
            with context.borrowed:
                if context.job is not None:
                    raise HappyError("A task can't run a job. Is run() missing a main guard?")
                launcher = cleanup.enter_context(head_start(self.workers))
                from happy import steps
                from happy.engines import running

                settings = steps.settings_of(self)
                setup = running.choose(settings["localjob"])
            chain = steps.Chain(setup.resolver)
            chain.add(self, settings)
            packages = [name for each in chain.settings for name in each["packages"]]
            options = running.Options(settings["workers"], settings["python"], packages, launcher)
            try:
                return running.run(setup, chain.jobs, chain.steps, options)
            except JobError as error:
                # The task's traceback is in the message, and the client's frames would bury it.
                raise error.with_traceback(None) from None

    def _inputs(self, settings: Settings) -> Any:
        if settings["inputpaths"] is None:
            raise parameters.missing(self, "inputpaths", "a path, a glob, a job or a list of them")
        return settings["inputpaths"]

    def _ordering(self, settings: Settings) -> "Ordering":
        from happy.shuffle.layout import Ordering

        return Ordering(reverse=settings["reversekeys"])

    def _check_properties(self, properties: dict[str, str]) -> None:
        jobargs.refuse_result_changing(properties)

    def _check_methods(self, settings: Settings) -> None:
        from happy import methods

        methods.check_plain(self, settings, default_map=HappyJob.map)


def getJobConf() -> JobConf:
    """In a task, its job's properties. On the client, Hadoop's settings, if it is set up."""
    if context.job is not None:
        conf: JobConf = context.job.getJobConf()
        return conf
    from happy.engines import running

    return JobConf(running.choose(local_job=False).hadoop_settings)
