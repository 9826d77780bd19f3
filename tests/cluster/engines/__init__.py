"""Real two-worker clusters of Dask, Spark, Ray and Slurm, each on separate machines.

They start only in an enclosure, which no packet can leave. So fetch first:

    KINDS["dask"].fetch()
    machines.enclose()
    with KINDS["dask"](folder) as cluster:
        subprocess.run([sys.executable, "job.py"], env=cluster.client_environment())
"""

from .base import KIND_VARIABLE, EngineCluster
from .dask import Dask
from .ray import Ray
from .slurm import Slurm
from .spark import Spark, SparkConnect

KINDS = {each.kind: each for each in [Dask, Spark, SparkConnect, Ray, Slurm]}

__all__ = ["KINDS", "KIND_VARIABLE", "EngineCluster"]
