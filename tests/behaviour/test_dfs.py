"""`happy.dfs` in tasks: what they write appears once, for the winner, if the job succeeds."""

import os
import re
import sqlite3
from contextlib import suppress

import pytest

import happy
from happy import JobError, dfs


class Doing(happy.HappyJob):
    """Calls `action(line, task)` for each line."""

    reducetasks = 0

    def map(self, records, task):
        for _, line in records:
            self.action(line, task)


def run(site, action, text="x\n", **parameters):
    job = site.job(Doing, text, **parameters)
    job.action = action
    return job.run()


def put(path, text, **options):
    with dfs.write(path, **options) as file:
        file.write(text)


def refusal(call, *arguments, **options):
    try:
        call(*arguments, **options)
    except happy.HappyError as error:
        return f"{type(error).__name__}: {error}"
    return "allowed"


def test_a_task_sees_its_own_files_and_others_see_them_afterwards(site):
    at, published = site.path, site.folder
    site.write("side/earlier", "earlier\n")
    site.write("replaced", "old")

    def action(line, task):
        put(at("side/text.gz"), "compressed\n")
        dfs.open(at("side/never closed"), "wb").write(b"kept\n")
        dfs.createCollector(at("pairs"), type="sequence").collect((1, 2), 3.0)
        put(at("replaced"), "new", overwrite=True)
        put(at("out/_notes/inside"), "with the output")
        dfs.mkdir(at("empty/folder"))
        dfs.mkdir(at("out/_made"))
        put(at("draft/a"), "moved")
        put(at("draft/b"), "deleted")
        dfs.delete(at("draft/b"))
        dfs.rename(at("draft"), at("final"))
        try:
            with dfs.write(at("given up")) as file:
                file.write("half")
                raise KeyError
        except KeyError:
            pass
        happy.results["seen"] = {
            "file": dfs.read(at("replaced")).read(),
            "glob": dfs.read(at("side/[et]*")).read(),
            "listed": dfs.ls(at("final")),
            "exists": [dfs.exists(at(name)) for name in ("empty/folder", "draft", "given up")],
            "partition": dfs.getTaskPartition(),
            "public": sorted(name for name in published.list() if not name.startswith(".")),
        }

    assert run(site, action)["seen"] == [
        {
            "file": "new",
            "glob": "earlier\ncompressed\n",
            "listed": [at("final/a")],
            "exists": [True, False, False],
            "partition": 0,
            "public": ["in.txt", "replaced", "side"],
        }
    ]
    assert site.names() == ["empty", "final", "in.txt", "out", "pairs", "replaced", "side"]
    assert site.names("out") == ["_SUCCESS", "_made", "_notes", "part-00000"]
    assert dfs.read(at("side")).read() == "earlier\nkept\ncompressed\n"
    assert list(dfs.readSequenceFile(at("pairs"))) == [((1, 2), 3.0)]
    assert (site.read("replaced"), site.read("final/a")) == (b"new", b"moved")
    assert (site.read("out/_notes/inside"), site.names("empty")) == (b"with the output", ["folder"])


def test_a_failed_job_changes_nothing(site):
    at = site.path
    site.write("old", "old")

    def action(line, task):
        put(at(f"new/{line}"), "x")
        dfs.mkdir(at("folder"))
        dfs.createPartitionedCollector(at("parts")).collect(line, 1)
        if line == "a":
            put(at("old"), "new", overwrite=True)
        else:
            raise ValueError("the last task fails")

    with pytest.raises(JobError, match="the last task fails"):
        run(site, action, "a\nb\n", maptasks=2, workers=1)
    assert (site.names(), site.read("old")) == (["in.txt", "old"], b"old")


def test_only_the_winning_attempt_counts(site, tally):
    at, attempts = site.path, str(tally)

    def action(line, task):
        number = len(os.listdir(attempts))
        os.mkdir(f"{attempts}/{number}")
        put(at("side/shared name"), f"attempt {number}")
        put(at(f"side/only {number}"), "x")
        dfs.mkdir(at(f"side/folder {number}"))
        with dfs.createPartitionedCollector(at("parts")) as collector:
            collector.collect("attempt", number)
        if number == 0:
            os._exit(0)
        if number == 1:
            raise ConnectionError("try again")

    run(site, action)
    assert site.names("side") == ["folder 2", "only 2", "shared name"]
    assert site.read("side/shared name") == b"attempt 2"
    assert list(happy.read(at("parts"))) == [("attempt", "2")]
    assert site.names() == ["in.txt", "out", "parts", "side"]


def test_what_a_task_may_not_do_is_refused_at_the_call(site):
    at = site.path
    old = site.write("data/old", "old")

    def action(line, task):
        put(at("data/own"), "x")
        opened = dfs.write(at("open"))
        happy.results["refusals"] = [
            refusal(dfs.delete, old),
            refusal(dfs.delete, at("data")),
            refusal(dfs.rename, old, at("new")),
            refusal(dfs.write, old),
            refusal(dfs.write, at("data/own")),
            refusal(dfs.mkdir, old),
            refusal(dfs.read, at("open")),
            refusal(dfs.write, at("out/_SUCCESS")),
            refusal(dfs.copyToLocal, old, "../../elsewhere"),
        ]
        opened.close()

    expected = [
        "PermissionError: A task can delete only what it has written",
        "PermissionError: A task can delete only",
        "PermissionError: A task can rename only",
        "FileExistsError.*overwrite=True",
        "FileExistsError.*overwrite=True",
        "FileExistsError.*not a folder",
        "still being written",
        "for Happy itself",
        "outside the task's current directory",
    ]
    for found, pattern in zip(run(site, action)["refusals"][0], expected, strict=True):
        assert re.search(pattern, found)
    assert (site.names("data"), site.read("data/old")) == (["old", "own"], b"old")


@pytest.mark.parametrize(
    ("name", "message"),
    [
        (lambda line: "same", "written 2 times"),
        (lambda line: "out/part-00000" if line == "a" else "other", "written 2 times"),
        (lambda line: "x" if line == "a" else "x/y", "both as a file and as a folder"),
    ],
)
def test_tasks_that_clash_publish_nothing(local, name, message):
    at = local.path
    with pytest.raises(FileExistsError, match=message):
        run(local, lambda line, task: put(at(name(line)), line), "a\nb\n", maptasks=2)
    assert local.names() == ["in.txt"]


def test_links_do_not_hide_a_clash_or_that_a_file_is_in_the_output(local, tmp_path):
    (tmp_path / "link").symlink_to(".")
    at = local.path
    with pytest.raises(FileExistsError, match="written twice"):
        run(local, lambda line, task: [put(at(name), "x") for name in ("a", "link/a")], workers=0)
    run(local, lambda line, task: put(at("link/out/a"), "x"), workers=0)
    assert local.names("out") == ["_SUCCESS", "a", "part-00000"]


def test_a_file_that_appears_during_the_job_is_kept(local):
    at = local.path

    def action(line, task):
        put(at("a/first"), "ours")
        put(at("contested"), "ours")
        with open(at("contested"), "w") as rival:
            rival.write("theirs")

    with pytest.raises(FileExistsError, match="contested"):
        run(local, action)
    assert (local.names(), local.read("contested")) == (["contested", "in.txt"], b"theirs")


class Partitioned(happy.HappyJob):
    def mapconfig(self):
        self.rows = dfs.createPartitionedCollector(self.side, type="csv", overwrite=True)

    def map(self, records, task):
        for _, line in records:
            self.rows.collect(None, {line: dfs.getTaskPartition()})
            task.collect(line, 1)

    def reduce(self, key, values, task):
        with dfs.createPartitionedCollector(self.side + "-keys", overwrite=True) as collector:
            collector.collect(key, None)


def test_partitioned_collectors(site):
    site.write("side/part-m-00007.csv", "of an earlier run\n")
    site.write("side/_mine", "kept")
    job = site.job(Partitioned, "a\nb\n", maptasks=2, reducetasks=1)
    job.side = site.path("side")
    job.run()
    assert site.names("side") == ["_mine", "part-m-00000.csv", "part-m-00001.csv"]
    assert site.read("side/part-m-00001.csv") == b"a,b\n,1\n"
    assert site.names("side-keys") == ["part-r-00000", "part-r-00000_00001"]
    assert dfs.read(site.path("side-keys")).read() == "a\nb\n"


class Sides(happy.HappyJob):
    """Writes to the folder `side` from the phase `phase`."""

    localjob, workers = True, 0

    def start(self, phase):
        if phase == self.phase:
            self.lines = dfs.createPartitionedCollector(self.side, overwrite=True)
            self.lines.collect(self.jobname, None)

    def mapconfig(self):
        self.start("map")

    def reduceconfig(self):
        self.start("reduce")

    def reduce(self, key, values, task):
        task.collect(key, None)


def sides(site, name, phase, **parameters):
    job = site.job(Sides, **{"jobname": name, "outputpath": False} | parameters)
    job.side, job.phase = site.path("side"), phase
    return job


def test_overwrite_leaves_no_file_of_an_earlier_run(local):
    local.write("side/notes", "")
    for name, phase, reducers in [("a", "reduce", 3), ("b", "map", 1), ("c", "reduce", 1)]:
        sides(local, name, phase, reducetasks=reducers).run()
        assert set(local.lines("side")) == {name}

    def give_up(line, task):
        with suppress(KeyError), dfs.createPartitionedCollector(local.path("side"), overwrite=True):
            raise KeyError

    run(local, give_up, workers=0)
    assert local.names("side") == ["notes"]


def test_the_steps_of_a_chain_replace_only_their_own_phases_files(local):
    sides(local, "earlier", "reduce", reducetasks=3).run()
    first = sides(local, "first", "map")
    second = sides(local, "second", "reduce", inputpaths=first, reducetasks=2)
    sides(local, "third", "reduce", inputpaths=second, reducetasks=1).run()
    assert local.lines("side") == ["first", "third"]


def rates_job(tmp_path, monkeypatch):
    # In here, so that a cluster's nodes need not import this module, and pytest with it.
    class Rates(happy.HappyJob):
        reducetasks, includepaths = 0, ["data/rates.csv", "data/tables"]

        def mapconfig(self):
            happy.results["seen"] = [
                [row for _, row in happy.read("rates.csv")],
                dfs.read("./data/rates.csv").read(),
                dfs.read("tables/*.txt").read(),
                [dfs.open(path).read() for path in dfs.ls("tables")],
                (dfs.exists("rates.csv"), dfs.exists("tables/absent")),
            ]

    monkeypatch.chdir(tmp_path)
    (tmp_path / "data/tables").mkdir(parents=True)
    for name, text in {"data/rates.csv": "r\n1\n", "data/tables/a.txt": "a"}.items():
        (tmp_path / name).write_text(text)
    (tmp_path / "rates.csv").write_text("r\nthe client's own\n")
    return Rates, [[[{"r": "1"}], "r\n1\n", "a", ["a"], (True, False)]]


def test_a_task_reads_the_includepaths_that_were_shipped(site, tmp_path, monkeypatch):
    kind, expected = rates_job(tmp_path, monkeypatch)
    assert site.job(kind).run()["seen"] == expected


def test_so_does_one_on_yarn(yarn, tmp_path, monkeypatch):
    kind, expected = rates_job(tmp_path, monkeypatch)
    assert yarn.job(kind).run()["seen"] == expected


def test_so_does_one_in_this_process(local, tmp_path, monkeypatch):
    kind, expected = rates_job(tmp_path, monkeypatch)
    assert local.job(kind, workers=0).run()["seen"] == expected
    assert happy.testing.run(kind(), [])["seen"] == expected


def test_a_task_copies_to_and_from_its_own_directory(site, capfd):
    at = site.path
    site.write("schema.sql", "create table t(n); insert into t values (7);")

    def action(line, task):
        dfs.copyToLocal(at("schema.sql"), ".")
        with open("schema.sql") as script:
            sqlite3.connect("made.db").executescript(script.read()).connection.close()
        dfs.copyFromLocal("made.db", at("out"))
        put(path := dfs.mktemp("note"), "from the task")
        happy.results["temporary"] = path

    [temporary] = run(site, action)["temporary"]
    assert site.read("out/made.db").startswith(b"SQLite format 3")
    assert dfs.read(temporary).read() == "from the task"
    assert dfs.delete(os.path.dirname(temporary))
    assert "current directory" not in capfd.readouterr().err


def test_with_no_workers_relative_paths_are_still_the_clients(local, monkeypatch):
    monkeypatch.chdir(local.folder.path)
    local.write("given", "read")
    run(local, lambda line, task: put("made", dfs.read("given").read()), workers=0)
    assert local.read("made") == b"read"
    assert dfs.getTaskPartition() == -1


def test_on_yarn_the_clients_disk_is_reached_through_the_client(yarn, tmp_path):
    # In here, so that the nodes need not import this module, and pytest with it.
    class Sizes(happy.HappyJob):
        inputformat, reducetasks = "path", 0

        def map(self, records, task):
            for path, size in records:
                with dfs.open(path, "rb") as file:
                    file.seek(1)
                    task.collect(os.path.basename(path), f"{size} {file.read().hex()}")
                with dfs.write(f"file://{path}.copy") as copy:
                    copy.write(dfs.read(path).read())
                happy.results["read back"] = dfs.read(copy.name).read()
            try:
                dfs.read(self.other, fs="local")
            except happy.HappyError as error:
                happy.results["other"] = str(error)

    (tmp_path / "in").mkdir()
    for name in ("a", "b"):
        (tmp_path / "in" / name).write_text(name * 2)
    (other := tmp_path / "other").write_text("out of reach")
    job = Sizes(inputpaths=f"file://{tmp_path}/in", outputpath=yarn.path("out"), maptasks=1)
    job.other = str(other)
    results = job.run()
    assert yarn.lines() == ["a\t2 61", "b\t2 62"]
    assert (results["read back"], (tmp_path / "in/a.copy").read_text()) == (["bb"], "aa")
    assert "includepaths" in results["other"][0]
