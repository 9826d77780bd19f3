"""The contract between the runtime and an engine."""

from abc import ABC, abstractmethod

from happy.runtime.client.progress import Observer
from happy.runtime.plan.specs import RunContext, Stage
from happy.state.snapshot import Capture
from happy.storage import Location


class Engine(ABC):
    """Something that runs tasks. An instance serves one run, from `start` until `close`."""

    description: str  # as in "Running the job on ..."
    slots: int  # how many tasks run at once, as far as that is known
    split_bytes: tuple[int, int]  # the least and the most input that suit one map task
    least_per_reducer = 4 << 20  # bytes of a step's input
    block_bytes = 0  # if tasks run near their input, the size of the blocks that files are kept in
    scratch: Location  # a private folder that the client and all tasks can reach
    # With no shuffle of its own, maps leave their sorted runs in `scratch`, and the reducers are a
    # second stage. With one, a stage has both, and the engine carries the runs between them.
    has_own_shuffle = False
    # If this is set, the engine packs each map's runs into one file, and fetches each reducer's
    # share (shuffle/packed.py). With more pieces than this, a stage between them regroups those.
    most_pieces: int | None = None
    runs_in_client = False

    @abstractmethod
    def start(self, run_context: RunContext, capture: Capture) -> None:
        """Make `scratch`, and get ready to run tasks. `close` is called even if this fails."""

    @abstractmethod
    def run(self, stage: Stage, observer: Observer) -> None:
        """Run the stage, or raise `JobError`.

        The observer gets one report for each task, as soon as that attempt is known to have won.
        """

    @abstractmethod
    def close(self) -> None:
        """Stop every task, and delete `scratch`."""

    def can_reach(self, location: Location) -> bool:
        """Whether tasks can use the location themselves. If not, the client copies for them."""
        return True

    def out_of_reach(self, files: list[Location]) -> set[Location]:
        """Those of the files that tasks can't read themselves."""
        return {file for file in files if not self.can_reach(file)}

    def remove_if_abandoned(self, location: Location) -> None:  # noqa: B027
        """Arrange, if that is possible, for this to be deleted should the client be killed."""
