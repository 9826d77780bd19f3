"""What surrounds a task's process on any engine: its variables, and the job's `includepaths`."""

import os
from typing import TYPE_CHECKING

if TYPE_CHECKING:
    from happy.storage import Location

TASK_VARIABLES = {
    # With a fixed seed, a set of strings has the same order in every task and every run.
    "PYTHONHASHSEED": "0",
    # Arrow's unused allocator would start a thread, and a process with threads can't safely fork.
    "JE_ARROW_MALLOC_CONF": "background_thread:false",
}
# There is already a task for each core. If the user has set these, those values are kept.
THREAD_VARIABLES = {"OMP_NUM_THREADS": "1", "OPENBLAS_NUM_THREADS": "1", "MKL_NUM_THREADS": "1"}
# With these, Arrow, NumPy and Python share one allocator, which keeps a little of what it frees, so
# each batch reuses the pages of the last. That saves a `mapbatch` job about 5% of its time. Here
# too the user's own values are kept.
ALLOCATOR_VARIABLES = {
    "ARROW_DEFAULT_MEMORY_POOL": "system",
    "GLIBC_TUNABLES": (
        f"glibc.malloc.mmap_threshold={32 << 20}:glibc.malloc.trim_threshold={64 << 20}"
    ),
}


def link_includes(includes: list["Location"], folder: str) -> None:
    """Make `includepaths` readable in a local folder, without copying those on this machine."""
    from happy.storage import Location

    for name, include in {include.name: include for include in includes}.items():
        if include.is_local:
            os.symlink(include.path, os.path.join(folder, name))
        else:
            include.copy(Location(folder) / name)


def copy_includes(includes: list["Location"], folder: "Location") -> None:
    """Make read-only copies of `includepaths`, so that no task can harm the user's own files."""
    for include in includes:
        include.copy(folder / include.name)
    for parent, _, names in os.walk(folder.path) if folder.is_local else ():
        for name in names:
            os.chmod(os.path.join(parent, name), 0o500)
