"""Copies the inputs that tasks can't reach, such as the client's own files, to where they can.

Files are packed end to end into a few large ones, since a cluster's file system is slow to create
many small files.
"""

import shutil
from dataclasses import dataclass, replace
from typing import Any, BinaryIO

from happy.formats.reading import InputFile, Split
from happy.log import log
from happy.runtime.client.engine import Engine
from happy.runtime.client.summary import size_text
from happy.storage import Location
from happy.util.threads import each_in_threads

_PACK_BYTES = 256 << 20


@dataclass(frozen=True)
class PackedFile(InputFile):
    """An input whose bytes lie in `location` from `offset` on."""

    offset: int = 0

    def open(self) -> BinaryIO:
        return self.reader()

    def reader(self) -> BinaryIO:
        return self.location.open_window(self.offset, self.size)


def within_reach(shares: list[list[Split]], engine: Engine, scratch: Location) -> list[list[Split]]:
    """The same splits, with each file that tasks can't reach replaced by a copy in `scratch`."""
    files = {split.file.location: split.file for share in shares for split in share}
    unreached = engine.out_of_reach(list(files))
    distant = {location: file for location, file in files.items() if location in unreached}
    if not distant:
        return shares
    total = sum(file.size for file in distant.values())
    log.info("Uploading %s of input that the tasks can't reach.", size_text(total))
    packs: dict[Location, list[InputFile]] = {}
    places: dict[Location, tuple[Location, int]] = {}
    pack, offset = scratch / "inputs-0", 0
    for file in distant.values():
        if offset >= _PACK_BYTES:
            pack, offset = scratch / f"inputs-{len(packs)}", 0
        packs.setdefault(pack, []).append(file)
        places[file.location] = pack, offset
        offset += file.size
    each_in_threads(lambda item: _write_pack(*item), list(packs.items()))

    def moved(split: Split) -> Split:
        if split.file.location not in places:
            return split
        pack, offset = places[split.file.location]
        fields: dict[str, Any] = vars(split.file) | {"location": pack, "offset": offset}
        return replace(split, file=PackedFile(**fields))

    return [list(map(moved, share)) for share in shares]


def _write_pack(pack: Location, files: list[InputFile]) -> None:
    with pack.create() as writer:
        for file in files:
            with file.open() as reader:
                shutil.copyfileobj(reader, writer, 4 << 20)
