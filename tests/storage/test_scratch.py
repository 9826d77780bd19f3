"""A scratch on the loopback S3 server, and the requests that a shuffle through it makes."""

import os
from collections import Counter

import pytest

from tests import scripts
from tests.behaviour.jobs import WordCount
from tests.storage.meter import metered

SCRIPT = """
    import sys, happy
    from concurrent.futures import ThreadPoolExecutor
    from pathlib import Path
    from happy.engines.cluster.engine import ClusterEngine
    from happy.streaming import StreamingJob

    class Job(happy.HappyJob):
        inputpaths, includepaths, memory = happy.Items(range(4000)), ["empty", "word"], "32KB"

        def map(self, records, task):
            print("mapping")
            word = Path("word").read_text() + str(list(Path("empty").iterdir()))
            for _, number in records:
                task.collect(number % 500, word)

        def reduce(self, key, values, task):
            task.collect(key, "".join(values))

    with ThreadPoolExecutor(1) as pool:
        {}
"""


@pytest.fixture
def run_through_s3(s3, tmp_path):
    def run(statement):
        (tmp_path / "word").write_text("x")
        (tmp_path / "empty").mkdir()
        script = scripts.write(tmp_path, "job.py", SCRIPT.format(statement))
        with metered(s3.options["endpoint_url"]) as meter:
            variables = {
                "AWS_ENDPOINT_URL": meter.url,
                "AWS_ACCESS_KEY_ID": s3.options["key"],
                "AWS_SECRET_ACCESS_KEY": s3.options["secret"],
                "HAPPY_SCRATCH": s3.url("scratch"),
            }
            done = scripts.python(script, cwd=tmp_path, env=os.environ | variables)
        assert s3.keys() == []
        return done, meter.requests

    return run


# Regrouped, there are 2 groups of 2 maps, and 10 bands of 2 reducers.
@pytest.mark.parametrize(
    ("shape", "most_pieces", "writes", "reads"),
    [
        ("maptasks=2, reducetasks=4", 8, 2, 2 * 4),
        ("maptasks=4, reducetasks=20", 79, 4 + 2 * 10, 4 * 10 + 2 * 20),
    ],
)
def test_a_map_writes_once_and_a_piece_is_read_once(
    run_through_s3, shape, most_pieces, writes, reads
):
    done, requests = run_through_s3(
        f"ClusterEngine.most_pieces = {most_pieces}; "
        f"print(Job(outputpath='out', {shape}).run(pool).stats['outputrecords'])"
    )
    assert done.stdout == "500\n"
    assert "mapping\n" in done.stderr
    of_runs = Counter(method for method, path in requests if path.endswith("/runs"))
    print(len(requests), "requests in all")
    assert of_runs == {"PUT": writes, "GET": reads, "DELETE": writes}


def test_a_streaming_job_gets_its_files(run_through_s3, tmp_path):
    (tmp_path / "mapper.sh").write_text("cat - word")
    run_through_s3(
        "StreamingJob(inputpaths='word', outputpath='out', mapper='sh mapper.sh', reducer='cat', "
        "files=['mapper.sh', 'word']).run(pool)"
    )
    assert (tmp_path / "out/part-00000").read_text() == "x\t\nx\t\n"


def test_nodes_use_the_credentials_that_the_script_has_set(remote, s3, monkeypatch):
    monkeypatch.setenv("AWS_ENDPOINT_URL", s3.options["endpoint_url"])
    monkeypatch.setenv("AWS_ACCESS_KEY_ID", s3.options["key"])
    monkeypatch.setenv("AWS_SECRET_ACCESS_KEY", s3.options["secret"])
    remote.job(WordCount, "b a\nb\n", maptasks=2).run(scratch=s3.url("scratch"))
    assert (remote.lines(), s3.keys()) == (["a\t1", "b\t2"], [])
