"""What a script finds around it on the embedded engine: Hadoop's variables, and the job's files."""

import getpass
import os
import re
import zlib
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from dataclasses import replace
from string import Template

from happy.formats.reading import Split
from happy.hadoop import properties
from happy.hadoop.properties import hadoop_path
from happy.runtime.plan.files import StagedFile
from happy.runtime.task.attempt import Attempt
from happy.storage import Location
from happy.streaming.embedded.planner import SHIPPED_FOLDER, hadoop_range
from happy.streaming.scripts import Shipped, import_root, place
from happy.streaming.spec import Spec
from happy.util import context

# Linux refuses to start a program with a variable of 128 KB.
_LONGEST_VALUE = 30_000


def variables(spec: Spec, attempt: Attempt) -> dict[str, str]:
    """The whole environment of a script in this attempt."""
    task = attempt.task
    job = f"local{zlib.crc32(os.fsencode(attempt.scratch.parent.path))}_0001"
    name = f"{job}_{task.phase[0]}_{task.index:06}"
    known = dict(attempt.getJobConf()) | {
        "mapreduce.job.id": f"job_{job}",
        "mapreduce.task.id": f"task_{name}",
        "mapreduce.task.attempt.id": f"attempt_{name}_0",
        "mapreduce.task.output.dir": hadoop_path(str(_side_folder(attempt))),
    }
    with suppress(KeyError, OSError):  # A container's user may have no account.
        known["mapreduce.job.user.name"] = getpass.getuser()
    if attempt.step.output:
        known[properties.OUTPUT_PATH] = hadoop_path(str(attempt.step.output))
    exported = _as_variables(properties.under_new_names(known))
    found = dict(os.environ) | {name: value[:_LONGEST_VALUE] for name, value in exported.items()}
    if task.splits:
        found |= _split_variables(task.splits[0])
    found |= _container_variables(spec, task.phase) | spec.variables
    # Python follows a link to a script, and would then miss the modules that were shipped with it.
    roots = (found.get("PYTHONPATH"), os.getcwd(), *map(import_root, context.path_entries()))
    found["PYTHONPATH"] = os.pathsep.join(filter(None, roots))
    found["PWD"] = os.getcwd()
    return found


def _as_variables(given: dict[str, str]) -> dict[str, str]:
    """The variables for properties that have their new names. Scripts get the old names too."""
    old = {
        properties.OLD_NAMES[name]: given[name] for name in given if name in properties.OLD_NAMES
    }
    return {re.sub(r"[^A-Za-z0-9]", "_", name): value for name, value in (old | given).items()}


def _split_variables(split: Split) -> dict[str, str]:
    start, length = hadoop_range(split)
    return _as_variables(
        {
            "mapreduce.map.input.file": hadoop_path(split.file.path),
            "mapreduce.map.input.start": str(start),
            "mapreduce.map.input.length": str(length),
        }
    )


@contextmanager
def task_directory(spec: Spec, attempt: Attempt) -> Iterator[None]:
    """Link the job's files into the current directory, and afterwards stage any side files."""
    for each in spec.files:
        os.symlink(_on_this_machine(each, attempt).path, each.name)
    folder = _side_folder(attempt)
    folder.mkdir()
    yield
    for each in spec.files:
        if os.path.islink(each.name):
            os.unlink(each.name)
    if not attempt.step.output:
        return
    for parent, _, names in os.walk(folder.path):
        for path in (os.path.join(parent, name) for name in names):
            staged = attempt.new_staged_path()
            Location(path).copy(staged)
            name = os.path.relpath(path, folder.path)
            attempt.publish_if_winner(StagedFile(staged, name, size=os.path.getsize(path)))


def _on_this_machine(shipped: Shipped, attempt: Attempt) -> Location:
    """Where the file is. One in a remote scratch is fetched once for a slot's attempts."""
    source = attempt.scratch.parent / SHIPPED_FOLDER / shipped.name
    if source.is_local:
        return source
    kept = attempt.work.parent / f"{SHIPPED_FOLDER}-{attempt.step.number}" / shipped.name
    if not kept.exists():
        place(replace(shipped, source=source), draft := attempt.work / SHIPPED_FOLDER)
        kept.parent.mkdir()
        (draft / shipped.name).rename(kept)
    return kept


def _side_folder(attempt: Attempt) -> Location:
    return attempt.work / "output"


def _container_variables(spec: Spec, phase: str) -> dict[str, str]:
    """The variables that YARN would add, from a list like "A=1,B=$B:2" or a property for each."""
    own = f"mapreduce.{phase}.env"
    listed = spec.properties.get(own) or spec.properties.get("mapred.child.env", "")
    given = dict(re.findall(r"(?:^|,)(\w+)=([^,]*)", listed))
    for name, value in spec.properties.items():
        if name.startswith(f"{own}."):
            given[name.removeprefix(f"{own}.")] = value
    return {name: Template(value).safe_substitute(os.environ) for name, value in given.items()}
