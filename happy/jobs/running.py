"""Runs a chain of jobs on an engine, and sees that the engine stops whatever happens."""

import errno
import os
import sys
from collections.abc import Callable
from contextlib import ExitStack
from functools import partial

from happy.engines.choice import EngineOptions
from happy.engines.worker import preloading
from happy.engines.worker.environment import link_includes
from happy.errors import ParameterError, brief, file_error
from happy.formats.reading import InputFile
from happy.formats.writing import WriteSettings
from happy.jobs.chain import Chain
from happy.jobs.items import definitions_in
from happy.log import levels, log
from happy.runtime.client import history
from happy.runtime.client.pipeline import Pipeline
from happy.runtime.client.results import Results
from happy.runtime.plan.items import ItemList
from happy.runtime.plan.specs import RunContext
from happy.state.snapshot import Capture
from happy.util import context, signals
from happy.util.pickling import Pickles

# Is given the last step's pairs while they exist, and how they would be written as Parquet.
Receive = Callable[[list[InputFile], Pickles, WriteSettings], None]


def run(
    chain: Chain,
    options: EngineOptions,
    receive: Receive | None = None,
    optimize: bool | None = None,
) -> Results:
    optimize = _wants_optimizer(optimize)
    for entry in context.path_entries():
        if not os.path.exists(entry):
            message = f"happy.path (HAPPY_PATH) has {entry}, which does not exist."
            raise file_error(errno.ENOENT, entry, message)
    jobs, steps, choice, engine = chain.jobs, chain.steps, chain.choice, options.create_engine()
    log.info("Running %s on %s (%s).", steps[-1].name, engine.description, choice.reason)
    includes = [include for step in steps for include in step.includes]
    origins = (source.origin for step in steps for source in step.sources)
    lists = [origin for origin in origins if isinstance(origin, ItemList)]
    definitions = [definitions_in(each.items) for each in lists]
    # Without the lock, a task in another thread might have its own copy of the state in place.
    with context.inline_task_lock:
        capture = Capture(
            [*jobs, *definitions], partial(link_includes, includes), engine.runs_in_client
        )
    run_context = RunContext(
        capture.snapshot,
        choice.resolver,
        levels(),
        choice.hadoop_settings,
        list(map(str, sys.argv)),
        profile=history.wants_profiles(),
        optimize=optimize and not engine.runs_in_client,
        modules=preloading.for_steps(steps, jobs, optimize),
    )
    planners = [
        job.__happy_kind__.planner(step, engine) for job, step in zip(jobs, steps, strict=True)
    ]
    validators = [getattr(job, "validateoutput", None) for job in jobs]
    _refuse_scratch_in_output(chain)
    with signals.unwinding(), ExitStack() as cleanup:
        # What is put in here ends after the engine has stopped its tasks.
        afterwards = cleanup.enter_context(ExitStack())
        cleanup.callback(engine.close)
        engine.start(run_context, capture)
        checkpoint = None
        if any(settings["checkpointpath"] for settings in chain.settings):
            from happy.jobs import resuming
            from happy.state import fingerprint

            checkpoint = resuming.checkpoint_of(chain, capture, engine)
            for each in lists:
                each.version = fingerprint.of_job(each.items, [], capture).digest
            afterwards.enter_context(checkpoint.in_use())
        pipeline = Pipeline(engine, steps, planners, validators, capture.pickles, checkpoint)
        afterwards.callback(pipeline.discard_staging)
        results = pipeline.run()
        if receive:
            last, inputs = steps[-1], pipeline.inputs
            columns = {name: v for name, v in last.write.options.items() if name == "columns"}
            rows = WriteSettings(
                "parquet", options=columns, schema=last.write.schema, models=inputs.models(last)
            )
            receive(inputs.handed_over[last.number], capture.pickles, rows)
        return results


def _refuse_scratch_in_output(chain: Chain) -> None:
    if scratch := chain.choice.scratch:
        for output in (location for step in chain.steps for location, _ in step.outputs().values()):
            if output.holds(scratch):
                raise ParameterError(f"scratch is in the output {output}. Name another folder.")


def _wants_optimizer(optimize: bool | None) -> bool:
    if optimize is None:
        if (setting := os.environ.get("HAPPY_OPTIMIZE") or "1") not in ("0", "1"):
            raise ParameterError(f"HAPPY_OPTIMIZE must be 0 or 1, not {brief(setting)}.")
        return setting == "1"
    if type(optimize) is not bool:
        raise ParameterError(f"optimize must be True or False, not {brief(optimize)}.")
    return optimize
