"""The plain data that passes between the client and agents."""

import os
import platform
from contextlib import suppress
from dataclasses import dataclass
from pathlib import Path

from happy.engines.mailbox import Mailbox
from happy.runtime.plan.specs import RunContext
from happy.storage import Location


@dataclass(frozen=True)
class Greeting:
    """What an agent is told first: all that it needs to reach the run's `scratch`.

    It looks every `poll_seconds` at whether to stop. `modules` are for its launcher to import.
    With `posts_ends`, the cluster holds answers back until a whole stage has ended.
    """

    scratch: Location
    hadoop_settings: dict[str, str]
    variables: dict[str, str | None]
    modules: list[str]
    client_disk: str
    poll_seconds: float
    posts_ends: bool

    @property
    def mailbox(self) -> Mailbox:
        """It holds no notes, but is open for as long as the run lasts."""
        return Mailbox(self.scratch / "run")

    @property
    def setup(self) -> Location:
        return self.scratch / "setup"

    @property
    def code(self) -> Location:
        """The archive of the user's modules, `happy.path`, and any packages that nodes lack."""
        return self.scratch / "code.zip"

    def includes(self, step_number: int) -> Location:
        return self.scratch / f"includes-{step_number}"

    def stage_file(self, number: int) -> Location:
        """A stage's pickled settings, followed by each of its tasks."""
        return self.scratch / f"stage-{number}"

    def stage_mailbox(self, number: int) -> Mailbox:
        return Mailbox(self.scratch / f"mailbox-{number}")


@dataclass(frozen=True)
class Setup:
    """What every task of the run needs. The entries of `happy_path` are in the code's archive."""

    run_context: RunContext
    happy_path: list[str]


@dataclass(frozen=True)
class Order:
    """A task to run. It lies from `start` up to `end` in its stage's file."""

    stage: int
    settings_bytes: int
    start: int
    end: int


@dataclass(frozen=True)
class Inventory:
    """The order to say which of these distributions a node lacks."""

    names: list[str]

    def answer(self) -> list[str]:
        from importlib import metadata  # It is slow to load, and few runs need it.

        return [name for name in self.names if not any(metadata.distributions(name=name))]


def boot_id() -> str:
    """A text that is the same for the processes under one running kernel."""
    with suppress(OSError):
        return Path("/proc/sys/kernel/random/boot_id").read_text()
    return platform.node()


def disk_identity() -> str:
    """A text that is the same for two processes only if every local path is the same to them."""
    root, mounts = os.stat("/"), ""
    with suppress(OSError):
        mounts = os.readlink("/proc/self/ns/mnt")
    return f"{boot_id()} {mounts} {root.st_dev} {root.st_ino}"
