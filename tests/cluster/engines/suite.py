"""Runs pytest on the engines' clusters. As a program, it is the second half of bin/test.sh."""

import os
import subprocess
import sys
import tempfile
from collections.abc import Mapping, Sequence
from contextlib import suppress

import pytest

from .. import Unavailable, cache
from ..machines import enclosure
from . import KIND_VARIABLE, KINDS

USUAL_KINDS = ["dask", "spark"]


def run(kinds: Sequence[str], selection: str, arguments: Sequence[str]) -> dict[str, int]:
    """Run on all of these clusters at once, and return the status of each that had tests to run.

    No cluster starts without an enclosure. Its tests are then skipped, which in CI is a failure.
    """
    statuses, running = {}, {}
    for kind in kinds:
        tests = [sys.executable, "-m", "pytest", "-o", f"cache_dir=.pytest_cache/{kind}"]
        tests += ["-m", selection, *arguments]
        if arguments and not _selects_any(tests, kind):
            continue
        try:
            _fetch(kind)
        except Unavailable as reason:
            print(f"The tests on {kind} can't run here. {reason}", flush=True)
            if os.environ.get("CI"):
                statuses[kind] = pytest.ExitCode.TESTS_FAILED
            continue
        # The first prints as it goes, and the others when it has finished.
        output = tempfile.TemporaryFile() if running else None  # noqa: SIM115
        command = [sys.executable, "-m", __package__, kind, "--", *tests]
        running[kind] = subprocess.Popen(command, stdout=output, stderr=output), output
    for kind, (process, output) in running.items():
        statuses[kind] = process.wait()
        if output:
            with output:
                output.seek(0)
                print(output.read().decode(errors="replace"), flush=True)
    return statuses


def _selects_any(tests: list[str], kind: str) -> bool:
    variables = os.environ | {KIND_VARIABLE: kind}
    listing = subprocess.run([*tests, "--collect-only"], env=variables, capture_output=True)
    return listing.returncode != pytest.ExitCode.NO_TESTS_COLLECTED


def _fetch(kind: str) -> None:
    if obstacle := enclosure.obstacle():
        raise Unavailable(obstacle)
    KINDS[kind].fetch()
    with suppress(Unavailable):  # The tests on S3 are then skipped, with the reason.
        cache.program("weed")


def summarise(statuses: Mapping[str, int]) -> int:
    """Print how each run of pytest went, and return one status for them all."""
    # The arguments may choose tests that are for one run alone.
    empty = pytest.ExitCode.NO_TESTS_COLLECTED
    ran = {name: status for name, status in statuses.items() if status != empty}
    for name, status in ran.items():
        print(f"{name}: {'FAILED' if status else 'passed'}")
    return max((ran or statuses).values(), key=abs)


def is_cut_short(status: int) -> bool:
    return status in (pytest.ExitCode.INTERRUPTED, pytest.ExitCode.USAGE_ERROR)


if __name__ == "__main__":
    first_status, *arguments = sys.argv[1:]
    statuses = {"embedded and Hadoop": int(first_status)}
    if not is_cut_short(int(first_status)):
        statuses |= run(USUAL_KINDS, "not production", arguments)
    sys.exit(summarise(statuses))
