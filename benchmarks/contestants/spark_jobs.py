"""The jobs on PySpark's RDDs, in local mode on all cores: spark_jobs.py JOB INPUT OUTPUT"""

import functools
import operator
import os
import sys
from collections import Counter
from itertools import groupby

import collector
import logic
from folds import FOLDS
from logic import CORES
from loops import LOOPS
from pyspark import SparkConf, SparkContext
from pyspark.rdd import portable_hash


def start():
    collector.relax()
    os.environ["PYSPARK_PYTHON"] = sys.executable
    os.environ["PYTHONPATH"] = os.path.dirname(__file__)
    os.environ["SPARK_LOCAL_IP"] = "127.0.0.1"
    settings = {
        "spark.driver.host": "127.0.0.1",
        "spark.driver.bindAddress": "127.0.0.1",
        "spark.ui.enabled": "false",
        "spark.ui.showConsoleProgress": "false",
        "spark.python.daemon.module": "spark_daemon",
        "spark.local.dir": os.getcwd(),
    }
    return SparkContext(f"local[{CORES}]", "benchmark", conf=SparkConf().setAll(settings.items()))


def read(spark, source):
    files = logic.files_in(source)
    if len(files) > 1000:  # textFile would make a task of each, and wholeTextFiles lists slowly
        return spark.parallelize(files, CORES).mapPartitions(logic.lines_in)
    if len(files) > 1:
        return spark.textFile(source).coalesce(CORES)
    least = "mapreduce.input.fileinputformat.split.minsize"
    spark._jsc.hadoopConfiguration().setLong(least, logic.block_size(source))
    return spark.textFile(source, CORES)


def write(lines, target, codec=None):
    lines.mapPartitions(logic.in_blocks).saveAsTextFile(target, codec)


def count(items_of):
    def job(spark, source):
        counts = read(spark, source).mapPartitions(lambda lines: Counter(items_of(lines)).items())
        return counts.reduceByKey(operator.add, CORES).map(logic.tabbed)

    return job


def folding(name, spark, source):
    rdd = read(spark, source)
    for fold in FOLDS[name]():
        pairs = rdd.mapPartitions(functools.partial(map, fold.pair))
        first = fold.start or (lambda value: value)
        rdd = pairs.combineByKey(first, fold.add, fold.merge, rdd.getNumPartitions())
    return rdd.mapPartitions(fold.lines)


def looping(loop):
    def job(spark, source):
        totals = read(spark, source).mapPartitions(lambda lines: loop.partial(lines).items())
        return totals.reduceByKey(loop.merge, CORES).mapPartitions(loop.lines)

    return job


def broadcast_join(spark, source):
    """With no shuffle, which is quicker than `join` while the users fit in memory."""
    users = spark.broadcast(read(spark, f"{source}/users").map(logic.user_of).collectAsMap())

    def purchases(orders):
        names = users.value
        for user, order in map(logic.order_of, orders):
            yield f"{user}\t{logic.purchase(names[user], order)}"

    return read(spark, f"{source}/orders").mapPartitions(purchases)


def join(spark, source):
    from msgspec.json import decode  # Happy's jsonl format parses with it too

    users = read(spark, f"{source}/users").map(decode).map(lambda u: (u["user"], u["name"]))
    orders = read(spark, f"{source}/orders").map(decode)
    orders = orders.map(lambda order: (order["user"], (order["item"], order["cents"])))
    joined = users.join(orders, orders.getNumPartitions())
    return joined.map(lambda pair: f"{pair[0]}\t{logic.purchase(*pair[1])}")


def sort(spark, source):
    pairs = read(spark, source).map(lambda line: (line[:10], line[11:]))
    # sortByKey goes through its input three times.
    return pairs.cache().sortByKey(numPartitions=pairs.getNumPartitions()).map(logic.tabbed)


def second_sort(spark, source):
    def keyed(lines):
        return (((rider, day), minutes) for rider, day, minutes in map(logic.ride_of, lines))

    def reduced(pairs):
        for rider, rides in groupby(pairs, lambda pair: pair[0][0]):
            yield f"{rider}\t{logic.habits((key[1], minutes) for key, minutes in rides)}"

    pairs = read(spark, source).mapPartitions(keyed)
    parts, by_rider = pairs.getNumPartitions(), lambda key: portable_hash(key[0])
    return pairs.repartitionAndSortWithinPartitions(parts, by_rider).mapPartitions(reduced)


JOBS = {
    **dict.fromkeys(["words", "nonascii", "combiner"], count(logic.words_of)),
    **dict.fromkeys(["logs", "gzip", "smallfiles"], count(logic.pages_of)),
    **dict.fromkeys(["sort", "totalorder"], sort),
    **{name: looping(loop) for name, loop in LOOPS.items()},
    "stopwords": count(logic.content_words_of),
    "maponly": lambda spark, source: read(spark, source).mapPartitions(logic.missing_pages),
    "join": broadcast_join,
    "joinjob": join,
    "secondsort": second_sort,
}


def run(spark, name, source, target):
    write(JOBS[name](spark, source) if name in JOBS else folding(name, spark, source), target)


if __name__ == "__main__":
    run(start(), *sys.argv[1:])
