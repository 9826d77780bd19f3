"""`happy doctor`: checks the set-up step by step, and then runs a job of one record.

A check returns what it found, or raises an error that says what to do. Whatever needs a library
is imported late, so that a broken library is reported like anything else.
"""

import argparse
import importlib
import os
import platform
import re
import shutil
import sys
import tempfile
from collections.abc import Callable, Iterator
from contextlib import ExitStack
from functools import partial
from importlib import metadata
from typing import TYPE_CHECKING, Any

import happy
from happy.engines import CLUSTER, ENGINES, name_and_reason
from happy.errors import HappyError
from happy.hadoop.installation import IMPATIENT_YARN, Installation, generic_options

if TYPE_CHECKING:
    from happy.storage import Location

_DISTRIBUTION = "happy-mapreduce"
_REINSTALL = f"Run: {sys.executable} -m pip install --force-reinstall"
_LEAST_SCRATCH_BYTES = 64 << 20
_COMMAND_SECONDS = 120


def main(arguments: list[str]) -> int:
    parser = argparse.ArgumentParser("happy doctor", description="Check the set-up.")
    parser.add_argument(
        "-D",
        dest="jobargs",
        metavar="NAME=VALUE",
        type=_property,
        action="append",
        default=[],
        help="a Hadoop property for the job, such as mapreduce.job.queuename=batch",
    )
    parser.add_argument("--engine", metavar="NAME", help=f"one of {', '.join(ENGINES)}")
    parser.add_argument("--scratch", metavar="FOLDER", help="a folder that all nodes can reach")
    given = parser.parse_args(arguments)
    with ExitStack() as cleanup:
        for label, check in _Doctor(given, cleanup).checks():
            try:
                print(f"ok      {label}: {check()}", flush=True)
            except (HappyError, OSError) as error:
                print(f"FAILED  {label}: {error}", flush=True)
                return 1
    return 0


def _property(text: str) -> tuple[str, str]:
    name, equals, value = text.partition("=")
    if not equals:
        raise argparse.ArgumentTypeError(f"{text!r} is not of the form NAME=VALUE")
    return name, value


class _Doctor:
    """The checks that depend on what earlier ones have found."""

    def __init__(self, given: argparse.Namespace, cleanup: ExitStack) -> None:
        self._given = given
        self._cleanup = cleanup
        self._engine_name = ""
        self._folder: Location  # for the job's files

    def checks(self) -> Iterator[tuple[str, Callable[[], str]]]:
        """The checks, with their labels. Each has been run before the next is asked for."""
        yield "Python", _python
        yield "Libraries", _libraries
        yield "Scratch space", self._scratch_space
        yield "Engine", self._engine
        if ENGINES[self._engine_name] == CLUSTER:
            yield "Cluster", partial(_cluster, self._engine_name)
        if self._engine_name == "hadoop":
            from happy.hadoop import hadoopsetup

            yield "Hadoop", lambda: str(Installation.find().home)
            yield "Configuration", _configuration
            yield "Java", _java
            yield "Streaming jar", lambda: str(Installation.find().streaming_jar())
            if hadoopsetup.uses_kerberos():
                yield "Kerberos", _kerberos
            yield "Default file system", _file_system
            yield "Home folder", self._home_folder
            if hadoopsetup.uses_yarn(hadoopsetup.settings()):
                yield "YARN", _yarn
        yield "Job", partial(_job, self._folder, self._given)

    def _scratch_space(self) -> str:
        from happy.storage import Location

        try:
            folder = self._cleanup.enter_context(tempfile.TemporaryDirectory(prefix="happy-"))
        except OSError as error:
            raise HappyError(f"{error}. Set TMPDIR to a folder that you can write.") from None
        self._folder = Location(folder)
        free = shutil.disk_usage(folder).free
        found = f"{free / 1e9:.1f} GB free in {tempfile.gettempdir()}"
        if free < _LEAST_SCRATCH_BYTES:
            raise HappyError(f"{found}. Make room, or set TMPDIR to a folder on another disk.")
        return found

    def _engine(self) -> str:
        self._engine_name, reason = name_and_reason(self._given.engine)
        shown = "embedded" if self._engine_name == "local" else self._engine_name.title()
        return f"{shown}, because {reason}"

    def _home_folder(self) -> str:
        from happy.engines.hadoop.workspace import Workspace
        from happy.hadoop import hadoopsetup
        from happy.storage.resolver import client_resolver

        resolver = client_resolver()
        workspace = Workspace(resolver, hadoopsetup.settings())
        self._cleanup.callback(workspace.delete)
        workspace.create()
        self._folder = workspace.scratch
        (self._folder / "written").write_bytes(b"x")  # which takes a DataNode
        return f"{resolver.home or 'none is needed'}, as {hadoopsetup.user()}"


def _python() -> str:
    found = f"{platform.python_implementation()} {platform.python_version()}"
    return f"{found} at {sys.executable}, with Happy {happy.__version__}"


def _libraries() -> str:
    try:
        from packaging.requirements import Requirement

        requirements = list(map(Requirement, metadata.requires(_DISTRIBUTION) or ()))
    except ImportError as error:
        raise HappyError(f"{error}. {_REINSTALL} {_DISTRIBUTION}") from None
    found = []
    for wanted in requirements:
        if wanted.marker and not wanted.marker.evaluate({"extra": ""}):
            continue
        advice = f'{_REINSTALL} "{wanted.name}{wanted.specifier}"'
        try:
            version = metadata.version(wanted.name)
            importlib.import_module(
                re.sub("^backports_", "backports.", wanted.name.replace("-", "_"))
            )
        except Exception as error:
            raise HappyError(f"{wanted.name} can't be imported ({error}). {advice}") from None
        if not wanted.specifier.contains(version, prereleases=True):
            raise HappyError(f"{wanted.name} {version} is too old. {advice}")
        found.append(f"{wanted.name} {version}")
    return ", ".join(found)


def _cluster(engine: str) -> str:
    from happy.engines.cluster import adapters
    from happy.runtime.client.summary import count_text

    adapter = adapters.connect(engine, None, None)
    adapter.close()
    if not adapter.slots:
        raise HappyError(f"{adapter.name} has no workers, so a job would wait. Start one.")
    return f"{adapter.name} answers, and has {count_text(adapter.slots, 'slot')}"


def _configuration() -> str:
    from happy.hadoop import hadoopsetup

    runner = "YARN"
    if not hadoopsetup.uses_yarn(hadoopsetup.settings()):
        runner = "this machine alone, since mapreduce.framework.name is not yarn"
    return f"{Installation.find().conf_dir}; jobs run on {runner}"


def _java() -> str:
    advice = (
        f"JAVA_HOME is {os.environ.get('JAVA_HOME') or 'not set'}. Set it, here or in "
        "hadoop-env.sh, to a Java that this Hadoop supports."
    )
    version = _output_of(advice, "hadoop", "version").partition("\n")[0]
    return f"runs {version}"


def _kerberos() -> str:
    from happy.hadoop import hadoopsetup, kerberos

    if hadoopsetup.has_tokens():
        return "this process has delegation tokens"
    if (ticket := kerberos.ticket()) is None:
        raise HappyError(kerberos.NO_TICKET)
    return f"a ticket for {ticket.principal}, good for {ticket.seconds_left / 3600:.1f} hours"


def _file_system() -> str:
    from happy.storage.resolver import client_resolver

    if (home := client_resolver().home) is None:
        return "the local disk"
    try:
        home.stat()
    except OSError as error:
        raise HappyError(f"{error}\nCheck fs.defaultFS, and that it is running.") from None
    return home.root


def _yarn() -> str:
    advice = "Check yarn-site.xml, and that the ResourceManager is running."
    listing = _output_of(advice, "yarn", "node", *generic_options(IMPATIENT_YARN), "-list")
    nodes = re.search(r"Total Nodes:\s*([1-9]\d*)", listing)
    if nodes is None:
        raise HappyError("No NodeManager is running, so a job would wait for ever. Start one.")
    return f"{nodes[1]} running {'node' if nodes[1] == '1' else 'nodes'}"


def _output_of(advice: str, tool: str, *arguments: str) -> str:
    try:
        done = Installation.find().run(
            tool, *arguments, input=b"", check=False, timeout=_COMMAND_SECONDS
        )
    except HappyError as error:
        raise HappyError(f"{error}\n{advice}") from None
    if done.returncode:
        lines = (done.stdout + done.stderr).splitlines()
        said = [line for line in lines if re.match(r"(?!Caused by|.* INFO )\S", line)]
        raise HappyError("\n".join([*said[-3:], advice]))
    return done.stdout


def _job(folder: "Location", given: argparse.Namespace) -> str:
    # Defined here, so that it travels as a class in a user's script does.
    class Check(happy.HappyJob):
        def map(self, records: Any, task: Any) -> None:
            for _, line in records:
                task.collect(line, 1)

        def reduce(self, key: Any, values: Any, task: Any) -> None:
            task.collect(key, sum(values))
            happy.results["where"] = f"{sys.executable} on {platform.node()}"

    (folder / "in").write_bytes(b"happy\n")
    results = Check(
        inputpaths=str(folder / "in"),
        outputpath=str(folder / "out"),
        localfs=folder.is_local,
        inputformat="text",
        reducetasks=1,
        jobname="happy doctor",
        jobargs=dict(given.jobargs),
    ).run(given.engine, scratch=given.scratch)
    output = (folder / "out/part-00000").read_bytes()
    if output != b"happy\t1\n":
        raise HappyError(f"The output should be the word happy, a tab and 1, but is {output!r}.")
    return f"one record was mapped, shuffled and reduced, by {results['where'][0]}"
