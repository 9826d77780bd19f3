"""A random job, and what it must give. The nodes import this, so it needs only Happy."""

import os
import random
import signal
import sys
from concurrent.futures import ThreadPoolExecutor
from datetime import date, datetime
from itertools import count

import happy

KINDS = [type(None), (int, float), str, bytes, datetime, date, tuple]
KEY_MAKERS = [
    lambda n: f"key é{n}",
    lambda n: n - 20,
    lambda n: (n, float(n), n / 4, n * 10**20)[n % 4] if n % 3 else float(n // 3),
    lambda n: (f"a\0{n % 5}", n // 5),
    lambda n: date.fromordinal(730_000 + n),
    lambda n: (None, n, str(n), b"%d" % n, datetime(2020, 1, 1, n % 24), (n,) * (n % 3))[n % 6],
]
VALUE_MAKERS = [
    lambda n: 1,
    lambda n: n,
    lambda n: n // 500,
    lambda n: "v" * (n % 200),
    lambda n: {"n": n, "items": [n / 2, None]},
    lambda n: (n, 0.5 * n, "", b"x", (n,), True)[n % 6],
]


def order(key):
    """Sorts keys as the manual says that they sort, with none of the shuffle's code."""
    rank = next(index for index, kind in enumerate(KINDS) if isinstance(key, kind))
    rank = {4: 5, 5: 4}.get(rank, rank)  # a datetime is also a date, so it was looked for first
    return rank, tuple(map(order, key)) if isinstance(key, tuple) else key


def die():
    os.kill(os.getpid(), signal.SIGKILL)


class DiesWhenPickled:
    def __reduce__(self):
        die()


class RandomJob(happy.HappyJob):
    """Reads numbers, one to a line. The seed also says which attempts die, and where."""

    inputformat = "text"
    attempts = 30

    def __init__(self, seed, most_tasks):
        choose = random.Random(seed)
        self.key_maker = choose.randrange(len(KEY_MAKERS))
        self.value_maker = choose.randrange(len(VALUE_MAKERS))
        self.distinct = choose.choice([1, 7, 300, 10**5])
        self.maptasks = choose.randint(1, most_tasks)
        self.reducetasks = choose.randint(0, most_tasks)
        self.memory = choose.choice(["64KB", "512KB", "256MB"])
        self.totalorder = bool(self.reducetasks) and choose.random() < 0.3
        self.reversekeys = bool(self.reducetasks) and choose.random() < 0.3
        self.compressoutput = choose.random() < 0.3
        self.compressiontype = choose.choice(["gzip", "zstd", "lz4", "snappy"])
        self.outputformat = choose.choice(["text", "sequence"])
        self.combines = bool(self.reducetasks) and choose.random() < 0.3
        self.combine = self.gather if self.combines else None
        self.threads = choose.choice([0, 0, 3])
        self.seed = seed

    def pairs_of(self, number):
        for each in range(number, number + number % 3):
            yield (
                KEY_MAKERS[self.key_maker](each % self.distinct),
                VALUE_MAKERS[self.value_maker](each),
            )

    def fate(self, part, attempt):
        """How many function calls an attempt lives for, or `None` if it is left to finish."""
        choose = random.Random(f"{self.seed} {part} {attempt}")
        return int(10 ** choose.uniform(0, 4)) if choose.random() < 0.4 else None

    def doomed_attempts(self, part):
        return next(attempt for attempt in count() if self.fate(part, attempt) is None)

    def tempt_fate(self, task):
        # Every node of a test cluster sees this folder, so a file in it can number the attempts.
        with open(os.path.join(self.notes, happy.job.part_name), "a") as attempts:
            calls = self.fate(happy.job.part_name, attempts.tell())
            attempts.write("x")
        if calls is not None:
            countdown = iter(range(calls, -1, -1))
            sys.setprofile(lambda *_: next(countdown) or die())
            happy.results["doomed"] = DiesWhenPickled()  # should it have too few calls to make
        task.count("tasks")
        # Each key has one thread, so that its values still have an order.
        self.pools = [ThreadPoolExecutor(1) for _ in range(self.threads)]
        self.side = happy.dfs.createPartitionedCollector(self.side_folder)
        self.side.collect("pid", os.getpid())

    mapconfig = reduceconfig = tempt_fate

    def map(self, records, task):
        pools = self.pools
        for _, line in records:
            happy.results.setdefault("numbers", []).append(int(line))
            for key, value in self.pairs_of(int(line)):
                if pools:
                    pools[hash(key) % len(pools)].submit(self.emit, key, value, task)
                else:
                    self.emit(key, value, task)

    def emit(self, key, value, task):
        task.count("pairs")
        if self.reducetasks:
            task.collect(key, [value] if self.combines else value)
        else:
            task.collect(repr(key), repr(value))

    def gather(self, key, values, task):
        task.collect(key, [value for some in values for value in some])

    def reduce(self, key, values, task):
        values = [value for some in values for value in some] if self.combines else list(values)
        task.collect(repr(key), repr(values))

    def expected(self, numbers):
        """The output's pairs, as if it had one part."""
        pairs = [pair for number in numbers for pair in self.pairs_of(number)]
        if self.reducetasks:
            groups = {}
            for key, value in pairs:
                groups.setdefault(key, []).append(value)
            pairs = sorted(
                groups.items(), key=lambda pair: order(pair[0]), reverse=self.reversekeys
            )
        return [(repr(key), repr(value)) for key, value in pairs]
