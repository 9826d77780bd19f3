"""`happy mrjob`: takes Happy's options from the command line, and makes Happy mrjob's runner."""

import os
import sys
from contextlib import suppress

from happy import engines
from happy.errors import ParameterError

USAGE = """\
usage: happy mrjob [--engine NAME] [--scratch FOLDER] SCRIPT [ARG...]

Runs an mrjob script, or a driver that calls make_runner(). The arguments are the script's own.

  --engine NAME       where to run, in place of what -r says
  --scratch FOLDER    a folder that every node can reach, for the engines that need one"""
_OPTIONS = ("--engine", "--scratch")


def prepare(words: list[str]) -> list[str]:
    """Take over mrjob's `make_runner`, and return the script with the arguments that are for it."""
    options, command = _parse(words)
    if engine := options.get("--engine"):
        engines.asked_for(engine)
    if scratch := options.get("--scratch"):
        os.environ["HAPPY_SCRATCH"] = scratch
    try:
        from mrjob.job import MRJob
    except ImportError as error:
        raise ParameterError(
            f"mrjob can't be imported ({error}). Run: pip install 'happy-mapreduce[mrjob]'"
        ) from None
    from happy.mrjobrunner.runner import Runner

    def make_runner(job: MRJob) -> Runner:
        return Runner(job, engine, sys._getframe(1).f_code is MRJob.run_job.__code__)

    MRJob.make_runner = make_runner
    return command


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
