"""What replaces a file or folder is no easier to read than it was."""

import os
import struct
from contextlib import suppress

import pytest
from hdfs_native import AclEntry, Client

from happy import dfs
from happy.storage import Location
from tests.behaviour.jobs import Copy
from tests.storage.faults import in_child

as_root = pytest.mark.skipif(os.geteuid() != 0, reason="only root can act as two users")


class Files:
    """Sets and shows permissions by other means than Happy's."""

    def __init__(self, site, client=None):
        self.site, self.client = site, client

    def path(self, name):
        return (self.site.folder / name).path

    def make(self, modes):
        for name, mode in modes.items():
            if name.endswith("/"):
                (self.site.folder / name[:-1]).mkdir()
            else:
                self.site.write(name, "")
            (self.client.set_permission if self.client else os.chmod)(self.path(name), mode)

    def modes(self, *names):
        if self.client:
            return [self.client.get_file_info(self.path(name)).permission for name in names]
        return [os.stat(self.path(name)).st_mode & 0o7777 for name in names]

    def share(self, name):
        """Give it to another group, and let one more user read it."""
        if self.client:
            self.client.set_owner(self.path(name), None, "team")
            entry = AclEntry("user", "access", "r-x", "bob")
            return self.client.modify_acl_entries(self.path(name), [entry])
        os.chown(self.path(name), -1, 4321 if os.geteuid() == 0 else os.getgroups()[-1])
        entries = (1, 7, -1, 2, 5, 1234, 4, 0, -1, 16, 5, -1, 32, 0, -1)
        acl = struct.pack("<I" + "HHi" * 5, 2, *entries)
        return os.setxattr(self.path(name), "system.posix_acl_access", acl)

    def sharing(self, name):
        if self.client:
            acl = self.client.get_acl_status(self.path(name))
            return acl.group, [(each.type, each.name, each.permissions) for each in acl.entries]
        acl = os.getxattr(self.path(name), "system.posix_acl_access")
        return os.stat(self.path(name)).st_gid, acl


@pytest.fixture(params=["disk", pytest.param("hdfs", marks=pytest.mark.hadoop)])
def files(request, local, use_hadoop):
    if request.param == "disk":
        return Files(local)
    cluster = request.getfixturevalue("cluster")
    return Files(use_hadoop(cluster, "local"), Client(cluster.hdfs_url))


class Folders(Copy):
    localjob, overwrite, workers = True, True, 0

    def map(self, records, task):
        task.collect(1, 2)
        task.output("new").collect(1, 2)
        dfs.write(self.side, overwrite=True).close()
        dfs.createPartitionedCollector(self.parts, overwrite=True)


def overwrite(site):
    job = site.job(Folders)
    job.side, job.parts = site.path("side"), site.path("parts")
    job.run()


def test_a_job_keeps_the_modes_inside_and_beside_its_output(files):
    files.make({"out/": 0o711, "out/_SUCCESS": 0o644, "out/part-00000": 0o640})
    files.make({"out/part-00001": 0o600, "side": 0o604, "parts/part-r-00000": 0o600})
    overwrite(files.site)
    kept = files.modes("out", "out/_SUCCESS", "out/part-00000", "side")
    assert kept == [0o711, 0o644, 0o640, 0o604]
    new = files.modes("out/new", "out/new/part-m-00000", "parts/part-m-00000")
    assert new == [0o711, 0o600, 0o600]


def test_a_job_keeps_the_group_and_the_acl(files):
    files.make({"out/": 0o700, "out/_SUCCESS": 0o600, "side": 0o600})
    for name in ("out", "side"):
        files.share(name)
    before = [(files.sharing(name), files.modes(name)) for name in ("out", "side")]
    overwrite(files.site)
    assert [(files.sharing(name), files.modes(name)) for name in ("out", "side")] == before


def test_dfs_keeps_them_too_and_a_move_widens_neither_side(files, tmp_path_factory):
    at = files.site.path
    files.make({"a": 0o600, "b": 0o600, "c": 0o644, "d": 0o644, "e": 0o600})
    files.make({"out/": 0o700, "out/_SUCCESS": 0o600, "next/_SUCCESS": 0o644})
    (private := tmp_path_factory.mktemp("other") / "private").touch(0o600)
    dfs.write(at("a"), overwrite=True).close()
    dfs.rename(at("c"), at("b"), overwrite=True)
    dfs.rename(at("e"), at("d"), overwrite=True)
    dfs.rename(at("next"), at("out"), overwrite=True)
    dfs.rename(f"file://{private}", at("moved"))
    assert files.modes("a", "b", "d", "moved", "out/_SUCCESS", "out") == [0o600] * 5 + [0o700]


def test_through_hadoops_shell(cluster, use_hadoop):
    files = Files(use_hadoop(cluster, "local"), Client(cluster.hdfs_url))
    files.make({"old": 0o600, "new": 0o644})
    files.share("old")
    old, new = (Location(files.path(name), cluster.webhdfs_url) for name in ("old", "new"))
    new.set_permissions(old.permissions())
    # The ACL can't come along, so its mask must not be taken for the group's rights.
    assert (files.modes("old", "new"), files.sharing("new")) == ([0o650, 0o600], ("team", []))


def test_at_no_moment_can_others_get_at_the_new_data(local, tmp_path):
    Files(local).make({"out/": 0o700, "out/_SUCCESS": 0o644, "side": 0o600})
    Files(local).make({"parts/": 0o700, "in.txt": 0o600})
    exposed = []

    def look(*_):
        for path in tmp_path.iterdir():
            with suppress(FileNotFoundError):  # Another of the commit's threads has moved it.
                if path.lstat().st_mode & 0o077:
                    exposed.append(path.name)

    assert in_child(lambda: (overwrite(local), look(), exposed)[2], look)[1]() == []
    assert local.lines() == ["1\t2"]


@as_root
def test_an_ordinary_user_gives_no_other_group_the_old_ones_rights(tmp_path):
    (file := tmp_path / "file").write_text("old")
    os.chown(tmp_path, 1234, 1234)
    os.chown(file, 1234, 4321)
    file.chmod(0o660)
    dfs.write(tmp_path / "loads the modules").close()

    def as_user():
        os.chroot(tmp_path)  # whose parents are closed to that user
        os.chdir("/")
        os.setgroups([])
        os.setgid(1234)
        os.setuid(1234)
        dfs.write("/file", overwrite=True).close()

    assert in_child(as_user, lambda *_: None)[1]() is None
    assert (file.read_text(), file.stat().st_gid, file.stat().st_mode & 0o777) == ("", 1234, 0o600)
