"""Runs one seed's job, and checks everything that it leaves."""

import gzip
import random
import tempfile
from contextlib import suppress
from pathlib import Path

import numpy

import happy
from happy.runtime.client import history
from tests.soak.jobs import RandomJob

MOST_RUNS = 100


def run_until_done(job, checkpoint):
    """Have every lost attempt fail the run, and resume it."""
    job.checkpointpath, job.attempts, job.workers = checkpoint, 1, 1
    for _ in range(MOST_RUNS):
        # Other tests seed these. Each run would then draw new seeds for its tasks, and start over.
        random.seed(job.seed)
        numpy.random.seed(job.seed)
        with suppress(happy.JobError):
            return job.run()
    return job.run()


def trial(seed, site, most_tasks=4, shared_folder=None):
    """Returns how many attempts were lost."""
    choose = random.Random(f"input {seed}")
    numbers = [choose.randrange(10**6) for _ in range(choose.choice([0, 10, 1000, 4000]))]
    cuts = [0, *sorted(choose.randint(0, len(numbers)) for _ in range(choose.randrange(3))), None]
    for index in range(len(cuts) - 1):
        ending = choose.choice(["\n", "\r\n"])
        data = "".join(f"{n}{ending}" for n in numbers[cuts[index] : cuts[index + 1]]).encode()
        zipped = choose.random() < 0.2
        site.write(f"in/{index}{'.gz' * zipped}", gzip.compress(data) if zipped else data)

    job = RandomJob(seed, most_tasks)
    job.jobname = f"soak {seed}"
    job.inputpaths, job.outputpath, job.side_folder = map(site.path, ("in", "out", "side"))
    notes = tempfile.TemporaryDirectory(dir=shared_folder)
    with history.kept(with_profiles=False) as kept, notes as job.notes:
        # Hadoop keeps no task whose output goes through its own shuffle.
        can_resume = site.engine != "hadoop" or job.totalorder or not job.reducetasks
        if can_resume and choose.random() < 0.3:
            results = run_until_done(job, site.path("checkpoint"))
        else:
            results = job.run()
        made = sum(path.stat().st_size for path in Path(job.notes).iterdir())

    expected = job.expected(numbers)
    form = "keyvalue" if job.outputformat == "text" else "sequence"
    parts = [list(happy.read(site.path(f"out/{name}"), form)) for name in site.names("out")[1:]]
    if job.threads and not job.reducetasks:
        assert sorted(pair for part in parts for pair in part) == sorted(expected)
    elif job.totalorder or not job.reducetasks:
        assert [pair for part in parts for pair in part] == expected
    else:
        place = {pair: index for index, pair in enumerate(expected)}
        places = [[place[pair] for pair in part] for part in parts]
        assert all(some == sorted(some) for some in places)
        assert sorted(index for some in places for index in some) == list(range(len(expected)))
    tasks = results.stats["maptasks"] + job.reducetasks
    assert len(parts) == (job.reducetasks or results.stats["maptasks"])
    assert [number for some in results.get("numbers", []) for number in some] == numbers
    assert results.counters["tasks"] == len(site.lines("side")) == tasks
    assert results.counters.get("pairs", 0) == sum(number % 3 for number in numbers)
    assert site.names() == ["in", "out", "side"]
    lost = sum(len(step.failed_attempts) for step in kept.steps)
    # On YARN, containers are also killed from outside. On another cluster, a run that fails stops
    # the attempts that were running beside the lost one.
    if site.engine == "local" or not (site.engine == "hadoop" or job.checkpointpath):
        assert lost == sum(job.doomed_attempts(name[:12]) for name in site.names("side"))
        # Only the attempts that were lost have been made again.
        assert made == lost + tasks
    return lost
