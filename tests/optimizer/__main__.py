"""Compares generated jobs with the optimizer off and on: `python -m tests.optimizer --help`."""

import argparse
import gc
import sys
from collections import Counter
from concurrent.futures import ProcessPoolExecutor

from tests.optimizer import campaign

# The optimizer keeps the syntax tree of each job that it sees, so a process is used only so long.
_JOBS_PER_PROCESS = 1000


def main():
    parser = argparse.ArgumentParser("python -m tests.optimizer", description=__doc__)
    parser.add_argument("--jobs", type=int, default=1000)
    parser.add_argument(
        "--seed", type=int, default=0, help="of the first job; the next has one more"
    )
    parser.add_argument("--workers", type=int, default=1)
    parser.add_argument(
        "--show", type=int, default=3, help="how many differences to shrink and print"
    )
    options = parser.parse_args()
    seeds = range(options.seed, options.seed + options.jobs)
    shares = [seeds[n : n + _JOBS_PER_PROCESS] for n in range(0, len(seeds), _JOBS_PER_PROCESS)]
    totals, shown = Counter(), iter(range(options.show))
    # As in a real task, the garbage collector runs seldom.
    pool = ProcessPoolExecutor(
        options.workers, initializer=gc.set_threshold, initargs=(200_000,), max_tasks_per_child=1
    )
    with pool:
        for counts, differences in pool.map(campaign.run, shares):
            totals.update(counts)
            for seed, difference in differences.items():
                is_shown = next(shown, None) is not None
                text = campaign.explained(seed) if is_shown else difference.partition("\n")[0]
                print(f"Seed {seed}: {text}", flush=True)
    print(f"Python {sys.version.split()[0]}, seeds {seeds[0]} to {seeds[-1]}")
    for name, count in totals.items():
        print(f"{count:>12,}  {name}")
    return 1 if totals["jobs that differed"] else 0


if __name__ == "__main__":
    sys.exit(main())
