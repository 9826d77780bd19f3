"""A compressed file that is cut gives what one whole read does, whatever its estimated size."""

import gzip
import random
from dataclasses import replace
from itertools import pairwise

import pytest

from happy import formats
from happy.errors import DamagedFileError, DataError
from happy.formats import parallel
from happy.formats.compression import CODECS
from happy.formats.reading import Split
from happy.formats.sizes import Sizes

from .files import compressed, mutations, saved

PARTS = {
    "text": [b"a", b"bc\t", b"\n", b"\r\n", b"\r", "é".encode(), b"\xff", b"long " * 9],
    "jsonl": [b'{"a":1}\n', b'{"a":22}\r\n', b'{"a":3}\r', b"\n", b"bad\n"],
    "csv": [b"1,2\n", b'"x\ny",3\r\n', b'4,"""\r\n"\n', b"\r", b"\n", b'5",6\n', b'"', b",", b"\\"],
}
PARTS["keyvalue"] = PARTS["text"]


def outcome(file, cuts=()):
    """The records with their places, the rejected ones, and the first error."""
    records, rejected = [], []
    try:
        for start, end in pairwise([0, *cuts, file.extent]):
            for batch in formats.read(Split(file, start, end), lambda *bad: rejected.append(bad)):
                places = map(batch.place, range(len(batch.values)))
                records += zip(batch.keys, batch.values, places, strict=True)
    except DataError as error:
        return str(error)
    return records, rejected


def cut_at_random(file, size, chance):
    size = max(int(size * chance.choice([0.3, 1, 1, 3])), 5)
    file = replace(file, content_size=size)
    return file, formats.cut(file, sorted(chance.sample(range(1, size), chance.randint(1, 4))))


@pytest.mark.parametrize("format", PARTS)
def test_any_cuts_give_the_records_of_a_whole_read(tmp_path, format):
    chance = random.Random(format)
    for _ in range(80):
        plain = chance.choice([b"", b"\xef\xbb\xbf"]) + (b"a,b\n" if format == "csv" else b"")
        plain += b"".join(chance.choices(PARTS[format], k=chance.randrange(40)))
        codec = chance.choice(["gzip", "gzip", "zstd", "snappy", "bzip2"])
        edges = [0, *sorted(chance.choices(range(len(plain) + 1), k=2)), len(plain)]
        data = b"".join(compressed(plain[start:end], codec) for start, end in pairwise(edges))
        sizes = Sizes(
            block_bytes=chance.choice([1, 5, 30, 999]), window_bytes=chance.randint(1, 20)
        )
        options = chance.choice([{}, {"escapechar": "\\"}]) if format == "csv" else {}
        name = "in" + CODECS[codec].suffix
        file = saved(tmp_path, data, name, format, sizes=sizes, options=options)
        assert outcome(*cut_at_random(file, len(plain), chance)) == outcome(file), plain


@pytest.mark.parametrize("format", ["text", "csv"])
def test_damage_gives_the_error_of_a_whole_read(tmp_path, format):
    chance = random.Random(1)
    lines = [b"%s,x\n" % chance.randbytes(2000).hex().encode() for _ in range(100)]
    plain = b"a,b\n" + b"".join(lines)
    data = gzip.compress(plain[:300_000], 1) + gzip.compress(plain[300_000:], 1)
    changed = [case for case in mutations(data, 15) if case != data]
    for case in [*changed, data[:-1], data[:150_000], data + b"junk" * 9]:
        file = saved(tmp_path, case, "in.gz", format)
        assert "can't be read as gzip" in (error := outcome(file))
        assert outcome(*cut_at_random(file, len(plain), chance)) == error


def test_a_blank_line_after_a_bom_is_kept_before_a_bad_last_line(tmp_path):
    records, rejected = outcome(saved(tmp_path, b"\xef\xbb\xbf\n\xff", format="text"))
    assert (records, len(rejected)) == ([(0, "", "byte 0")], 1)


def test_a_last_split_past_the_end_still_meets_the_checksum(tmp_path):
    data = gzip.compress(b"line\n" * 200_000)
    file = saved(tmp_path, data[:-8] + bytes(4) + data[-4:], "in.gz", "text")
    with pytest.raises(DamagedFileError):
        list(formats.read(Split(replace(file, content_size=10**8), 10**7, 10**8), print))


@pytest.fixture(scope="module")
def large():
    chance = random.Random(1)
    return b"".join(b'["%s"]\n' % chance.randbytes(50).hex().encode() for _ in range(90_000))


@pytest.mark.parametrize("name", ["a.gz", "a.jsonl.gz", "a.json.gz", "a.csv.gz", "a.zst"])
def test_a_large_file_is_cut_about_evenly(tmp_path, large, name):
    data = compressed(large, "zstd" if name == "a.zst" else "gzip")
    file, cuts = parallel.shared(saved(tmp_path, data, name), 4, 4)
    assert formats.cut(file, cuts) == pytest.approx([len(large) * n / 4 for n in (1, 2, 3)], 0.1)


@pytest.mark.parametrize(
    ("format", "encoding", "start"),
    [
        ("json", "utf-8", b"[\n"),
        ("text", "utf-16", b""),
        ("sequence", "utf-8", b""),
        ("path", "utf-8", b""),
        ("text", "utf-8", b"\x1f\x8b\x08"),
    ],
)
def test_a_file_whose_records_cannot_be_skipped_is_whole(tmp_path, large, format, encoding, start):
    file = saved(tmp_path, compressed(start + large, "gzip"), "a.gz", format, encoding=encoding)
    assert parallel.shared(file, 4, 4) == (file, [])
