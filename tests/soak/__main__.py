"""The soak command. Any difference from the model stops it, and names the seed."""

import argparse
import os
import random
import sys
import tempfile
import threading
import time
from contextlib import ExitStack, contextmanager

import happy
from happy.storage import Location, Resolver
from tests.cluster import Cluster, machines, processes
from tests.cluster.engines import KIND_VARIABLE, KINDS
from tests.site import Site
from tests.soak.trial import trial


@contextmanager
def container_killed(cluster, seed, kills):
    """Kill one of the job's containers, or its application master, if it runs long enough."""
    choose, over = random.Random(f"kill {seed}"), threading.Event()

    def kill():
        if over.wait(choose.uniform(2, 8)):
            return
        for application in cluster.applications.all():
            is_ours = application.name == f"soak {seed}" and application.state == "RUNNING"
            if is_ours and (live := cluster.applications.containers(application.id)):
                processes.kill(choose.choice(list(live.values())))
                kills.append(seed)

    killer = threading.Thread(target=kill)
    killer.start()
    try:
        yield
    finally:
        over.set()
        killer.join()


def main():
    parser = argparse.ArgumentParser(
        f"bin/test.sh --soak [--engine {'|'.join(KINDS)}]",
        description="Random jobs, on the embedded engine or on a real cluster.",
    )
    parser.add_argument("--yarn", action="store_true", help="on Hadoop")
    parser.add_argument("--jobs", type=int, help="by default 1,000, 30 on YARN, or 50 elsewhere")
    parser.add_argument("--seed", type=int, default=0, help="that of the first job")
    options = parser.parse_args()
    kind = os.environ.get(KIND_VARIABLE)
    engine = "hadoop" if options.yarn else KINDS[kind].engine if kind else "local"
    jobs = options.jobs or {"local": 1000, "hadoop": 30}.get(engine, 50)
    seeds = range(options.seed, options.seed + jobs)
    happy.log.setLevel("error")
    for name in [name for name in os.environ if name.startswith("HADOOP_")]:
        del os.environ[name]
    os.environ["HAPPY_ENGINE"] = engine

    lost, kills, started = 0, [], time.monotonic()
    with ExitStack() as stack:
        shared_folder = machines.shared_folder() if kind else None
        top = Location(stack.enter_context(tempfile.TemporaryDirectory(dir=shared_folder)))
        if options.yarn:
            if shared := os.environ.get("HAPPY_TEST_CLUSTER"):
                cluster = Cluster.attach(shared)
            else:
                cluster = stack.enter_context(Cluster(f"{top}/cluster"))
            os.environ.update(cluster.env(), HAPPY_PYTHON=sys.executable)
            top = Resolver().locate(f"{cluster.hdfs_url}/tmp/soak-{os.getpid()}")
        for seed in seeds:
            site = Site(engine, top / str(seed))
            try:
                with container_killed(cluster, seed, kills) if options.yarn else ExitStack():
                    lost += trial(seed, site, 2 if options.yarn else 4, shared_folder)
            except BaseException:
                print(f"Stopped at seed {seed}.", file=sys.stderr)
                raise
            site.folder.delete()
    print(
        f"{len(seeds)} jobs agreed with the model, in {time.monotonic() - started:.0f} s. "
        f"{lost} attempts were lost, and {len(kills)} containers killed from outside."
    )


main()
