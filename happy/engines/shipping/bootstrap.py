"""The first Python that a task runs: checks the interpreter, then finds what was shipped.

It must parse on any Python, and can tell the client what is wrong only by its exit status.
"""

import hashlib
import importlib
import json
import os
import platform
import subprocess
import sys
import traceback

NO_INTERPRETER = 101
WRONG_PLATFORM = 102
CANNOT_IMPORT = 103
OTHER_HAPPY = 104
OLD_GLIBC = 150  # plus the minor version
WRONG_VERSION = 200  # plus the minor version, for a CPython 3

_TRY_COMPILED_LIBRARIES = (
    "import sys; sys.path[:] = sys.argv[1:]; "
    "import cramjam, hdfs_native, isal.isal_zlib, lzallright, msgspec, numpy, pyarrow"
)


def describe_client(driver, is_portable):  # type: (str, bool) -> dict[str, object]
    """What `main` must know of the client, apart from where the shipped folders are."""
    return {
        "driver": driver,
        "minor": sys.version_info[1],
        "platform": platform_name(),
        "glibc": glibc_minor(),
        "is_portable": is_portable,
    }


def platform_name():  # type: () -> str
    return " ".join((platform.system(), platform.machine(), platform.libc_ver()[0])).strip()


def glibc_minor():  # type: () -> int
    """N for glibc 2.N, and 0 for any other C library."""
    name, version = platform.libc_ver()
    return int(version.split(".")[1]) if name == "glibc" else 0


def happy_digest():  # type: () -> str
    """A digest of Happy's code. Its pickles suit no other, whatever the version's number."""
    top = importlib.import_module("happy").__path__[0]
    found = (os.path.join(folder, name) for folder, _, names in os.walk(top) for name in names)
    digest = hashlib.sha256()
    for path in sorted(path for path in found if path.endswith(".py")):
        with open(path, "rb") as file:
            digest.update(file.read())
    return digest.hexdigest()


def main():  # type: () -> None
    if "__file__" not in globals():  # Where there is no bundle, this runs by `python -c`.
        bundle, client = "", json.loads(sys.argv[1])
    else:
        bundle = os.path.dirname(os.path.abspath(__file__))
        with open(os.path.join(bundle, "client.json")) as file:
            client = json.load(file)
    is_cpython_3 = platform.python_implementation() == "CPython" and sys.version_info[0] == 3
    if not is_cpython_3 or sys.version_info[1] != client["minor"]:
        sys.stderr.write("This is " + sys.executable + ", Python " + sys.version + "\n")
        sys.exit(WRONG_VERSION + (sys.version_info[1] if is_cpython_3 else 0))

    if not getattr(sys.flags, "safe_path", False):
        del sys.path[0]
    happy = list(map(os.path.abspath, client["happy"]))
    libraries = list(map(os.path.abspath, client["libraries"]))
    # Each choice has the folders to go before the node's own packages, and those to go after them.
    # If the shipped libraries can't run here, the interpreter may have its own that can.
    choices = [(happy + libraries, []), (happy, libraries)]
    status = CANNOT_IMPORT
    if platform_name() != client["platform"]:
        choices, status = [(happy, [])], WRONG_PLATFORM
    elif glibc_minor() < client["glibc"]:
        status = OLD_GLIBC + glibc_minor()
    # Trying the libraries takes a third of a second, so it is done only where they are in doubt.
    if status != CANNOT_IMPORT or not client["is_portable"]:
        choices = [next(filter(_can_import, choices), None) or sys.exit(status)]
    sys.path[:] = _import_path(*choices[0])
    try:
        if client.get("digest") and happy_digest() != client["digest"]:
            sys.exit(OTHER_HAPPY)
        driver = importlib.import_module(client["driver"])
        if client["is_shipped"]:
            _adopt_libraries(choices[0][0])
    except Exception:
        traceback.print_exc()
        sys.exit(status)
    driver.main(bundle)


def _adopt_libraries(folders):  # type: (list[str]) -> None
    """Put the shipped libraries before the node's own in the task's process too, and try one."""
    path = os.environ.get("PYTHONPATH")
    os.environ["PYTHONPATH"] = os.pathsep.join(folders + ([path] if path else []))
    # A compiled library is the likeliest to fail on a node that differs from the client.
    importlib.import_module("hdfs_native")


def _import_path(before, after):  # type: (list[str], list[str]) -> list[str]
    """This interpreter's path, with folders before and after its installed packages."""
    packages = [n for n, entry in enumerate(sys.path) if entry.endswith("-packages")]
    first = packages[0] if packages else len(sys.path)
    return sys.path[:first] + before + sys.path[first:] + after


def _can_import(folders):  # type: (tuple[list[str], list[str]]) -> bool
    # Another process tries them, since a compiled library can't be unloaded, and may crash.
    command = [sys.executable, "-c", _TRY_COMPILED_LIBRARIES]
    command.extend(_import_path(*folders))
    return subprocess.call(command) == 0


if __name__ == "__main__":
    main()
