"""`words` and `trips` on Dask's DataFrames, with Arrow wherever it is quicker than pandas."""

import csv

import dask.dataframe as dd
import logic
import pandas as pd
import pyarrow as pa
import pyarrow.compute as pc

TEXT = "string[pyarrow]"
TRIP = {"rider": TEXT, "day": "int64", "minutes": "int64", "cents": "int64"}
RANKING = ["cents", "minutes", "day"]


def read(source, columns):
    layout = {"sep": "\t", "header": None, "names": [*columns], "dtype": columns}
    size = logic.block_size(source)
    return dd.read_csv(logic.files_in(source), size, keep_default_na=False, **layout)


def words(source):
    def count(lines):
        counts = pc.value_counts(pc.list_flatten(pc.split_pattern(pa.array(lines["line"]), " ")))
        keys = pd.array(counts.field("values"), TEXT)
        return pd.DataFrame({"key": keys, "value": counts.field("counts")})

    counts = read(source, {"line": TEXT}).map_partitions(count, meta={"key": TEXT, "value": int})
    return counts.groupby("key")["value"].sum(split_out=1).reset_index()


def trips(source):
    def top_three(rows):
        return rows.sort_values(RANKING).groupby("rider", sort=False).tail(3)

    def as_text(rows):
        cents, minutes, day = (rows[name].astype(TEXT) for name in RANKING)
        texts = ("[" + cents + "," + minutes + ',"' + day + '"]').astype(object)
        lists = (texts + ",").groupby(rows["rider"], sort=False).sum().astype(TEXT)
        return pd.DataFrame({"key": lists.index, "value": "[" + lists.str[:-1].array + "]"})

    rows = read(source, TRIP).map_partitions(top_three).repartition(npartitions=1)
    return rows.map_partitions(top_three).map_partitions(as_text, meta={"key": TEXT, "value": TEXT})


def run(name, source, target):
    pairs = {"words": words, "trips": trips}[name](source)
    pairs.to_csv(f"{target}/part-*", sep="\t", header=False, index=False, quoting=csv.QUOTE_NONE)
