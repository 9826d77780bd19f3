"""`collectbatch` straight to an output, or to the next job of a chain."""

import datetime as dt

import numpy as np
import pyarrow as pa
import pytest

import happy

ROWS = [{"n": n, "day": dt.date(2027, 1, 1 + n % 3), "word": f"é{n}"} for n in range(3000)]


class ByPair(happy.HappyJob):
    reducetasks = 0

    def map(self, records, task):
        for start, end in ((0, 100), (100, 2900), (2900, 3000)):
            task.collect(-1, ROWS[0])
            self.emit(np.arange(start, end), pa.array(ROWS)[start:end], task)

    def emit(self, keys, values, task):
        for pair in zip(keys.tolist(), values.to_pylist(), strict=True):
            task.collect(*pair)


class ByBatch(ByPair):
    def emit(self, keys, values, task):
        task.collectbatch(keys, values)


class ByColumns(ByPair):
    def emit(self, keys, values, task):
        assert task._write_columns(pa.array(keys), values)


class Copy(happy.HappyJob):
    reducetasks, maptasks = 0, 1

    def map(self, records, task):
        for pair in records:
            task.collect(None, repr(pair))


@pytest.mark.parametrize(
    "output", [None, {"format": "text"}, {"format": "csv", "partitionby": "day"}]
)
def test_columns_reach_the_output_and_the_next_job_in_order(tmp_path, output):
    (tmp_path / "in").write_text("x\n")
    found = []
    for kind in (ByPair, ByBatch, ByColumns):
        folder = tmp_path / kind.__name__
        first = kind(inputpaths=tmp_path / "in", localjob=True, localfs=True)
        first.outputpath = output and happy.Output(folder / "first", **output)
        job = Copy(inputpaths=first, outputpath=folder / "last", localjob=True, localfs=True)
        job.workers = first.workers = 0
        job.run()
        found.append({p.relative_to(folder): p.read_bytes() for p in folder.rglob("part-*")})
    assert found[0] == found[1] == found[2]
    assert sum(data.count(b"datetime.date") for data in found[0].values()) == 3003


@pytest.mark.parametrize("value", [1, 2**70, -0.0, "é", None, True, dt.date.max])
def test_one_value_is_written_for_every_key(tmp_path, value):
    class Constant(happy.HappyJob):
        def reduce(self, key, values, task):
            task.collectbatch(np.arange(70), value)
            for number in range(70):
                task.collect(number, value)

    (tmp_path / "in").write_text("x\n")
    job = Constant(inputpaths=tmp_path / "in", outputpath=tmp_path / "out", reducetasks=1)
    job.localjob, job.localfs, job.workers = True, True, 0
    assert job.run().stats["outputrecords"] == 140
    lines = (tmp_path / "out/part-00000").read_text().splitlines()
    assert lines[:70] == lines[70:]


def test_a_bad_pair_is_refused_after_those_before_it(site):
    class Bad(happy.HappyJob):
        reducetasks = 0

        def map(self, records, task):
            with pytest.raises(happy.DataError, match="a key has a tab in it"):
                task.collectbatch(pa.array(["a"] * 99 + ["b\tc", "d"]), 1)

    site.job(Bad).run()
    assert site.lines() == ["a\t1"] * 99
