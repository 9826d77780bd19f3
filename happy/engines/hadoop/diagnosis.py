"""Says in the user's terms why a job failed on Hadoop, and what to do."""

import re
import sys
from typing import NamedTuple

from happy.engines.hadoop.submission import Submission
from happy.engines.shipping import bootstrap
from happy.engines.shipping.interpreter import PackedPython
from happy.errors import HappyError, JobError
from happy.runtime.plan.report import Failure

_EXIT_STATUS = re.compile(r"subprocess failed with code (\d+)")
_OVER_MEMORY = re.compile(r"beyond (?:the )?'?(physical|virtual)'? memory limit", re.IGNORECASE)
_TIMED_OUT = re.compile(r"Timed out after (\d+)|timeout set: (\d+)s, taskTimedOut: true")
# What Hadoop's client prints whatever the cause, counters included.
_ROUTINE = re.compile(
    r" INFO |^\t|^packageJobJar|^Picked up |metrics system|native-hadoop|Job not successful"
    r"|Command Failed"
)
_VERSION = f"3.{sys.version_info[1]}"
_NAME_PYTHON = "name it in the job's parameter python, or in HAPPY_PYTHON"
_SHIP_PYTHON = (
    f"pack a conda environment that has Python {_VERSION} and happy-mapreduce with conda-pack, and "
    'set the job\'s parameter python (or HAPPY_PYTHON) to the archive, such as "env.tar.gz"'
)
_OWN_ENVIRONMENT = f"install happy-mapreduce in an environment on the nodes and {_NAME_PYTHON}"


class NodeNeeds(NamedTuple):
    """The interpreters that a node tries, their archive, and the libraries that may not travel."""

    pythons: list[str]
    packed: PackedPython | None
    unportable: list[str]


def unfit_node(diagnostics: str, needs: NodeNeeds) -> str | None:
    """What is wrong with a node on which the driver could not even start."""
    found = _EXIT_STATUS.search(diagnostics)
    status = int(found[1]) if found else 0
    if status == bootstrap.NO_INTERPRETER and needs.packed:
        return (
            f"A node can't run {needs.packed.program} from {needs.packed.archive}. Check that the "
            'archive has it, or name another as "ARCHIVE#PATH". It must hold a whole interpreter '
            "for the nodes' platform, as conda-pack's does. A virtual environment has only links."
        )
    if status == bootstrap.NO_INTERPRETER:
        return (
            f"A node has no {' or '.join(needs.pythons)}. Install CPython {_VERSION} on the nodes, "
            f"with no packages needed, and if it is not on their PATH {_NAME_PYTHON}. Or ship one: "
            f"{_SHIP_PYTHON}."
        )
    if bootstrap.WRONG_VERSION <= status < 255:
        minor = status - bootstrap.WRONG_VERSION
        whose = f"The Python in {needs.packed.archive}" if needs.packed else "A node's Python"
        return (
            f"{whose} is {f'3.{minor}' if minor else 'not CPython 3'}, but the job was pickled by "
            f"{_VERSION}. Install {_VERSION} on the nodes and {_NAME_PYTHON}. Or ship one: "
            f"{_SHIP_PYTHON}."
        )
    if status == bootstrap.WRONG_PLATFORM:
        return (
            f"A node's platform is not this machine's ({bootstrap.platform_name()}), so the "
            "shipped libraries can't run there. Submit from a machine like the nodes, or "
            f"{_OWN_ENVIRONMENT}."
        )
    if bootstrap.OLD_GLIBC <= status < bootstrap.WRONG_VERSION:
        glibc = f"2.{status - bootstrap.OLD_GLIBC}"
        return (
            f"A node has glibc {glibc}, which is too old for the libraries that were shipped from "
            f"this machine. Either {_OWN_ENVIRONMENT}, or {_SHIP_PYTHON}. Make that environment "
            f"with CONDA_OVERRIDE_GLIBC={glibc}, and take NumPy, Arrow and cramjam from conda."
        )
    if status == bootstrap.CANNOT_IMPORT and needs.unportable:
        return (
            f"A node could not import the shipped libraries. Here, {', '.join(needs.unportable)} "
            "came from conda or were built for this machine, so they need files that can't be "
            "shipped with them. Either run the job from a virtual environment that pip has filled, "
            f"or {_SHIP_PYTHON}."
        )
    if status == bootstrap.CANNOT_IMPORT:
        return (
            "A node could not import the shipped libraries, and the container's stderr says why. "
            f"Either {_OWN_ENVIRONMENT}, or {_SHIP_PYTHON}."
        )
    return None


def container_trouble(diagnostics: str, kind: str) -> str:
    """Why an attempt that left no word of its own failed. `kind` is "map" or "reduce"."""
    setting = f"mapreduce.{kind}.memory.mb"
    if found := _OVER_MEMORY.search(diagnostics):
        usage = re.search(r"Current usage: .*? used; .*? used", diagnostics)
        return (
            f"YARN killed its container for using too much {found[1].lower()} memory"
            f"{f' ({usage[0]})' if usage else ''}. Raise {setting} in jobargs."
        )
    if found := _TIMED_OUT.search(diagnostics):
        return (
            f"It hung, neither computing nor reporting progress for {found[1] or found[2]} s. "
            "If it has to wait that long, call task.progress() meanwhile, or raise "
            "mapreduce.task.timeout in jobargs."
        )
    if re.search(r"(code|status)( is|:)? 137\b", diagnostics):
        return f"Its container was killed. If it ran out of memory, raise {setting} in jobargs."
    return "\n".join(without_stacks(diagnostics.splitlines()))


def from_hadoop(diagnostics: str, phase: str, kind: str) -> Failure:
    """The failure of an attempt that left no note, as Hadoop tells it."""
    return Failure(phase, "", container_trouble(diagnostics, kind), True)


def from_client(name: str, submission: Submission) -> HappyError:
    """The error for a job that was refused or killed, or failed outside its tasks."""
    lines = without_stacks(list(submission.last_lines))
    stderr_tail = "\n".join(([line for line in lines if not _ROUTINE.search(line)] or lines)[-12:])
    if not submission.ending:
        return JobError(f"Hadoop could not run {name}:\n{stderr_tail}")
    reason = "\n".join(without_stacks(submission.ending.splitlines()))
    if not submission.on_yarn:
        # LocalJobRunner gives "NA" as the reason, and only logs the real one.
        reason = f"{reason.partition(' due to: NA')[0]}:\n{stderr_tail}"
    return JobError(f"{name} ({submission.application_id or submission.job_id}) {reason}")


def without_stacks(lines: list[str]) -> list[str]:
    return [line for line in lines if line.strip() and not re.match(r"\s+(at |\.\.\. \d+)", line)]
