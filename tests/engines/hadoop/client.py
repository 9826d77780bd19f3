"""Runs a job of jobs.py as a user would, in a process of its own, and watches it from outside."""

import os
import pickle
import re
import shutil
import subprocess
import sys
from pathlib import Path

from happy.storage import Location
from happy.storage.resolver import client_resolver
from tests.cluster.processes import wait_for

from . import jobs


class Client:
    """The script is in `project`, where a test may put modules beside it.

    The test and the tasks signal to each other with files in `marks`, which every machine sees.
    """

    def __init__(self, folder, cluster, marks):
        self.cluster = cluster
        self.folder = folder
        self.project = folder / "my project #1, [50%] ${x}"
        self.temporary, self.marks = folder / "tmp", marks
        for each in (self.project, self.temporary):
            each.mkdir(parents=True)
        shutil.copy(jobs.__file__, self.project)
        self.python = sys.executable
        self.process = None

    def start(self, kind, site, text="a b\nb c\n", stderr=None, **parameters):
        """Like `Site.job`, it reads `text` and writes to "out" unless told otherwise."""
        defaults = {"outputpath": site.path("out"), "marks": str(self.marks)}
        if "inputpaths" not in parameters:
            defaults["inputpaths"] = site.path("in.txt")
            if not site.exists("in.txt"):
                site.write("in.txt", text)
        order = self.folder / "order"
        order.write_bytes(pickle.dumps((kind.__name__, defaults | parameters)))
        with open(self.folder / "stderr", "wb") as log, open(self.folder / "stdout", "wb") as out:
            self.process = subprocess.Popen(
                [self.python, self.project / "jobs.py", order],
                cwd=self.folder,
                env=os.environ | {"TMPDIR": str(self.temporary)},
                stdout=out,
                stderr=stderr or log,
            )
        self.run_name = self.wait_for(self._run_name, "the scratch")
        return self

    def outcome(self):
        """What `run()` returned or raised."""
        assert self.process.wait() == 0, self.stderr
        assert not (self.folder / "stdout").read_bytes()
        return pickle.loads((self.folder / "outcome").read_bytes())

    def results(self):
        outcome = self.outcome()
        assert not isinstance(outcome, Exception), f"{self.stderr}\n{outcome}"
        return outcome

    def error(self):
        outcome = self.outcome()
        assert isinstance(outcome, Exception), self.stderr
        return outcome

    def stop(self):
        if self.process and self.process.poll() is None:
            self.process.terminate()
            self.process.wait()

    @property
    def stderr(self):
        return (self.folder / "stderr").read_text()

    @property
    def application_id(self):
        return self.wait_for(lambda: re.search(r"application_[\d_]+", self.stderr), "its id")[0]

    @property
    def job_id(self):
        return self.application_id.replace("application", "job")

    @property
    def application(self):
        """Once it has ended."""
        return self.cluster.applications.wait(self.application_id)

    @property
    def scratch(self):
        return client_resolver().home / ".happy" / self.run_name

    def marked(self, pattern="*"):
        return sorted(path.name for path in self.marks.glob(pattern))

    def wait_for_mark(self, name):
        """The container of the attempt that left it."""
        mark = self.marks / name
        return self.wait_for(lambda: mark.exists() and mark.read_text(), name)

    def wait_for(self, condition, what):
        def reached():
            has_ended = self.process.poll() is not None
            value = condition()
            assert value or not has_ended, f"The client ended before {what}:\n{self.stderr}"
            return value

        return wait_for(reached, what)

    def let_go(self):
        (self.marks / "go").touch()

    def leftovers(self):
        places = [self.scratch, *map(Location, map(str, self.temporary.iterdir()))]
        for number in re.findall(r"application_([\d_]+)", self.stderr):
            places.append(client_resolver().home / f".staging/job_{number}")
        return [str(place) for place in places if place.exists()]

    def assert_left_nothing(self, site):
        """For a job that did not succeed: once its tasks are gone, only its input is left."""
        if "application_" in self.stderr:
            assert self.application.final_status in ("KILLED", "FAILED")
            containers = self.cluster.applications.containers
            wait_for(lambda: not containers(self.application_id), "the containers to end")
        assert self.leftovers() == []
        assert site.names() == ["in.txt"]

    def _run_name(self):
        local = next(Path(self.temporary).glob("happy-*"), None)
        return local.name.replace("happy", "run") if local else self.process.poll() is not None
