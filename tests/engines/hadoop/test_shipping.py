import os
import secrets
import shlex
import shutil
import sys
import venv
import zipfile
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path
from threading import Barrier

import pytest

import happy
from happy.engines.shipping import archives
from happy.storage import Location
from happy.storage.resolver import client_resolver
from tests.site import Site

from . import jobs
from .test_results import AWKWARD


def write(folder, files):
    for name, text in files.items():
        (folder / name).parent.mkdir(parents=True, exist_ok=True)
        (folder / name).write_text(text)


def named(*paths):
    """Modules that know the names of their files."""
    return {path: f"NAME = {path!r}\n" for path in paths}


def test_tasks_need_nothing_of_the_client(yarn, client, cluster, bare_python, monkeypatch):
    project, others = client.project, client.folder / AWKWARD
    write(project, named("beside.py", "größe.py", "kit/__init__.py", "kit/inner.py"))
    write(project, {"uses.py": "import kit.inner\n"})
    write(others, named("a/lib/first.py", "b/lib/second.py", "single.py"))
    for name in ("zipped.zip", "jarred.jar"):
        with zipfile.ZipFile(others / name, "w") as archive:
            archive.writestr(f"{name[:-4]}.py", f"NAME = {name!r}")
    entries = ["a/lib", "b/lib", "single.py", "zipped.zip", "jarred.jar"]
    monkeypatch.setenv("HAPPY_PATH", os.pathsep.join(str(others / each) for each in entries))
    write(others, {AWKWARD: "one", "data/.hidden/back\\slash": "two", "job.xml": "three"})
    includes = [f"file://{others / name}" for name in (AWKWARD, "data", "job.xml")]
    inputs = {f"in/{AWKWARD} {number:05}": f"{number}\n" for number in range(10_000)}
    write(others, inputs)
    output = Site("hadoop", Location(str(client.folder)))

    client.start(
        jobs.Whereabouts,
        yarn,
        inputpaths=f"file://{others}/in",
        outputpath=f"file://{client.folder}/out {AWKWARD}",
        includepaths=[*includes, yarn.write("remote.txt", "four")],
        packages=["pytest-timeout"],
        imports="beside größe kit.inner first second single zipped jarred pluggy".split(),  # noqa: SIM905
        reads=[AWKWARD, "data/.hidden/back\\slash", "job.xml", "remote.txt"],
        maptasks=1,
    )
    client.wait_for(lambda: "Track it at" in client.stderr, "the submission")
    for folder in (project, others):
        shutil.rmtree(folder)
    client.wait_for_mark("running-1")
    staging = client.scratch.parent.parent / ".staging"
    local = Location(str(next(client.temporary.iterdir())))
    for folder in (client.scratch, client.scratch.parent / "cache", staging, local):
        assert folder.filesystem.is_private(folder.path)
    client.let_go()

    results = {key: value for key, [value] in client.results().items()}
    assert results["names"] == [
        *("beside.py", "größe.py", "kit/inner.py", *named("a/lib/first.py", "b/lib/second.py")),
        *("single.py", "zipped.zip", "jarred.jar", "pluggy"),
    ]
    assert results["texts"] == ["one", "two", "three", "four"]
    assert ".jar" in results["jars"] or "libjars" in results["jars"]
    assert results["python"] == bare_python
    clients = (str(client.folder), sys.prefix, str(Path(happy.__file__).parent.parent))
    assert [file for file in results["files"] if file.startswith(clients)] == []
    expected = [f"{text.strip()}\t{name[3:]}" for name, text in inputs.items()]
    assert output.lines(f"out {AWKWARD}") == expected


def test_racing_clients_upload_a_package_and_a_later_one_uploads_nothing(
    yarn, cluster, new_client, tmp_path, monkeypatch
):
    name = f"unique_{secrets.token_hex(4)}"
    details = f"{name}-1.dist-info"
    files = named(f"{name}.py") | {f"{details}/METADATA": f"Name: {name}\nVersion: 1\n"}
    write(tmp_path / "site-packages", files | {f"{details}/RECORD": f"{name}.py,,\n"})
    monkeypatch.setenv("PYTHONPATH", str(tmp_path / "site-packages"), prepend=os.pathsep)

    def run(number):
        client = new_client(cluster)
        client.let_go()
        parameters = {"packages": [name], "imports": [name], "outputpath": yarn.path(str(number))}
        assert client.start(jobs.Whereabouts, yarn, **parameters).results()["names"] == [
            [f"{name}.py"]
        ]
        return client.stderr

    yarn.write("in.txt", "x\n")
    with ThreadPoolExecutor(2) as pool:
        assert "Uploading packages" in "".join(pool.map(run, range(2)))
    assert "Uploading" not in run(2)


def test_the_loser_of_a_race_for_the_cache_leaves_the_winners_file_alone(runner):
    barrier = Barrier(4)

    def files():
        barrier.wait()
        return {"jobs.py": Path(jobs.__file__)}

    def upload(_):
        archive = archives.cached(runner.folder / "cache", runner.folder, "it", b"same", files)
        return archive, archive.stat()

    with ThreadPoolExecutor(4) as pool:
        [(archive, entry)] = set(pool.map(upload, range(4)))
    assert runner.folder.filesystem.list(archive.parent.path) == {archive.name: entry}
    with zipfile.ZipFile(archive.open()) as unpacked:
        assert unpacked.read("jobs.py") == Path(jobs.__file__).read_bytes()


def script(path, text):
    path.write_text(f"#!/bin/sh\n{text}\n")
    path.chmod(0o755)
    return str(path)


def test_a_nodes_own_libraries_are_not_used_and_a_missing_module_says_how_to_ship_it(
    yarn, client, tmp_path
):
    venv.create(tmp_path / "node", symlinks=True)
    [packages] = tmp_path.glob("node/lib/*/site-packages")
    write(packages, {f"{name}.py": "raise SystemExit('too old')" for name in ("numpy", "msgpack")})
    python = script(tmp_path / "my python", f'echo Welcome; exec {tmp_path}/node/bin/python "$@"')
    message = str(client.start(jobs.ImportsLate, yarn, python=python).error())
    assert "ModuleNotFoundError: No module named 'pytest'" in message
    assert "packages = ['pytest']" in message


def test_a_missing_interpreter(yarn, client):
    message = str(client.start(jobs.Words, yarn, python="/no/python", attempts=1).error())
    assert f"A node has no /no/python. Install CPython 3.{sys.version_info[1]}" in message
    assert "HAPPY_PYTHON" in message
    client.assert_left_nothing(yarn)


def test_an_archive_that_is_missing_or_has_no_interpreter(yarn, client, tmp_path):
    archive = tmp_path / "env.zip"
    with pytest.raises(FileNotFoundError, match=f"python names the archive {archive}"):
        yarn.job(jobs.Words, python=archive).run()
    with zipfile.ZipFile(archive, "w") as packed:
        packed.writestr("env/bin/python", "")
    message = str(client.start(jobs.Words, yarn, python=f"{archive}#python", attempts=1).error())
    assert f"A node can't run python from {archive}" in message


def disguised(python, folder, change):
    """An interpreter that claims to be another, since a machine may have only the one."""
    code = f"import platform, runpy, sys; {change}; runpy.run_path(sys.argv[1], None, '__main__')"
    run = f'[ "$1" = -S ] || exec {shlex.join([python, "-c", code])} "$@"'
    return script(folder / "disguised", run)


def test_an_interpreter_of_another_version(runner, client, bare_python, tmp_path):
    python = disguised(bare_python, tmp_path, "sys.version_info = (3, 6, 0)")
    message = str(client.start(jobs.Words, runner, python=python).error())
    assert f"Python is 3.6, but the job was pickled by 3.{sys.version_info[1]}" in message
    assert "HAPPY_PYTHON" in message


def test_a_node_of_another_platform(yarn, client, bare_python, new_shared_folder):
    python = disguised(bare_python, new_shared_folder(), "platform.machine = lambda: 'vax'")
    message = str(client.start(jobs.Words, yarn, python=python).error())
    assert "A node's platform is not this machine's" in message
    assert "install happy-mapreduce" in message


def test_a_scratch_folder_that_others_can_write_is_refused(cluster, use_hadoop, client):
    user = f"open-{secrets.token_hex(4)}"
    cluster.add_user(user)
    site = use_hadoop(cluster, "local", user=user)
    (client_resolver().home / ".happy").mkdir()
    error = client.start(jobs.Words, site).error()
    assert isinstance(error, PermissionError)
    assert f"is not private to {user}" in str(error)
    assert list(client.temporary.iterdir()) == []
