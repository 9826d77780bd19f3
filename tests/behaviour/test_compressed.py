"""One large compressed file, through real jobs."""

import random
import zlib
from itertools import accumulate

import pytest

import happy
from happy import JobError
from tests.formats.files import compressed

LINES = [random.Random(seed).randbytes(2000).hex() + "\n" for seed in range(50)]


class Checksums(happy.HappyJob):
    reducetasks = 0
    inputformat = "text"

    def map(self, records, task):
        for offset, line in records:
            task.collect(offset, zlib.crc32(line.encode()))
        happy.results["is bare"] = task.collect.gate.bare is task.collect
        happy.results["threads"] = task._file.threads


def large(codec, repeats=25):
    return compressed("".join(LINES).encode(), codec) * repeats


def expected(repeats=25):
    lines = LINES * repeats
    offsets = accumulate(map(len, lines), initial=0)
    return [f"{next(offsets)}\t{zlib.crc32(line[:-1].encode())}" for line in lines]


def test_a_gzip_file_too_large_to_measure_is_cut_for_maptasks(site):
    path = site.write("in.gz", data := large("gzip", 170))
    stats = site.job(Checksums, inputpaths=path, maptasks=3).run().stats
    assert (stats["maptasks"], stats["inputbytes"]) == (3, len(data))
    assert site.lines() == expected(170)


@pytest.mark.parametrize(("maptasks", "tasks"), [(None, 2), (1, 1)])
def test_a_gzip_file_is_cut_unless_one_task_is_asked_for(local, maptasks, tasks):
    path = local.write("in.gz", data := large("gzip"))
    stats = local.job(Checksums, inputpaths=path, workers=2, maptasks=maptasks).run().stats
    assert (stats["maptasks"], stats["inputbytes"]) == (tasks, len(data))
    assert local.lines() == expected()


def test_a_bzip2_file_is_decompressed_in_threads_and_collect_stays_bare(local):
    results = local.job(
        Checksums, inputpaths=local.write("in.bz2", large("bzip2")), workers=2
    ).run()
    assert (results["threads"], results["is bare"]) == ([2], [True])
    assert local.lines() == expected()


@pytest.mark.parametrize(("codec", "name"), [("gzip", "in.gz"), ("bzip2", "in.bz2")])
def test_a_file_that_is_cut_short_fails_or_is_set_aside(local, codec, name):
    path = local.write(name, data := large(codec)[:-3])
    with pytest.raises(JobError, match=f"{name}, byte {len(data)}: .*cut short"):
        local.job(Checksums, inputpaths=path, workers=2).run()
    results = local.job(Checksums, inputpaths=path, workers=2, maxbadfiles=1).run()
    assert (results.counters["badfiles"], local.lines()) == (1, [])
