"""The client of one warm cluster, which runs and times each contestant in the same session.

It reads requests from stdin, as JSON lines of [contestant, job, input, output], and answers each
with the seconds that it took. So connecting, which takes Spark many seconds, is on no one's clock.
"""

import functools
import json
import os
import sys
import time
import traceback
from pathlib import Path

import collector
import happy_jobs

HERE = str(Path(__file__).parent)


def on_happy(engine, name, source, target):
    job = happy_jobs.build(name, source)
    job.outputpath = target
    job.run(engine=engine)


def dask_rivals():
    from distributed import Client

    client = Client()
    for run_there in (client.run_on_scheduler, client.run):
        run_there(lambda: sys.path.append(HERE))
    import dask_frames
    import dask_jobs

    client.run(collector.relax)
    return {"bag": dask_jobs.run, "dataframe": dask_frames.run}


def spark_rivals():
    import spark_frames
    import spark_jobs
    from pyspark.sql import SparkSession

    settings = {
        "spark.executorEnv.PYTHONPATH": HERE,
        "spark.python.daemon.module": "spark_daemon",
        "spark.executor.memory": "2g",
        "spark.sql.shuffle.partitions": "2",
    }
    if "SPARK_REMOTE" in os.environ:  # The Connect server has started its executors already.
        settings = {name: text for name, text in settings.items() if name.startswith("spark.sql")}
    session = SparkSession.builder.config(map=settings).getOrCreate()
    return {
        "rdd": lambda *arguments: spark_jobs.run(session.sparkContext, *arguments),
        "dataframe": functools.partial(spark_frames.run, session),
    }


def ray_rivals():
    import ray

    ray.init()
    return {}


def main():
    # The cluster's own programs may use the standard streams.
    requests, answers = os.fdopen(os.dup(0)), os.fdopen(os.dup(1), "w")
    os.dup2(os.open(os.devnull, os.O_RDONLY), 0)
    os.dup2(2, 1)
    engine = os.environ["HAPPY_ENGINE"]
    connect = {"dask": dask_rivals, "spark": spark_rivals, "ray": ray_rivals}.get(engine, dict)
    contestants = connect() | {
        "happy": functools.partial(on_happy, engine),
        "embedded": functools.partial(on_happy, "local"),
    }
    for contestant, *arguments in map(json.loads, requests):
        status, start = 0, time.perf_counter()
        try:
            contestants[contestant](*arguments)
        except Exception:
            status = 1
            traceback.print_exc()
        print(json.dumps([time.perf_counter() - start, status]), file=answers, flush=True)


if __name__ == "__main__":
    main()
