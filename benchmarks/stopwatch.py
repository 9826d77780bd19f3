"""stopwatch.py LIMIT COMMAND...: run a command, and print its times and peak memory as JSON.

This is a small process of its own because a child inherits its parent's peak memory. It adopts
the command's orphans, such as Spark's JVM, so that their memory counts and they are gone before
the next contestant starts. The clock stops when the command itself ends.
"""

import ctypes
import json
import os
import resource
import signal
import subprocess
import sys
import time
from contextlib import suppress

PR_SET_CHILD_SUBREAPER = 36
GRACE_SECONDS = 10


def kill_descendants(*_):
    import psutil

    while descendants := psutil.Process().children(recursive=True):
        for process in descendants:
            with suppress(psutil.NoSuchProcess):
                process.kill()
        with suppress(ChildProcessError):
            os.wait()


def main(limit, command):
    ctypes.CDLL(None).prctl(PR_SET_CHILD_SUBREAPER, 1, 0, 0, 0)
    for number in (signal.SIGALRM, signal.SIGINT, signal.SIGTERM):
        signal.signal(number, kill_descendants)
    start = time.perf_counter()
    signal.setitimer(signal.ITIMER_REAL, limit)
    status = subprocess.call(command, stdin=subprocess.DEVNULL, stdout=sys.stderr)
    seconds = time.perf_counter() - start
    signal.alarm(GRACE_SECONDS)
    with suppress(ChildProcessError):
        while True:
            os.wait()
    usage = resource.getrusage(resource.RUSAGE_CHILDREN)
    peak, cpu_seconds = usage.ru_maxrss * 1024, usage.ru_utime + usage.ru_stime
    stopped = 0 < limit <= seconds
    print(json.dumps([limit if stopped else seconds, peak, stopped, status, cpu_seconds]))


if __name__ == "__main__":
    main(float(sys.argv[1]), sys.argv[2:])
