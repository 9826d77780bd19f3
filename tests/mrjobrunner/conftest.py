import os
import shutil
import subprocess
import sys
from pathlib import Path

import pytest

from tests.scripts import HAPPY, ROOT

MRJOB, HAPPY_MRJOB = [sys.executable], [*HAPPY, "mrjob"]
# A BOM, Latin-1, every kind of line end, a blank line, tabs, and no end to the last line.
AWKWARD = (
    b"\xef\xbb\xbfthe first\r\ncaf\xe9 \xc3\xa9\n\ncaf\xc3\xa9 a\rb\r\r\nkey\tthe\tvalue\nthe end"
)


class Folder:
    """A user's folder, with jobs.py and some text."""

    def __init__(self, path):
        self.path = path
        shutil.copy(Path(__file__).with_name("jobs.py"), path)
        shutil.copy(ROOT / "examples/data/harbour.txt", path)
        (path / "awkward.txt").write_bytes(AWKWARD)

    def run(self, program, *arguments, job="Words", status=0, stdin=b""):
        done = subprocess.run(
            [*program, *arguments],
            cwd=self.path,
            env=os.environ | {"JOB": job, "MRJOB_CONF": os.devnull},
            input=stdin,
            capture_output=True,
        )
        assert done.returncode == status, done.stderr.decode()
        return done

    def compare(self, *arguments, own=(), script="jobs.py", is_inline=False, **options):
        """Check that Happy prints the lines that mrjob does. `own` are for Happy alone."""
        expected = self.run(MRJOB, script, *arguments, **options).stdout
        done = self.run(HAPPY_MRJOB, script, *arguments, *own, **options)
        found = done.stdout
        assert (b"starts again in mrjob's own" in done.stderr) == is_inline
        assert expected
        # mrjob prints its parts in the order in which the file system lists them.
        assert sorted(found.split(b"\n")) == sorted(expected.split(b"\n"))
        return found


@pytest.fixture
def folder(tmp_path):
    return Folder(tmp_path)
