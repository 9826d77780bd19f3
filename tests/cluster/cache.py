"""The download cache, outside the repository, and the programs that may be fetched into it."""

from __future__ import annotations

import fcntl
import hashlib
import os
import re
import shlex
import shutil
import ssl
import struct
import subprocess
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from pathlib import Path

# The programs whose conda-forge package has another name.
PACKAGES = {"lz4": "lz4-c", "weed": "seaweedfs"}


class Unavailable(Exception):
    """This machine lacks something that a test needs, and it could not be fetched."""


def is_plain(path: Path) -> bool:
    """YARN pastes paths into shell scripts and comma lists, so only plain ones are safe."""
    return re.fullmatch(r"[A-Za-z0-9_./+@-]+", str(path)) is not None


def cache_folder() -> Path:
    base = os.environ.get("XDG_CACHE_HOME") or Path.home() / ".cache"
    folder = Path(base, "happy").resolve()
    if not is_plain(folder):
        raise Unavailable(f"Hadoop cannot run from {folder}: set XDG_CACHE_HOME to a plainer path")
    return folder


@contextmanager
def locked(path: Path) -> Iterator[None]:
    """Keep other processes from working on `path` at the same time."""
    path.parent.mkdir(parents=True, exist_ok=True)
    with open(f"{path}.lock", "a") as lock:
        fcntl.flock(lock, fcntl.LOCK_EX)
        yield


def cached(name: str, build: Callable[[Path], None]) -> Path:
    """The cache's folder `name`, made by `build` unless an earlier build finished.

    A marker written last makes this atomic. A rename would not do, since conda environments
    record their own path.
    """
    folder = cache_folder() / name
    marker = folder / ".complete"
    if marker.exists():
        return folder
    umask = os.umask(0o022)  # Containers may run as another user.
    try:
        with locked(folder):
            if not marker.exists():
                shutil.rmtree(folder, ignore_errors=True)
                build(folder)
                marker.touch()
    finally:
        os.umask(umask)
    return folder


def fetch(what: str, command: list[str], **variables: str) -> None:
    done = subprocess.run(command, env=os.environ | variables, capture_output=True, text=True)
    if done.returncode:
        output = (done.stdout + done.stderr).strip()
        raise Unavailable(f"{Path(command[0]).name} could not fetch {what}:\n{output[-1500:]}")


def conda_environment(what: str, *packages: str, **settings: str) -> Path:
    """A folder in the cache that holds conda-forge's `packages`."""

    def build(folder: Path) -> None:
        conda = next(filter(None, map(shutil.which, ["micromamba", "mamba", "conda"])), None)
        if conda is None:
            raise Unavailable(
                f"{what} is not installed, and there is no micromamba, mamba or conda on PATH "
                "to fetch it with"
            )
        create = [conda, "create", "-y", "-q", "-p", str(folder)]
        # With the real HOME they would list the new environment in ~/.conda.
        variables = {"HOME": str(folder.parent), "CONDA_PKGS_DIRS": f"{folder.parent}/packages"}
        variables |= settings
        if "CONDARC" not in os.environ and (condarc := Path.home() / ".condarc").exists():
            variables["CONDARC"] = str(condarc)
        fetch(what, [*create, "--override-channels", "-c", "conda-forge", *packages], **variables)

    return cached("-".join(packages).replace("=", ""), build)


def program(name: str) -> Path:
    """The machine's own, or else conda-forge's."""
    if found := shutil.which(name):
        return Path(found)
    return conda_environment(name, PACKAGES.get(name, name)) / "bin" / name


def debian_packages(*packages: str) -> Path:
    """The root folder of Debian's `packages` and what they need, unpacked with no privileges."""

    def build(folder: Path) -> None:
        if not shutil.which("apt-get"):
            raise Unavailable(f"There is no apt-get to fetch Debian's {packages[0]} with")
        for part in ["lists/partial", "archives/partial"]:
            (folder / part).mkdir(parents=True)
        apt = ["apt-get", "-qq", f"-oDir::State::Lists={folder}/lists", f"-oDir::Cache={folder}"]
        apt += ["-oDir::Cache::Archives=archives", "-oDebug::NoLocking=true"]
        fetch(packages[0], [*apt, "update"])
        only_these = ["--download-only", "--reinstall", "--no-install-recommends", *packages]
        fetch(packages[0], [*apt, "install", *only_these])
        for archive in folder.glob("archives/*.deb"):
            fetch(packages[0], ["dpkg-deb", "--extract", str(archive), f"{folder}/root"])
        shutil.rmtree(folder / "lists")

    return cached(f"debian-{packages[0]}", build) / "root"


def library_path(root: Path) -> str:
    """The LD_LIBRARY_PATH for the programs of `debian_packages`."""
    return ":".join(map(str, root.glob("**/lib/*-linux-*")))


def debian_program(name: str, package: str) -> Path:
    """A program that conda-forge lacks, from Debian's package."""

    def build(folder: Path) -> None:
        root = debian_packages(package)
        [real] = {path for path in root.glob(f"**/*bin/{name}") if not path.is_symlink()}
        libraries = shlex.quote(library_path(root))
        launch = f'LD_LIBRARY_PATH={libraries} exec {shlex.quote(str(real))} "$@"'
        folder.mkdir()
        (folder / name).write_text(f"#!/bin/sh\n{launch}\n")
        (folder / name).chmod(0o755)

    return cached(f"launcher-{name}", build) / name


def java_home(version: int = 17) -> Path:
    """A Java of that version, with its compiler. Hadoop 3.4 does not start on the newest ones."""
    candidates = [Path(os.environ["JAVA_HOME"])] if os.environ.get("JAVA_HOME") else []
    if java := shutil.which("java"):
        candidates.append(Path(java).resolve().parent.parent)
    for home in candidates:
        release = home / "release"
        is_jdk = release.is_file() and (home / "bin/javac").exists()
        if is_jdk and re.search(rf'JAVA_VERSION="(1\.)?{version}\b', release.read_text()):
            return home.resolve()
    prefix = conda_environment(f"Java {version}", f"openjdk={version}")
    return prefix / "lib/jvm" if (prefix / "lib/jvm").exists() else prefix


def run_maven(what: str, *arguments: str) -> None:
    maven = shutil.which("mvn") or conda_environment("Maven", "maven", "openjdk=17") / "bin/mvn"
    java, options = java_home(), os.environ.get("MAVEN_OPTS", "")
    if java.is_relative_to(cache_folder()) and (store := _system_trust_store()):
        options = f"-Djavax.net.ssl.trustStore={store} {options}"
    command = [str(maven), "-B", "-q", f"-Dmaven.repo.local={cache_folder()}/maven", *arguments]
    fetch(what, command, JAVA_HOME=str(java), MAVEN_OPTS=options)


def _system_trust_store() -> Path | None:
    """The authorities that this machine trusts, as a JKS file.

    A fetched Java knows only the public ones, which fails behind a company's proxy.
    """
    certificates = ssl.create_default_context().get_ca_certs(binary_form=True)
    if not certificates:
        return None
    magic, version, trusted_entry = 0xFEEDFEED, 2, 2
    body = struct.pack(">III", magic, version, len(certificates))
    for number, der in enumerate(certificates):
        body += struct.pack(
            ">IH5sqH5sI", trusted_entry, 5, b"%05d" % number, 0, 5, b"X.509", len(der)
        )
        body += der
    path = cache_folder() / "authorities.jks"
    # The format's checksum starts with the password, here empty, and this fixed phrase.
    path.write_bytes(body + hashlib.sha1(b"Mighty Aphrodite" + body).digest())
    return path
