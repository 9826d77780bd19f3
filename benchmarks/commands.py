"""The command line that runs each contestant."""

import os
import shlex
import sys
from pathlib import Path

SCRIPTS = Path(__file__).resolve().with_name("contestants")
CORES = len(os.sched_getaffinity(0))
YARN_REDUCERS = 2


def _script(name, *settings):
    return lambda job, source, target: [
        *(sys.executable, SCRIPTS / name, job, source, target),
        *settings,
    ]


def _stages(job, python=sys.executable):
    """The hand-written mapper and reducer for `job`."""
    name = {"oneline": "words"}.get(job, job.removeprefix("stream"))
    return [
        shlex.join([python, str(SCRIPTS / "stream.py"), f"{name}_{stage}"])
        for stage in ("map", "reduce")
    ]


def _streaming(job, source, target, *properties):
    mapper, reducer = _stages(job)
    options = [f"-D{setting}" for setting in properties]
    paths = ["-input", source, "-output", target]
    return ["mapred", "streaming", *options, *paths, "-mapper", mapper, "-reducer", reducer]


def _on_yarn(job, source, target):
    return _streaming(job, source, target, f"mapreduce.job.reduces={YARN_REDUCERS}")


def _localjobrunner(job, source, target):
    slots = [f"mapreduce.local.{kind}.tasks.maximum={CORES}" for kind in ("map", "reduce")]
    scratch = f"hadoop.tmp.dir={target.parent}/hadoop"
    return _streaming(job, source, target, *slots, scratch, f"mapreduce.job.reduces={CORES}")


def _java(job, source, target):
    from tests.cluster import hadoop_home

    (jar,) = hadoop_home().glob("share/hadoop/mapreduce/hadoop-mapreduce-examples-*.jar")
    reducers = f"-Dmapreduce.job.reduces={YARN_REDUCERS}"
    return ["hadoop", "jar", jar, "wordcount", reducers, source, target]


def _pipeline(job, source, target):
    mapper, reducer = _stages(job)
    line = f'mkdir "$2" && cat "$1"/* | {mapper} | LC_ALL=C sort | {reducer} > "$2"/part-00000'
    return ["bash", "-o", "pipefail", "-c", line, "bash", source, target]


def _happy(job, source, target):
    stages = _stages(job) if job.startswith("stream") else []
    script = "happy_streaming.py" if stages else "happy_jobs.py"
    return _script(script, *stages)(job, source, target)


COMMANDS = {
    "happy": _happy,
    "happy/two": _script("happy_jobs.py", "workers=2"),
    "one-worker": _script("happy_jobs.py", "workers=1"),
    "happy/yarn": _script("happy_jobs.py", f"reducetasks={YARN_REDUCERS}"),
    "happy/formats": _script("happy_formats.py"),
    "happy/public": _script("happy_public.py"),
    "happy/unoptimized": _happy,
    "collect/unoptimized": lambda job, *paths: _happy("collect", *paths),
    "dask": _script("dask_jobs.py"),
    "dask/formats": _script("dask_formats.py"),
    "spark": _script("spark_jobs.py"),
    "spark/formats": _script("spark_formats.py"),
    "duckdb": _script("duckdb_jobs.py"),
    "mrjob": _script("mrjob_jobs.py", "--runner=local", f"--num-cores={CORES}"),
    "mrjob/yarn": _script(
        "mrjob_jobs.py", "--runner=hadoop", f"-Dmapreduce.job.reduces={YARN_REDUCERS}"
    ),
    "java": _java,
    "streaming": _on_yarn,
    "counting-script": lambda job, *paths: _on_yarn("counted", *paths),
    "localjobrunner": _localjobrunner,
    "pipeline": _pipeline,
}


def command(contestant: str, job: str, source: Path | str, target: Path | str) -> list:
    """The contestant `unoptimized/NAME` has the command of NAME."""
    return COMMANDS[contestant.removeprefix("unoptimized/")](job, source, target)


def variables(contestant: str) -> dict[str, str]:
    return {"HAPPY_OPTIMIZE": "0"} if "unoptimized" in contestant.split("/") else {}
