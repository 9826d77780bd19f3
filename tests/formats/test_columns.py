"""Pairs that are written as Arrow columns give the files that a `collect` for each would."""

import datetime as dt
import io
import random
import struct
from dataclasses import replace
from decimal import Decimal

import numpy as np
import pyarrow as pa
import pyarrow.parquet as pq
import pytest

from happy import formats
from happy.columns import to_python
from happy.errors import DataError
from happy.formats.arrowrows import REFUSALS
from happy.formats.partitionedwriter import PartitionedWriter
from happy.formats.sizes import DEFAULT_SIZES
from happy.formats.writing import Model, WriteSettings

FLOATS = [0.0, -0.0, 1.0, 0.1, 1e-4, 9.9e-5, 1e15, 1e16, 1e22, 5e-324, float("nan"), -float("inf")]
TEXTS = ["", " ", "\xa0", "é😀", "a,b", "a;b", 'a"b', "\\", "\0", "\x7f", "\ufeffa", "NA", "\u2028"]
DATES = [dt.date.min, dt.date(999, 1, 2), dt.date(2027, 1, 31), dt.date.max]
SAMPLES = [
    (pa.string(), ["a", "word", "b2"]),
    (pa.string(), TEXTS),
    (pa.large_string(), [*TEXTS, "a\tb"]),
    (pa.large_string(), ["a", "a\nb", "\r"]),
    (pa.dictionary(pa.int8(), pa.string()), ["x", "y"]),
    (pa.int64(), [0, -1, 7]),
    (pa.int64(), [2**63 - 1, -(2**63), 1]),
    (pa.int16(), [-300, 5]),
    (pa.uint64(), [2**64 - 1, 3]),
    (pa.float64(), FLOATS),
    (pa.float32(), [0.1, 2.5]),
    (pa.bool_(), [True, False]),
    (pa.null(), [None]),
    (pa.date32(), DATES),
    (pa.timestamp("us"), [dt.datetime(2027, 1, 2, 3, 4, 5, 6)]),
    (pa.decimal128(5, 2), [Decimal("1.50")]),
    (pa.binary(), [b"\xff"]),
    (pa.list_(pa.int64()), [[], [1, None]]),
    (pa.struct({"x": pa.float64(), 'é"': pa.string()}), [{"x": 1e16, 'é"': "\t"}, {"x": None}]),
]


class Kept(io.BytesIO):
    def close(self):
        pass


def column(chance, sample, count):
    kind, choices = sample
    choices = [*choices, None] if chance.random() < 0.2 else choices
    array = pa.array(chance.choices(choices, k=count + 3), kind)
    return array[2:-1]


def calls(chance):
    """Arrays of keys and values, whose types and fields change now and then."""
    names = chance.sample(["a", "b", "c", "key", "value"], chance.choice([0, 1, 2, 3, 3]))
    samples = {name: chance.choice(SAMPLES) for name in ("", "a", "b", "c", "key", "value")}
    if chance.random() < 0.5:
        samples[""] = pa.null(), [None]
    for _ in range(chance.randint(1, 4)):
        if chance.random() < 0.3:
            samples[chance.choice(list(samples))] = chance.choice(SAMPLES)
        if chance.random() < 0.2:
            names = chance.sample(["a", "b", "c"], chance.randint(1, 3))
        count = chance.choice([1, 5, 520])
        fields = [column(chance, samples[name], count + 1) for name in names or ["value"]]
        values = pa.StructArray.from_arrays(fields, names) if names else fields[0]
        yield column(chance, samples[""], count), values[1:]


def model_of(schema):
    pq.write_table(schema.empty_table(), file := io.BytesIO())
    return Model(file.getvalue(), (), ())


def settings_for(chance, format, first_values):
    settings, options = WriteSettings(format), {}
    if format == "text":
        return settings
    if format == "csv":
        options = chance.choice([{}, {"null": "NA"}, {"delimiter": "\t"}, {"delimiter": "."}])
    own = list(first_values.type) if pa.types.is_struct(first_values.type) else []
    choice = chance.randrange(6)
    if choice == 0:
        options["columns"] = chance.choice([["key", "value"], ["a", "b", "c", "key"], ["a"]])
    elif choice == 1 and own:
        fields = [field.with_nullable(chance.random() < 0.7) for field in own]
        fields[0] = fields[0].with_type(chance.choice([fields[0].type, pa.int8(), pa.float32()]))
        settings = replace(settings, schema=formats.schema_fields(pa.schema(fields)))
    elif choice == 2 and own and format == "parquet":
        settings = replace(settings, models=(model_of(pa.schema(own)),))
    if len(own) > 1 and "columns" not in options and chance.random() < 0.4:
        names = [field.name for field in own[: chance.randrange(1, len(own))]]
        settings = replace(settings, partition_by=tuple(names))
    return replace(settings, options=options)


def contents(data, format):
    if format != "parquet":
        return data
    table = pq.read_table(pa.BufferReader(data), use_threads=False)
    return table.schema, table.schema.metadata, repr(table.to_pylist())


def outcome(settings, arrays, as_columns):
    """What is written, and how many of the calls were taken as columns."""
    files, taken = {}, 0
    if settings.partition_by:
        writer = PartitionedWriter(settings, 1 << 20)
    else:
        writer = formats.writer(files.setdefault("", Kept()), settings)
    try:
        for (keys, values), wanted in zip(arrays, as_columns, strict=False):
            try:
                store = writer.prepare_columns(keys, values) if wanted else None
            except REFUSALS:
                store = None
            if store:
                store()
                taken += 1
                continue
            for pair in zip(to_python.values(keys), to_python.values(values), strict=True):
                writer.collect(*pair)
        if settings.partition_by:
            writer.close(lambda folder: files.setdefault(folder, Kept()))
            writer = writer.writer
        else:
            writer.close()
    except DataError:
        return "refused", 0
    found = [(name, contents(file.getvalue(), settings.format)) for name, file in files.items()]
    return (found, writer.records, writer.schema), taken


def compare(format, seeds):
    taken = 0
    for seed in seeds:
        chance = random.Random(seed)
        arrays = list(calls(chance))
        settings = settings_for(chance, format, arrays[0][1])
        if format == "parquet" and chance.random() < 0.1:
            settings = replace(settings, sizes=replace(DEFAULT_SIZES, row_group_bytes=1))
        found, count = outcome(settings, arrays, [chance.random() < 0.8 for _ in arrays])
        assert found == outcome(settings, arrays, [False] * len(arrays))[0], seed
        taken += count
    return taken


@pytest.mark.filterwarnings("ignore::ResourceWarning")
@pytest.mark.parametrize("format", ["text", "jsonl", "csv", "parquet"])
def test_columns_are_written_as_their_pairs_would_be(format):
    assert compare(format, range(120)) > 50


@pytest.mark.parametrize("format", ["text", "jsonl", "csv"])
def test_floats_of_every_size_are_spelled_alike(format):
    chance = random.Random(0)
    floats = list(struct.unpack("2000d", chance.randbytes(16000)))
    floats += [chance.random() * 10.0 ** chance.randint(-6, 18) for _ in range(4000)]
    floats += [round(number, 2) for number in floats] + [10.0**n for n in range(-8, 25)]
    arrays = [(pa.array(range(len(floats))), pa.array(floats))]
    expected, _ = outcome(WriteSettings(format), arrays, [False])
    assert outcome(WriteSettings(format), arrays, [True]) == (expected, 1)


@pytest.mark.parametrize("format", ["text", "jsonl", "csv", "parquet"])
@pytest.mark.parametrize("count", [2, 600])
def test_text_that_is_not_utf8_is_left_to_collect(format, count):
    texts = pa.array([b"\xff"] * count).view(pa.string())
    with pytest.raises(REFUSALS):
        formats.writer(Kept(), WriteSettings(format)).prepare_columns(texts, texts)


def test_parquet_keeps_numbers_as_they_were_at_the_call():
    numbers, file = np.arange(600), Kept()
    writer = formats.writer(file, WriteSettings("parquet"))
    writer.prepare_columns(pa.nulls(600), pa.array(numbers))()
    numbers[:] = 0
    writer.close()
    assert pq.read_table(pa.BufferReader(file.getvalue()))["value"].to_pylist() == [*range(600)]
