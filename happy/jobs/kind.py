"""`JobKind`: all that differs between a plain job, a join, a secondary sort and a streaming job."""

from typing import TYPE_CHECKING, Any

from happy.jobs import jobargs, parameters
from happy.jobs.parameters import Settings

# These are imported when they are needed, so that a run can start its launcher first.
if TYPE_CHECKING:
    from happy.engines.choice import Choice
    from happy.runtime.client.engine import Engine
    from happy.runtime.client.stages import Planner
    from happy.runtime.plan.specs import Step
    from happy.runtime.task.attempt import Attempt
    from happy.shuffle.layout import Ordering
    from happy.storage import Location


class JobKind:
    """The plain kind of job, with `map` and `reduce`. Other kinds override what differs.

    A job's class names its kind in `__happy_kind__`, which leaves every ordinary name to the user.
    """

    # What its tasks import, for an engine that can load that once for all of them.
    modules: tuple[str, ...] = ()

    def check(self, job: Any, settings: Settings, choice: "Choice") -> Settings:
        """Raise `ParameterError` for a job that can't run. Returns the settings to plan by."""
        jobargs.refuse_result_changing(settings["jobargs"])
        self.check_methods(job, settings)
        return settings

    def check_methods(self, job: Any, settings: Settings) -> None:
        from happy.jobs import methods

        methods.check_plain(job, settings)

    def inputs(self, job: Any, settings: Settings) -> Any:
        """The job's inputs, in any form that `inputpaths` may have."""
        if settings["inputpaths"] is None:
            raise parameters.missing(job, "inputpaths", "a path, a glob, a job or a list of them")
        return settings["inputpaths"]

    def ordering(self, settings: Settings) -> "Ordering":
        from happy.shuffle.layout import Ordering

        return Ordering(reverse=settings["reversekeys"])

    def files_used(self, step: "Step") -> list["Location"]:
        """The files and folders, other than its input, on which the step's result depends."""
        return step.includes

    def planner(self, step: "Step", engine: "Engine") -> "Planner":
        from happy.runtime.client.stages import Planner

        return Planner(engine)

    def run_task(self, job: Any, attempt: "Attempt") -> None:
        """Do a map or reduce task. This alone is called in the task's process."""
        if attempt.task.phase == "map":
            from happy.runtime.task import maptask

            maptask.run(job, attempt)
        else:
            from happy.runtime.task import reducetask

            reducetask.run(job, attempt)
