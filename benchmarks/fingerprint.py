"""What a rival's timing depends on, so that a recorded one is used only while it still holds."""

import hashlib
import platform
import re
from importlib import metadata
from pathlib import Path

from benchmarks import commands

# The rest run Happy itself, or depend on how a cluster is set up.
REUSABLE = {"dask", "spark", "mrjob", "duckdb", "dask/formats", "spark/formats"}
LIBRARIES = {
    "cytoolz",
    "dask",
    "duckdb",
    "mrjob",
    "msgspec",
    "numpy",
    "pyarrow",
    "pyspark",
    "ujson",
}
# Spark is given its daemon's module by name.
IMPORT = re.compile(r'(?:^\s*(?:from|import) |daemon\.module": ")(\w+)', re.MULTILINE)


def of(contestant: str, job: str, source: Path) -> str:
    """Empty for a contestant that must always be timed afresh."""
    if contestant not in REUSABLE:
        return ""
    _, script, *arguments = commands.command(contestant, job, source.name, "output")
    code = sorted((path.name, path.read_bytes()) for path in _imported(script, set()))
    libraries = sorted(
        (found.name, found.version)
        for name in LIBRARIES
        for found in metadata.distributions(name=name)
    )
    files = sorted(
        (path.name, path.stat().st_size, path.stat().st_mtime_ns)
        for path in source.rglob("*")
        if path.is_file()
    )
    machine = platform.node(), platform.python_version(), commands.CORES
    facts = script.name, arguments, code, libraries, files, machine
    return hashlib.sha256(repr(facts).encode()).hexdigest()[:16]


def _imported(script: Path, found: set[Path]) -> set[Path]:
    """The script, and the modules beside it that it uses, however indirectly."""
    if script.exists() and script not in found:
        found.add(script)
        for name in IMPORT.findall(script.read_text()):
            _imported(script.with_name(f"{name}.py"), found)
    return found
