"""A script whose map tasks can be held, so that a test can strike while they run.

    held.py INPUT OUTPUT MARKS FREE

Each attempt leaves a mark in the folder MARKS, and keeps it open for as long as it lives. The
first FREE attempts run straight through, and the rest wait until MARKS has a file named go.
"""

import itertools
import json
import os
import socket
import sys
import time
from contextlib import suppress

import happy

MAPS = 6


class Held(happy.HappyJob):
    inputformat, maptasks, reducetasks = "text", MAPS, 2

    def mapconfig(self):
        for number in itertools.count():
            with suppress(FileExistsError):
                os.mkdir(f"{self.marks}/{number}")
                break
        name = f"{self.marks}/{number}/{happy.job.part_name} {socket.gethostname()}"
        os.open(name, os.O_CREAT)
        while number >= self.free and not os.path.exists(f"{self.marks}/go"):
            time.sleep(0.05)

    def map(self, records, task):
        with happy.dfs.createPartitionedCollector(f"{self.outputpath}-side") as side:
            for _, line in records:
                task.count("lines")
                happy.results["line"] = line
                side.collect(line, 1)
                task.collect(int(line) % 2, int(line))

    def reduce(self, key, values, task):
        task.collect(key, sum(values))


if __name__ == "__main__":
    source, target, marks, free = sys.argv[1:]
    job = Held(inputpaths=source, outputpath=target)
    job.marks, job.free = marks, int(free)
    results = job.run()
    with open("results.json", "w") as file:  # Ray prints its own warnings on stdout.
        json.dump([results.counters, results["line"]], file)
