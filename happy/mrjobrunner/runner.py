"""The runner that `make_runner()` returns: it turns the job's steps into a chain, and runs it."""

import os
import re
import sys
from collections.abc import Iterator
from typing import Any

from mrjob.fs.hadoop import HadoopFilesystem
from mrjob.inline import InlineMRJobRunner
from mrjob.parse import is_uri
from mrjob.runner import MRJobRunner
from mrjob.step import StepFailedException
from mrjob.util import unarchive

from happy import engines
from happy.engines.choice import choose
from happy.errors import HappyError, JobError, ParameterError
from happy.formats import inputs
from happy.formats.content import open_content
from happy.formats.reading import ReadSettings
from happy.hadoop import properties
from happy.jobs.endpoints import Input
from happy.log import log, setLevel
from happy.mrjobrunner import pairs, protocols, sharing
from happy.mrjobrunner.lines import LinesStep
from happy.mrjobrunner.step import COUNTER_SEPARATOR, Plan, Step, as_variables
from happy.state import randomness
from happy.storage import Location
from happy.storage.names import SUCCESS
from happy.util import context

_ENGINE_OF_RUNNER = {"inline": "local", "local": "local", "hadoop": "hadoop"}
_TEXT_FORMATS = [f"org.apache.hadoop.mapred.Text{way}Format" for way in ("Input", "Output")]
_PART = re.compile(r"part-\d{5,}")


class Runner(MRJobRunner):  # type: ignore[misc]
    """It takes the options of the runner that `-r` names, and means the same by its paths.

    `is_command` says that it serves mrjob's own command line, and not a driver.
    """

    _output_dir: str

    def __init__(self, job: Any, engine: str | None, is_command: bool) -> None:
        named = job.options.runner
        self.alias = named or "inline"
        if self.alias not in _ENGINE_OF_RUNNER:
            raise ParameterError(
                f"Happy has no {named} runner. Use -r local, -r hadoop, or --engine with one of: "
                f"{', '.join(engines.ENGINES)}."
            )
        self.OPT_NAMES = job._runner_class().OPT_NAMES
        self._job, self._is_command = job, is_command
        self._engine = engine or _ENGINE_OF_RUNNER.get(named) or engines.asked_for() or "local"
        self._resolver = choose(self._engine).resolver
        self._counters: list[dict[str, dict[str, int]]] = []
        options = job._runner_kwargs()
        options.pop("mrjob_cls", None)
        super().__init__(**options)
        self._refuse_unsupported()
        if self.alias == "hadoop":  # for drivers that use `runner.fs`
            self.fs.add_fs("hadoop", HadoopFilesystem(self._opts["hadoop_bin"]))

    def counters(self) -> list[dict[str, dict[str, int]]]:
        return [{group: dict(names) for group, names in step.items()} for step in self._counters]

    def cat_output(self) -> Iterator[bytes]:
        if self.get_output_dir() is None:
            raise ValueError("Run the job before streaming output")
        files = inputs.list_files(self._output, ReadSettings())
        for number, file in enumerate(files):
            if number:
                yield b""  # This tells `parse_output` that a file has ended.
            with open_content(file) as (stream, _, _):
                # Drivers count on each chunk being a line.
                yield from iter(stream.read1, b"") if self._is_command else stream

    def __exit__(self, *ending: object) -> None:
        # mrjob keeps its temporary files after a failure for their logs, and Happy has none there.
        self.cleanup(self._opts["cleanup"])

    def _check_steps(self, steps: list[dict[str, Any]]) -> None:
        for number, (step, described) in enumerate(zip(self._job.steps(), steps, strict=True)):
            if described["type"] != "streaming":
                kind = type(step).__name__
                raise ParameterError(f"Step {number + 1} is a {kind}. Happy runs only MRSteps.")
            if number and described.get("input_manifest"):
                raise ParameterError(f"Step {number + 1} has mapper_raw, as only the first may.")

    def _check_input_paths(self) -> None:
        """Happy checks them as it lists them."""

    def _create_input_manifest_if_needed(self) -> None:
        """The format "path" takes its place."""

    def _refuse_unsupported(self) -> None:
        given = {
            "HADOOP_INPUT_FORMAT": self._hadoop_input_format,
            "HADOOP_OUTPUT_FORMAT": self._hadoop_output_format,
            "--sort-bin": self._opts.get("sort_bin"),
            "--hadoop-args": self._opts.get("hadoop_extra_args"),
            # mrjob's other runners ignore these too.
            "PARTITIONER": self.alias == "hadoop" and self._partitioner,
            "--setup": self.alias != "inline" and self._opts["setup"],
        }
        for name, value in given.items():
            if value and value not in _TEXT_FORMATS:
                raise ParameterError(f"Happy can't run a job with {name}, which here is {value}.")

    def _run(self) -> None:
        if self._job.options.quiet:
            setLevel("warn")
        given = self._output_dir
        output = self._output = self._locate_output(given) if given else self._temporary("output")
        self._output_dir = given or output.path
        # Unlike Hadoop, mrjob's own runners write into a folder that exists, and drivers use that.
        is_reused = self.alias != "hadoop" and output.is_folder()
        fresh = self._temporary("parts") if is_reused else output
        context.path.extend(each for each in self._opts["py_files"] if each not in context.path)
        self._seeded = sharing.seeded_generators() if self.alias == "inline" else []
        try:
            # A run draws from the generators to seed its tasks, which mrjob's would not.
            with randomness.shared_restored(self._seeded):
                self._run_chain(fresh)
        except HappyError as error:
            is_at_home = self._engine == "local" and fresh.is_local and not self._step_output_dir
            if not (self.alias == "inline" and is_at_home and sharing.needs_one_process(error)):
                # mrjob's command line would catch its own kind of error, and might not show it.
                if isinstance(error, JobError) and not self._is_command:
                    raise _StepFailure(error) from None
                raise
            log.warning("%s\nSo the job starts again in mrjob's own, slower runner.", error)
            self._run_inline(fresh)
        if is_reused:
            _replace_parts(output, fresh)

    def _run_chain(self, output: Location) -> None:
        results = self._chain(output).run(self._engine)
        for step in (*results.steps, results):
            groups: dict[str, dict[str, int]] = {}
            for label, amount in step.counters.items():
                group, _, name = label.partition(COUNTER_SEPARATOR)
                groups.setdefault(group, {})[name] = int(amount)
            self._counters.append(groups)

    def _run_inline(self, output: Location) -> None:
        paths = {"input_paths": self._get_input_paths(), "output_dir": output.path}
        with InlineMRJobRunner(**self._job._runner_kwargs() | paths) as runner:
            runner.run()
            self._counters = runner.counters()

    def _chain(self, output: Location) -> Step:
        """The job of the last step, whose input is that of the step before."""
        job, described = self._job, self._get_steps()
        # Pairs pass between two steps that can take them, unless the user wants to see the lines.
        is_quick, takes_pairs = [False], []
        for number, step in enumerate(described):
            may_take = is_quick[-1] and not self._step_output_dir
            is_quick.append(pairs.can_run(job, number) and ("mapper" in step or may_take))
            takes_pairs.append(may_take and is_quick[-1])
        del is_quick[0]
        common = {
            "inputformat": "path" if self._uses_input_manifest() else "text",
            "includepaths": self._working_files(),
            "packages": _packages(),
            "workers": self._opts.get("num_cores"),
            "localfs": True,
        }
        source: Any = self._inputs()
        text_form = protocols.text_form(job.input_protocol()) if is_quick[0] else None
        for number, step in enumerate(described):
            is_last = number == len(described) - 1
            plan = Plan(
                job_class=type(job),
                protocols=protocols.built_in(type(job)),
                arguments=self._mr_job_extra_args(),
                number=number,
                description=step,
                variables=self._variables(number),
                sorts_values=bool(self._sort_values),
                is_inline=self.alias == "inline",
                seeded_generators=self._seeded,
                text_form=None if number else text_form,
                takes_pairs=takes_pairs[number],
                gives_pairs=not is_last and takes_pairs[number + 1],
            )
            kind = pairs.PairsStep if is_quick[number] else LinesStep
            source = kind(plan, inputpaths=source, **common, **self._parameters(number))
            if is_last:
                source.outputpath = output.url
            elif self._step_output_dir:
                source.outputpath = self._locate_output(self._intermediate_output_dir(number)).url
                source.overwrite = self.alias != "hadoop"
        return source  # type: ignore[no-any-return]

    def _parameters(self, number: int) -> dict[str, Any]:
        """The step's name, its reducers, and the properties that are for Happy and Hadoop."""
        jobconf = self._jobconf_for_step(number)
        own = self._sort_values_jobconf()
        jobargs = {
            properties.new_name(name): value
            for name, value in jobconf.items()
            if name not in own and (self.alias == "hadoop" or _acts_anywhere(name))
        }
        reducers = properties.number(jobargs, properties.REDUCES, -1)
        jobargs.pop(properties.REDUCES, None)
        if "reducer" not in self._get_step(number):
            count: int | None = 0
        elif reducers == 0 and self.alias == "hadoop":
            raise ParameterError(f"Step {number + 1} has a reducer, but {properties.REDUCES} is 0.")
        elif reducers > 0:
            count = reducers
        else:
            # A reducer that keeps state across keys counts on Hadoop's default of one task.
            methods = self._job.steps()[number]
            count = 1 if methods["reducer_init"] or methods["reducer_final"] else None
        suffix = f" step {number + 1}" if self._num_steps() > 1 else ""
        return {
            "jobname": type(self._job).__name__ + suffix,
            "jobargs": jobargs,
            "reducetasks": count,
            # As with mrjob's own runners, the parts are in order. Scripts use that to sort.
            "totalorder": count not in (0, 1),
        }

    def _variables(self, number: int) -> dict[str, str]:
        known = {"mapreduce.job.id": self._job_key, "mapreduce.task.output.dir": self._output_dir}
        for kind in ("file", "archive"):
            named = sorted(self._working_dir_mgr.name_to_path(kind).items())
            known[f"mapreduce.job.cache.{kind}s"] = ",".join(f"{p}#{name}" for name, p in named)
            known[f"mapreduce.job.cache.local.{kind}s"] = ",".join(name for name, _ in named)
        cmdenv = {name: str(value) for name, value in self._cmdenv().items()}
        return as_variables(self._jobconf_for_step(number) | known) | cmdenv

    def _inputs(self) -> list[Input]:
        """The files, in the order in which mrjob's own runners list them.

        A name has a number, so that a file given twice is read twice, and the URI that tasks see.
        """
        found = []
        for given in self._get_input_paths():
            is_listed = self.alias != "hadoop" and not is_uri(given)
            files = (
                [f for f in self.fs.ls(given) if os.path.basename(f) != SUCCESS]
                if is_listed
                else []
            )
            found += [(file, f"file://{file}") for file in files] or [(given, "")]
        return [Input(path, name=f"{n}:{uri}") for n, (path, uri) in enumerate(found)]

    def _working_files(self) -> list[str]:
        """Copies of the job's files and its unpacked archives, by the names that tasks know."""
        paths = []
        for kind in ("file", "archive"):
            for name, path in self._working_dir_mgr.name_to_path(kind).items():
                copy = self._temporary(kind) / name
                self._resolver.locate(path, local=True).copy(copy)
                if kind == "archive":
                    archive, copy = copy, self._temporary("unpacked") / name
                    copy.mkdir()
                    unarchive(archive.path, copy.path)
                paths.append(copy.path)
        return paths

    def _temporary(self, name: str) -> Location:
        return Location(os.path.abspath(self._get_local_tmp_dir())) / name

    def _locate_output(self, path: str) -> Location:
        return self._resolver.locate(path, local=self.alias != "hadoop")


class _StepFailure(StepFailedException, JobError):  # type: ignore[misc]
    """What a driver catches, whether it expects mrjob's error or Happy's."""

    def __init__(self, error: JobError) -> None:
        StepFailedException.__init__(self, reason=str(error))
        self.phase, self.place, self.traceback = error.phase, error.place, error.traceback


def _acts_anywhere(name: str) -> bool:
    """Whether Happy heeds a property of a job that was not written for `-r hadoop`."""
    name = properties.new_name(name)
    is_refused = properties.advice_against(name, properties.REFUSED_IN_PLAIN_JOBS)
    return properties.is_about_cluster(name) and not is_refused


def _packages() -> list[str]:
    """mrjob, and what it imports that a node's Python lacks."""
    removed = {"standard-distutils": (3, 12), "standard-pipes": (3, 13)}
    shims = [name for name, version in removed.items() if sys.version_info >= version]
    return ["mrjob", *shims, *protocols.json_libraries()]


def _replace_parts(folder: Location, fresh: Location) -> None:
    """Put new parts in a folder, and remove all old ones, since there may have been more."""
    for name in filter(_PART.fullmatch, folder.list()):
        (folder / name).delete()
    for name in filter(_PART.match, fresh.list()):
        (fresh / name).move(folder / name)
