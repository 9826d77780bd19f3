"""Cuts a streaming job's input into tasks by Hadoop's rules, and runs them without Hadoop.

Scripts can tell: each process sees one split, and a map-only job has a part for each.
"""

import codecs
from collections.abc import Iterator
from dataclasses import replace
from itertools import pairwise

from happy import formats
from happy.formats import compression
from happy.formats.reading import InputFile, Split
from happy.hadoop import properties
from happy.log import log
from happy.runtime.client import splits, uploads
from happy.runtime.client.engine import Engine
from happy.runtime.client.progress import Progress
from happy.runtime.client.stages import Planner
from happy.runtime.client.wholefiles import WholeFiles
from happy.runtime.plan.report import Report
from happy.runtime.plan.specs import HANDOVER, StageSettings, Step, TaskSpec
from happy.storage import Location
from happy.streaming import classes, scripts
from happy.streaming.spec import Spec

SHIPPED_FOLDER = "shipped"
# The phases of Happy's own that may come before and after a native job.
PREPARE, FINISH = "prepare", "finish"
# For copies of inputs. Like the compressed files that they replace, they are never split.
COPY_CODEC = compression.CODECS["zlib"]

_LEAST_SPLIT = 4 << 20
_BLOCK_BYTES = 128 << 20
# The last piece of a file may be this much larger than the others.
_SLACK = 1.1


class EmbeddedPlanner(Planner):
    """The planner of a streaming job whose scripts run in Happy's own tasks."""

    tasks_read_splits = True

    def __init__(self, engine: Engine, spec: Spec) -> None:
        super().__init__(engine)
        self._spec = spec
        self._files: list[InputFile] = []
        self._whole_files = WholeFiles(engine)
        self._wanted_maps = 1
        self._split_bytes = _BLOCK_BYTES

    def split_input(
        self, step: Step, files: list[InputFile], scratch: Location
    ) -> list[list[Split]]:
        shares = self._hadoops_splits(step, files)
        if self.engine.has_own_shuffle:  # A native job makes copies of its own.
            return shares
        return uploads.within_reach(shares, self.engine, scratch)

    def _hadoops_splits(self, step: Step, files: list[InputFile]) -> list[list[Split]]:
        spec, engine = self._spec, self.engine
        if spec.input_format == classes.LZO_INPUT:
            files = _lzo_files(files, spec)
        self._files = files = list(map(_undecoded, files))
        least, most = engine.split_bytes
        self._wanted_maps = step.map_tasks or splits.map_count(
            files, engine.slots, max(least, _LEAST_SPLIT), most
        )
        if spec.input_format == classes.COMBINE_INPUT:
            return list(filter(None, splits.share_out(files, self._wanted_maps, exact=False)))
        size = min(sum(file.size for file in files) // self._wanted_maps, _BLOCK_BYTES)
        size = max(size, properties.number(spec.properties, properties.LEAST_SPLIT, 1), 1)
        self._split_bytes = size
        pieces = [split for file in files for split in self._cut(file, size)]
        if not spec.reducers:
            # Hadoop numbers the parts so. With reducers, input order gives the values an order.
            pieces.sort(key=lambda split: -hadoop_range(split)[1])
        return [[split] for split in pieces]

    def map_and_reduce(
        self, settings: StageSettings, maps: list[TaskSpec], progress: Progress
    ) -> list[Report]:
        for shipped in self._spec.files:
            if settings.scratch.is_local:
                scripts.place(shipped, settings.scratch / SHIPPED_FOLDER)
            else:  # Each node will place it on its own disk.
                shipped.source.copy(settings.scratch / SHIPPED_FOLDER / shipped.name)
        settings = replace(settings, step=replace(settings.step, includes=[]))
        return super().map_and_reduce(settings, maps, progress)

    def _cut(self, file: InputFile, size: int) -> Iterator[Split]:
        if self._spec.input_format == classes.N_LINE_INPUT and file.settings.format == "text":
            lines = properties.number(self._spec.properties, properties.LINES_PER_MAP, 1)
            options = {"linespersplit": max(lines, 1)} | file.settings.options
            file = replace(file, settings=replace(file.settings, options=options))
            if not file.size:
                return
        # A line that starts on a boundary is the earlier split's in Hadoop, and the later's here.
        edges = range(size, file.size, size)
        cuts = [edge + 1 for edge in edges if (file.size - edge + size) / size > _SLACK]
        if cuts and self.tasks_read_splits and self._whole_files.must_keep(file):
            cuts = []
        cuts = cuts if file.settings == HANDOVER else formats.cut(file, cuts)
        for start, end in pairwise([0, *cuts, file.size]):
            yield Split(file, start, end)


def hadoop_range(split: Split) -> tuple[int, int]:
    """The split's start and length as Hadoop has them."""
    start = max(split.start - 1, 0)
    if "linespersplit" in split.file.settings.options:
        return start, split.end - 1 - start
    return start, split.end - (split.end < split.file.size) - start


def _undecoded(file: InputFile) -> InputFile:
    """Like Hadoop, give scripts a file's lines whatever their bytes, unless asked to convert."""
    settings = file.settings
    if settings.format in ("text", "keyvalue") and codecs.lookup(settings.encoding).name == "utf-8":
        return replace(file, settings=replace(settings, any_bytes=True))
    return file


def _lzo_files(files: list[InputFile], spec: Spec) -> list[InputFile]:
    name = "lzo.text.input.format.ignore.nonlzo"
    if not properties.flag(spec.properties, name, True):
        return files
    if others := [file.path for file in files if not file.path.endswith(".lzo")]:
        log.warning(
            "The LZO input format leaves out %d file(s) not named .lzo, such as %s. "
            "To read them too, set %s=false.",
            *(len(others), others[0], name),
        )
    return [file for file in files if file.path.endswith(".lzo")]
