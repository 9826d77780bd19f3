"""The table of engines. An engine schedules tasks and moves bytes, and decides nothing else.

Each engine is a module whose `create(options)` returns a `runtime.client.engine.Engine`.
"""

import os

from happy.errors import ParameterError, brief, unknown

CLUSTER = "happy.engines.cluster.engine"
ENGINES = {
    "local": "happy.engines.local",
    "hadoop": "happy.engines.hadoop.engine",
    **dict.fromkeys(("spark", "dask", "ray", "slurm"), CLUSTER),
}
# The objects that may be given as an engine, by package and class, so that none need be imported.
_OBJECTS = {
    ("pyspark", "SparkSession"): "spark",
    ("distributed", "Client"): "dask",
    ("concurrent", "Executor"): "executor",
}


def asked_for(engine: object = None) -> str | None:
    """The name of the engine that the caller, or else `HAPPY_ENGINE`, has asked for."""
    if engine is not None and not isinstance(engine, str):
        for base in type(engine).__mro__:
            if kind := _OBJECTS.get((base.__module__.partition(".")[0], base.__name__)):
                return kind
        raise ParameterError(
            f"engine must be one of {', '.join(ENGINES)}, or a SparkSession, a distributed.Client "
            f"or a concurrent.futures.Executor, not {brief(engine)}."
        )
    name = os.environ.get("HAPPY_ENGINE") or None if engine is None else engine
    if name is not None and name not in ENGINES:
        raise unknown("HAPPY_ENGINE" if engine is None else "engine", name, ENGINES)
    return name


def name_and_reason(engine: object = None) -> tuple[str, str]:
    """The engine for a job that has no `localjob`, and why it is that one."""
    if name := asked_for(engine):
        given = name if engine is None or isinstance(engine, str) else type(engine).__name__
        return name, f"{'HAPPY_ENGINE' if engine is None else 'engine'} is {given}"
    if os.environ.get("HADOOP_HOME"):
        return "hadoop", "HADOOP_HOME is set"
    return "local", "HADOOP_HOME is not set"
