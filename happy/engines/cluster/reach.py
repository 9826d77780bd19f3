"""Learns which of the client's paths the nodes have, by asking them to look at *witnesses*.

A node may have a different file under the same name, so a name is no evidence. A file's witness is
the file itself, which must have the same size and times there. A folder's witness is a new file
with a random name. Not every node need have been asked, so each attempt checks its own
folders again, and every reader checks its file's size and time.
"""

import getpass
import os
import platform
import secrets
from collections.abc import Callable, Hashable, Iterable, Sequence
from contextlib import ExitStack, suppress
from dataclasses import dataclass
from itertools import takewhile
from typing import NamedTuple

from happy.engines.cluster.orders import boot_id
from happy.errors import HappyError, ParameterError
from happy.log import log
from happy.storage import Location
from happy.storage.commit.staging import base_at, errors_about
from happy.storage.filesystem import INTERNAL_PREFIX

SCRATCH_ADVICE = (
    "Name a folder that every node can read and write, on a shared disk, HDFS or S3, with "
    "run(scratch=...), --scratch or HAPPY_SCRATCH."
)


# A file on one of these is the server's own, and not a copy that was cloned with a node's disk.
_NETWORK_DISKS = {"nfs", "nfs4", "lustre", "gpfs", "beegfs", "ceph", "cifs", "panfs", "wekafs"}


class Witness(NamedTuple):
    """A file as the client sees it. A local one has its disk, and the inodes of its folders."""

    file: Location
    is_new: bool
    signature: tuple[int, ...]
    disk: tuple[str, int] | None = None
    inodes: Sequence[int] = ()

    @staticmethod
    def of(file: Location, is_new: bool) -> "Witness":
        # A server may give a new file its times only when it writes the file back.
        witness = Witness(file, is_new, () if is_new else _signature(file))
        if not file.is_local:
            return witness
        inodes = [os.stat(folder.path).st_ino for folder in file.parents]
        return witness._replace(disk=(boot_id(), os.stat(file.path).st_dev), inodes=inodes)


class Sighting(NamedTuple):
    """Why a node can't use a witness, or else how many of the folders above it are the client's."""

    node: str
    problem: str = ""
    folders: int = 0


@dataclass(frozen=True)
class Probe:
    """The order to look at some witnesses."""

    witnesses: list[Witness]

    def answer(self) -> list[Sighting]:
        return [_look_at(witness) for witness in self.witnesses]


class Reach:
    """What the client knows of the nodes' view. `ask` gives each node's answer to a probe."""

    def __init__(self, scratch: Location, ask: Callable[[Probe], list[list[Sighting]]]) -> None:
        self._scratch, self._ask = scratch, ask
        self._known: dict[Hashable, bool] = {}
        self._expected = [scratch]
        self.shared_folders: set[Location] = set()

    def expect(self, folder: Location) -> None:
        """Have the next probe cover this folder too, which saves one later."""
        self._expected.append(folder)

    def require_scratch(self) -> None:
        self._learn([], [])

    def has(self, location: Location) -> bool:
        if self._scratch.holds(location):
            return True
        if _key(location) not in self._known:
            if (entry := location.stat()) and entry.kind == "file":
                self._learn([location], [])
            else:
                self._learn([], [location])
        return self._known[_key(location)]

    def missing(self, files: list[Location]) -> set[Location]:
        """Those of the files that some node can't read. The newest in a folder stands for all."""
        groups: dict[Hashable, list[Location]] = {}
        for file in files:
            if not self._scratch.holds(file):
                key = (file.parent, file.real().parent) if file.is_local else _key(file)
                groups.setdefault(key, []).append(file)
        by_newest = {max(group, key=_changed_at): group for group in groups.values()}
        self._learn(by_newest, [])
        lacking = (group for file, group in by_newest.items() if not self._known[_key(file)])
        return {file for group in lacking for file in group}

    def _learn(self, files: Iterable[Location], folders: list[Location]) -> None:
        witnesses: dict[Hashable, Witness] = {}
        with ExitStack() as cleanup:
            for folder in [*self._expected, *folders]:
                if (key := _key(folder)) not in self._known and key not in witnesses:
                    token = base_at(folder) / f"{INTERNAL_PREFIX}probe-{secrets.token_hex(8)}"
                    with errors_about(folder):
                        token.write_now()
                    cleanup.callback(token.delete, "file")
                    witnesses[key] = Witness.of(token, is_new=True)
            for file in files:
                if (key := _key(file)) not in self._known and key not in witnesses:
                    witnesses[key] = Witness.of(file, is_new=False)
            answers = self._ask(Probe(list(witnesses.values()))) if witnesses else []
        self._expected.clear()
        for number, (key, witness) in enumerate(witnesses.items()):
            sightings = [answer[number] for answer in answers]
            blind = next((each for each in sightings if each.problem), None)
            if blind and key == _key(self._scratch):
                raise ParameterError(
                    f"The node {blind.node} can't reach the scratch in {self._scratch.parent}: "
                    f"{blind.problem.rstrip('.')}. {SCRATCH_ADVICE}"
                )
            self._known[key] = not blind
            if blind:
                log.debug("%s can't reach %s: %s", blind.node, witness.file, blind.problem)
            elif depth := min(each.folders for each in sightings):
                self.shared_folders.add(witness.file.parents[depth - 1])


def _key(location: Location) -> Hashable:
    """A server is taken to be within reach either wholly or not at all."""
    return location if location.is_local else (location.root, repr(location.options))


def _changed_at(file: Location) -> int:
    return os.stat(file.path).st_ctime_ns if file.is_local else 0


def _signature(file: Location) -> tuple[int, ...]:
    if not file.is_local:
        return (file.required_stat().size,)
    with open(file.path, "rb") as stream:  # Opening it makes NFS ask its server.
        status = os.fstat(stream.fileno())
    return status.st_size, status.st_mtime_ns, status.st_ctime_ns


def _look_at(witness: Witness) -> Sighting:
    node, file = platform.node(), witness.file
    try:
        if _signature(file)[: len(witness.signature)] != witness.signature:
            return Sighting(node, "it has another file of that name")
        if not file.is_local:
            return Sighting(node)
        if witness.is_new and not os.access(file.parent.path, os.W_OK):
            return Sighting(node, "it can't write there")
    except FileNotFoundError:
        return Sighting(node, "it does not see the files that the client writes there")
    except PermissionError as error:
        with suppress(KeyError, OSError):
            return Sighting(node, f"its user, {getpass.getuser()}, is refused ({error})")
        return Sighting(node, str(error))
    except (OSError, HappyError) as error:
        return Sighting(node, str(error))
    device = os.stat(file.path).st_dev
    if not (witness.is_new or witness.disk == (boot_id(), device) or _is_on_network(device)):
        return Sighting(node)
    above = zip((os.stat(each.path) for each in file.parents), witness.inodes, strict=True)
    same = takewhile(lambda pair: (pair[0].st_dev, pair[0].st_ino) == (device, pair[1]), above)
    return Sighting(node, folders=len(list(same)))


def _is_on_network(device: int) -> bool:
    number = f"{os.major(device)}:{os.minor(device)}"
    with suppress(OSError), open("/proc/self/mountinfo", errors="replace") as mounts:
        kinds = {line.split(" - ")[1].split()[0] for line in mounts if line.split()[2] == number}
        return not kinds.isdisjoint(_NETWORK_DISKS)
    return False
