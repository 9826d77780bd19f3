"""Threads may collect, count and reject. Child processes may not. A task ends as Python does."""

import _thread
import atexit
import multiprocessing
import os
import signal
import sys
import threading
import time
import zipfile
from concurrent.futures import ThreadPoolExecutor
from multiprocessing.pool import ThreadPool

import pytest

import happy
from happy import dfs, testing

ROWS = 24_000


def in_threads(action, count=ROWS):
    # Switching often brings out in a moment what otherwise takes millions of calls.
    before = sys.getswitchinterval()
    sys.setswitchinterval(1e-5)
    try:
        with ThreadPoolExecutor(8) as pool:
            list(pool.map(lambda start: [action(n) for n in range(start, count, 8)], range(8)))
    finally:
        sys.setswitchinterval(before)


def row(n):
    return {"n": n, "text": f"row {n}" * (n % 40)}


class Everything(happy.HappyJob):
    reducetasks, maxbadrecords = 0, ROWS

    def map(self, records, task):
        collect, count = task.collect, task.count  # taken before there are any threads
        sides = {}

        def work(n):
            if (thread := n % 8) not in sides:
                sides[thread] = dfs.createPartitionedCollector(self.side, type=self.outputformat)
            side = sides[thread]
            collect(None, row(n))
            count("calls")
            count(f"class {n % 50}", 2)
            side.collect(None, row(n))
            task.output(f"in/{n % 11}").collect(None, row(n))
            if n % 8 == 0 or n % 9 == 0:
                task.reject(n, "odd")

        in_threads(work)


def numbers_in(path, form):
    values = (value for _, value in happy.read(path, form))
    if form == "text":
        values = map(happy.json.decode, values)
    rows = [(int(value["n"]), value["text"]) for value in values]
    assert all(text == row(n)["text"] for n, text in rows)
    return sorted(n for n, _ in rows)


def check_everything(site, form, **parameters):
    job = site.job(Everything, outputformat=form, **parameters)
    job.side = site.path("side")
    counters = job.run().counters
    for path in ("out/part-*", "out/in", "side"):
        assert numbers_in(site.path(path), form) == list(range(ROWS))
    assert counters["calls"] == ROWS
    assert {counters[f"class {n}"] for n in range(50)} == {2 * ROWS // 50}
    assert counters["rejected"] == sum(n % 8 == 0 or n % 9 == 0 for n in range(ROWS))


@pytest.mark.parametrize("form", ["text", "sequence", "jsonl", "csv", "parquet"])
def test_threads_lose_nothing_in_any_format(local, form):
    check_everything(local, form)


def test_threads_lose_nothing_on_any_engine(site):
    check_everything(site, "parquet", compressiontype="zstd")


def test_threads_lose_nothing_in_process(local):
    check_everything(local, "text", workers=0)


class Shuffles(happy.HappyJob):
    memory, outputpath = "256KB", False

    def map(self, records, task):
        def work(n):
            if n % 1000 == 0:
                task.collectbatch([n] * 100, list(range(100)))
            task.collect(n, (n, str(n), [n], None, 1.5, {"n": n}, {n})[n % 7])

        in_threads(work)

    def combine(self, key, values, task):
        # This runs inside a `collect`, which must not keep out the combiner's own threads.
        values = list(values)
        if key % 5000:
            return [(key, value) for value in values]
        with ThreadPoolExecutor(1) as pool:
            pool.submit(lambda: [task.collect(key, value) for value in values]).result()

    def reduce(self, n, values, task):
        *batch, value = values
        assert value == (n, str(n), [n], None, 1.5, {"n": n}, {n})[n % 7]
        task.count("values", 1 + len(batch))


def test_threads_keep_keys_with_their_values_in_the_shuffle(site):
    assert site.job(Shuffles).run().counters == {"values": ROWS + 100 * ROWS // 1000}


def later(task, key):
    time.sleep(0.2)
    task.collect(key, 1)


POOL = ThreadPoolExecutor(2)


class LeavesWork(happy.HappyJob):
    reducetasks = 1

    def map(self, records, task):
        threading.Thread(target=later, args=(task, "thread")).start()
        threading.Timer(0.1, lambda: threading.Timer(0.1, later, (task, "timer")).start()).start()
        ThreadPoolExecutor(1).submit(later, task, "dropped pool")
        POOL.submit(later, task, "module's pool")
        threading.Thread(target=time.sleep, args=(600,), daemon=True).start()
        atexit.register(task.collect, "atexit", 1)

    def reduce(self, key, values, task):
        POOL.submit(later, task, key)


LEFT = ["atexit", "dropped pool", "module's pool", "thread", "timer"]


def test_a_task_waits_for_its_threads(site):
    site.job(LeavesWork).run()
    assert sorted(site.lines()) == [f"{key}\t1" for key in LEFT]


def test_a_task_in_a_test_waits_for_its_threads():
    assert sorted(testing.run(LeavesWork(), {"k": "v"}).pairs) == [(key, 1) for key in LEFT]


class OtherThreads(happy.HappyJob):
    reducetasks = 0

    def map(self, records, task):
        sys.setswitchinterval(1e-5)
        done = threading.Semaphore(0)

        def work(start):
            for n in range(start, ROWS, 4):
                task.collect(None, row(n))
            done.release()

        if self.way == "raw":
            for start in range(4):
                _thread.start_new_thread(work, (start,))
        else:
            ThreadPool(4).map(work, range(4))
        for _ in range(4):
            done.acquire()


@pytest.mark.parametrize("way", ["raw", "ThreadPool"])
def test_other_ways_to_start_a_thread(local, way):
    job = local.job(OtherThreads)
    job.way = way
    job.run()
    assert numbers_in(local.path("out"), "text") == list(range(ROWS))


class SharesRecords(happy.HappyJob):
    reducetasks, maptasks = 0, 1

    def map(self, records, task):
        in_threads(lambda _: [task.collect(None, line) for _, line in records], 8)


def test_threads_may_share_the_records(local):
    lines = [f"line {n}" for n in range(100_000)]
    local.job(SharesRecords, "\n".join(lines)).run()
    assert sorted(local.lines()) == sorted(lines)


class FailsInAThread(happy.HappyJob):
    reducetasks = 0

    def map(self, records, task):
        threading.Thread(target=lambda: task.collect("k", 1 / 0)).start()


@pytest.mark.parametrize("workers", [1, 0])
def test_an_exception_that_ends_a_thread_fails_the_job(local, workers):
    with pytest.raises(happy.JobError, match=r"(?s)1 / 0.*ZeroDivisionError"):
        local.job(FailsInAThread, workers=workers).run()


class LeavesFiles(happy.HappyJob):
    reducetasks = 0

    def map(self, records, task):
        global ARCHIVE
        type(self).log = open(self.folder / "log", "w")  # noqa: SIM115
        self.log.write("kept")
        ARCHIVE = zipfile.ZipFile(self.folder / "archive.zip", "w")
        ARCHIVE.writestr("name", "kept")


def test_files_that_a_task_leaves_open_are_closed(site, tally):
    job = site.job(LeavesFiles)
    job.folder = tally
    job.run()
    assert (tally / "log").read_text() == "kept"
    assert zipfile.ZipFile(tally / "archive.zip").read("name") == b"kept"


CHILD_ACTIONS = {
    "collect": lambda task, side: task.collect("k", 1),
    "collectbatch": lambda task, side: task.collectbatch(["k"] * 100, 1),
    "count": lambda task, side: task.count("n"),
    "reject": lambda task, side: task.reject("record"),
    "output": lambda task, side: task.output("folder").collect("k", 1),
    "collector": lambda task, side: side.collect("k", 1),
    "dfs": lambda task, side: happy.dfs.write(f"{side.name}-other").close(),
}


class HasAChild(happy.HappyJob):
    maxbadrecords, action = 1, "collect"

    def map(self, records, task):
        with happy.dfs.createCollector(self.side) as side:
            fork = multiprocessing.get_context("fork")
            fork.Process(target=CHILD_ACTIONS[self.action], args=(task, side)).start()

    def reduce(self, key, values, task):
        pass


def check_child_is_refused(site, action, **parameters):
    job = site.job(HasAChild, **parameters)
    job.action, job.side = action, site.path("side")
    with pytest.raises(happy.JobError, match="child process can't collect"):
        job.run()
    assert site.names() == ["in.txt"]


@pytest.mark.parametrize("workers", [1, 0])
@pytest.mark.parametrize("action", CHILD_ACTIONS)
def test_a_child_process_that_would_lose_something_fails_the_job(local, action, workers):
    check_child_is_refused(local, action, workers=workers)


def test_a_child_process_is_refused_on_any_engine(site):
    check_child_is_refused(site, "collect", reducetasks=0)


class UsesChildren(happy.HappyJob):
    reducetasks = 0

    def map(self, records, task):
        for n in range(5000):
            task.collect(n, "x" * 30)
        with multiprocessing.get_context("fork").Pool(2) as pool:
            task.collect("sum", sum(pool.imap(abs, range(-3, 0))))
        for leave in (sys.exit, None):
            if not (child := os.fork()):
                return leave and leave()
            assert os.waitpid(child, 0)[1] == 0


@pytest.mark.parametrize("workers", [1, 0])
def test_children_that_return_their_results_write_nothing_twice(local, workers):
    local.job(UsesChildren, workers=workers).run()
    assert local.lines() == [*(f"{n}\t{'x' * 30}" for n in range(5000)), "sum\t6"]


class EndsChildren(happy.HappyJob):
    reducetasks = 0

    def map(self, records, task):
        for _ in range(20):
            if not (child := os.fork()):
                time.sleep(1)
                os._exit(0)
            os.kill(child, self.signal)
            task.collect("status", os.waitstatus_to_exitcode(os.waitpid(child, 0)[1]))
        task.collect("blocked", len(signal.pthread_sigmask(signal.SIG_BLOCK, [])))


@pytest.mark.parametrize("workers", [1, 0])
@pytest.mark.parametrize("number", [signal.SIGTERM, signal.SIGHUP])
def test_a_child_dies_of_a_signal_that_is_sent_as_it_starts(local, request, number, workers):
    inherited = signal.signal(number, signal.SIG_DFL)  # Under nohup, SIGHUP is ignored.
    request.addfinalizer(lambda: signal.signal(number, inherited))
    job = local.job(EndsChildren, workers=workers)
    job.signal = int(number)
    job.run()
    assert local.lines() == [f"status\t-{number}"] * 20 + ["blocked\t0"]


class LooksAtCollect(happy.HappyJob):
    reducetasks = 0

    def map(self, records, task):
        happy.dfs.write(self.side).close()
        happy.results["is bare"] = task.collect.gate.bare is task.collect


def test_a_job_with_one_thread_takes_no_lock(site):
    job = site.job(LooksAtCollect)
    job.side = site.path("side")
    assert job.run() == {"is bare": [True]}


def test_threads_may_share_a_collector_on_the_client(local):
    with dfs.createCollector(local.path("rows.jsonl")) as rows:
        in_threads(lambda n: rows.collect(None, row(n)))
    assert numbers_in(local.path("rows.jsonl"), "jsonl") == list(range(ROWS))
