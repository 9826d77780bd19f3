"""The jobs on Dask bag, with its default process scheduler: dask_jobs.py JOB INPUT OUTPUT"""

import sys
from itertools import chain

import collector
import dask
import dask.bag as db
import logic
from loops import steps_of

# By default the scheduler hands six tasks at a time to one process, while others stand idle.
dask.config.set(chunksize=1)
dask.config.set({"multiprocessing.initializer": collector.relax})
collector.relax()


def read(source):
    files = logic.files_in(source)
    if len(files) > 1000:  # read_text spends longer on opening a small file than on reading it
        return db.from_sequence(files, npartitions=logic.CORES).map_partitions(logic.lines_in)
    if len(files) > 1:
        return db.read_text(files, files_per_partition=-(-len(files) // logic.CORES))
    return db.read_text(files, blocksize=logic.block_size(source))


def write(lines, target):
    lines.map_partitions(logic.in_blocks).to_textfiles(f"{target}/part-*", last_endline=True)


def count(items_of):
    return lambda source: read(source).map_partitions(items_of).frequencies().map(logic.tabbed)


def folding(name, source):
    """`reduction` with a plain loop is a little quicker than `foldby`, and needs no shuffle."""
    bag = read(source)
    for fold in steps_of(name):
        bag = bag.reduction(fold.partial, fold.merged, out_type=db.Bag, split_every=False)
        bag = bag.map_partitions(dict.items)
    return bag.map_partitions(fold.lines)


def join(source):
    """A bag joins by giving each partition all of the smaller side."""

    def purchases(orders, tables):
        names = {}
        for table in tables:
            names.update(table)
        for user, order in map(logic.order_of, orders):
            yield f"{user}\t{logic.purchase(names[user], order)}"

    users = read(f"{source}/users").map_partitions(lambda lines: [dict(map(logic.user_of, lines))])
    return read(f"{source}/orders").map_partitions(purchases, dask.delayed(list)(users))


def sort(source):
    """A bag has no sort, so the sorted partitions are merged in one process's memory."""

    def merged(runs):
        return map(str.rstrip, sorted(chain.from_iterable(runs)))

    return read(source).reduction(sorted, merged, out_type=db.Bag, split_every=False)


JOBS = {
    **dict.fromkeys(["words", "oneline", "nonascii", "combiner"], count(logic.words_of)),
    **dict.fromkeys(["logs", "gzip", "smallfiles"], count(logic.pages_of)),
    "stopwords": count(logic.content_words_of),
    "maponly": lambda source: read(source).map_partitions(logic.missing_pages),
    "join": join,
    "sort": sort,
}


def run(name, source, target):
    write(JOBS[name](source) if name in JOBS else folding(name, source), target)


if __name__ == "__main__":
    run(*sys.argv[1:4])
