"""Shares a step's input files out among tasks."""

import math
from collections import Counter
from itertools import pairwise

from happy import formats
from happy.formats import parallel
from happy.formats.compression import by_suffix
from happy.formats.reading import InputFile, Split
from happy.runtime.client.engine import Engine
from happy.runtime.client.wholefiles import WholeFiles
from happy.runtime.plan.items import ItemsFile
from happy.runtime.plan.specs import HANDOVER

# Opening a file and calling `map` costs about as much as reading this many bytes.
_FILE_COST = 4 << 10
_MOST_PER_REDUCER = 1 << 30
# An item, such as a URL, may stand for any amount of data.
_ITEMS_PER_REDUCER = 8


def once_each(files: list[InputFile]) -> list[InputFile]:
    """A file that is named twice, to be read the same way, is read once."""
    # Resolving links is slow, and only files that look alike can be the same one.
    alike = Counter((file.size, file.version) for file in files)
    first: dict[object, InputFile] = {}
    for number, file in enumerate(files):
        if alike[file.size, file.version] == 1:
            first[number] = file
        else:
            first.setdefault((file.location.real(), file.input_name, repr(file.settings)), file)
    return list(first.values())


def map_count(files: list[InputFile], slots: int, least: int, most: int) -> int:
    """Enough tasks to fill every slot evenly, each with `least` to `most` bytes if it can be."""
    total = sum(map(_weight, files))
    waves = math.ceil(total / (slots * most))
    return max(1, min(slots * waves, total // least))


def reduce_count(files: list[InputFile], slots: int, least: int) -> int:
    total = sum(map(formats.workload, files))
    waves = math.ceil(total / (slots * _MOST_PER_REDUCER))
    items = sum(file.count for file in files if isinstance(file, ItemsFile))
    return max(1, min(slots * waves, total // least + items // _ITEMS_PER_REDUCER))


def share_out(
    files: list[InputFile], count: int, exact: bool, engine: Engine | None = None
) -> list[list[Split]]:
    """About `count` tasks' splits, in input order. With no files there is one task, with none.

    The files are laid end to end, and cut at even steps. A file is left whole if it is small
    beside a task's share, unless the user has asked for an `exact` count. Shares of about a block
    or more are cut between blocks, so that a task can find all its data on one node. A file in
    which the `engine`'s tasks can't seek is never cut. A large compressed file is shared only as
    far as the engine's slots would otherwise be idle, since that costs extra work.
    """
    overhead = 1 if exact else _FILE_COST
    weights = [formats.workload(file) + overhead for file in files]
    total = sum(weights)
    share, block_bytes = total / count, engine.block_bytes if engine else 0
    tasks: dict[tuple[int, int], list[Split]] = {}
    before = alone = 0
    whole_files = WholeFiles(engine)
    for file, weight in zip(files, weights, strict=True):
        marks = range(0)
        if weight > share / (1 if exact else 4):
            marks = range(math.floor(before / share) + 1, math.ceil((before + weight) / share))
        if marks and whole_files.must_keep(file):
            marks = range(0)
        forced = formats.forces_tasks(file)
        if (forced or (exact and marks)) and file.settings != HANDOVER:
            file = formats.made_cuttable(file)
        size = file.extent
        offsets = {round((mark * share - before) / weight * size) for mark in marks}
        if block_bytes and not exact and share / weight * size >= 0.75 * block_bytes:
            offsets = {min(round(offset / block_bytes) * block_bytes, size) for offset in offsets}
        wanted = sorted(offsets - {0, size})
        if engine and not forced and file.content_size is None and by_suffix(file.path):
            cores = round(engine.slots * weight / total)
            most = parallel.MOST_ASKED_TASKS if exact else min(parallel.MOST_TASKS, cores)
            pieces = min(round(weight / share), most) if marks else 1
            file, wanted = parallel.shared(file, pieces, cores)
        cuts = wanted if file.settings == HANDOVER else formats.cut(file, wanted)
        size = file.extent
        for start, end in pairwise([0, *cuts, size]):
            middle = before + weight * ((start + end) / 2 / size if size else 0.5)
            alone += forced
            tasks.setdefault((alone, int(middle / share)), []).append(Split(file, start, end))
        alone += forced
        before += weight
    return list(tasks.values()) or [[]]


def _weight(file: InputFile) -> int:
    return formats.workload(file) + _FILE_COST
