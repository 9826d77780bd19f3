"""What is to be run, as plain data.

A run is a list of steps, one for each job of a chain. A step becomes one or more stages, and a
stage is a set of tasks that an engine runs together. Each try at a task is an attempt.
"""

from dataclasses import dataclass, field
from typing import TYPE_CHECKING, Any

from happy.formats.reading import ReadSettings, Split
from happy.formats.writing import WriteSettings
from happy.runtime.plan.files import Partition, StagedFile
from happy.runtime.plan.items import ItemList
from happy.shuffle.layout import Ordering, Segment
from happy.shuffle.packed import Share
from happy.state.snapshot import Snapshot
from happy.storage import Location, Resolver
from happy.storage.names import REJECTED

if TYPE_CHECKING:  # Tasks have no use for the code that lists inputs.
    from happy.formats.inputs import Where

# Marks the private files that carry pairs: from one step of a chain to another, or from the client.
HANDOVER = ReadSettings("handover")
PARTITIONS = "partitions"


@dataclass(frozen=True)
class Source:
    """One entry of `inputpaths`: a path, items, or the number of an earlier step."""

    origin: Location | ItemList | int
    settings: ReadSettings
    name: str | None = None
    where: "Where" = None


@dataclass(frozen=True)
class Step:
    """One job's checked parameters. `None` for a number of tasks leaves it to the planner."""

    number: int
    name: str
    sources: list[Source]
    output: Location | None
    write: WriteSettings
    overwrite: bool | str  # a flag, "all" or `PARTITIONS`
    hands_over: bool  # whether a later step, or `happy.read`, reads this one's pairs
    map_tasks: int | None
    reduce_tasks: int | None
    ordering: Ordering
    total_order: bool
    memory: int
    attempts: int
    timeout: float | None  # how many seconds an attempt may go without progress
    max_bad_records: int
    includes: list[Location]
    properties: dict[str, str]
    details: Any = None  # plain data that only this kind of job understands
    has_default_memory: bool = False  # and so an engine may choose less
    side_outputs: dict[str, tuple[Location, WriteSettings]] = field(default_factory=dict)
    max_bad_files: int = 0
    may_fold: bool = True

    def outputs(self) -> dict[str, tuple[Location, WriteSettings]]:
        """The side outputs, after the main one if there is one. Its name is empty."""
        return ({"": (self.output, self.write)} if self.output else {}) | self.side_outputs

    def rejected_name(self, stem: str) -> str:
        """The path in an output of a file of rejects. A step with none uses the last step's."""
        prefix = "" if self.output else f"step-{self.number + 1}-"
        return f"{REJECTED}/{prefix}{stem}.jsonl"

    def settings_of(self, file: StagedFile) -> WriteSettings:
        """How a part, or a partitioned collector's file, was written."""
        return file.settings if isinstance(file, Partition) else self.outputs()[file.output][1]


@dataclass(frozen=True)
class RunContext:
    """What every task of a run takes from the client."""

    snapshot: Snapshot
    resolver: Resolver
    log_levels: dict[str, int]
    hadoop_settings: dict[str, str]
    argv: list[str]
    reaches_client_disk: bool = True
    # Without that, the folders of the client's disk that tasks have at the same paths.
    shared_folders: list[Location] = field(default_factory=list)
    profile: bool = False
    optimize: bool = False
    # Those of Happy's own modules that tasks are likely to import.
    modules: list[str] = field(default_factory=list)


@dataclass(frozen=True)
class TaskSpec:
    """One task. Maps and checks read `splits`, reduces `segments`, and rewrites `files`.

    In a packed shuffle, a reduce or regroup task has a `share` to fetch in the place of segments.
    """

    phase: str
    index: int
    splits: list[Split] = field(default_factory=list)
    segments: list[Segment] = field(default_factory=list)
    files: list[StagedFile] = field(default_factory=list)
    receipt: Location | None = None  # where to note in a checkpoint that it is done
    share: Share | None = None

    def __str__(self) -> str:
        return f"{self.phase} task {self.index}"


@dataclass(frozen=True)
class StageSettings:
    """What the tasks of a stage have in common.

    `step` has its numbers of tasks filled in. Both folders are private, and every task can reach
    them. `staging` is on the output's file system if tasks can write there, so that publishing is a
    rename. With `shares_runs`, maps leave their sorted runs in `scratch` for a later stage,
    and with `packs_runs` as well, in one file each.
    """

    step: Step
    staging: Location
    scratch: Location
    shares_runs: bool = False
    receipts: Location | None = None  # the step's folder in a checkpoint, which then holds both
    packs_runs: bool = False


@dataclass(frozen=True)
class Stage:
    """Tasks to run together. It has `reducers` only on an engine with a shuffle of its own."""

    settings: StageSettings
    tasks: list[TaskSpec]
    reducers: int = 0


@dataclass(frozen=True)
class AttemptSpec:
    """One attempt at a task. `name` is unique in the run.

    Both folders are on the disk of the machine that runs it: `work` is for it alone, and `includes`
    has the job's `includepaths`.
    """

    settings: StageSettings
    task: TaskSpec
    name: str
    work: Location
    includes: str = ""

    @property
    def task_id(self) -> str:
        """The same for every attempt at this task, and for no other task of the run."""
        return f"step {self.settings.step.number} {self.task}"
