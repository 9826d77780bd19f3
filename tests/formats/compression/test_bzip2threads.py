"""bzip2 in threads gives the bytes, and the errors, of the ordinary decoder."""

import bz2
import io
import random
import threading

import pytest

from happy.errors import DamagedFileError
from happy.formats.compression import CODECS
from happy.formats.compression.bzip2threads import ThreadedBzip2

from ..files import allocating_under, mutations


class CountedReads(io.BytesIO):
    total = 0

    def read(self, size=-1):
        self.total += len(data := super().read(size))
        return data


def text(chance, size):
    return bytes(chance.choices(b"ab \n", k=size))


def outcome(data, threads):
    try:
        return CODECS["bzip2"].reader(io.BytesIO(data), "the-file", 1 << 20, threads).read()
    except DamagedFileError as error:
        return str(error)


@pytest.mark.parametrize("seed", range(6))
def test_sound_streams_are_read_once_wherever_their_blocks_start(seed):
    chance = random.Random(seed)
    sizes = [0, 0, 1, *(chance.randrange(3000) for _ in range(20)), chance.randrange(400_000)]
    parts = [text(chance, size) for size in chance.sample(sizes, len(sizes))]
    data = b"".join(bz2.compress(part, chance.choice([1, 1, 2, 9])) for part in parts)
    method = ThreadedBzip2(3, chance.choice([1000, 1 << 20]), [1, 7, 4096][seed % 3] + seed // 3)
    assert b"".join(method.pieces(stored := CountedReads(data), 0)) == b"".join(parts)
    assert stored.total == len(data)


def test_one_stream_may_have_more_blocks_than_a_thread_takes():
    plain = random.Random(1).randbytes(1_150_000)
    stored = CountedReads(data := bz2.compress(plain, 1))
    pieces = list(ThreadedBzip2(2).pieces(stored, 0))
    assert (b"".join(pieces), len(pieces), stored.total) == (plain, 2, len(data))


def test_damage_gives_the_same_error_at_the_same_byte():
    chance = random.Random(2)
    small = [bz2.compress(text(chance, size), 1) for size in (30, 0, 200, 5)]
    data = b"".join(small)
    cases = [*mutations(data, 300), *(data[:size] for size in range(len(data)))]
    cases += [data + tail for tail in (b"\0", b"B", b"BZh9", b"junk" * 9)]
    large = bz2.compress(chance.randbytes(150_000), 1)
    cases += [*mutations(data + large, 6), large[:-1], large[:100_900], large + bytes(5 << 20)]
    expected = [outcome(case, 1) for case in cases]
    assert [outcome(case, 3) for case in cases] == expected
    assert {type(each) for each in expected} == {str, bytes}


def test_a_block_larger_than_its_header_allows_is_refused():
    data = b"BZh1" + bz2.compress(random.Random(3).randbytes(120_000), 2)[4:]
    assert "can't be read as bzip2" in outcome(data, 2) == outcome(data, 1)


@pytest.mark.parametrize("magic", [0x314159265359, 0x177245385090])
def test_a_magic_number_inside_a_block_is_only_data(magic):
    # A block lists the byte values that it uses as a bitmap, so they can spell a magic number.
    used = [value for value in range(48) if magic >> 47 - value & 1]
    parts = [b"before\n" * 50_000, bytes(used * 3), b"after\n"]
    data = b"".join(map(bz2.compress, parts))
    stored = CountedReads(data)
    assert b"".join(ThreadedBzip2(1).pieces(stored, 0)) == b"".join(parts)
    assert stored.total > len(data)


def test_blocks_of_long_runs_are_not_held_whole():
    data = bz2.compress(bytes(12 << 20)) * 3
    with allocating_under(24):  # Most of that is the library's own tables.
        assert sum(map(len, ThreadedBzip2(2, 1 << 18).pieces(io.BytesIO(data), 0))) == 36 << 20


def test_the_threads_are_daemons_with_our_name_and_end_when_abandoned():
    before = set(threading.enumerate())
    data = bz2.compress(random.Random(4).randbytes(200_000)) * 50
    pieces = ThreadedBzip2(4).pieces(stored := CountedReads(data), 0)
    next(pieces)
    for thread in set(threading.enumerate()) - before:
        assert thread.daemon
        assert thread.name.startswith("happy-")
        thread.join()
    assert stored.total < len(data) / 5
