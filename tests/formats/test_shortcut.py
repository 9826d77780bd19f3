"""The code that a writer generates for its usual rows writes what its general code would."""

import datetime as dt
import enum
import random
from collections import OrderedDict
from dataclasses import replace

import pytest

from happy import formats
from happy.errors import DataError
from happy.formats.partitionedwriter import PartitionedWriter
from happy.formats.sizes import DEFAULT_SIZES
from happy.formats.text.spelling import as_text
from happy.formats.writing import WriteSettings
from tests.formats.test_columns import FLOATS, TEXTS, Kept, contents

Colour = enum.StrEnum("Colour", "red")
POOLS = [
    ["a", "b", "é"],
    [*TEXTS, "a\n]\n", "\ud800", "x" * 2000, Colour.red],
    [1, -5, 2**63 - 1],
    [0, -(2**63), 2**64, 10**5000],
    FLOATS,
    [True, False],
    [dt.date.min, dt.date(2027, 1, 31)],
    [[1], [2, 3]],
]
NAMES = ["a", "b", "key", "é c", 'q"\n', "field1", "\udc00"]


def stretches(chance):
    """Pairs that keep one outline for long enough to be learned, with odd ones among them."""
    pools = {name: chance.choice(POOLS) for name in NAMES}
    for _ in range(chance.randint(1, 3)):
        names, keys = chance.sample(NAMES, chance.randint(0, 3)), chance.choice([[None], POOLS[0]])
        odd = chance.choice([0, 0.02, 0.3])
        for _ in range(chance.choice([50, 150, 400])):
            row = {name: chance.choice(pools[name]) for name in names}
            if names and chance.random() < odd:
                name = chance.choice(names)
                row = chance.choice([row | {name: None}, dict(reversed(row.items())), {name: None}])
            yield chance.choice(keys), {"p": chance.choice(["x", "y", "z", None]), **row}


def outcome(settings, pairs, kind):
    files, errors = {}, []
    if settings.partition_by:
        writer = PartitionedWriter(settings, 1 << 13)
    else:
        writer = formats.writer(files.setdefault("", Kept()), settings)
    for number, (key, value) in enumerate(pairs):
        try:
            writer.collect(key, row := kind(value))
            row.clear()
        except DataError:
            errors.append(number)
    try:
        writer.close(*[lambda name: files.setdefault(name, Kept())] * bool(settings.partition_by))
    except DataError:
        return "refused"
    return {
        name: contents(file.getvalue(), settings.format) for name, file in files.items()
    }, errors


def compare(format, seeds):
    written = 0
    for seed in seeds:
        chance = random.Random(seed)
        pairs, settings = list(stretches(chance)), WriteSettings(format)
        if chance.random() < 0.3:
            settings = replace(settings, partition_by=("p",))
        if chance.random() < 0.2:
            settings = replace(settings, options={"columns": [*NAMES[:-1], "p"]})
        if format == "jsonl":
            settings = replace(settings, sizes=replace(DEFAULT_SIZES, block_bytes=500))
        # No code is generated for another class of mapping.
        expected = outcome(settings, pairs, OrderedDict)
        assert outcome(settings, pairs, dict) == expected, seed
        written += expected != "refused"
    return written


@pytest.mark.filterwarnings("ignore::ResourceWarning")
@pytest.mark.parametrize("format", ["jsonl", "csv", "parquet"])
def test_rows_are_written_and_refused_alike(format):
    assert compare(format, range(40)) > 20


@pytest.mark.parametrize("format", ["jsonl", "csv"])
def test_rows_from_the_generated_code_are_not_all_held(format):
    sizes = replace(DEFAULT_SIZES, block_bytes=1000, table_bytes=1000)
    settings = WriteSettings(format, options={"columns": ["key", "value"]}, sizes=sizes)
    writer = formats.writer(file := Kept(), settings)
    for number in range(2000):
        writer.collect("a", number)
    assert file.getvalue().count(b"\n") > 1700


def test_tuple_keys_with_counts_keep_their_spelling_and_their_place():
    chance = random.Random(0)
    items = [*TEXTS, "]\n", "\t", 7, 2**70, None, 1.5] * 20 + ["\ud800"]
    keys = [tuple(chance.choices(items, k=chance.randrange(4))) for _ in range(3000)]
    pairs = [(key, chance.choice([1, 1, 1, -(2**64), 2**80, True, "x"])) for key in keys]
    settings = WriteSettings("text", sizes=replace(DEFAULT_SIZES, block_bytes=500))
    writer = formats.writer(file := Kept(), settings)
    for pair in pairs:
        writer.collect(*pair)
        with pytest.raises(DataError, match="digits"):
            writer.collect(*chance.choice([(("a",), 10**5000), (("a", 10**5000), 1)]))
    writer.close()
    assert file.getvalue().decode() == "".join(f"{as_text(k)}\t{as_text(v)}\n" for k, v in pairs)
    assert writer.records == len(pairs)
