"""The `happy` command."""

import argparse
import importlib
import os
import sys
import types
from collections.abc import Iterator
from contextlib import ExitStack, contextmanager

from happy import __version__
from happy.cli import ending
from happy.errors import ParameterError, about_file
from happy.util import signals

_COMMANDS = {
    "cat": "happy.cli.cat",
    "doctor": "happy.cli.doctor",
    "streaming": "happy.streaming.command",
}
_USAGE = """happy [--explain] [--profile] [--report FILE] [--status FILE] SCRIPT [ARG...]
       happy cat PATH...          print files or a job's output, in any format, as text
       happy streaming OPTIONS    run a Hadoop Streaming command line, on either engine
       happy mrjob SCRIPT [ARG...]  run an mrjob script or driver, unchanged
       happy doctor               check the set-up, and run a one-record job"""


def main() -> int:
    arguments = sys.argv[1:]
    try:
        if arguments and arguments[0] in _COMMANDS:
            code: int = importlib.import_module(_COMMANDS[arguments[0]]).main(arguments[1:])
            return code
        options = _parser().parse_args(arguments)
        if not options.command:
            _parser().error("name a script to run")
        with ExitStack() as watching:
            if options.command[0] == "mrjob":  # It is a script too, so the options apply to it.
                from happy.mrjobrunner import command

                options.command = watching.enter_context(command.taking_over(options.command[1:]))
            if options.status is not None or options.report:
                watching.enter_context(signals.unwinding())
            if options.status is not None:
                from happy.cli import status

                watching.enter_context(status.written(options.status))
            if options.explain:
                watching.enter_context(_explained())
            if options.profile or options.report:
                watching.enter_context(
                    _watched(options.command[0], options.profile, options.report)
                )
            _run_script(options.command)
        return 0
    except (Exception, KeyboardInterrupt) as error:
        print(ending.message(error), file=sys.stderr)
        return ending.exit_status(error)


def _parser() -> argparse.ArgumentParser:
    parser = argparse.ArgumentParser("happy", _USAGE, allow_abbrev=False)
    parser.add_argument("--version", action="version", version=f"happy {__version__}")
    parser.add_argument("--explain", action="store_true", help="say what the optimizer has done")
    parser.add_argument("--profile", action="store_true", help="show where tasks spend their time")
    parser.add_argument("--report", metavar="FILE", help="write an HTML page about the jobs")
    parser.add_argument("--status", metavar="FILE", help="write how the script ended, as JSON")
    parser.add_argument("command", nargs=argparse.REMAINDER, help=argparse.SUPPRESS)
    return parser


def _run_script(command: list[str]) -> None:
    script = os.path.abspath(command[0])
    try:
        with open(script, "rb") as file:
            source = file.read()
    except OSError as error:
        raise about_file(error, command[0]) from None
    sys.argv = command
    if not sys.flags.safe_path:
        del sys.path[0]
    sys.path.insert(0, os.path.dirname(os.path.realpath(script)))
    # `runpy` would not do, since it takes the module away before the script's threads have ended.
    module = sys.modules["__main__"] = types.ModuleType("__main__")
    module.__file__ = script
    exec(compile(source, script, "exec"), vars(module))


@contextmanager
def _explained() -> Iterator[None]:
    from happy.cli import explanation
    from happy.runtime.client import history

    with history.kept(with_profiles=False) as kept:
        try:
            yield
        finally:
            print(explanation.as_text(kept), file=sys.stderr)


@contextmanager
def _watched(script: str, profile: bool, report: str | None) -> Iterator[None]:
    """Show the profile and write the report when the script ends, however it does."""
    from happy.cli import htmlreport
    from happy.runtime.client import history, profiling

    report = report and _writable_report(report)
    problem = ""
    with history.kept(with_profiles=profile) as kept:
        try:
            yield
        except BaseException as error:
            problem = ending.reason(error)
            raise
        finally:
            if profile:
                reports = [each for step in kept.steps for each in step.reports]
                print(profiling.as_text(profiling.merge(reports)), file=sys.stderr)
            if report:
                with open(report, "w", encoding="utf-8", errors="backslashreplace") as file:
                    file.write(htmlreport.page(os.path.basename(script), kept, problem))
                print(f"happy: The report is in {report}", file=sys.stderr)


def _writable_report(name: str) -> str:
    """Checked before the jobs run. Leaving FILE out by mistake must not cost the user a script."""
    try:
        with open(name, "ab+") as file:
            file.seek(0)
            start = file.read(15).lower()
    except OSError as error:
        raise about_file(error, name) from None
    if start not in (b"", b"<!doctype html>"):
        raise ParameterError(f"--report will not replace {name}, which is not an HTML page.")
    return os.path.abspath(name)
