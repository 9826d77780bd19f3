"""Simulates the client's work for a step of 10,000 maps and 1,000 reducers, and prints its cost.

The planner, the progress and the stages' files are the real ones. No task is run: each answers with
the pickled report that it would send. The arguments are a folder, and "hash" or "total".
"""

import functools
import json
import pickle
import random
import re
import sys
import time
import zlib
from array import array
from contextlib import closing
from dataclasses import replace
from pathlib import Path

import happy
from happy.engines.choice import choose
from happy.engines.cluster.engine import ClusterEngine, write_stage
from happy.formats.reading import InputFile, ReadSettings, Split
from happy.jobs import chain
from happy.runtime.client.engine import Engine
from happy.runtime.client.history import StepRecord
from happy.runtime.client.progress import Progress
from happy.runtime.client.stages import Planner
from happy.runtime.plan.report import Report
from happy.runtime.plan.specs import StageSettings, TaskSpec
from happy.shuffle.layout import Index, Run
from happy.shuffle.ranges import samples_per_run
from happy.storage import Location

MAPS, REDUCERS, PIECE_BYTES = 10_000, 1_000, 100_000
BLOCK_BYTES, KEY_BYTES = 1 << 19, 20


class Simulated(Engine):
    most_pieces = ClusterEngine.most_pieces
    start = close = None

    def __init__(self, scratch):
        self.scratch, self.tasks, self.pieces = scratch, {}, {}

    def run(self, stage, observer):
        phase = stage.tasks[0].phase
        self.tasks[phase] = len(write_stage(stage, 0, self.scratch / phase))
        (self.scratch / phase).delete()
        self.pieces[phase], offsets = 0, {}
        for task in stage.tasks:
            width = task.share.width + len(task.share.cuts) if task.share else REDUCERS
            if task.share:
                self.pieces[phase] += len(pickle.loads(zlib.decompress(task.share.sources)))
            if width not in offsets:
                offsets[width] = array("Q", range(0, width * PIECE_BYTES + 1, PIECE_BYTES))
            run = Run(self.scratch / f"attempt-{phase}-{task.index:016}/runs", offsets[width], [])
            if phase == "map" and stage.settings.step.total_order:
                run = sampled(run)
            report = Report(phase, task.index, runs=[] if phase == "reduce" else [run])
            observer.finished(pickle.loads(pickle.dumps(report)))


def sampled(run, dice=random.Random(0)):  # noqa: B008
    size = run.offsets[-1]
    keys = (dice.randbytes(KEY_BYTES) for _ in range(samples_per_run(MAPS, REDUCERS)))
    return Run(run.file, [0, size], [BLOCK_BYTES], index_of(size), [(key, 50_000) for key in keys])


@functools.cache
def index_of(size):
    offsets, dice = list(range(0, size, BLOCK_BYTES)), random.Random(0)
    return Index.of(sorted(dice.randbytes(6) for _ in offsets), offsets)


def main(folder, order):
    job = happy.HappyJob(inputpaths=__file__, outputpath=False, reducetasks=0)
    (steps := chain.Chain(choose("local"), is_read=False)).add(job, chain.settings_of(job))
    step = replace(steps.steps[0], sources=[], map_tasks=MAPS, reduce_tasks=REDUCERS)
    step = replace(step, total_order=order == "total")
    engine, started = Simulated(folder), time.process_time()
    files = (
        InputFile(str(n), folder / f"in-{n}", 1 << 27, 1, ReadSettings("text")) for n in range(MAPS)
    )
    maps = [TaskSpec("map", n, [Split(file, 0, file.size)]) for n, file in enumerate(files)]
    counts = {"map": MAPS, "reduce": REDUCERS}
    with closing(Progress(counts, StepRecord("job"), lambda _: None)) as progress:
        Planner(engine).map_and_reduce(StageSettings(step, folder, folder, True), maps, progress)
    # Unlike `ru_maxrss`, this does not start from the peak of the parent.
    peak = re.search(r"VmHWM:\s*(\d+)", Path("/proc/self/status").read_text())
    cost = {"cpu_seconds": time.process_time() - started, "peak_megabytes": int(peak[1]) / 1024}
    print(json.dumps({"tasks": engine.tasks, "pieces": engine.pieces} | cost))


if __name__ == "__main__":
    main(Location(sys.argv[1]), sys.argv[2])
