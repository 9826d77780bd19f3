"""`happy mrjob`: takes Happy's options from the command line, and makes Happy mrjob's runner."""

import importlib
import os
import sys
from collections.abc import Iterator
from contextlib import contextmanager, suppress

from happy import engines
from happy.engines.worker import spawn
from happy.errors import ParameterError
from happy.mrjobrunner import TASK_MODULES

USAGE = """\
usage: happy mrjob [--engine NAME] [--scratch FOLDER] SCRIPT [ARG...]

Runs an mrjob script, or a driver that calls make_runner(). The arguments are the script's own.

  --engine NAME       where to run, in place of what -r says
  --scratch FOLDER    a folder that every node can reach, for the engines that need one"""
_OPTIONS = ("--engine", "--scratch")


@contextmanager
def taking_over(words: list[str]) -> Iterator[list[str]]:
    """Make Happy mrjob's runner, and yield the script with the arguments that are for it."""
    options, command = _parse(words)
    engine = options.get("--engine")
    if scratch := options.get("--scratch"):
        os.environ["HAPPY_SCRATCH"] = scratch
    with spawn.spare(engines.asked_for(engine), list(TASK_MODULES)):
        _replace_runner(engine)
        yield command


def _replace_runner(engine: str | None) -> None:
    try:
        importlib.import_module("happy.mrjobrunner.loading")
    except ImportError as error:
        raise ParameterError(
            f"mrjob can't be imported ({error}). Run: pip install 'happy-mapreduce[mrjob]'"
        ) from None
    from mrjob.job import MRJob

    from happy.mrjobrunner.runner import Runner

    def make_runner(job: MRJob) -> Runner:
        return Runner(job, engine, sys._getframe(1).f_code is MRJob.run_job.__code__)

    MRJob.make_runner = make_runner


def _parse(words: list[str]) -> tuple[dict[str, str], list[str]]:
    options: dict[str, str] = {}
    command: list[str] = []
    ours, rest = list(_OPTIONS), iter(words)
    for word in rest:
        name, equals, value = word.partition("=")
        if name in ours:
            options[name] = value if equals else next(rest, "")
            if not options[name]:
                raise ParameterError(f"{name} needs a value.")
        elif command:
            command += [word, *rest] if word == "--" else [word]
        elif word in ("-h", "--help"):
            print(USAGE)
            raise SystemExit
        elif word.startswith("-"):
            raise ParameterError(f"The script must come before {word}.\n{USAGE}")
        else:
            command.append(word)
            ours = [each for each in ours if each not in options and not _defines(word, each)]
    if not command:
        raise ParameterError(f"Name a script to run.\n{USAGE}")
    return options, command


def _defines(script: str, option: str) -> bool:
    """Whether the script seems to have an option of its own by this name."""
    with suppress(OSError), open(script, encoding="latin-1") as file:
        return f"'{option}'" in file.read().replace('"', "'")
    return False
