"""The per-record work that contestants share, and how the peers cut up their input and output."""

import json
import os
import re
from itertools import chain, filterfalse, islice

CORES = len(os.sched_getaffinity(0))
LARGEST_BLOCK = 64 << 20
REQUEST = re.compile(r'(\S+) \S+ \S+ \[([^]]+)\] "(\S+) (\S+) [^"]*" (\d+) (\d+)')
WORD_RE = re.compile(r"[\w']+")
STOP_WORDS = {
    *("a", "an", "and", "are", "as", "at", "be", "but", "by", "for", "from", "had", "have", "he"),
    *("her", "his", "i", "in", "is", "it", "not", "of", "on", "or", "she", "that", "the", "they"),
    *("this", "to", "was", "we", "were", "which", "with", "you"),
}

tabbed = "%s\t%s".__mod__


def words_of(lines):
    return chain.from_iterable(map(str.split, lines))


def content_words_of(lines):
    words = chain.from_iterable(map(WORD_RE.findall, map(str.lower, in_blocks(lines))))
    return filterfalse(STOP_WORDS.__contains__, words)


def pages_of(lines):
    return (match[4] for match in map(REQUEST.match, lines) if match)


def missing_pages(lines):
    return (f"{m[4]}\t{m[1]}" for m in map(REQUEST.match, lines) if m and m[5] != "200")


def user_of(line):
    user = json.loads(line)
    return user["user"], user["name"]


def order_of(line):
    order = json.loads(line)
    return order["user"], (order["item"], order["cents"])


def purchase(name, order):
    return f"{name},{order[0]},{order[1]}"


def ride_of(line):
    rider, day, minutes, _ = line.split("\t")
    return rider, int(day), int(minutes)


def habits(rides):
    """From (day, minutes) in order of day: the widest step between days, and the minutes."""
    widest = total = 0
    last = None
    for day, minutes in rides:
        if last is not None and day - last > widest:
            widest = day - last
        last, total = day, total + minutes
    return f"{widest},{total}"


def is_praise(line):
    return int(line.split("\t")[2]) >= 4


def is_praise_value(value):
    return int(value.split("\t")[1]) >= 4


def praising_pairs(lines):
    for line in lines:
        key, _, value = line.partition("\t")
        if is_praise_value(value):
            yield f"{key}\t{value}"


def is_praise_row(row):
    return int(row["stars"]) >= 4


def files_in(folder):
    return sorted(f"{folder}/{name}" for name in os.listdir(folder) if name[0] not in "_.")


def lines_in(paths):
    for path in paths:
        with open(path, encoding="utf-8") as file:
            yield from file


def block_size(folder):
    """Equal blocks, as many for each core. Few and large ones leave the least to merge."""
    size = sum(map(os.path.getsize, files_in(folder)))
    blocks = CORES * -(-size // (CORES * LARGEST_BLOCK))
    return max(size // blocks, 1 << 16)  # rounded up, it would leave Dask a block short


def in_blocks(lines):
    """Many lines to a string: the peers' writers cost much for each string that they are given."""
    lines = iter(lines)
    while block := list(islice(lines, 2000)):
        yield "\n".join(block)
