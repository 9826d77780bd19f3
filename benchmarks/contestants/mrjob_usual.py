"""Jobs as mrjob's users usually write them: mrjob_usual.py [mrjob's arguments]

The variable BENCHMARK_JOB names the job. The same script runs on mrjob and with `happy mrjob`.
"""

import json
import os
import re

import collector
from mrjob.job import MRJob
from mrjob.step import MRStep

WORD_RE = re.compile(r"[\w']+")


class WordFrequency(MRJob):
    def mapper(self, _, line):
        for word in WORD_RE.findall(line):
            yield word.lower(), 1

    def combiner(self, word, counts):
        yield word, sum(counts)

    def reducer(self, word, counts):
        yield word, sum(counts)


class TopWords(MRJob):
    def steps(self):
        return [
            MRStep(mapper=self.mapper_get_words, reducer=self.reducer_count_words),
            MRStep(reducer=self.reducer_find_top),
        ]

    def mapper_get_words(self, _, line):
        for word in line.split():
            yield word, 1

    def reducer_count_words(self, word, counts):
        yield None, (sum(counts), word)

    def reducer_find_top(self, _, pairs):
        for count, word in sorted(pairs, reverse=True)[:100]:
            yield word, count


class AverageFare(MRJob):
    def mapper(self, _, line):
        rider, _day, _minutes, cents = line.split("\t")
        yield rider, int(cents)

    def reducer(self, rider, fares):
        total = count = 0
        for fare in fares:
            total += fare
            count += 1
        yield rider, total / count


class MonthlyTotals(MRJob):
    def mapper(self, _, line):
        fields = line.split("\t")
        yield (fields[1][:4], fields[1][4:6]), (int(fields[2]), int(fields[3]))

    def reducer(self, month, trips):
        minutes = cents = 0
        for trip in trips:
            minutes += trip[0]
            cents += trip[1]
        yield month, (minutes, cents)


class PageHits(MRJob):
    def mapper(self, _, line):
        fields = line.split()
        if fields[8] == "200":
            yield fields[6], 1
        else:
            self.increment_counter("status", fields[8])

    def reducer(self, page, hits):
        yield page, sum(hits)


class Spending(MRJob):
    """A join of users and their orders, which are lines of JSON."""

    def mapper(self, _, line):
        record = json.loads(line)
        if "order" in record:
            yield record["user"], ("order", record["cents"])
        else:
            yield record["user"], ("user", record["name"])

    def reducer(self, user, values):
        name, amounts = None, []
        for kind, value in values:
            if kind == "user":
                name = value
            else:
                amounts.append(value)
        if amounts:
            yield user, (name, sum(amounts))


JOBS = {
    "frequency": WordFrequency,
    "topwords": TopWords,
    "average": AverageFare,
    "monthly": MonthlyTotals,
    "hits": PageHits,
    "spending": Spending,
}

if __name__ == "__main__":
    collector.relax()
    JOBS[os.environ["BENCHMARK_JOB"]].run()
