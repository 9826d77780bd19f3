"""How an attempt ends: with a report, or with a failure."""

import contextlib
import os
import signal
import traceback
from dataclasses import dataclass, field
from typing import Any

from happy.errors import HappyError, JobError
from happy.runtime.plan.files import StagedFile
from happy.runtime.plan.specs import TaskSpec
from happy.shuffle.layout import Run
from happy.storage import Location
from happy.util.context import PACKAGE_FOLDER

_OUR_FOLDER = PACKAGE_FOLDER + os.sep
_WHERE = "_happy_where"


@dataclass
class Damage:
    """A fault in a file. If it is only that some records can't be decoded, that is how many."""

    path: str
    place: str
    reason: str
    records: int = 0

    def __str__(self) -> str:
        return f"{self.path}, {self.place}: {self.reason}"


@dataclass
class Report:
    """All that a successful attempt has to tell the client."""

    phase: str
    index: int
    tasks: int = 1  # how many it covers, since Hadoop tells only of a native job's whole phases
    results: bytes = b""  # a compressed pickle, or nothing if the task set none
    counters: dict[str, int | float] = field(default_factory=dict)
    files: list[StagedFile] = field(default_factory=list)
    runs: list[Run] = field(default_factory=list)
    handover: Location | None = None
    paths_read: list[Location] = field(default_factory=list)  # with `happy.dfs`
    records_in: int = 0
    records_out: int = 0
    bytes_in: int = 0
    spills: int = 0
    extra_merges: int = 0
    rejected: int = 0
    first_rejected: str = ""
    damage: list[Damage] = field(default_factory=list)  # that a check task has found
    hot_key: str = ""  # of a reduce task's largest group
    hot_key_records: int = 0
    # In a join, a key that was on "both" sides, and one that was only on the "left" or "right".
    join_keys: dict[str, str] = field(default_factory=dict)
    vectorized: int = 0  # how many records went by columns
    verdicts: dict[str, str] = field(default_factory=dict)  # the optimizer's, by method
    has_folded: bool = False
    folded_pairs: int = 0  # how many fewer were shuffled because of that
    # Folding was exact only if all of a step's tasks have one and the same of each of these.
    folds: set[str] = field(default_factory=set)
    value_types: set[str] = field(default_factory=set)
    profile: bytes = b""
    started: float = 0.0
    seconds: float = 0.0
    peak_memory: int = 0  # in bytes, if the attempt had a process of its own


@dataclass(frozen=True)
class Failure:
    """Why an attempt failed. `retry` says whether another attempt could fare better.

    With `back_off` the cause is outside, as with a server that is busy, and needs time to pass.
    """

    phase: str
    place: str
    details: str
    retry: bool
    back_off: bool = False

    @property
    def summary(self) -> str:
        return self.details.rpartition("\n")[2]

    def as_error(self, job_name: str, task: TaskSpec | str, attempts: int) -> JobError:
        place = f" at {self.place}" if self.place else ""
        tries = f", after {attempts} attempts" if attempts > 1 else ""
        heading = f"{job_name} failed in {self.phase}{place} ({task}{tries}):"
        return JobError(f"{heading}\n{self.details}", self.phase, self.place, self.details)


def note_place(error: BaseException, phase: str, place: str = "") -> None:
    """Note on an error where in the job it arose, unless an inner call has already done so."""
    vars(error).setdefault(_WHERE, (phase, place))


def describe(error: BaseException, phase: str, retry_on: Any = ()) -> Failure:
    """`retry_on` is the job's `retryon`: a class of exception, or a sequence of them."""
    phase, place = vars(error).get(_WHERE, (phase, ""))
    summary = traceback.TracebackException.from_exception(error)
    # An error that neither the user's code nor a check of ours raised is a bug, and is shown whole.
    if isinstance(error, HappyError | OSError) or not all(map(is_our_frame, summary.stack)):
        _hide_our_frames(summary)
    details = "".join(summary.format()).rstrip()
    if name := _missing_side_file(error, summary):
        advice = (
            f"A task starts in an empty folder. To have {name!r} there, list it in includepaths."
        )
        return Failure(phase, place, f"{details}\n{advice}", retry=False)
    kinds = tuple(retry_on) if isinstance(retry_on, list | tuple) else retry_on
    may_pass = isinstance(error, (OSError, kinds))
    return Failure(phase, place, details, retry=may_pass, back_off=may_pass)


def _missing_side_file(error: BaseException, summary: traceback.TracebackException) -> str | None:
    if type(error) is not FileNotFoundError or not isinstance(error.filename, str | os.PathLike):
        return None
    is_command = any(frame.filename.endswith("/subprocess.py") for frame in summary.stack)
    return None if is_command or os.path.isabs(error.filename) else os.fspath(error.filename)


def is_our_file(filename: str) -> bool:
    return filename.startswith(_OUR_FOLDER)


def is_our_frame(frame: traceback.FrameSummary) -> bool:
    return is_our_file(frame.filename) or frame.filename == contextlib.__file__


def _hide_our_frames(summary: traceback.TracebackException) -> None:
    summary.stack[:] = [frame for frame in summary.stack if not is_our_frame(frame)]
    for linked in (summary.__cause__, summary.__context__, *(summary.exceptions or ())):
        if linked:
            _hide_our_frames(linked)


def death(phase: str, status: int) -> Failure:
    """The failure of a process that sent no outcome. A negative `status` stands for a signal."""
    if status >= 0:
        return Failure(phase, "", f"Its process exited with status {status}, unfinished.", True)
    name = next((each.name for each in signal.Signals if each == -status), f"signal {-status}")
    hint = " The system does that when it runs out of memory." if name == "SIGKILL" else ""
    return Failure(phase, "", f"Its process was killed by {name}.{hint}", True)
