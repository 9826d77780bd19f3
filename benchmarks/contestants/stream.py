"""Hand-written streaming scripts: stream.py STAGE, from stdin to stdout."""

import sys

import collector


def words_map(lines, write):
    for line in lines:
        for word in line.split():
            write(word + "\t1\n")


def counted_map(lines, write):
    """Counts a whole split in memory, so that little is left to shuffle."""
    from collections import Counter
    from itertools import chain

    for word, count in Counter(chain.from_iterable(map(str.split, lines))).items():
        write(f"{word}\t{count}\n")


def words_reduce(lines, write):
    current, total = None, 0
    for line in lines:
        word, count = line.split("\t")
        if word != current:
            if current is not None:
                write(f"{current}\t{total}\n")
            current, total = word, 0
        total += int(count)
    if current is not None:
        write(f"{current}\t{total}\n")


counted_reduce = words_reduce


def trips_map(lines, write):
    for line in lines:
        rider, day, minutes, cents = line.split()
        write(f"{rider}\t{cents},{minutes},{day}\n")


def trips_reduce(lines, write):
    def finish():
        top = ",".join(f'[{cents},{minutes},"{day}"]' for cents, minutes, day in sorted(trips)[-3:])
        write(f"{current}\t[{top}]\n")

    current, trips = None, []
    for line in lines:
        rider, trip = line.split()
        if rider != current:
            if trips:
                finish()
            current, trips = rider, []
        cents, minutes, day = trip.split(",")
        trips.append((int(cents), int(minutes), day))
    if trips:
        finish()


if __name__ == "__main__":
    collector.relax()
    # Opened afresh, they are buffered and in UTF-8 whatever the environment says.
    with open(0, encoding="utf-8") as source, open(1, "w", 1 << 16, "utf-8") as sink:
        globals()[sys.argv[1]](source, sink.write)
